// Layouts of arguments, as far as they call for different code.
#pragma once

#include <algorithm>
#include <vector>

#include "sinter/codegen/graph/graph.h"
#include "sinter/dsl/engine/arguments.h"

namespace sinter::detail {

/// For each axis, two bits that say whether its stride is 0, 1 or anything else. Zero means row-major.
using StridePattern = u16;
/// One for each argument, or none if they are all row-major.
using StridePatterns = std::vector<StridePattern>;

inline constexpr StridePattern kAnyStrides = 0x5555;

inline bool is_all_dense(const Arguments& arguments) {
  return !arguments.has_views || std::all_of(arguments.tensors, arguments.tensors + arguments.tensor_count,
                                             [](const sinter_tensor* tensor) { return is_dense(*tensor); });
}

StridePatterns patterns_of(const Arguments& arguments);
bool fits_patterns(const StridePatterns& patterns, const Arguments& arguments);

/// A graph with row-major inputs, for those patterns instead. `sources` gives the argument of each input.
codegen::Graph with_strides(codegen::Graph graph, std::span<const int> sources, const StridePatterns& patterns);

}  // namespace sinter::detail
