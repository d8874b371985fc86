#include "sinter/codegen/schedule/plan_prefetch.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/copier.h"

namespace sinter::codegen {
namespace {

/// About what arrives from memory in the time that one line takes to come.
constexpr double kFetchAheadBytes = 4096;
constexpr int kStepsAhead = 32;

class PrefetchPlanner {
 public:
  PrefetchPlanner(Group& group, const Pipeline& pipeline)
      : group_(group), pipeline_(pipeline), machine_(pipeline.target.machine) {}

  void run() {
    for (Member& member : group_.members) {
      const Nest& nest = member.nest;
      if (pipeline_.target.has_masks) fetch_when_masked(member);
      if (nest.vector_axis < 0 || nest.vector_axis >= member.stage.rank || !member.stage.reduces()) continue;
      member.workload.reuse > 1 ? fetch_operands(member) : fetch_down_strips(member);
    }
    if (group_.members.size() > 1 && !group_.axes.empty()) fetch_next_tile();
    for (Member& member : group_.members) drop_unless_worthwhile(member);
  }

 private:
  /// Whether the buffer comes from outside the kernel, and is larger than that share of L2.
  [[nodiscard]] bool is_far(BufferId id, double share) const {
    return std::ranges::none_of(group_.members,
                                [&](const Member& member) { return member.stage.writes(id); }) &&
           pipeline_.estimate_bytes(id) > share * static_cast<double>(machine_.l2_bytes);
  }

  /// A prefetch costs a load, and hides about half the wait for its line.
  void drop_unless_worthwhile(Member& member) const {
    if (member.prefetches.empty()) return;
    const double wait = 32 * machine_.cycles_per_byte(pipeline_.estimate_bytes(member.prefetches[0].buffer));
    if (!pipeline_.choices.prefers("prefetch", member.stage.subject(), {"yes", machine_.load},
                                   {"no", std::max(wait, machine_.load)})) {
      member.prefetches.clear();
    }
  }

  /// Zen's own prefetcher learns nothing from masked accesses, which then read rows that fill no vector at a
  /// third of the speed of memory.
  void fetch_when_masked(Member& member) const {
    for (const Workload::Stream& stream : member.workload.streams) {
      const Buffer& buffer = pipeline_.buffers[stream.buffer];
      const bool may_be_large = !provably_at_most(buffer.bytes(), machine_.l3_bytes / 8);
      if (buffer.shape.size() > 1 && may_be_large && (buffer.parameter >= 0 || is_far(stream.buffer, 0)) &&
          !provably_at_most(machine_.vector_bytes / stream.element_bytes, buffer.shape.back())) {
        member.fetched_when_masked.insert(stream.buffer);
      }
    }
  }

  /// The offset of an access, further along each axis by a distance.
  [[nodiscard]] IndexExpr moved(Access access, const Stage& stage, Indices distances) const {
    for (int axis = 0; axis < stage.axes(); ++axis) distances[axis] += stage.variable(axis);
    for (IndexExpr& index : access.indices) index = replace_axes(index, distances);
    return pipeline_.usual_offset(access);
  }

  [[nodiscard]] IndexExpr moved(const Access& access, const Stage& stage, int axis,
                                const IndexExpr& distance) const {
    Indices distances(stage.extents.size());
    distances[axis] = distance;
    return moved(access, stage, distances);
  }

  /// The next register tile's rows are one stretch of memory, which the steps move through.
  void fetch_next_rows(Member& member, const Access& load, int row) const {
    const Stage& stage = member.stage;
    const int step = stage.axes() - 1;
    const int rows = member.nest.unroll[row];
    const IndexExpr offset = pipeline_.offset(load);
    if (!is_far(load.buffer, 1) || slope(offset, step) != 1 || slope(offset, row) != stage.extents[step]) {
      return;
    }
    member.prefetches.push_back(
        {load.buffer, moved(load, stage, row, rows) + stage.variable(step) * (rows - 1)});
  }

  /// The rows of register tiles take turns to fetch the vectors of a constant's next block.
  void fetch_next_block(Member& member, const Access& load, int row) const {
    const Stage& stage = member.stage;
    const Nest& nest = member.nest;
    const auto link =
        std::ranges::find_if(member.links, [&](const auto& l) { return l && l->axis == nest.vector_axis; });
    const Buffer& buffer = pipeline_.buffers[load.buffer];
    if (link == member.links.end() || buffer.kind != Buffer::Kind::constant || !is_far(load.buffer, 0.125)) {
      return;
    }
    const TileAxis& block = group_.axes[link - member.links.begin()];
    const double block_bytes = pipeline_.estimate_bytes(load.buffer) / pipeline_.estimate(block.count());
    if (block.count() == 1 || block_bytes > 0.4 * static_cast<double>(machine_.l2_bytes)) return;

    const int vectors = nest.unroll[nest.vector_axis];
    const auto each = static_cast<int>(
        std::ceil(vectors / std::ceil(pipeline_.estimate(stage.extents[row]) / nest.unroll[row])));
    for (int k = 0; k < each; ++k) {
      const IndexExpr vector =
          floor_mod(floor_div(stage.variable(row), nest.unroll[row]) * each + k, vectors);
      member.prefetches.push_back(
          {load.buffer, moved(load, stage, nest.vector_axis, block.size + vector * nest.lanes)});
    }
  }

