#pragma once

#include "sinter/codegen/schedule/schedule.h"

namespace sinter::codegen {

/// Picks the vector axis, the register tile, the dot instruction and the operands to pack together, by
/// counting the cycles of each candidate. Threads can share the work only along the `tiled` axes.
///
///   y[i, j] = sum over k of a[i, k] * b[j, k]     64 rows: 6 x 4 vectors along j, with b packed
///                                                 1 row:   8 x 1 vectors along k, with nothing packed
[[nodiscard]] Nest choose_nest(const Stage& stage, VariableSet tiled, const Pipeline& pipeline,
                               const Target& target);

}  // namespace sinter::codegen
