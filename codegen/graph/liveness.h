#pragma once

#include <vector>

#include "sinter/codegen/graph/graph.h"

namespace sinter::codegen {

/// How often each node is used by the results and the nodes that they need. A dead node has no uses.
std::vector<int> count_uses(const Graph& graph, bool names_are_uses = false);

/// For a pass that has given the nodes new positions.
void renumber_parameters(Graph& graph, const std::vector<NodeId>& new_ids);

}  // namespace sinter::codegen
