#include "sinter/codegen/schedule/size_tiles.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>

#include "sinter/codegen/schedule/choose_nest.h"
#include "sinter/codegen/schedule/group_cost.h"
#include "sinter/codegen/stage/analysis.h"

namespace sinter::codegen {
namespace {

/// The work in a task, in cycles. The largest leaves an abort prompt without polls inside a task.
constexpr std::array kGrains = {1'500.0, 4'000.0, 12'000.0, 36'000.0};
constexpr std::array kManyTasks = {2.0, 3.0, 5.0, 9.0, 16.0, 24.0};
/// What a halo may add to the work of a tile.
constexpr double kHaloShare = 0.1;
/// Each column of a transposing tile is on a page of its own in one operand.
constexpr std::int64_t kTransposedColumns = 256;

class TileSizer {
 public:
  TileSizer(Group& group, Pipeline& pipeline)
      : group_(group), pipeline_(pipeline), machine_(pipeline.target.machine) {
    for (const Member& member : group.members) {
      if (main_ == nullptr || member.workload.cycles > main_->workload.cycles) main_ = &member;
      cycles_ += member.workload.cycles;
    }
    cycles_ = std::max(cycles_, 1.0);
  }

  void run() {
    const auto is_static = [](const TileAxis& axis) { return axis.extent.constant().has_value(); };
    const bool is_brief = cycles_ < machine_.fork && std::ranges::all_of(group_.axes, is_static);
    if (group_.axes.empty() || (is_brief && !pipeline_.choices.wants_all())) return;
    choose_grain();
    if (is_brief && !is_tiny()) return;
    std::vector<int> order(group_.axes.size());
    std::iota(order.begin(), order.end(), 0);
    for (const int axis : order) set_size(axis, ceil_div(smallest_size(axis), quantum(axis)));

    const std::optional<int> panel = panel_axis();
    if (panel) size_panel(*panel);
    for (const int axis : order | std::views::reverse) {
      if (axis != panel) grow(axis);
      const TileAxis& tiled = group_.axes[axis];
      if (tiled.size.constant() || tiled.size == tiled.extent) continue;
      group_.tile_growth_bytes += axis == panel ? machine_.l2_bytes / 2 : 2 * machine_.l1_bytes;
    }

    // Tasks that share a block of an operand come one after another.
    if (panel) {
      const VariableSet shared = shared_operand_axes();
      std::ranges::stable_partition(order,
                                    [&](int axis) { return (shared & bit(main_->links[axis]->axis)) != 0; });
      reorder(order);
    }
  }

 private:
  [[nodiscard]] std::int64_t quantum(int axis) const { return group_.axes[axis].quantum; }

  [[nodiscard]] bool is_tiny() const { return grain_ < kGrains[0]; }

  /// Small tasks cost more to start, and large ones leave a thread waiting for half of one at the end.
  void choose_grain() {
    std::vector<double> grains(kGrains.begin(), kGrains.end());
    std::vector<double> prices;
    for (const double grain : kGrains) {
      const double starts = cycles_ / grain * kTaskCycles * static_cast<double>(group_.members.size());
      prices.push_back((cycles_ + starts) / machine_.threads + grain / 2);
    }
    // Random graphs are small, and must reach many tiles all the same.
    for (const double tasks : pipeline_.choices.wants_all() ? kManyTasks : std::span<const double>()) {
      grains.push_back(std::min(cycles_ / tasks, kGrains[0] - tasks));
      prices.push_back(std::ranges::max(prices) + 1);
    }
    const auto label = [&](std::size_t k) { return fmt::format("{:.0f} cycles", grains[k]); };
    grain_ = grains[pipeline_.choices.pick("tasks", main_->stage.subject(), prices, label)];
  }

  /// Keeps what halos compute twice to a few percent, and threads off each other's cache lines.
  [[nodiscard]] std::int64_t smallest_size(int axis) const {
    double size = 1;
    for (const Member& member : group_.members) {
      const Link& link = *member.links[axis];
      const std::int64_t halo = link.axis == member.nest.vector_axis && link.halo() > 0
                                    ? link.halo() + 4 * member.nest.lanes
                                    : std::max<std::int64_t>(link.halo(), 0);
      size += member.workload.cycles / cycles_ * static_cast<double>(halo) / static_cast<double>(link.scale) /
              kHaloShare;
    }
    const int main_axis = main_->links[axis]->axis;
    if (main_axis == main_->nest.vector_axis)
      size = std::max(size, shortest_piece(main_->workload, main_axis, machine_));
    return is_tiny() ? 1 : static_cast<std::int64_t>(size);
  }

