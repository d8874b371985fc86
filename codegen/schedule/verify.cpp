#include "sinter/codegen/schedule/verify.h"

#include <bit>

#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/blocking.h"
#include "sinter/codegen/stage/verify.h"

namespace sinter::codegen {
namespace {

void verify_order(const Member& member, const Target& target) {
  const Stage& stage = member.stage;
  const Nest& nest = member.nest;
  const Blocking blocking = blocking_of(stage, target);
  const bool is_horizontal = nest.vector_axis >= stage.rank;
  ensure(!is_horizontal || (!stage.is_sequential() && (blocking.block == 0 || blocking.lanes > 1)),
         "steps that follow one another share no vector");
  if (blocking.block == 0 || stage.rank == stage.axes()) return;
  const Shape extents = stage.usual_extents();
  const int ring = nest.partial_sums * (is_horizontal ? nest.lanes : 1);
  ensure(ring == blocking.lanes || (ring < blocking.lanes && std::has_single_bit<unsigned>(ring) &&
                                    provably_at_most(extents.back(), ring)),
         "a sum has the partial sums of its order");
  const int axis = member.loops.block_axis;
  const auto inside = padded_terms(std::span(extents).subspan(axis < 0 ? stage.rank + 1 : axis + 1));
  ensure(inside && (axis < 0 ? provably_at_most(extents[stage.rank] * *inside, blocking.block)
                             : member.loops.block_places * *inside == blocking.block),
         "a sum has the blocks of its order");
}

void verify(const Member& member, const Group& group, const Pipeline& pipeline) {
  const Stage& stage = member.stage;
  const Nest& nest = member.nest;
  verify(stage, pipeline);
  if (stage.sorts) return;
  ensure(member.links.size() == group.axes.size(), "a member has a link for each tile axis");
  for (const auto& link : member.links) ensure(!link || link->axis < stage.rank, "tiles cut parallel axes");
  ensure(std::ssize(nest.unroll) == stage.axes() && nest.vector_axis < stage.axes(), "a nest has its stage's axes");
  ensure(std::has_single_bit<unsigned>(nest.lanes) && (nest.lanes > 1) == (nest.vector_axis >= 0),
         "a vector axis has a power of two of lanes");
  const VariableSet chunks = Dependence(stage).of(stage.extents);
  for (int axis = 0; axis < stage.axes(); ++axis) {
    ensure((chunks & ~member.loops.cut_axes & bit(axis)) == 0 || nest.step(axis) == 1,
           "the chunks of a register tile have one length");
  }
  for (const Store& store : stage.stores) {
    ensure(member.loops.tail != Loops::Tail::overlapping || !(store.adds || stage.reads(store.access.buffer)),
           "only what can be repeated overlaps");
  }
  verify_order(member, pipeline.target);
}

}  // namespace

void verify(const Schedule& schedule, const Pipeline& pipeline) {
  for (const auto* groups : {&schedule.setup, &schedule.groups}) {
    for (const Group& group : *groups) {
      for (const Member& member : group.members) verify(member, group, pipeline);
    }
  }
}

}  // namespace sinter::codegen
