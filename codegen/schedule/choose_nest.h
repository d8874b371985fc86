#pragma once

#include "sinter/codegen/schedule/schedule.h"

namespace sinter::codegen {

/// How tiles cut one of a stage's axes.
struct Cut {
  std::int64_t quantum;  ///< What other stages need the tiles to be a multiple of.
  bool has_halo;
};
using Cuts = std::map<int, Cut>;

/// Picks the vector axis, the register tile, the dot instruction and the operands to pack together, by
/// counting the cycles of each candidate that keeps the order of the stage's sums.
///
///   y[i, j] = sum over k of a[i, k] * b[j, k]     64 rows: 6 x 4 vectors along j, with b packed
///   y[i] = sum over k of a[i, k] * b[k]           4 vectors along k, with nothing packed
[[nodiscard]] Nest choose_nest(const Stage& stage, const Cuts& cuts, const Pipeline& pipeline);

/// The fewest places along an axis that a task should have, if the axis runs along the rows of a matrix.
double shortest_piece(const Workload& workload, int axis, const Machine& machine);

/// For example `16 lanes along i1, unrolled 6 4 1`.
std::string to_string(const Nest& nest);

}  // namespace sinter::codegen