  /// Until a task has enough work, or its intermediates fill their share of the first-level cache.
  void grow(int axis) {
    const Link& link = *main_->links[axis];
    const IndexExpr points = tile_points(*main_, ~bit(link.axis)) * link.scale * quantum(axis);
    IndexExpr quanta = floor_div(static_cast<std::int64_t>(points_per_task()), pipeline_.abbreviate(points));
    if (const IndexExpr bytes = intermediate_bytes(axis); bytes != 0) {
      quanta = min(quanta, floor_div(machine_.l1_bytes / 3, pipeline_.abbreviate(bytes)));
    }
    quanta = max(quanta, ceil_div(smallest_size(axis), quantum(axis)));
    if (axis + 1 == std::ssize(group_.axes) && is_transposing()) {
      quanta = min(quanta, ceil_div(kTransposedColumns, quantum(axis)));
    }
    set_size(axis, quanta);
  }

  void set_size(int axis, const IndexExpr& quanta) {
    TileAxis& tiled = group_.axes[axis];
    tiled.size = (pipeline_.abbreviate(max(quanta, 1) - 1) + 1) * quantum(axis);
    if (provably_at_most(tiled.extent, tiled.size)) {
      tiled.size = tiled.extent;
    } else if (tiled.size.constant() && tiled.extent.constant()) {
      // Equal tiles share out best, and as many for each thread.
      const std::int64_t count = tiled.count().offset();
      const std::int64_t threads =
          std::min<std::int64_t>(machine_.threads, std::bit_floor<std::uint64_t>(count));
      tiled.size = round_up(ceil_div(tiled.extent, round_up(count, threads)), quantum(axis));
    }
  }

  /// The elements of a member's tile along some of its axes.
  [[nodiscard]] IndexExpr tile_points(const Member& member, VariableSet axes) const {
    Shape extents = member.stage.usual_extents();
    for (std::size_t axis = 0; axis < group_.axes.size(); ++axis) {
      const TileAxis& tiled = group_.axes[axis];
      extents[member.links[axis]->axis] = member.links[axis]->length(min(tiled.size, tiled.extent));
    }
    IndexExpr points = 1;
    for (int axis = 0; axis < member.stage.axes(); ++axis) {
      if ((axes & bit(axis)) != 0) points *= extents[axis];
    }
    return max(points, 1);
  }

  /// Of the main stage's domain.
  [[nodiscard]] double points_per_task() const {
    return std::clamp(grain_ / cycles_ * pipeline_.estimate_product(main_->stage.usual_extents()), 1.0, 1e12);
  }

  /// What the members hand to each other, for each quantum along a tile axis.
  [[nodiscard]] IndexExpr intermediate_bytes(int axis) const {
    IndexExpr bytes = 0;
    for (const Member& member : std::span(group_.members).first(group_.members.size() - 1)) {
      const Link& link = *member.links[axis];
      for (const Store& store : member.stage.stores) {
        const VariableSet others = Dependence(member.stage).of(store.access.indices) & ~bit(link.axis);
        bytes += tile_points(member, others) * link.scale * quantum(axis) *
                 size_of(pipeline_.buffers[store.access.buffer].type);
      }
    }
    // Packed operands grow too, along a batch axis.
    for (const Member& member : group_.members) {
      const Link& link = *member.links[axis];
      for (const ExprId id : member.nest.packed) {
        const Expr& load = member.stage.exprs[id];
        const VariableSet axes = Dependence(member.stage).of(load.access.indices);
        const VariableSet columns = bit(member.nest.vector_axis);
        if ((axes & ~columns & bit(link.axis)) == 0) continue;
        bytes += tile_points(member, axes & ~columns & ~bit(link.axis)) *
                 round_up(tile_points(member, columns), member.nest.lanes) * link.scale * quantum(axis) *
                 size_of(load.type);
      }
    }
    return bytes;
  }

