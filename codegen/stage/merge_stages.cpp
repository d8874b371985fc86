#include "sinter/codegen/stage/merge_stages.h"

#include <algorithm>

#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/blocking.h"
#include "sinter/codegen/stage/copier.h"
#include "sinter/codegen/stage/cost.h"

namespace sinter::codegen {
namespace {

/// How many stages back a partner is looked for, which keeps the pass linear.
constexpr int kWindow = 24;
/// Where sums fill the registers, an epilogue is emitted for each of them and spills the others. This many
/// instructions of it cost as much as storing the sums and loading them again.
constexpr double kInstructionsPerSpill = 10;
/// More output streams than this thrash the write buffers.
constexpr int kMaxStores = 8;

std::vector<Access> accesses_of(const Stage& stage) {
  std::vector<Access> accesses;
  for (const Store& store : stage.stores) accesses.push_back(store.access);
  std::ranges::copy(stage.loads(), std::back_inserter(accesses));
  return accesses;
}

/// The host's variable for each axis of the guest, if the two accesses pair all of them with the host's
/// first `count` axes. An axis that neither mentions keeps its number.
std::optional<Indices> pair_axes(const Stage& host, const Access& in_host, const Stage& guest,
                                 const Access& in_guest, int count) {
  if (guest.axes() != count) return std::nullopt;
  Indices axes = host.variables();
  axes.resize(count);
  for (std::size_t k = 0; k < in_host.indices.size(); ++k) {
    const auto from = as_axis(in_guest.indices[k]);
    if (from && as_axis(in_host.indices[k]).value_or(count) < count) axes[*from] = in_host.indices[k];
  }
  for (int axis = 0; axis < count; ++axis) {
    const int partner = *as_axis(axes[axis]);
    const bool same_role = !guest.reduces() || (axis < guest.rank) == (partner < host.rank);
    const bool is_reordered = guest.ordered() != nullptr && axis >= guest.rank && partner != axis;
    if (!same_role || is_reordered || guest.extents[axis] != host.extents[partner] ||
        std::ranges::count(axes, axes[axis]) > 1) {
      return std::nullopt;
    }
  }
  return axes;
}

double instructions_outside_steps(const Stage& stage, const Target& target) {
  const Dependence dependence(stage);
  double total = 0;
  for (ExprId id = 0; id < std::ssize(stage.exprs); ++id) {
    if (!dependence.in_step[id]) total += instructions_of(stage, id, target);
  }
  return total;
}

class Merger {
 public:
  explicit Merger(Pipeline& pipeline) : pipeline_(pipeline), readers_(pipeline.buffers.size()) {}

  void run() {
    std::vector<Stage> pending = std::exchange(pipeline_.stages, {});
    for (const Stage& stage : pending) count_reads(stage, 1);
    for (Stage& stage : pending) {
      pipeline_.stages.push_back(std::move(stage));
      // A merged stage may find a further partner.
      for (std::optional at = static_cast<int>(pipeline_.stages.size()) - 1; at;) {
        at = merge_with_earlier(*at);
      }
    }
  }

 private:
  void count_reads(const Stage& stage, int change) {
    for (const Access& load : stage.loads()) readers_[load.buffer] += change;
  }

