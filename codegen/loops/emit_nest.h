#pragma once

#include "sinter/codegen/loops/scope.h"

namespace sinter::codegen {

/// Writes the loops that compute a member's part of the current task's tile. One nest serves maps,
/// reductions, contractions, scans and scatters:
///
///   for each parallel axis:    whole register tiles, then the remainder
///     start the accumulators
///     for each serial axis:    blocks of whole steps, then the remainder, masked
///     combine the accumulators, and store
void emit_nest(Scope& scope, const Group& group, const Member& member);

}  // namespace sinter::codegen
