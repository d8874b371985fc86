#pragma once

#include <optional>

#include "sinter/codegen/graph/graph.h"

namespace sinter::codegen {

/// The node whose bits this one counts by adding ever wider fields, as code does where there is no `popcount`.
std::optional<NodeId> as_popcount(const Graph& graph, const Node& node);

}  // namespace sinter::codegen
