#include "sinter/codegen/schedule/schedule.h"

#include <algorithm>
#include <numeric>

#include "sinter/codegen/schedule/allocate.h"
#include "sinter/codegen/schedule/choose_nest.h"
#include "sinter/codegen/schedule/group_stages.h"
#include "sinter/codegen/schedule/pack_operands.h"
#include "sinter/codegen/schedule/pack_table.h"
#include "sinter/codegen/schedule/plan_prefetch.h"
#include "sinter/codegen/schedule/rewrite_reductions.h"
#include "sinter/codegen/schedule/size_tiles.h"
#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/axes.h"

namespace sinter::codegen {
namespace {

/// Leaves the fewest axes along which every address is linear.
Stage straighten(const Stage& stage, const Pipeline& pipeline) {
  if (stage.sorts) return stage;
  const Stage split = order_axes(split_axes(stage, pipeline), pipeline);
  return collapse_axes(split, pipeline, split.rank);
}

/// Joins the axes that no tile cuts. A stage on its own has no tiles yet to keep to.
void collapse_members(Group& group, const Pipeline& pipeline) {
  if (group.members.size() == 1) {
    Group collapsed = lone_group(collapse_axes(group.members[0].stage, pipeline, 0));
    collapsed.notes = std::move(group.notes);
    group = std::move(collapsed);
    return;
  }
  for (Member& member : group.members) {
    int first = 0;
    for (const auto& link : member.links) first = std::max(first, link->axis + 1);
    member.stage = collapse_axes(member.stage, pipeline, first);
  }
}

/// The stages with the most work choose first, and the others fit in with them.
void choose_nests(Group& group, const Pipeline& pipeline, const Target& target) {
  std::multimap<double, Member*, std::greater<>> by_work;
  for (Member& member : group.members) by_work.emplace(estimate_cycles(member.stage, pipeline), &member);
  for (const auto& [cycles, member] : by_work) {
    Quanta quanta;
    for (std::size_t axis = 0; axis < group.axes.size(); ++axis) {
      quanta[member->links[axis]->axis] = group.axes[axis].quantum * member->links[axis]->scale;
    }
    const Nest& nest = member->nest = choose_nest(member->stage, quanta, pipeline, target);
    for (std::size_t axis = 0; axis < group.axes.size(); ++axis) {
      const Link& link = *member->links[axis];
      std::int64_t& quantum = group.axes[axis].quantum;
      const auto fitting = [&](std::int64_t step) {
        return std::lcm(quantum, step / std::gcd(step, link.scale));
      };
      // A light stage is better off with a remainder than the others are with a tile too large.
      const std::int64_t most = cycles < by_work.begin()->first / 16 ? 4 : 48;
      if (member == by_work.begin()->second || fitting(nest.step(link.axis)) <= most) {
        quantum = fitting(nest.step(link.axis));
      }
      // Packed panels start at whole vectors.
      if (!nest.packed.empty() && nest.vector_axis == link.axis) quantum = fitting(nest.lanes);
    }
  }
}

void schedule_group(Group& group, Pipeline& pipeline, const Target& target, std::vector<Group>& setup) {
  if (group.members[0].stage.sorts) return;
  collapse_members(group, pipeline);
  choose_nests(group, pipeline, target);
  size_tiles(group, pipeline, target);
  for (Member& constant : pack_operands(group, pipeline, target)) {
    Group packing = lone_group(constant.stage);
    packing.members[0].nest = constant.nest;
    for (std::size_t axis = 0; axis < packing.axes.size(); ++axis) {
      packing.axes[axis].quantum = constant.nest.step(packing.members[0].links[axis]->axis);
    }
    size_tiles(packing, pipeline, target);
    setup.push_back(std::move(packing));
  }
  plan_prefetch(group, pipeline, target);
  pack_table(group, pipeline, target);
}

}  // namespace

Schedule make_schedule(Pipeline& pipeline, const Target& target) {
  Schedule schedule;
  for (const Stage& stage : std::exchange(pipeline.setup, {})) {
    Group group = lone_group(straighten(stage, pipeline));
    schedule_group(group, pipeline, target, schedule.setup);
    schedule.setup.push_back(std::move(group));
  }

  for (Stage& stage : pipeline.stages) stage = mix_signs(straighten(stage, pipeline), pipeline, target);
  split_reductions(pipeline, target);
  schedule.groups = group_stages(pipeline, target);
  for (Group& group : schedule.groups) schedule_group(group, pipeline, target, schedule.setup);
  allocate(schedule, pipeline);
  return schedule;
}

}  // namespace sinter::codegen
