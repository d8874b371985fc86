#pragma once

#include <span>
#include <string>
#include <string_view>

#include "sinter/codegen/graph/graph.h"

namespace sinter::codegen {

inline constexpr int kTextVersion = 1;
inline constexpr int kMaxTextDepth = 256;

/// The `.sir` form, which `parse_graph` reads back. Without `constant_data`, it is only for reading by eye.
[[nodiscard]] std::string to_text(const Graph& graph, bool constant_data = true);

/// Throws an `Error` that starts with `source:line:column:`.
[[nodiscard]] Graph parse_graph(std::string_view text, std::string_view source = "<text>");

/// A Graphviz drawing. Nodes with the same entry in `cluster_of_node`, unless it is -1, share a box.
[[nodiscard]] std::string to_dot(const Graph& graph, std::span<const int> cluster_of_node = {},
                                 std::span<const std::string> cluster_names = {});

}  // namespace sinter::codegen
