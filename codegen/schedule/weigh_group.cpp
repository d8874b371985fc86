#include "sinter/codegen/schedule/weigh_group.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "sinter/codegen/stage/analysis.h"

namespace sinter::codegen {
namespace {

/// Work below this runs on one thread, where any fusion pays.
constexpr double kSerialCycles = 6'000;
constexpr double kEnoughTasks = 8;
/// The rows of a contraction's typical register tile.
constexpr double kContractionRows = 6;
/// A contraction this thin in some direction costs less to reread than its neighbour's result does to store.
constexpr double kThin = 128;

/// The bytes of a contraction's operands that every task reads again.
double reread_bytes(const Member& member, const Pipeline& pipeline) {
  const Stage& stage = member.stage;
  const VariableSet tiled = member.tiled_axes();
  const double columns = estimate_points(stage, stage.parallel_axes() & ~tiled, pipeline);
  if (std::min(columns, estimate_points(stage, stage.serial_axes(), pipeline)) <= kThin) return 0;

  const Dependence dependence(stage);
  double bytes = 0;
  for (const Access& load : stage.loads()) {
    const VariableSet axes = dependence.of(load.indices);
    const Buffer& buffer = pipeline.buffers[load.buffer];
    // An operand of unknown size may be small, while the intermediate that fusion saves may be huge.
    if ((tiled & ~axes) == 0 || !buffer.bytes().constant()) continue;
    bytes += std::min(estimate_points(stage, axes & ~tiled, pipeline) * size_of(buffer.type),
                      pipeline.estimate_bytes(load.buffer));
  }
  return bytes;
}

/// Whether a contraction's first axis is untiled, or a batch axis outside the tiled ones, such as heads.
bool spans_batch(const Member& member) {
  const Stage& stage = member.stage;
  const Dependence dependence(stage);
  VariableSet batch = stage.parallel_axes();
  for (const Access& load : stage.loads()) {
    const VariableSet axes = dependence.of(load.indices);
    if ((axes & stage.serial_axes()) != 0) batch &= axes;
  }
  const VariableSet tiled = member.tiled_axes();
  const VariableSet outer = std::bit_floor(tiled | 1) - 1;
  return stage.rank > 0 && (~tiled & (bit(0) | (batch & outer))) != 0;
}

/// If a tile axis cuts the rows of a matrix that the member reads: the bytes of a strip of useful width.
std::optional<double> strip_bytes(const Member& member, std::size_t tile_axis, const Pipeline& pipeline) {
  const Stage& stage = member.stage;
  const int axis = member.links[tile_axis]->axis;
  const VariableSet all = stage.parallel_axes() | stage.serial_axes();
  if (stage.axes() < 2 || is_contraction(stage, pipeline)) return std::nullopt;
  for (const Access& load : stage.loads()) {
    if (pipeline.estimate_stride(load, axis) != 1 || Dependence(stage).of(load.indices) != all) continue;
    const double row_bytes = 2 * kPrivateRowElements * size_of(pipeline.buffers[load.buffer].type);
    return std::min(estimate_points(stage, all & ~bit(axis), pipeline) * row_bytes,
                    pipeline.estimate_bytes(load.buffer));
  }
  return std::nullopt;
}

}  // namespace

std::string_view objection_to(const Group& group, const Pipeline& pipeline, const Target& target) {
  const Stage& first = group.members[0].stage;
  if (first.is_partial && estimate_cycles(first, pipeline) > kSerialCycles) {
    return "its chunks are tasks of their own";
  }

  double cycles = 0;
  for (const Member& member : group.members) cycles += estimate_cycles(member.stage, pipeline);
  const auto keeps_its_axes = [](const Member& member) {
    return std::ssize(member.links) == member.stage.rank;
  };
  if (cycles < kSerialCycles || std::ranges::all_of(group.members, keeps_its_axes)) return {};
  if (group.axes.empty()) return "every tile would need all of it";

  const auto l2_bytes = static_cast<double>(target.l2_bytes);
  double reread = 0;
  double rows_in_a_task = 1;
  for (const Member& member : group.members) {
    if (!is_contraction(member.stage, pipeline)) continue;
    if (spans_batch(member)) return "each tile would span a contraction's whole batch";
    reread += reread_bytes(member, pipeline);
    rows_in_a_task = kContractionRows;
  }
  if (reread > 0.6 * l2_bytes) return "each tile would reread more than the cache holds";

  double tasks = 1 / rows_in_a_task;
  for (std::size_t axis = 0; axis < group.axes.size(); ++axis) {
    std::optional<double> strip;
    for (const Member& member : group.members) strip = std::max(strip, strip_bytes(member, axis, pipeline));
    if (group.axes.size() == 1 && strip > l2_bytes / 4) {
      return "tiles would cut across rows that the cache cannot hold";
    }
    tasks *= std::ceil(pipeline.estimate(group.axes[axis].extent) / (strip ? kPrivateRowElements : 1));
  }
  return tasks < std::min(kEnoughTasks, cycles / kSerialCycles)
             ? "too few tiles would be left for the threads"
             : "";
}

}  // namespace sinter::codegen