  [[nodiscard]] bool is_transposing() const {
    const Nest& nest = main_->nest;
    return !main_->stage.reduces() && group_.axes.size() > 1 && nest.lanes >= 4 &&
           std::ranges::count(nest.unroll, std::min(nest.lanes, 16)) >
               (nest.unroll[nest.vector_axis] == nest.lanes ? 1 : 0);
  }

  /// The main stage's vector axis, if that is a tile axis and rows share an operand along it.
  [[nodiscard]] std::optional<int> panel_axis() const {
    for (int axis = 0; axis < std::ssize(group_.axes); ++axis) {
      if (main_->links[axis]->axis == main_->nest.vector_axis && shared_operand_axes() != 0) {
        return axis;
      }
    }
    return std::nullopt;
  }

  /// The axes of the operand that moves with the vector axis and is shared by rows.
  [[nodiscard]] VariableSet shared_operand_axes() const {
    const Stage& stage = main_->stage;
    const Dependence dependence(stage);
    for (const Access& load : stage.loads()) {
      const VariableSet axes = dependence.of(load.indices);
      const bool is_shared = (~axes & stage.parallel_axes()) != 0;
      if (is_shared && (axes & bit(main_->nest.vector_axis)) != 0 && (axes & stage.serial_axes()) != 0) {
        return axes;
      }
    }
    return 0;
  }

  /// The rows stream past a block of the shared operand that fills half of L2, unless they fit there
  /// themselves: then a block need only be worth a task.
  void size_panel(int axis) {
    const Stage& stage = main_->stage;
    const VariableSet shared = shared_operand_axes();
    const Dependence dependence(stage);
    IndexExpr column_bytes = 0;
    for (const Access& load : stage.loads()) {
      const VariableSet axes = dependence.of(load.indices);
      if ((axes & bit(main_->nest.vector_axis)) == 0 || (axes & stage.serial_axes()) == 0) continue;
      const std::int64_t bytes = size_of(pipeline_.buffers[load.buffer].type) *
                                 ((axes & bit(kFoldVariable)) != 0 ? longest_fold(stage) : 1);
      column_bytes += tile_points(*main_, axes & stage.serial_axes()) * bytes;
    }
    const double rows = estimate_points(stage, stage.parallel_axes() & ~shared, pipeline_);

    const std::int64_t unit = quantum(axis);
    IndexExpr quanta = max(1, floor_div(machine_.l2_bytes / 2, column_bytes * unit));
    // Threads share out the rows if they can, since pieces of one row would share cache lines.
    const double shared_bytes = pipeline_.estimate(column_bytes * group_.axes[axis].extent);
    const bool splits_rows = shared_bytes < static_cast<double>(machine_.l2_bytes) / 4 && rows >= 16;
    if (!splits_rows &&
        rows * pipeline_.estimate(column_bytes) <= static_cast<double>(machine_.l2_bytes) / 2) {
      const double column_cycles = cycles_ / pipeline_.estimate_product(stage.usual_extents()) * rows *
                                   pipeline_.estimate(tile_points(*main_, stage.serial_axes()));
      const double task_cycles = std::min(kGrains[2], cycles_ / (2 * machine_.threads));
      quanta =
          min(quanta,
              static_cast<std::int64_t>(std::ceil(task_cycles / column_cycles / static_cast<double>(unit))));
    }
    set_size(axis, quanta);
  }

  void reorder(const std::vector<int>& order) {
    const auto permute = [&](auto& list) {
      const auto old = list;
      for (std::size_t k = 0; k < order.size(); ++k) list[k] = old[order[k]];
    };
    permute(group_.axes);
    for (Member& member : group_.members) permute(member.links);
  }

  Group& group_;
  Pipeline& pipeline_;
  const Machine& machine_;
  const Member* main_ = nullptr;  ///< The one with the most work.
  double cycles_ = 0;
  double grain_ = 0;
};

}  // namespace

void size_tiles(Group& group, Pipeline& pipeline) { TileSizer(group, pipeline).run(); }

}  // namespace sinter::codegen
