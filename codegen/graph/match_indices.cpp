#include "sinter/codegen/graph/match_indices.h"

#include <utility>

namespace sinter::codegen {
namespace {

/// Recognises index arithmetic, within a budget of nodes so that a large graph costs nothing.
class IndexMatcher {
 public:
  explicit IndexMatcher(const Graph& graph) : graph_(graph) {}

  std::optional<Indices> guards(NodeId id, const Indices& indices) {
    const Node& node = graph_.nodes[id];
    if (--budget_ < 0 || node.type != Type::boolean) return std::nullopt;
    const auto operand = [&](int k) {
      return guards(node.operands[k], operand_indices(graph_, node, k, indices));
    };
    if (is_view(node.op)) return operand(0);
    if (node.op == Op::bitwise_and) {
      auto first = operand(0);
      const auto second = operand(1);
      if (!first || !second) return std::nullopt;
      first->insert(first->end(), second->begin(), second->end());
      return first;
    }
    if (node.op != Op::less && node.op != Op::less_equal) return std::nullopt;
    const auto a = operand_value(node, 0, indices);
    const auto b = operand_value(node, 1, indices);
    return a && b ? std::optional(Indices{*b - *a - (node.op == Op::less ? 1 : 0)}) : std::nullopt;
  }

  std::optional<IndexExpr> value(NodeId id, const Indices& indices) {
    const Node& node = graph_.nodes[id];
    if (--budget_ < 0 || node.type != Type::i64) return std::nullopt;
    if (is_view(node.op)) return operand_value(node, 0, indices);
    if (node.op == Op::add || node.op == Op::subtract) {
      const auto a = operand_value(node, 0, indices);
      const auto b = operand_value(node, 1, indices);
      if (!a || !b) return std::nullopt;
      return node.op == Op::add ? *a + *b : *a - *b;
    }
    if (node.op != Op::index && node.op != Op::literal) return std::nullopt;
    const IndexExpr result =
        node.op == Op::index ? replace_axes(node.indices[0], indices) : static_cast<std::int64_t>(node.bits);
    // Tensors wrap where indices would overflow.
    return std::in_range<std::int32_t>(result.offset()) ? std::optional(result) : std::nullopt;
  }

 private:
  std::optional<IndexExpr> operand_value(const Node& node, int k, const Indices& indices) {
    return value(node.operands[k], operand_indices(graph_, node, k, indices));
  }

  const Graph& graph_;
  int budget_ = 32;
};

}  // namespace

std::optional<IndexExpr> as_index(const Graph& graph, NodeId id, const Indices& indices) {
  return IndexMatcher(graph).value(id, indices);
}

std::optional<Indices> as_guards(const Graph& graph, NodeId id, const Indices& indices) {
  return IndexMatcher(graph).guards(id, indices);
}

}  // namespace sinter::codegen
