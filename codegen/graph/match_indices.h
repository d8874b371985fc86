// Elements that are nothing but arithmetic on their own indices, which loops and addresses can absorb.
#pragma once

#include <optional>

#include "sinter/codegen/graph/graph.h"

namespace sinter::codegen {

/// An i64 element as a formula.
std::optional<IndexExpr> as_index(const Graph& graph, NodeId id, const Indices& indices);

/// A bool element as conditions, each of which holds where it is not negative.
std::optional<Indices> as_guards(const Graph& graph, NodeId id, const Indices& indices);

}  // namespace sinter::codegen
