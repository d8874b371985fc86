#include "sinter/tools/onnx/layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "sinter/dsl/ops/views.h"

namespace sinter::onnx {
namespace {

using namespace codegen;

/// The axes of the permutation that `channels_first` makes.
std::vector<int> first_order(std::size_t rank) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

template <class T>
std::vector<T> with_channels_last(std::vector<T> values) {
  if (!values.empty()) std::rotate(values.begin() + 1, values.begin() + 2, values.end());
  return values;
}

class Rewriter {
 public:
  /// Adds a node whose operands are in `nodes` already, and gives the node that has its value.
  NodeId add(Node node) {
    const std::size_t rank = node.shape.size();
    const bool can_move = is_elementwise(node.op) || node.op == Op::concatenate || node.op == Op::pad ||
                          node.op == Op::slice || (node.op == Op::gather && is_clamped_read(node));
    const auto leads = [&](NodeId operand) {
      return is_channels_first(operand, rank) &&
             (!is_elementwise(node.op) || nodes[operand].shape == node.shape);
    };
    if (!can_move || std::ranges::none_of(node.operands, leads)) return append(std::move(node));

    const Shape shape = std::exchange(node.shape, with_channels_last(node.shape));
    node.indices = with_channels_last(node.indices);
    node.steps = with_channels_last(node.steps);
    for (int& axis : node.axes) axis = first_order(rank)[axis];
    for (NodeId& operand : node.operands) operand = moved(operand, rank);
    const Type type = node.type;
    const NodeId inner = append(std::move(node));
    return append(
        {.op = Op::permute, .type = type, .shape = shape, .operands = {inner}, .axes = first_order(rank)});
  }

  std::vector<Node> nodes;

 private:
  NodeId append(Node node) {
    nodes.push_back(std::move(node));
    return static_cast<NodeId>(nodes.size() - 1);
  }

  [[nodiscard]] bool is_channels_first(NodeId id, std::size_t rank) const {
    return rank >= 3 && nodes[id].op == Op::permute && nodes[id].axes == first_order(rank);
  }

  /// As opposed to a gather whose positions are data.
  [[nodiscard]] bool is_clamped_read(const Node& gather) const {
    const Node* positions = &nodes[gather.operands[1]];
    while (is_view(positions->op)) positions = &nodes[positions->operands[0]];
    return positions->op == Op::index;
  }

  /// An operand as its user sees it with the channels last.
  NodeId moved(NodeId id, std::size_t rank) {
    if (is_channels_first(id, rank)) return nodes[id].operands[0];
    const Type type = nodes[id].type;
    Shape shape = nodes[id].shape;
    if (shape.empty()) return id;
    if (shape.size() < rank) {
      shape.insert(shape.begin(), rank - shape.size(), 1);
      id = append({.op = Op::reshape, .type = type, .shape = shape, .operands = {id}});
    }
    std::vector<int> order(rank);
    std::iota(order.begin(), order.end(), 0);
    return append({.op = Op::permute,
                   .type = type,
                   .shape = with_channels_last(shape),
                   .operands = {id},
                   .axes = with_channels_last(order)});
  }
};

}  // namespace

Array channels_last(Array x) { return ops::moveaxis(x, 1, -1); }
Array channels_first(Array x) { return ops::moveaxis(x, -1, 1); }

Graph keep_channels_last(Graph graph) {
  Rewriter rewriter;
  std::vector<NodeId> renamed;
  for (Node& node : graph.nodes) {
    for (NodeId& operand : node.operands) operand = renamed[operand];
    renamed.push_back(rewriter.add(std::move(node)));
  }
  graph.nodes = std::move(rewriter.nodes);
  for (Parameter& input : graph.inputs) input.node = renamed[input.node];
  for (Parameter& output : graph.outputs) output.node = renamed[output.node];
  return graph;
}

}  // namespace sinter::onnx
