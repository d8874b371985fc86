#pragma once

#include "sinter/codegen/schedule/schedule.h"

namespace sinter::codegen {

/// Shrinks each temporary that only one kernel uses to a tile in its worker's scratch, and places the others
/// in the arena. Buffers whose lives do not overlap share their bytes.
void allocate(Schedule& schedule, Pipeline& pipeline);

}  // namespace sinter::codegen
