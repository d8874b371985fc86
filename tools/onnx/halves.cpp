#include "sinter/tools/onnx/halves.h"

#include <algorithm>

namespace sinter::onnx {

using namespace codegen;

Graph widen_halves(Graph graph, const std::set<NodeId>& roundings) {
  if (std::ranges::none_of(graph.nodes, is_half, &Node::type)) return graph;

  // Each half gets both forms, and `simplify` drops the one that nothing reads.
  struct Forms {
    NodeId declared;
    NodeId wide;
    bool is_exact = true;  ///< Whether the two are equal.
  };
  std::vector<Forms> forms;
  std::vector<Node> nodes;
  const auto append = [&](Node node) {
    nodes.push_back(std::move(node));
    return static_cast<NodeId>(nodes.size() - 1);
  };
  const auto cast = [&](NodeId id, Type type) {
    return append({.op = Op::cast, .type = type, .shape = nodes[id].shape, .operands = {id}});
  };
  const auto copy = [&](Node node, Type type, NodeId Forms::* form) {
    for (NodeId& operand : node.operands) operand = forms[operand].*form;
    node.type = type;
    return append(std::move(node));
  };
  std::set<NodeId> outputs;
  for (const Parameter& output : graph.outputs) outputs.insert(output.node);

  for (const Node& node : graph.nodes) {
    const auto id = static_cast<NodeId>(forms.size());
    const bool computes = is_elementwise(node.op) && node.op != Op::where && node.op != Op::bit_cast;
    if (!is_half(node.type)) {
      const NodeId same = copy(node, node.type, computes ? &Forms::wide : &Forms::declared);
      forms.push_back({same, same});
      continue;
    }
    const NodeId declared = copy(node, node.type, &Forms::declared);
    const bool only_moves =
        node.op == Op::bit_cast ||
        (!computes && std::ranges::all_of(node.operands, [&](NodeId x) { return forms[x].is_exact; }));
    // A decoder's cache is read where it is written, and not kept a second time in f32.
    const bool is_cache = node.op == Op::concatenate && outputs.contains(id);
    if (only_moves || is_cache || roundings.contains(id)) {
      forms.push_back({declared, cast(declared, Type::f32)});
    } else {
      const NodeId wide = copy(node, Type::f32, &Forms::wide);
      forms.push_back({computes && node.op != Op::cast ? cast(wide, node.type) : declared, wide, false});
    }
  }
  graph.nodes = std::move(nodes);
  for (Parameter& input : graph.inputs) input.node = forms[input.node].declared;
  for (Parameter& output : graph.outputs) output.node = forms[output.node].declared;
  return graph;
}

}  // namespace sinter::onnx
