#pragma once

#include <optional>
#include <vector>

#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

/// An element of a node, wanted where the guards hold.
struct Read {
  NodeId node;
  Indices indices;
  Guards guards;

  friend auto operator<=>(const Read&, const Read&) = default;
};

/// The elements that an element of a view, a piece, a gather or an elementwise node is made of, by operand.
/// A gather reads its source at `position`, and a reduction folds its operand over `kFoldVariable`.
std::vector<Read> reads_of(const Graph& graph, const Read& element, const IndexExpr& position = 0);

/// The extent of a variable that stands for a node's positions: one more if they include padding.
IndexExpr position_extent(const Graph& graph, const Node& node);

/// The loops that compute a whole node.
struct Domain {
  Shape extents;
  int rank;
  Indices result;   ///< The element of the node.
  Indices operand;  ///< The element of what a reduction, scan or scatter runs over.
};
Domain domain_of(const Graph& graph, const Node& node);
/// The loops over each element of a shape.
Domain domain_of(const Shape& shape);

}  // namespace sinter::codegen