  /// Returns where the merged stage now is.
  std::optional<int> merge_with_earlier(int late) {
    std::vector<Stage>& stages = pipeline_.stages;
    for (int early = late - 1; early >= std::max(0, late - kWindow); --early) {
      const auto is_free = [&](int moved) {
        return std::none_of(stages.begin() + early + 1, stages.begin() + late,
                            [&](const Stage& between) { return conflict(between, stages[moved]); });
      };
      std::optional<Stage> merged = merge(stages[early], stages[late]);
      if (!merged) continue;
      const bool moves_up = is_free(late);
      if ((!moves_up && !is_free(early)) || !is_worthwhile(stages[early], stages[late])) continue;

      count_reads(stages[early], -1);
      count_reads(stages[late], -1);
      count_reads(*merged, 1);
      const auto is_dead = [&](const Store& store) {
        return pipeline_.buffers[store.access.buffer].kind == Buffer::Kind::temporary &&
               readers_[store.access.buffer] == 0;
      };
      std::erase_if(merged->stores, is_dead);
      count_reads(*merged, -1);
      Stage& kept = stages[moves_up ? early : late] = rewritten(*merged);
      count_reads(kept, 1);
      stages.erase(stages.begin() + (moves_up ? late : early));
      return moves_up ? early : late - 1;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Stage> merge(const Stage& early, const Stage& late) const {
    if (early.sorts || late.sorts || early.exprs.size() + late.exprs.size() > kMaxStageSize ||
        early.stores.size() + late.stores.size() > kMaxStores || early.is_sequential() ||
        late.is_sequential()) {
      return std::nullopt;
    }
    const bool is_epilogue = early.reduces() && !late.reduces();
    if (early.reduces() && late.reduces() && early.rank != late.rank) return std::nullopt;
    if (early.ordered() != nullptr && late.ordered() != nullptr &&
        blocking_of(early, pipeline_.target) != blocking_of(late, pipeline_.target)) {
      return std::nullopt;
    }
    const bool late_hosts = late.reduces() && !early.reduces();
    const Stage& host = late_hosts ? late : early;
    const Stage& guest = late_hosts ? early : late;

    for (const Access& first : accesses_of(early)) {
      // Stages of different kinds gain only if one feeds the other.
      if (early.reduces() != late.reduces() && !early.writes(first.buffer)) continue;
      for (const Access& second : late.loads()) {
        if (first.buffer != second.buffer) continue;
        const auto axes = pair_axes(host, late_hosts ? second : first, guest, late_hosts ? first : second,
                                    is_epilogue ? host.rank : host.axes());
        if (!axes) continue;
        return late_hosts ? join(host, early, *axes, late, host.variables())
                          : join(host, early, host.variables(), late, *axes);
      }
    }
    return std::nullopt;
  }

  /// Prices one register of what the stages share. Merging saves its load, unless it crowds the registers.
  [[nodiscard]] bool is_worthwhile(const Stage& early, const Stage& late) const {
    const Target& target = pipeline_.target;
    const double round_trip = target.machine.store + target.machine.load;
    const auto fills_registers = [&](const Stage& stage) {
      return reuse_of(stage, Dependence(stage), pipeline_) > 1;
    };
    double spills = 0;
    if (late.reduces() && (fills_registers(early) || fills_registers(late))) {
      spills = 2;
    } else if (fills_registers(early)) {
      spills = (instructions_outside_steps(early, target) + instructions_outside_steps(late, target)) /
               kInstructionsPerSpill;
    }
    return pipeline_.choices.prefers("merge", late.subject(), {"merged", spills * round_trip},
                                     {"apart", round_trip});
  }

  /// Fails unless each element that one stage writes is touched by the other only at the same point.
  static std::optional<Stage> join(const Stage& host, const Stage& early, const Indices& early_axes,
                                   const Stage& late, const Indices& late_axes) {
    Stage joined{.extents = host.extents, .rank = host.rank};
    Copier(early, joined, early_axes).copy_all();
    if (late.reduces() && !early.reduces()) {
      for (Store& store : joined.stores) store.each_step = true;
    }
    const std::vector<Access> early_loads = joined.loads();
    const std::vector<Store> early_stores = joined.stores;

    bool legal = true;
    Copier(late, joined, late_axes, [&](const Expr& expr) -> std::optional<ExprId> {
      for (const Store& store : early_stores) {
        if (store.access.buffer != expr.access.buffer) continue;
        legal = legal && store.access == expr.access && store.each_step == late.reduces();
        return store.value;
      }
      return std::nullopt;
    }).copy_all();

    for (const Store& store : std::span(joined.stores).subspan(early_stores.size())) {
      const auto is_elsewhere = [&](const Access& load) {
        return load.buffer == store.access.buffer && load != store.access;
      };
      legal = legal && !early.writes(store.access.buffer) && std::ranges::none_of(early_loads, is_elsewhere);
    }
    return legal ? std::optional(std::move(joined)) : std::nullopt;
  }

  Pipeline& pipeline_;
  std::vector<int> readers_;
};

}  // namespace

void merge_stages(Pipeline& pipeline) { Merger(pipeline).run(); }

}  // namespace sinter::codegen
