#include "sinter/codegen/schedule/schedule.h"

#include <algorithm>
#include <numeric>

#include "sinter/codegen/schedule/allocate.h"
#include "sinter/codegen/schedule/choose_nest.h"
#include "sinter/codegen/schedule/group_stages.h"
#include "sinter/codegen/schedule/mix_signs.h"
#include "sinter/codegen/schedule/pack_operands.h"
#include "sinter/codegen/schedule/plan_loops.h"
#include "sinter/codegen/schedule/plan_prefetch.h"
#include "sinter/codegen/schedule/size_tiles.h"
#include "sinter/codegen/schedule/split_reductions.h"
#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/axes.h"

namespace sinter::codegen {
namespace {

/// A stage with less than this share of the main one's work may widen tiles only to a few places.
constexpr double kLightShare = 1.0 / 16;
constexpr std::int64_t kLightQuantum = 4;
/// The least common multiple of the usual register tiles, of 6 and of 16 rows.
constexpr std::int64_t kLargestQuantum = 48;

/// A last axis up to this long, such as a pixel's channels, fills vectors badly.
constexpr std::int64_t kShortAxis = 7;
/// Enough rows to share out without cutting them.
constexpr double kManyRows = 64;

/// Leaves the fewest axes along which every address is linear.
Stage straighten(const Stage& stage, const Pipeline& pipeline) {
  if (stage.sorts) return stage;
  const Stage split = order_axes(split_axes(stage, pipeline), pipeline);
  return collapse_axes(split, pipeline, split.rank);
}

/// Stops cutting a short last axis and the one before it, if every stage can then run through both as one.
void leave_records_whole(Group& group, const Pipeline& pipeline) {
  const int last = group.members.back().stage.rank - 1;
  const auto fields = last < 2 ? std::nullopt : group.members.back().stage.extents[last].constant();
  if (!fields || *fields > kShortAxis) return;
  std::size_t kept = 0;
  double rows = 1;
  while (kept < group.axes.size() && group.members.back().links[kept]->axis < last - 1) {
    rows *= pipeline.estimate(group.axes[kept++].extent);
  }
  const auto collapses = [&](const Member& member) {
    return collapse_axes(member.stage, pipeline, member.links[kept - 1]->axis + 1).rank < member.stage.rank;
  };
  if (rows < kManyRows || !std::ranges::all_of(group.members, collapses)) return;
  group.axes.resize(kept);
  for (Member& member : group.members) member.links.resize(kept);
}

/// Joins the axes that no tile cuts. A stage on its own has no tiles yet to keep to.
void collapse_members(Group& group, const Pipeline& pipeline) {
  if (group.members.size() == 1) {
    Group collapsed = lone_group(collapse_axes(group.members[0].stage, pipeline, 0), pipeline);
    collapsed.notes = std::move(group.notes);
    group = std::move(collapsed);
    return;
  }
  leave_records_whole(group, pipeline);
  for (Member& member : group.members) {
    int first = 0;
    for (const auto& link : member.links) first = std::max(first, link->axis + 1);
    member.stage = collapse_axes(member.stage, pipeline, first);
    member.workload = Workload(member.stage, pipeline);
  }
}

/// The stages with the most work choose first, and the others fit in with them.
void choose_nests(Group& group, const Pipeline& pipeline) {
  std::multimap<double, Member*, std::greater<>> by_work;
  for (Member& member : group.members) by_work.emplace(member.workload.cycles, &member);
  for (const auto& [cycles, member] : by_work) {
    Cuts cuts;
    for (std::size_t axis = 0; axis < group.axes.size(); ++axis) {
      const Link& link = *member->links[axis];
      cuts[link.axis] = {group.axes[axis].quantum * link.scale, link.low != 0 || link.halo() != 0};
    }
    const Nest& nest = member->nest = choose_nest(member->stage, cuts, pipeline);
    for (std::size_t axis = 0; axis < group.axes.size(); ++axis) {
      const Link& link = *member->links[axis];
      std::int64_t& quantum = group.axes[axis].quantum;
      const auto fitting = [&](std::int64_t step) {
        return std::lcm(quantum, step / std::gcd(step, link.scale));
      };
      // A light stage is better off with a remainder than the others are with a tile too large.
      const std::int64_t most =
          cycles < by_work.begin()->first * kLightShare ? kLightQuantum : kLargestQuantum;
      if (member == by_work.begin()->second || fitting(nest.step(link.axis)) <= most) {
        quantum = fitting(nest.step(link.axis));
      }
      // Packed panels start at whole vectors.
      if (!nest.packed.empty() && nest.vector_axis == link.axis) quantum = fitting(nest.lanes);
    }
  }
}

void schedule_group(Group& group, Pipeline& pipeline, std::vector<Group>& setup) {
  if (group.members[0].stage.sorts) return;
  collapse_members(group, pipeline);
  choose_nests(group, pipeline);
  size_tiles(group, pipeline);
  for (Member& constant : pack_operands(group, pipeline)) {
    Group packing = lone_group(constant.stage, pipeline);
    packing.members[0].nest = constant.nest;
    for (std::size_t axis = 0; axis < packing.axes.size(); ++axis) {
      packing.axes[axis].quantum = constant.nest.step(packing.members[0].links[axis]->axis);
    }
    size_tiles(packing, pipeline);
    setup.push_back(std::move(packing));
  }
  plan_prefetch(group, pipeline);
}

}  // namespace

Schedule make_schedule(Pipeline& pipeline) {
  Schedule schedule;
  for (const Stage& stage : std::exchange(pipeline.setup, {})) {
    Group group = lone_group(straighten(stage, pipeline), pipeline);
    schedule_group(group, pipeline, schedule.setup);
    schedule.setup.push_back(std::move(group));
  }

  for (Stage& stage : pipeline.stages) stage = mix_signs(straighten(stage, pipeline), pipeline);
  split_reductions(pipeline);
  schedule.groups = group_stages(pipeline);
  for (Group& group : schedule.groups) schedule_group(group, pipeline, schedule.setup);
  allocate(schedule, pipeline);
  for (auto* groups : {&schedule.setup, &schedule.groups}) {
    for (Group& group : *groups) {
      if (!group.members[0].stage.sorts) plan_loops(group, pipeline);
    }
  }
  return schedule;
}

}  // namespace sinter::codegen
