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

/// The elements that an element of a view, a piece, a gather or an elementwise node is made of. A gather reads
/// its source at `position`, and a reduction folds its operand over `kFoldVariable`.
std::vector<Read> reads_of(const Graph& graph, const Read& element, const IndexExpr& position = 0);

/// Whether each element of the node is one of its first operand's, at a place that a formula gives.
bool moves_elements(const Node& node);

/// Whether indices have grown so long that to go on substituting them would take exponential time.
bool is_unwieldy(const Indices& indices);

/// What a concatenation holds from the place where `reached` stops being negative.
struct Piece {
  Read read;
  IndexExpr reached;
};

/// A concatenation is inlined only if it has this many operands at most, else written in runs of this many.
constexpr int kLongestRun = 16;

/// The pieces that an element of a concatenation may lie in, counted from the start of the run that begins with
/// operand `first`. Pieces of one tensor, such as those of `roll`, come as one, with indicators in its indices.
std::vector<Piece> pieces_of(const Graph& graph, const Read& element, int first = 0);
/// The shape of that run.
Shape run_shape(const Graph& graph, const Node& node, int first);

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
