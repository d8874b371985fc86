#include "sinter/codegen/schedule/plan_prefetch.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/copier.h"

namespace sinter::codegen {
namespace {

class PrefetchPlanner {
 public:
  PrefetchPlanner(Group& group, const Pipeline& pipeline, const Target& target)
      : group_(group), pipeline_(pipeline), target_(target) {}

  void run() {
    for (Member& member : group_.members) {
      if (!member.nest.is_contraction || member.nest.vector_axis < 0 ||
          member.nest.vector_axis >= member.stage.rank)
        continue;
      for (const Access& load : member.stage.loads()) {
        if (!uses_position(load.indices)) fetch_operand(member, load);
      }
    }
    if (group_.members.size() > 1 && !group_.axes.empty()) fetch_next_tile();
  }

 private:
  /// Whether the buffer comes from outside the kernel, and is larger than that share of L2.
  [[nodiscard]] bool is_far(BufferId id, double share) const {
    const Buffer& buffer = pipeline_.buffers[id];
    return std::ranges::none_of(group_.members,
                                [&](const Member& member) { return member.stage.writes(id); }) &&
           pipeline_.estimate_product(buffer.shape) * size_of(buffer.type) >
               share * static_cast<double>(target_.l2_bytes);
  }

  [[nodiscard]] IndexExpr moved(const Access& access, const Stage& stage, int axis,
                                const IndexExpr& distance) const {
    Indices axes = stage.variables();
    axes[axis] += distance;
    Access ahead = access;
    for (IndexExpr& index : ahead.indices) index = replace_axes(index, axes);
    return pipeline_.offset(ahead);
  }

  void fetch_operand(Member& member, const Access& load) const {
    const Stage& stage = member.stage;
    const Nest& nest = member.nest;
    const VariableSet axes = Dependence(stage).of(load.indices);
    if ((axes & stage.serial_axes()) == 0) return;
    int row = stage.rank - 1;
    while (row >= 0 && (row == nest.vector_axis || nest.unroll[row] == 1)) --row;

    if ((axes & bit(nest.vector_axis)) == 0) {
      // The next register tile's rows are one stretch of memory, which each step moves through.
      const int last = stage.axes() - 1;
      const IndexExpr offset = pipeline_.offset(load);
      if (row < 0 || !is_far(load.buffer, 1) || slope(offset, last) != 1 ||
          slope(offset, row) != stage.extents[last])
        return;
      member.prefetches.push_back({load.buffer, moved(load, stage, row, nest.unroll[row]) +
                                                    stage.variable(last) * (nest.unroll[row] - 1)});
      return;
    }

    // The rows take turns to fetch the vectors of the next block of a constant, unless they are so many
    // that the wait does not matter and two blocks would not fit.
    const auto link =
        std::ranges::find_if(member.links, [&](const auto& l) { return l && l->axis == nest.vector_axis; });
    if (link == member.links.end() || pipeline_.buffers[load.buffer].kind != Buffer::Kind::constant ||
        !is_far(load.buffer, 0.125))
      return;
    const TileAxis& block = group_.axes[link - member.links.begin()];
    if (row < 0 || (axes & bit(row)) != 0 || pipeline_.estimate(block.size) > 4 * nest.step(nest.vector_axis))
      return;
    if (pipeline_.estimate_product(stage.extents) /
                pipeline_.estimate_product(pipeline_.buffers[load.buffer].shape) >
            384 &&
        stage.extents[row].constant())
      return;
    const int vectors = nest.unroll[nest.vector_axis];
    const double turns = std::ceil(pipeline_.estimate(stage.extents[row]) / nest.unroll[row]);
    const auto each = static_cast<int>(std::ceil(vectors / turns));
    for (int k = 0; k < each; ++k) {
      const IndexExpr vector =
          floor_mod(floor_div(stage.variable(row), nest.unroll[row]) * each + k, vectors);
      member.prefetches.push_back({load.buffer,
                                   moved(load, stage, nest.vector_axis, block.size + vector * nest.lanes),
                                   axes & bit(kFoldVariable)});
    }
  }

  /// Later stages over the same elements fetch the inputs of the next tile, each its share of them.
  void fetch_next_tile() {
    auto axis = static_cast<int>(group_.axes.size()) - 1;
    while (axis > 0 && group_.axes[axis].count() == 1) --axis;
    if (group_.axes[axis].count() == 1) return;
    std::set<BufferId> fetched;
    for (auto reader = group_.members.begin(); reader != group_.members.end(); ++reader) {
      Member* busiest = nullptr;
      for (Member& later : std::span(reader + 1, group_.members.end())) {
        if (later.stage.extents != reader->stage.extents || later.links != reader->links ||
            later.nest.is_contraction || later.nest.vector_axis + 1 != later.stage.axes()) {
          continue;
        }
        const auto spare = [](const Member& m) {
          return cycles_per_point(m.stage) / static_cast<double>(m.prefetches.size() + 1);
        };
        if (busiest == nullptr || spare(later) > spare(*busiest)) busiest = &later;
      }
      for (const Access& load :
           busiest == nullptr || !reader->links[axis] ? std::vector<Access>() : reader->stage.loads()) {
        if (!is_far(load.buffer, 2) || uses_position(load.indices) ||
            pipeline_.estimate_stride(load, reader->stage.axes() - 1) != 1 ||
            !fetched.insert(load.buffer).second) {
          continue;
        }
        const Link& link = *reader->links[axis];
        busiest->prefetches.push_back(
            {load.buffer, moved(load, reader->stage, link.axis, group_.axes[axis].size * link.scale),
             bit(reader->stage.axes()) - 1});
      }
    }
  }

  Group& group_;
  const Pipeline& pipeline_;
  const Target& target_;
};

}  // namespace

void plan_prefetch(Group& group, const Pipeline& pipeline, const Target& target) {
  PrefetchPlanner(group, pipeline, target).run();
}

}  // namespace sinter::codegen
