#include "sinter/codegen/stage/reads.h"

#include <algorithm>

#include "sinter/codegen/graph/match_indices.h"

namespace sinter::codegen {
namespace {

void add_guard(Guards& guards, const IndexExpr& guard) {
  if (!provably_nonnegative(guard) && std::ranges::find(guards, guard) == guards.end()) {
    guards.push_back(guard);
  }
}

/// Moves a read onto the operand that begins at `start` along an axis of length `whole`.
void enter_piece(Read& read, int axis, const IndexExpr& start, const IndexExpr& extent,
                 const IndexExpr& whole) {
  IndexExpr& index = read.indices[axis];
  index += -start;
  if (start != 0) add_guard(read.guards, index);
  if (start + extent != whole) add_guard(read.guards, extent - 1 - index);
}

std::span<const NodeId> run_from(const Node& node, int first) {
  return std::span(node.operands).subspan(first, std::min<std::size_t>(kLongestRun, node.operands.size() - first));
}

/// One read for all the pieces, if they are views of one tensor.
std::optional<Read> as_one_read(const Graph& graph, const std::vector<Piece>& pieces) {
  std::optional<Read> joined;
  Indices last;
  for (auto [read, reached] : pieces) {
    while (moves_elements(graph.nodes[read.node]) && !is_unwieldy(read.indices)) {
      const Node& view = graph.nodes[read.node];
      read = {view.operands[0], operand_indices(graph, view, 0, read.indices)};
    }
    if (joined && joined->node != read.node) return std::nullopt;
    for (std::size_t axis = 0; joined && axis < last.size(); ++axis) {
      joined->indices[axis] += indicator(reached) * (read.indices[axis] - last[axis]);
    }
    if (!joined) joined = read;
    last = read.indices;
  }
  return is_unwieldy(joined->indices) ? std::nullopt : joined;
}

}  // namespace

bool moves_elements(const Node& node) {
  return is_view(node.op) || (node.op == Op::gather && !node.indices.empty());
}

bool is_unwieldy(const Indices& indices) {
  constexpr int kMostAtoms = 48;
  return std::ranges::any_of(indices, [](const IndexExpr& index) { return count_atoms(index) > kMostAtoms; });
}

Shape run_shape(const Graph& graph, const Node& node, int first) {
  if (node.operands.size() <= kLongestRun) return node.shape;
  Shape shape = node.shape;
  IndexExpr& length = shape[node.axes[0]] = 0;
  for (const NodeId operand : run_from(node, first)) length += graph.nodes[operand].shape[node.axes[0]];
  return shape;
}

std::vector<Piece> pieces_of(const Graph& graph, const Read& element, int first) {
  const Node& node = graph.nodes[element.node];
  const int axis = node.axes[0];
  const IndexExpr& index = element.indices[axis];
  const IndexExpr whole = run_shape(graph, node, first)[axis];
  std::vector<Piece> pieces;
  IndexExpr start = 0;
  for (const NodeId operand : run_from(node, first)) {
    const IndexExpr& extent = graph.nodes[operand].shape[axis];
    Piece piece{{operand, element.indices, element.guards}, index - start};
    // A piece with one place needs no guard, so every element shares what it computes.
    if (extent == 1) {
      piece.read.indices[axis] = 0;
    } else {
      enter_piece(piece.read, axis, start, extent, whole);
    }
    if (provably_nonnegative(piece.reached)) pieces.clear();
    if (pieces.empty() || (extent != 0 && !provably_less(piece.reached, 0))) pieces.push_back(std::move(piece));
    start += extent;
  }
  // Lanes that differ in their piece must gather, so the index has to be one that a loop can be cut along.
  const IndexExpr moving = index - replace_axes(index, Indices(kFoldVariable));
  const bool is_cuttable = count_atoms(moving) == 1 && !uses_position({index});
  if (auto read = pieces.size() > 1 && is_cuttable ? as_one_read(graph, pieces) : std::nullopt) {
    read->guards = element.guards;
    return {{*std::move(read)}};
  }
  return pieces;
}

IndexExpr position_extent(const Graph& graph, const Node& node) {
  // A variable of extent 1 would vanish, and its check with it.
  return max(graph.nodes[node.operands[0]].shape[node.axes[0]] + (node.padding ? 1 : 0), 2);
}

std::vector<Read> reads_of(const Graph& graph, const Read& element, const IndexExpr& position) {
  const Node& node = graph.nodes[element.node];
  if (moves_elements(node)) {
    return {{node.operands[0], operand_indices(graph, node, 0, element.indices), element.guards}};
  }
  std::vector<Read> reads;
  if (node.op == Op::concatenate) {
    for (Piece& piece : pieces_of(graph, element)) reads.push_back(std::move(piece.read));
    return reads;
  }
  for (const NodeId operand : node.operands) reads.push_back({operand, element.indices, element.guards});
  const auto shape = [&](const Read& read) -> const Shape& { return graph.nodes[read.node].shape; };

  if (node.op == Op::pad) {
    for (int axis = 0; axis < std::ssize(node.shape); ++axis) {
      enter_piece(reads[0], axis, node.indices[axis], shape(reads[0])[axis], node.shape[axis]);
    }
    reads[1].indices.clear();
  } else if (node.op == Op::gather) {
    reads[0].indices[node.axes[0]] = position;
    if (node.padding) reads[0].guards.push_back(shape(reads[0])[node.axes[0]] - 1 - position);
  } else if (is_reduction(node.op)) {
    const int axis = node.axes[0];
    reads[0].indices.insert(reads[0].indices.begin() + axis,
                            IndexExpr::variable(kFoldVariable, shape(reads[0])[axis]));
  } else {
    for (int k = 0; k < std::ssize(reads); ++k) {
      reads[k].indices = operand_indices(graph, node, k, element.indices);
    }
  }

  if (node.op == Op::where) {
    if (const auto guards = as_guards(graph, reads[0].node, reads[0].indices)) {
      for (const IndexExpr& guard : *guards) add_guard(reads[1].guards, guard);
      if (guards->size() == 1) add_guard(reads[2].guards, -guards->front() - 1);
    }
  }
  return reads;
}

Domain domain_of(const Shape& shape) {
  const Stage loops{.extents = shape};
  return {shape, loops.axes(), loops.variables(), loops.variables()};
}

Domain domain_of(const Graph& graph, const Node& node) {
  const bool scatters = node.op == Op::scatter || node.op == Op::scatter_add;
  if (!is_reduction(node.op) && !scatters && node.op != Op::scan) return domain_of(node.shape);

  const Shape& shape = graph.nodes[node.operands.back()].shape;
  Domain domain{.rank = static_cast<int>(shape.size() - node.axes.size())};
  domain.extents.resize(shape.size());
  int parallel = 0;
  int serial = domain.rank;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const bool is_serial = std::ranges::count(node.axes, axis) > 0;
    const int id = is_serial ? serial++ : parallel++;
    domain.extents[id] = shape[axis];
    domain.operand.push_back(IndexExpr::variable(id, shape[axis]));
    if (!is_serial || !is_reduction(node.op)) domain.result.push_back(domain.operand.back());
  }
  return domain;
}

}  // namespace sinter::codegen
