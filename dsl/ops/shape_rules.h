// The shape rules of library functions, in the manner of codegen/graph/shape_rules.h.
#pragma once

#include <cstdint>

#include "sinter/codegen/graph/shape_rules.h"

namespace sinter::ops {

enum class Layout : std::uint8_t { channels_last, channels_first };

namespace rules {

using namespace codegen::rules;

template <class Check, class S>
constexpr S matmul(Check& check, const S& a, const S& b) {
  const int m = rank(a);
  const int n = rank(b);
  if (!check.that(m > 0 && n > 0, "an operand has rank 0")) return a;
  check.same(a[m - 1], b[n > 1 ? n - 2 : 0], "the inner extents differ");
  S result = broadcast(check, part(a, 0, m - 2), part(b, 0, n - 2));
  if (m > 1) result.push_back(a[m - 2]);
  if (n > 1) result.push_back(b[n - 1]);
  return result;
}

template <class Check, class S>
constexpr S linear(Check& check, const S& x, const S& weight) {
  if (!check.that(rank(x) > 0 && rank(weight) == 2, "expected [..., in] and [out, in]")) return x;
  check.same(x[rank(x) - 1], weight[1], "the inner extents differ");
  S result = x;
  result[rank(x) - 1] = weight[0];
  return result;
}

template <class Check, class S>
constexpr S take(Check& check, const S& x, const S& indices, int given) {
  const int along = axis(check, given, rank(x));
  S result = part(x, 0, along);
  for (int k = 0; k < rank(indices); ++k) result.push_back(indices[k]);
  for (int k = along + 1; k < rank(x); ++k) result.push_back(x[k]);
  check.that(rank(result) <= codegen::kMaxRank, "the rank is over the limit of 8");
  return result;
}

template <class Check, class S>
constexpr S take_along_axis(Check& check, const S& x, const S& indices, int given) {
  if (!check.that(rank(x) == rank(indices), "the ranks differ")) return indices;
  S others = x;
  others[axis(check, given, rank(x))] = 1;
  return broadcast(check, others, indices);
}

template <class Check, class S>
constexpr S scatter(Check& check, const S& base, const S& indices, const S& values, int given) {
  covered(check, base, indices, given);
  if (!check.that(rank(values) == 0 || rank(values) == rank(indices), "the ranks differ")) return base;
  for (int k = 0; k < rank(values); ++k)
    check.at_most(indices[k], values[k], "the indices are longer than the values");
  return base;
}

/// The shape of a convolution, but with the spatial extents of `x`. `window_count` gives the right ones.
template <class Check, class S>
constexpr S conv_channels(Check& check, const S& x, const S& weight, Layout layout,
                          const typename S::value_type& groups) {
  const int n = rank(x);
  if (!check.that(n >= 3 && rank(weight) == n, "expected a batch, channels, and spatial axes in both")) {
    return x;
  }
  const int channel = layout == Layout::channels_last ? n - 1 : 1;
  const auto& outputs = weight[0];
  check.at_most(1, groups, "the number of groups must be positive");
  check.same(x[channel], weight[channel] * groups, "the input channels differ");
  check.same(outputs, floor_div(outputs, groups) * groups, "the groups do not divide the output channels");
  S result = x;
  result[channel] = outputs;
  return result;
}

template <class Check, class S>
constexpr S attention(Check& check, const S& q, const S& k, const S& v) {
  const int n = rank(q);
  if (!check.that(n >= 2 && rank(k) == n && rank(v) == n, "expected one rank of at least 2")) return q;
  check.same(q[n - 1], k[n - 1], "queries and keys differ in width");
  check.same(k[n - 2], v[n - 2], "keys and values differ in number");
  S result = broadcast(check, part(q, 0, n - 3), broadcast(check, part(k, 0, n - 3), part(v, 0, n - 3)));
  if (n > 2) {
    const auto shared = check.same(k[n - 3], v[n - 3], "keys and values differ in heads");
    check.same(q[n - 3], floor_div(q[n - 3], shared) * shared, "the key heads do not divide the query heads");
    result.push_back(q[n - 3]);
  }
  result.push_back(q[n - 2]);
  result.push_back(v[n - 1]);
  return result;
}

}  // namespace rules
}  // namespace sinter::ops
