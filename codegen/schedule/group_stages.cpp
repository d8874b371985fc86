#include "sinter/codegen/schedule/group_stages.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "sinter/codegen/schedule/group_cost.h"
#include "sinter/codegen/stage/analysis.h"

namespace sinter::codegen {
namespace {

/// Bounds the time that LLVM takes for one kernel.
constexpr std::size_t kMaxGroupSize = 3 * kMaxStageSize;
/// A kernel may be this much slower if it spares a buffer that outgrows the job, such as attention's scores.
constexpr double kWorthOfLinearMemory = 3;

std::set<int> symbols_in(const IndexExpr& expr) {
  std::set<int> symbols;
  any_leaf(expr, [&](const Atom& leaf) { return symbols.insert(leaf.id), false; });
  return symbols;
}

/// The symbols in a buffer's extents, each as often as it is a factor of the size.
std::multiset<int> size_symbols(const Buffer& buffer) {
  std::multiset<int> factors;
  std::multiset<int> divisors;
  for (const IndexExpr& extent : buffer.shape) {
    const Atom* atom = extent.atom();
    const bool is_quotient = atom != nullptr && atom->kind == Atom::Kind::quotient;
    factors.merge(symbols_in(is_quotient ? atom->a : extent));
    if (is_quotient) divisors.merge(symbols_in(atom->b));
  }
  std::multiset<int> left;
  std::ranges::set_difference(factors, divisors, std::inserter(left, left.end()));
  return left;
}

/// Whether a temporary is, or may become, much larger than every tensor that the caller holds.
bool outgrows_job(BufferId temporary, const Pipeline& pipeline) {
  const std::multiset<int> symbols = size_symbols(pipeline.buffers[temporary]);
  const double bytes = pipeline.estimate_bytes(temporary);
  bool grows_faster = true;
  bool is_larger = bytes > static_cast<double>(pipeline.target.machine.l3_bytes);
  for (BufferId id = 0; id < std::ssize(pipeline.buffers); ++id) {
    if (pipeline.buffers[id].kind == Buffer::Kind::temporary) continue;
    grows_faster = grows_faster && !std::ranges::includes(size_symbols(pipeline.buffers[id]), symbols);
    is_larger = is_larger && bytes > 4 * pipeline.estimate_bytes(id);
  }
  return grows_faster || is_larger;
}

/// The range of a buffer's axis that an access covers, when `link` gives that of one of its stage's axes.
std::optional<Link> reach(const Access& access, const Link& link) {
  std::optional<Link> found;
  for (int axis = 0; axis < std::ssize(access.indices); ++axis) {
    const IndexExpr& index = access.indices[axis];
    if (!uses_variable(index, link.axis)) continue;
    const std::int64_t step = slope(index, link.axis).value_or(0).constant().value_or(0);
    const IndexExpr rest = substitute(index, [&](const Atom& leaf) {
      return leaf.is_variable() && leaf.id == link.axis ? std::optional(IndexExpr(0)) : std::nullopt;
    });
    const auto high = constant_upper_bound(rest);
    const auto negated_low = constant_upper_bound(-rest);
    if (step <= 0 || !high || !negated_low || found) continue;
    found = Link{axis, step * link.scale, step * link.low - *negated_low, step * link.high + *high};
  }
  return found;
}

/// Whether the tiles cover each place of an axis once.
bool partitions(const Link& link, const IndexExpr& tiled_extent, const IndexExpr& extent) {
  return link.low == 0 && link.halo() == 0 && provably_at_most(extent, tiled_extent * link.scale);
}

class Grouper {
 public:
  explicit Grouper(Pipeline& pipeline)
      : pipeline_(pipeline),
        stages_(std::exchange(pipeline.stages, {})),
        group_of_(stages_.size(), -1),
        readers_(pipeline.buffers.size()),
        writers_(pipeline.buffers.size()) {
    for (int at = 0; at < std::ssize(stages_); ++at) {
      for (const Access& load : stages_[at].loads()) readers_[load.buffer].insert(at);
      for (const Store& store : stages_[at].stores) writers_[store.access.buffer].insert(at);
    }
  }

  std::vector<Group> run() {
    std::vector<Group> groups;
    for (auto at = static_cast<int>(stages_.size()) - 1; at >= 0; --at) {
      if (group_of_[at] < 0) groups.push_back(grow(at));
    }
    std::ranges::reverse(groups);
    return groups;
  }

 private:
  Group grow(int root) {
    root_ = root;
    Group group = lone_group(stages_[root], pipeline_);
    kept_.clear();
    time_.reset();
    std::set<int, std::greater<>> producers;
    const auto admit = [&](int at) {
      group_of_[at] = root;
      for (const Access& load : stages_[at].loads()) {
        const auto& writers = writers_[load.buffer];
        if (const auto next = writers.lower_bound(at); next != writers.begin()) {
          producers.insert(*std::prev(next));
        }
      }
    };
    admit(root);
    while (!producers.empty()) {
      const int at = producers.extract(producers.begin()).value();
      if (const std::string_view reason = try_to_add(group, at); reason.empty()) {
        admit(at);
      } else {
        group.notes.push_back(
            fmt::format("b{} is not fused: {}", stages_[at].stores[0].access.buffer, reason));
      }
    }
    return group;
  }

