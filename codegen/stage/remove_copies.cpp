#include "sinter/codegen/stage/remove_copies.h"

#include <algorithm>
#include <set>

#include "sinter/codegen/stage/analysis.h"

namespace sinter::codegen {
namespace {

class CopyRemover {
 public:
  explicit CopyRemover(Pipeline& pipeline)
      : pipeline_(pipeline), stages_(pipeline.stages), users_(pipeline.buffers.size()) {
    for (int at = 0; at < std::ssize(stages_); ++at) {
      for (const Access& load : stages_[at].loads()) users_[load.buffer].insert(at);
      for (const Store& store : stages_[at].stores) users_[store.access.buffer].insert(at);
    }
  }

  void run() {
    for (int at = 0; at < std::ssize(stages_); ++at) {
      if (!is_copy(stages_[at])) continue;
      const BufferId from = stages_[at].exprs[0].access.buffer;
      const BufferId to = stages_[at].stores[0].access.buffer;
      if (from == to) {
        drop(at, from, to);
      } else if (can_continue_in_source(at, from, to)) {
        drop(at, to, from);
      } else if (can_start_in_destination(at, from, to)) {
        drop(at, from, to);
      }
    }
    std::erase_if(stages_, [](const Stage& stage) { return stage.stores.empty(); });
  }

 private:
  [[nodiscard]] bool is_copy(const Stage& stage) const {
    if (stage.exprs.size() != 1 || stage.exprs[0].kind != Expr::Kind::load || stage.sorts ||
        stage.reduces()) {
      return false;
    }
    const auto is_whole = [&](const Access& access) {
      return access.indices == stage.variables() && pipeline_.buffers[access.buffer].shape == stage.extents;
    };
    return is_whole(stage.exprs[0].access) && is_whole(stage.stores[0].access);
  }

  [[nodiscard]] bool is_movable(BufferId buffer) const {
    return pipeline_.buffers[buffer].kind == Buffer::Kind::temporary &&
           std::ranges::none_of(users_[buffer], [&](int at) { return stages_[at].sorts; });
  }

  /// Whether the copy's users can work on its source, because nothing else uses that while they do.
  [[nodiscard]] bool can_continue_in_source(int copy, BufferId from, BufferId to) const {
    if (!is_movable(to) || !(is_movable(from) || pipeline_.buffers[from].kind == Buffer::Kind::inout)) {
      return false;
    }
    // An update that covers everything is a copy too, and what came before it must not land in the source.
    if (*users_[to].begin() < copy) return false;
    const auto next = users_[from].upper_bound(copy);
    if (next == users_[from].end()) return true;
    const Stage& stage = stages_[*next];
    return is_copy(stage) && !stage.reads(from) && (stage.reads(to) || *next > *users_[to].rbegin());
  }

  /// Whether the source can be computed in the destination, because the old contents are dead by then.
  [[nodiscard]] bool can_start_in_destination(int copy, BufferId from, BufferId to) const {
    if (!is_movable(from)) return false;
    const int first = *users_[from].begin();
    for (auto at = users_[to].lower_bound(first); at != users_[to].end() && *at <= *users_[from].rbegin();
         ++at) {
      if (*at != copy && (*at != first || !reads_only_what_it_replaces(stages_[first], to))) return false;
    }
    const auto written_later = [&](int at) { return at > copy && stages_[at].writes(from); };
    const auto changed_later = [&](int at) { return at > copy && stages_[at].writes(to); };
    return std::ranges::none_of(users_[from], written_later) &&
           (is_movable(to) || std::ranges::none_of(users_[to], changed_later)) &&
           std::ranges::none_of(users_[to], [&](int at) { return stages_[at].sorts; });
  }

  static bool reads_only_what_it_replaces(const Stage& stage, BufferId buffer) {
    return !stage.writes(buffer) && std::ranges::all_of(stage.loads(), [&](const Access& load) {
      return load.buffer != buffer || load.indices == stage.stores[0].access.indices;
    });
  }

  void drop(int copy, BufferId renamed, BufferId kept) {
    stages_[copy] = {};
    for (const int at : std::set(users_[renamed])) {
      for (Expr& expr : stages_[at].exprs) {
        if (expr.access.buffer == renamed) expr.access.buffer = kept;
      }
      for (Store& store : stages_[at].stores) {
        if (store.access.buffer == renamed) store.access.buffer = kept;
      }
      users_[kept].insert(at);
    }
    users_[kept].erase(copy);
  }

  Pipeline& pipeline_;
  std::vector<Stage>& stages_;
  std::vector<std::set<int>> users_;
};

bool is_static(const Indices& indices) {
  return std::ranges::none_of(indices,
                              [](const IndexExpr& index) { return any_leaf(index, &Atom::is_symbol); });
}

}  // namespace

void remove_copies(Pipeline& pipeline) { CopyRemover(pipeline).run(); }

void remove_idle_stages(Pipeline& pipeline) {
  std::vector<bool> is_read(pipeline.buffers.size());
  for (auto stage = pipeline.stages.rbegin(); stage != pipeline.stages.rend(); ++stage) {
    const BufferId result = stage->stores[0].access.buffer;
    const int axes = stage->accumulators.empty() ? stage->axes() : stage->rank;
    if (product(std::span(stage->extents).first(axes)) == 0 ||
        (!is_read[result] && pipeline.buffers[result].parameter < 0)) {
      *stage = {};
    }
    for (const Access& load : stage->loads()) is_read[load.buffer] = true;
  }
  std::erase_if(pipeline.stages, [](const Stage& stage) { return stage.stores.empty(); });
}

bool is_constant(const Stage& stage, const Pipeline& pipeline) {
  const auto is_fixed = [&](const Expr& expr) {
    return !is_checked(expr) && is_static(expr.access.indices) && is_static(expr.guards) &&
           is_static({expr.index}) &&
           (expr.kind != Expr::Kind::load ||
            pipeline.buffers[expr.access.buffer].kind == Buffer::Kind::constant);
  };
  return !stage.sorts && is_static(stage.extents) && std::ranges::all_of(stage.exprs, is_fixed) &&
         std::ranges::all_of(stage.accumulators, is_static, &Accumulator::guards) &&
         std::ranges::all_of(stage.stores, is_static, &Store::needed);
}

void hoist_constants(Pipeline& pipeline) {
  std::vector<int> writers(pipeline.buffers.size());
  for (const Stage& stage : pipeline.stages) ++writers[stage.stores[0].access.buffer];
  for (Stage& stage : std::exchange(pipeline.stages, {})) {
    const BufferId result = stage.stores[0].access.buffer;
    Buffer& buffer = pipeline.buffers[result];
    // What is made from nothing can be far larger than any constant of the user's.
    const bool is_small = !stage.loads().empty() || pipeline.estimate(buffer.bytes()) <= 1 << 20;
    const bool hoisted = buffer.kind == Buffer::Kind::temporary && writers[result] == 1 && is_small &&
                         is_constant(stage, pipeline);
    if (hoisted) buffer.kind = Buffer::Kind::constant;
    (hoisted ? pipeline.setup : pipeline.stages).push_back(std::move(stage));
  }
}

}  // namespace sinter::codegen
