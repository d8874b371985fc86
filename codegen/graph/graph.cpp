#include "sinter/codegen/graph/graph.h"

#include <span>
#include <stdexcept>

namespace sinter::codegen {
namespace {

/// The lengths of the shortest leading runs of axes that hold equally many elements.
std::pair<std::size_t, std::size_t> matching_runs(std::span<const IndexExpr> from,
                                                  std::span<const IndexExpr> to) {
  for (std::size_t total = 1; total < from.size() + to.size(); ++total) {
    for (std::size_t i = 0; i <= total; ++i) {
      if (i > from.size() || total - i > to.size()) continue;
      if (product(from.first(i)) == product(to.first(total - i))) return {i, total - i};
    }
  }
  return {from.size(), to.size()};
}

/// Works run by run, so that an axis which the reshape leaves alone never meets a division.
Indices reshape_indices(std::span<const IndexExpr> from, std::span<const IndexExpr> to,
                        std::span<const IndexExpr> indices) {
  Indices result;
  while (!from.empty()) {
    const auto [sources, targets] = matching_runs(from, to);
    const auto copy = [](std::span<const IndexExpr> run) { return Indices(run.begin(), run.end()); };
    const IndexExpr flat =
        linear_offset(copy(indices.first(targets)), row_major_strides(copy(to.first(targets))));
    const Indices strides = row_major_strides(copy(from.first(sources)));
    for (std::size_t k = 0; k < sources; ++k) {
      const IndexExpr quotient = floor_div(flat, strides[k]);
      result.push_back(k == 0 && from[k] != 1 ? quotient : floor_mod(quotient, from[k]));
    }
    from = from.subspan(sources);
    to = to.subspan(targets);
    indices = indices.subspan(targets);
  }
  return result;
}

}  // namespace

Indices operand_indices(const Graph& graph, const Node& node, int operand, const Indices& indices) {
  const Shape& shape = graph.nodes[node.operands[operand]].shape;
  Indices result(shape.size());
  switch (node.op) {
    case Op::reshape:
      return reshape_indices(shape, node.shape, indices);
    case Op::permute:
      for (std::size_t k = 0; k < shape.size(); ++k) result[node.axes[k]] = indices[k];
      return result;
    case Op::slice:
      for (std::size_t k = 0; k < shape.size(); ++k) result[k] = node.indices[k] + indices[k] * node.steps[k];
      return result;
    case Op::window:
      result.assign(indices.begin(), indices.end() - 1);
      result[node.axes[0]] = indices[node.axes[0]] * node.steps[0] + indices.back() * node.steps[1];
      return result;
    case Op::gather:
      result = indices;
      result[node.axes[0]] = replace_axes(node.indices.at(0), indices);
      return result;
    default:
      if (node.op != Op::broadcast && !is_elementwise(node.op)) {
        throw std::logic_error("not a view or elementwise");
      }
      for (std::size_t k = 0; k < shape.size(); ++k) {
        if (shape[k] != 1) result[k] = indices[indices.size() - shape.size() + k];
      }
      return result;
  }
}

}  // namespace sinter::codegen
