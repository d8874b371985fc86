#pragma once

#include <map>

#include "sinter/codegen/graph/graph.h"

namespace sinter::codegen {

/// Removes dead and repeated nodes, identity views and stop_gradient, folds literals and narrows
/// integers. No value changes.
/// It fixes the orders of sums first, while the graph is still as it was written.
/// Symbols that the requirements force to be equal become one:
///
///   before:  a: [n]   b: [m]                  require n - m == 0    add(a, b)
///   after:   a: [n]   b: [n], declared [m]    require n - m == 0    add(a, b)
///
/// Parameters and symbols keep their positions. A live node keeps its name; dead ones go, named or not.
[[nodiscard]] Graph simplify(Graph graph);

/// Fixes the values of some symbols, by id, and simplifies. Throws if a requirement then fails.
/// An input that gives its value to a symbol stays, and is required to have that value.
[[nodiscard]] Graph specialise(const Graph& graph, const std::map<int, std::int64_t>& values);

}  // namespace sinter::codegen
