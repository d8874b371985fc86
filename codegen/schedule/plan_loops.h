#pragma once

#include "sinter/codegen/schedule/schedule.h"

namespace sinter::codegen {

/// Fills in each member's `Loops`, once its tiles have sizes and its buffers have places.
void plan_loops(Group& group, const Pipeline& pipeline);

std::string to_string(Loops::Tail tail);

/// The first place where a condition on one axis alone differs from what it was before.
struct Turn {
  IndexExpr place;
  bool holds_after;
};
std::optional<Turn> turn_of(const IndexExpr& condition, int axis);

/// Whether a store could bypass the caches.
bool can_stream(const Store& store, const Stage& stage, const Pipeline& pipeline);

/// The most points that one task gives a member; infinite if there is no bound.
double most_points(const Group& group, const Member& member);

}  // namespace sinter::codegen
