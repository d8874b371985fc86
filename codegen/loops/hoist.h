#pragma once

#include "sinter/codegen/loops/ir.h"

namespace sinter::codegen {

/// Moves each pure instruction and load in front of the loops that it does not depend on, and shares those
/// that then repeat. Everything else keeps its order.
///
///   before:  loop i: store(y + i, load(x + i) * splat(load(gain)))
///   after:   g = splat(load(gain))
///            loop i: store(y + i, load(x + i) * g)
///
/// Nothing leaves a rare branch. A load leaves no branch at all, no loop that forgets loads, and passes no
/// `fail`, which may be what keeps its address valid. A branch that only fails becomes rare.
[[nodiscard]] Kernel hoist(Kernel kernel);

}  // namespace sinter::codegen
