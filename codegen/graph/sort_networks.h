#pragma once

#include <optional>

#include "sinter/codegen/graph/graph.h"

namespace sinter::codegen {

/// Turns each sort along a short static axis into elementwise comparisons of its slices, which fuse.
///
///   before:  y = gather(x, argsort(sort_keys(x)))
///   after:   y = concatenate(minimum(x[0], x[1]), maximum(x[0], x[1]))
///
/// The results are the same, but that a sorted NaN loses its sign and payload. Gives nothing if the graph
/// has no such sort. The new graph has dead nodes.
[[nodiscard]] std::optional<Graph> expand_short_sorts(const Graph& graph);

}  // namespace sinter::codegen
