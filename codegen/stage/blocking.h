#pragma once

#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

/// The numbers behind an `Order`. Together they define the bits of a sum of floats, and likewise of a product:
///
///   1. Number the terms in row-major order, as if each summed extent were rounded up to a power of two.
///   2. Cut the numbers into blocks of `block`.
///   3. Within a block, term t joins partial sum t % `lanes`, and each of those adds its terms in turn.
///   4. Halve the partial sums until one is left: k is added to k + half.
///   5. Add the blocks' totals as the leaves of a balanced binary tree.
///
/// Step 4 gives the same bits however the partial sums are rotated, and step 5 the same for chunks of any power
/// of two of blocks. That is the freedom which schedules have.
struct Blocking {
  int lanes = 1;
  std::int64_t block = 0;  ///< Zero if any order will do.

  friend bool operator==(const Blocking&, const Blocking&) = default;
};

Blocking blocking_of(Order order, Type type, const Target& target);
Blocking blocking_of(const Stage& stage, const Target& target);

/// The terms that step 1 makes of some extents, if they are static.
std::optional<std::int64_t> padded_terms(std::span<const IndexExpr> extents);

}  // namespace sinter::codegen
