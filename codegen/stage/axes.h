#pragma once

#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

// None of these changes the order of a sum of floats.

/// Drops the axes of extent 1, and puts the others in the order of memory, innermost last.
[[nodiscard]] Stage order_axes(const Stage& stage, const Pipeline& pipeline);

/// Splits the axes that an address divides, as one does that reshapes a transposed tensor.
///
///   for i < 12: x[i % 4, i / 4]     becomes     for i < 3, j < 4: x[j, i]
[[nodiscard]] Stage split_axes(Stage stage, const Pipeline& pipeline);

/// Whether an index would still divide the variable of one axis, however that axis were split. With
/// `only_powers_of_two`, the inner extent must be one.
bool stays_divided(const IndexExpr& index, int axis, const IndexExpr& extent, bool only_powers_of_two);

/// Joins neighbouring axes that every address runs through in one sweep, but none before `first`.
///
///   for i < n, j < 3: x[i, j]       becomes     for i < 3n: x[i / 3, i % 3], whose offset is i
[[nodiscard]] Stage collapse_axes(Stage stage, const Pipeline& pipeline, int first);

}  // namespace sinter::codegen
