#include "sinter/codegen/graph/idioms.h"

#include "sinter/codegen/graph/element.h"

namespace sinter::codegen {
namespace {

/// A node, or nothing once a pattern has failed.
struct Match {
  const Graph& graph;
  std::optional<NodeId> id;

  [[nodiscard]] Match operand(Op op, int position) const {
    return {graph, id && graph.nodes[*id].op == op ? std::optional(graph.nodes[*id].operands[position]) : std::nullopt};
  }
  /// The x of `x op literal`.
  [[nodiscard]] Match before(Op op, Bits literal) const {
    const std::optional<NodeId> second = operand(op, 1).id;
    const bool fits = second && graph.nodes[*second].op == Op::literal && graph.nodes[*second].bits == literal;
    return fits ? operand(op, 0) : Match{graph};
  }
  [[nodiscard]] Match if_same(const Match& other) const { return id == other.id ? *this : Match{graph}; }
};

}  // namespace

std::optional<NodeId> as_popcount(const Graph& graph, const Node& node) {
  if (node.op != Op::shift_right || !is_unsigned(node.type)) return std::nullopt;
  const Node& shift = graph.nodes[node.operands[1]];
  if (shift.op != Op::literal || shift.bits != 8U * size_of(node.type) - 8) return std::nullopt;
  const Bits ones = highest_element(node.type);
  const Match bytes = Match{graph, node.operands[0]}.before(Op::multiply, ones / 255).before(Op::bitwise_and, ones / 17);
  const Match nibbles = bytes.operand(Op::add, 0).if_same(bytes.operand(Op::add, 1).before(Op::shift_right, 4));
  const auto field = [&](int position) { return nibbles.operand(Op::add, position).before(Op::bitwise_and, ones / 5); };
  const Match pairs = field(0).if_same(field(1).before(Op::shift_right, 2));
  const Match upper_bits = pairs.operand(Op::subtract, 1).before(Op::bitwise_and, ones / 3).before(Op::shift_right, 1);
  return pairs.operand(Op::subtract, 0).if_same(upper_bits).id;
}

}  // namespace sinter::codegen
