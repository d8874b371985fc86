#pragma once

#include <optional>

#include "sinter/codegen/graph/graph.h"

namespace sinter::codegen {

/// Gives an `Order` to each sum and product of floats that has none. It follows from how the graph is written,
/// and never from an extent, a stride or a schedule, so that `specialise` and the batch change no bits.
///
///   sum(x[i, k], k)                   in lanes, because it runs along the last axis
///   sum(x[k, j], k)                   in turn
///   sum(a[i, 1, k] * b[j, k], k)      a contraction, because each operand lacks an axis of the other
void fix_orders(Graph& graph);

/// The operand that gives a node its elements, if it only moves them or replaces some by zero. A sum looks
/// through such nodes for a product to fuse.
std::optional<int> passed_operand(const Graph& graph, const Node& node);
/// Whether they lead from this node to a `multiply`.
bool leads_to_product(const Graph& graph, NodeId id);

}  // namespace sinter::codegen
