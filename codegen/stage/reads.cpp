#include "sinter/codegen/stage/reads.h"

#include <algorithm>

#include "sinter/codegen/stage/copier.h"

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

}  // namespace

IndexExpr position_extent(const Graph& graph, const Node& node) {
  // A variable of extent 1 would vanish, and its check with it.
  return max(graph.nodes[node.operands[0]].shape[node.axes[0]] + (node.padding ? 1 : 0), 2);
}

std::vector<Read> reads_of(const Graph& graph, const Read& element, const IndexExpr& position) {
  const Node& node = graph.nodes[element.node];
  std::vector<Read> reads;
  for (const NodeId operand : node.operands) reads.push_back({operand, element.indices, element.guards});
  const auto shape = [&](const Read& read) -> const Shape& { return graph.nodes[read.node].shape; };

  if (node.op == Op::pad) {
    for (int axis = 0; axis < std::ssize(node.shape); ++axis) {
      enter_piece(reads[0], axis, node.indices[axis], shape(reads[0])[axis], node.shape[axis]);
    }
    reads[1].indices.clear();
  } else if (node.op == Op::concatenate) {
    const int axis = node.axes[0];
    IndexExpr start = 0;
    for (Read& read : reads) {
      enter_piece(read, axis, start, shape(read)[axis], node.shape[axis]);
      start += shape(read)[axis];
    }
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
