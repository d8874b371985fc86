#pragma once

#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

/// Checks the positions of a scatter into an inout in a stage of their own, where that is cheaper than the copy
/// of the whole inout that would undo a scatter which fails half way.
///
///   before:  for k: table[check(ids[k])] = v[k]
///   after:   for k: check(ids[k])
///            for k: table[ids[k]] = v[k]
void check_positions_first(Pipeline& pipeline);

}  // namespace sinter::codegen
