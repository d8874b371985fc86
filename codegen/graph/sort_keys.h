// The keys that turn any elements into an operand of argsort.
#pragma once

#include "sinter/codegen/graph/graph_builder.h"

namespace sinter::codegen {

/// Unsigned integers in the same order as the elements. NaN is greatest, and the two zeros are equal.
Array sort_keys(Array x);

/// Whether `keys` are made from `x` by the very nodes of `sort_keys`.
bool are_sort_keys(const Graph& graph, NodeId keys, NodeId x);

}  // namespace sinter::codegen
