#pragma once

#include "sinter/codegen/schedule/schedule.h"

namespace sinter::codegen {

/// For each axis that tiles cut: what other stages need its tiles to be a multiple of.
using Quanta = std::map<int, std::int64_t>;

/// Picks the vector axis, the register tile, the dot instruction and the operands to pack together, by
/// counting the cycles of each candidate.
///
///   y[i, j] = sum over k of a[i, k] * b[j, k]     64 rows: 6 x 4 vectors along j, with b packed
///                                                 1 row:   8 x 1 vectors along k, with nothing packed
[[nodiscard]] Nest choose_nest(const Stage& stage, const Quanta& quanta, const Pipeline& pipeline,
                               const Target& target);

/// The fewest places along an axis that a task should have, if the axis runs along the rows of a matrix.
double shortest_piece(const Stage& stage, const Nest& nest, int axis, const Pipeline& pipeline);

}  // namespace sinter::codegen
