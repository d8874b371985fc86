#pragma once

#include "sinter/codegen/schedule/schedule.h"

namespace sinter::codegen {

/// Sizes and orders a group's tile axes: whole register tiles, about a microsecond of work, intermediates
/// that fit the first-level cache, and a contraction's shared operand in the second. With dynamic extents the
/// sizes are formulas.
void size_tiles(Group& group, Pipeline& pipeline, const Target& target);

}  // namespace sinter::codegen
