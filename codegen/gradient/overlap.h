// The transpose of a sliding window, which adds tap j of window i to position `i * step + j * dilation`.
#pragma once

#include "sinter/codegen/graph/graph_builder.h"

namespace sinter::codegen {

/// Sorts the taps so that no sum has terms for the gaps between windows. Tap j has phase `j % count`. Only
/// taps of one phase meet, and their sums form rows:
///
///   row q, phase t  =  the sum over m of tap `m * count + t` of window `q - m * spacing`,
///
/// which belongs at position `q * step + t * dilation`.
struct Phases {
  Phases(std::int64_t window_step, std::int64_t tap_dilation);

  /// The first of the rows that positions from `start` on need.
  [[nodiscard]] IndexExpr first_row(const IndexExpr& start) const;
  [[nodiscard]] IndexExpr row_count(const IndexExpr& start, const IndexExpr& length) const;
  /// Replaces those rows, at `axis`, and their phases, on the next, by the positions. Missing phases are
  /// zeros.
  [[nodiscard]] Array interleave(Array rows, int axis, const IndexExpr& start, const IndexExpr& length) const;

  std::int64_t step;
  std::int64_t dilation;
  std::int64_t pitch;  ///< Only its multiples are ever reached.
  std::int64_t count;
  std::int64_t spacing;
};

/// The windows lie along `axis`, and their taps along the last.
Array overlap_add(Array windows, int axis, const Phases& phases, const IndexExpr& length);

}  // namespace sinter::codegen
