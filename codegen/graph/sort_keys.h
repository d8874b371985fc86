// The keys that turn any elements into an operand of argsort.
#pragma once

#include "sinter/codegen/graph/graph_builder.h"

namespace sinter::codegen {

/// Unsigned integers in the same order as the elements. NaN is greatest, and the two zeros are equal.
Array sort_keys(Array x);

/// Whether, in a simplified graph, `keys` are the `sort_keys` of `x`.
bool are_sort_keys(const Graph& graph, NodeId keys, NodeId x);

}  // namespace sinter::codegen
