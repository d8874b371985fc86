#pragma once

#include <map>
#include <string>
#include <vector>

#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

/// One way to fuse and schedule a graph, and the runs that take it.
struct Variant {
  std::vector<double> typical;  ///< For `Pipeline::typical`.
  IndexExpr is_chosen = 1;      ///< 1 or 0.
  std::string title;
  std::map<int, std::int64_t> fixed;  ///< The symbols that have one value in those runs.
};

/// Tunes for the sizes that the graph expects. In a final graph, short extents count as unknown, and so as
/// large.
Variant usual_variant(const Graph& graph);

/// The usual variant, whose pipeline is given, and then those that a final graph needs besides:
///
///   - One for just the short extents that it expects, which can then be unrolled.
///   - One for few rows of a large product. It packs no variable operand, and threads share columns instead.
///   - One for few columns, which has tall register tiles.
std::vector<Variant> choose_variants(const Graph& graph, const Pipeline& pipeline);

}  // namespace sinter::codegen
