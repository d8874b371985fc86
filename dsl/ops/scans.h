#pragma once

#include <functional>

#include "sinter/dsl/ops/operand.h"

namespace sinter::ops {

/// Maps rank-0 states and elements to the next states, with elementwise operations only. It may also use
/// arrays from outside, which broadcast against the states.
using ScanStep = std::function<Arrays(const Arrays& states, const Arrays& elements)>;

/// The history of each state, after each step along `axis`. The sequences broadcast together, and the initial
/// states broadcast to that shape without the axis.
Arrays scan(const Arrays& initial, const Arrays& sequences, int axis, const ScanStep& step);

/// The result has the `sum_type`.
Array cumulative_sum(Array x, int axis, bool include_initial = false);
Array cumulative_prod(Array x, int axis, bool include_initial = false);

/// Stable in both directions. NaN is greatest, and the two zeros are equal.
Array argsort(Array x, int axis, bool descending = false);
Array sort(Array x, int axis, bool descending = false);

struct TopK {
  Array values;
  Array indices;
};

/// Sorted, best first.
TopK top_k(Array x, const IndexExpr& k, int axis, bool largest = true);

}  // namespace sinter::ops