  /// Returns why not, or nothing once the stage is the group's first member.
  std::string_view try_to_add(Group& group, int at) {
    const Stage& stage = stages_[at];
    if (stage.sorts || stages_[root_].sorts) return "a sort runs by itself";
    if (group_of_[at] >= 0) return "it is in another kernel";
    std::size_t size = stage.exprs.size();
    for (const Member& member : group.members) size += member.stage.exprs.size() + 8;
    if (size > kMaxGroupSize) return "the kernel has reached its largest size";
    for (const Store& store : stage.stores) {
      if (writers_[store.access.buffer].size() > 1) return "its buffer is written in pieces";
    }

    if (!can_move_here(at)) return "a stage in between needs it first";

    const Group alone = lone_group(stage, pipeline_);
    Group grown{.members = {alone.members[0]}, .notes = group.notes};
    grown.members.insert(grown.members.end(), group.members.begin(), group.members.end());
    for (Member& member : grown.members) member.links.clear();
    for (int axis = 0; axis < std::ssize(group.axes); ++axis) {
      const std::optional<Link> link = link_for(group, axis, at);
      if (!link || std::ranges::any_of(grown.members[0].links,
                                       [&](auto& other) { return other->axis == link->axis; })) {
        continue;
      }
      grown.axes.push_back(group.axes[axis]);
      grown.members[0].links.push_back(link);
      for (std::size_t k = 0; k < group.members.size(); ++k) {
        grown.members[k + 1].links.push_back(group.members[k].links[axis]);
      }
    }
    std::set<BufferId> kept = kept_;
    double markup = 1;
    for (const Store& store : stage.stores) {
      if (escapes(store.access.buffer)) continue;
      kept.insert(store.access.buffer);
      if (!grown.axes.empty() && outgrows_job(store.access.buffer, pipeline_)) markup = kWorthOfLinearMemory;
    }
    if (!time_) time_ = estimate_time(group, kept_, pipeline_);
    const double fused = estimate_time(grown, kept, pipeline_);
    const double apart = markup * (*time_ + estimate_time(alone, {}, pipeline_));
    if (!pipeline_.choices.prefers("fuse", stage.subject(), {"fused", fused}, {"apart", apart})) {
      return grown.axes.empty() ? "every tile would need all of it" : "it is faster in tiles of its own";
    }
    std::tie(group, kept_, time_) = std::tuple(std::move(grown), std::move(kept), fused);
    return {};
  }

  /// Whether every later stage that conflicts with this one runs in this kernel or after it.
  [[nodiscard]] bool can_move_here(int at) const {
    const auto all_placed = [&](const std::set<int>& users) {
      return std::all_of(users.upper_bound(at), users.end(), [&](int user) { return group_of_[user] >= 0; });
    };
    return std::ranges::all_of(stages_[at].stores,
                               [&](const Store& s) { return all_placed(readers_[s.access.buffer]); }) &&
           std::ranges::all_of(stages_[at].loads(),
                               [&](const Access& load) { return all_placed(writers_[load.buffer]); });
  }

  [[nodiscard]] bool escapes(BufferId buffer) const {
    return pipeline_.buffers[buffer].kind != Buffer::Kind::temporary ||
           std::ranges::any_of(readers_[buffer], [&](int reader) { return group_of_[reader] != root_; });
  }

  /// The slice of a stage that the group's members read, along one tile axis.
  [[nodiscard]] std::optional<Link> slice_read(const Group& group, int tile_axis, const Stage& stage) const {
    std::optional<Link> hull;
    for (const Member& member : group.members) {
      for (const Access& load : member.stage.loads()) {
        const auto store =
            std::ranges::find(stage.stores, load.buffer, [](const Store& s) { return s.access.buffer; });
        if (store == stage.stores.end()) continue;
        std::optional<Link> link = reach(load, *member.links[tile_axis]);
        const auto axis = link ? as_axis(store->access.indices[link->axis]) : std::nullopt;
        if (!axis || *axis >= stage.rank || (hull && (hull->axis != *axis || hull->scale != link->scale))) {
          return {};
        }
        hull = {*axis, link->scale, std::min(link->low, hull.value_or(*link).low),
                std::max(link->high, hull.value_or(*link).high)};
      }
    }
    return hull;
  }

  [[nodiscard]] std::optional<Link> link_for(const Group& group, int tile_axis, int at) const {
    const Stage& stage = stages_[at];
    const std::optional<Link> link = slice_read(group, tile_axis, stage);
    if (!link) return std::nullopt;
    const bool must_partition =
        std::ranges::any_of(stage.stores, [&](const Store& s) { return escapes(s.access.buffer); });
    if (must_partition && !partitions(*link, group.axes[tile_axis].extent, stage.extents[link->axis])) {
      return std::nullopt;
    }

    // What a member overwrites, the stage may read only within the same tile.
    for (const Access& load : stage.loads()) {
      for (const Member& member : group.members) {
        for (const Store& store : member.stage.stores) {
          if (store.access.buffer != load.buffer) continue;
          const auto written = reach(store.access, *member.links[tile_axis]);
          if (!written || written->halo() > 0 || reach(load, *link) != written) return std::nullopt;
        }
      }
    }
    return link;
  }

  Pipeline& pipeline_;
  std::vector<Stage> stages_;
  std::vector<int> group_of_;  ///< The root of each stage's group, once it has one.
  std::vector<std::set<int>> readers_;
  std::vector<std::set<int>> writers_;

  // Of the group that is growing.
  int root_ = 0;
  std::set<BufferId> kept_;
  std::optional<double> time_;
};

}  // namespace

Group lone_group(Stage stage, const Pipeline& pipeline) {
  Group group{.members = {{.workload = Workload(stage, pipeline)}}};
  for (int axis = 0; axis < stage.rank; ++axis) {
    if (any_leaf(stage.extents[axis], &Atom::is_variable)) continue;
    group.axes.push_back({stage.extents[axis], stage.extents[axis]});
    group.members[0].links.emplace_back(Link{axis});
  }
  group.members[0].stage = std::move(stage);
  return group;
}

std::vector<Group> group_stages(Pipeline& pipeline) { return Grouper(pipeline).run(); }

}  // namespace sinter::codegen