  /// Short steps through one small matrix after another are too irregular for the hardware to follow.
  void fetch_later_matrix(Member& member, const Access& load) const {
    const Stage& stage = member.stage;
    const double bytes = pipeline_.estimate_stride(load, 0) * size_of(pipeline_.buffers[load.buffer].type);
    if (!is_far(load.buffer, 4) || bytes == 0 || bytes > static_cast<double>(machine_.l1_bytes) / 4) return;
    const auto distance = static_cast<std::int64_t>(std::ceil(kFetchAheadBytes / bytes));
    member.prefetches.push_back(
        {load.buffer, moved(load, stage, 0, std::max<std::int64_t>(distance, member.nest.unroll[0])),
         Dependence(stage).of(load.indices)});
  }

  void fetch_operands(Member& member) const {
    const Stage& stage = member.stage;
    const Nest& nest = member.nest;
    int row = stage.rank - 1;
    while (row >= 0 && (row == nest.vector_axis || nest.unroll[row] == 1)) --row;
    for (const Access& load : row < 0 ? std::vector<Access>() : stage.loads()) {
      const VariableSet axes = Dependence(stage).of(load.indices);
      if ((axes & stage.serial_axes()) == 0 || uses_position(load.indices)) continue;
      if ((axes & bit(nest.vector_axis)) == 0) {
        fetch_next_rows(member, load, row);
      } else if ((axes & bit(0)) != 0 && row != 0 && nest.vector_axis != 0) {
        fetch_later_matrix(member, load);
      } else if ((axes & bit(row)) == 0) {
        fetch_next_block(member, load, row);
      }
    }
  }

  /// A register tile walks down a strip of columns, where the hardware would fetch along the rows.
  void fetch_down_strips(Member& member) const {
    const Stage& stage = member.stage;
    const int step = stage.axes() - 1;
    for (const Access& load : step < stage.rank ? std::vector<Access>() : stage.loads()) {
      const double bytes =
          pipeline_.estimate_stride(load, step) * size_of(pipeline_.buffers[load.buffer].type);
      const double strip = member.nest.step(member.nest.vector_axis) * size_of(pipeline_.buffers[load.buffer].type);
      if (is_far(load.buffer, 0.5) && pipeline_.estimate_stride(load, member.nest.vector_axis) == 1 &&
          bytes > 2 * strip && std::isfinite(bytes) && !uses_position(load.indices)) {
        member.prefetches.push_back(
            {load.buffer, moved(load, stage, step, kStepsAhead), Dependence(stage).of(load.indices)});
      }
    }
  }

  /// The later member over the same elements, halos aside, that has most time for another prefetch.
  [[nodiscard]] Member* find_host(const Member& reader) const {
    Member* host = nullptr;
    const auto spare = [](const Member& m) {
      return m.workload.cycles_per_point / static_cast<double>(m.prefetches.size() + 1);
    };
    for (Member& later : std::span(group_.members).subspan(&reader - group_.members.data() + 1)) {
      const auto is_alike = [](const IndexExpr& a, const IndexExpr& b) {
        return std::abs((a - b).constant().value_or(9)) <= 8;
      };
      if (!std::ranges::equal(later.stage.extents, reader.stage.extents, is_alike) ||
          later.tiled_axes() != reader.tiled_axes() || later.workload.reuse > 1 ||
          later.nest.vector_axis + 1 != later.stage.axes()) {
        continue;
      }
      if (host == nullptr || spare(later) > spare(*host)) host = &later;
    }
    return host;
  }

  /// Later members fetch the inputs of the next tile, each its share of them.
  void fetch_next_tile() {
    auto fastest = static_cast<int>(group_.axes.size()) - 1;
    while (fastest > 0 && group_.axes[fastest].count() == 1) --fastest;
    if (group_.axes[fastest].count() == 1) return;
    std::set<BufferId> fetched;
    for (const Member& reader : group_.members) {
      // Of a stencil's loads, the furthest is the one that reaches new lines.
      std::vector<Access> loads = reader.stage.loads();
      std::ranges::sort(loads, std::greater(),
                        [&](const Access& load) { return pipeline_.estimate(pipeline_.offset(load)); });
      for (const Access& load : loads) {
        Member* host = find_host(reader);
        if (host == nullptr || !reader.links[fastest] || !is_far(load.buffer, 2) ||
            uses_position(load.indices) || pipeline_.estimate_stride(load, reader.stage.axes() - 1) != 1 ||
            !fetched.insert(load.buffer).second) {
          continue;
        }
        Indices distances(reader.stage.extents.size());
        for (std::size_t axis = 0; axis < group_.axes.size(); ++axis) {
          if (const auto& link = reader.links[axis]) {
            distances[link->axis] = link->high - host->links[axis]->high;
          }
        }
        distances[reader.links[fastest]->axis] += group_.axes[fastest].size * reader.links[fastest]->scale;
        host->prefetches.push_back(
            {load.buffer, moved(load, reader.stage, distances), bit(reader.stage.axes()) - 1});
      }
    }
  }

  Group& group_;
  const Pipeline& pipeline_;
  const Machine& machine_;
};

}  // namespace

void plan_prefetch(Group& group, const Pipeline& pipeline) { PrefetchPlanner(group, pipeline).run(); }

}  // namespace sinter::codegen
