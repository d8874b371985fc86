#pragma once

#include "sinter/codegen/schedule/schedule.h"

namespace sinter::codegen {

/// Sizes and orders a group's tile axes: whole register tiles, enough work for a task, intermediates
/// that fit the first-level cache, and the operand that rows share in the second. With dynamic extents the
/// sizes are formulas.
void size_tiles(Group& group, Pipeline& pipeline);

}  // namespace sinter::codegen
