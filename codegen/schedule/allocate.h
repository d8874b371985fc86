#pragma once

#include "sinter/codegen/schedule/schedule.h"

namespace sinter::codegen {

/// Shrinks each temporary that only one kernel uses to a tile in its worker's scratch, and places the others
/// in the arena. Buffers whose lives do not overlap share their bytes.
void allocate(Schedule& schedule, Pipeline& pipeline);

/// Enough scratch for a group, and never more for smaller extents, whose tiles have more rows. What is
/// reserved for a program's largest extents then serves all the others.
IndexExpr steady_scratch_bytes(const Group& group, const Pipeline& pipeline);

}  // namespace sinter::codegen
