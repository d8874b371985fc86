#include "sinter/codegen/graph/simplify.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "sinter/codegen/graph/graph_builder.h"
#include "sinter/codegen/graph/idioms.h"
#include "sinter/codegen/graph/liveness.h"
#include "sinter/codegen/graph/match_indices.h"
#include "sinter/codegen/graph/narrow.h"
#include "sinter/codegen/graph/op_table.h"
#include "sinter/codegen/graph/order.h"
#include "sinter/codegen/graph/sort_networks.h"

namespace sinter::codegen {
namespace {

template <class Map>
Indices map_each(Indices list, const Map& map) {
  for (IndexExpr& expr : list) expr = map(expr);
  return list;
}

void remove_dead_nodes(Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  std::vector<NodeId> new_ids(uses.size());
  std::vector<Node> kept;
  for (std::size_t id = 0; id < uses.size(); ++id) {
    Node& node = graph.nodes[id];
    if (uses[id] == 0 && node.op != Op::input) continue;
    for (NodeId& operand : node.operands) operand = new_ids[operand];
    new_ids[id] = static_cast<NodeId>(kept.size());
    kept.push_back(std::move(node));
  }
  graph.nodes = std::move(kept);
  renumber_parameters(graph, new_ids);
}

/// Appends nodes to a list, unless an earlier one has the same value.
class Simplifier {
 public:
  Simplifier(Graph& graph, const Facts& facts)
      : graph_(graph),
        nodes_(graph.nodes),
        facts_(facts),
        known_(ByMeaning{&graph.nodes}),
        narrower_(graph, [this](Node node) { return find_or_append(std::move(node)); }) {}

  NodeId add(Node node) {
    std::string name = std::move(node.name);
    node.name.clear();
    const NodeId id = find_or_append(std::move(node));
    if (nodes_[id].name.empty()) nodes_[id].name = std::move(name);
    return id;
  }

 private:
  struct ByMeaning {
    const std::vector<Node>* nodes;

    [[nodiscard]] auto key(NodeId id) const {
      const Node& n = (*nodes)[id];
      return std::tie(n.operands, n.op, n.type, n.bits, n.shape, n.axes, n.indices, n.steps, n.padding,
                      n.data, n.body, n.result, n.order);
    }
    bool operator()(NodeId a, NodeId b) const { return key(a) < key(b); }
  };

  NodeId find_or_append(Node node) {
    merge_views(node);
    if (node.order.kind == Order::Kind::in_lanes && node.axes.size() > 1) return sum_rows_first(node);
    if (node.op == Op::gather && node.indices.empty() && !node.padding) note_formula(node);
    if (const std::optional<NodeId> same = identical_operand(node)) return *same;
    if (const std::optional<Bits> bits = uniform_value(node); bits && node.op != Op::literal) {
      const NodeId literal = append({.op = Op::literal, .type = node.type, .bits = *bits});
      if (node.shape.empty()) return literal;
      return append({.op = Op::broadcast, .type = node.type, .shape = node.shape, .operands = {literal}});
    }
    if (const std::optional<NodeId> counted = as_popcount(graph_, node)) {
      return append({.op = Op::popcount, .type = node.type, .shape = node.shape, .operands = {*counted}});
    }
    if (const std::optional<NodeId> narrow = narrower_.rewrite(node)) return *narrow;
    return append(std::move(node));
  }

  NodeId append(Node node) {
    nodes_.push_back(std::move(node));
    const auto id = static_cast<NodeId>(nodes_.size() - 1);
    if (nodes_.back().op == Op::input) return id;
    const auto [found, is_new] = known_.insert(id);
    if (!is_new) nodes_.pop_back();
    return *found;
  }

  /// Lanes run along one axis, so that the order does not depend on whether rows follow each other in memory.
  NodeId sum_rows_first(Node node) {
    Node rows = node;
    rows.axes = {node.axes.back()};
    rows.shape = nodes_[node.operands[0]].shape;
    rows.shape.pop_back();
    node.axes.pop_back();
    const bool has_last_axis = node.axes.back() + 1 == std::ssize(rows.shape);
    node.order = {has_last_axis ? Order::Kind::in_lanes : Order::Kind::in_turn};
    node.operands = {find_or_append(std::move(rows))};
    return find_or_append(std::move(node));
  }

  void note_formula(Node& gather) const {
    const auto position = as_index(graph_, gather.operands[1], axis_variables(gather.shape));
    const IndexExpr& length = nodes_[gather.operands[0]].shape[gather.axes[0]];
    if (position && facts_.nonnegative(*position) && facts_.nonnegative(length - 1 - *position)) {
      gather.indices = {*position};
    }
  }

  void merge_views(Node& node) const {
    if (node.op != Op::reshape && node.op != Op::broadcast && node.op != Op::permute) return;
    const Node& inner = nodes_[node.operands[0]];
    if (inner.op != node.op) return;
    for (int& axis : node.axes) axis = inner.axes[axis];
    node.operands = inner.operands;
  }

  [[nodiscard]] std::optional<NodeId> identical_operand(const Node& node) const {
    const auto all_are = [](const auto& list, int value) {
      return std::ranges::all_of(list, [&](const auto& x) { return x == value; });
    };
    int position = 0;
    bool same = false;
    switch (node.op) {
      case Op::reshape:
      case Op::broadcast:
      case Op::pad:
      case Op::cast:
      case Op::bit_cast:
      case Op::stop_gradient:
        same = true;
        break;
      case Op::permute:
        same = std::ranges::is_sorted(node.axes);
        break;
      case Op::slice:
      case Op::update:
        position = node.op == Op::update ? 1 : 0;
        same = all_are(node.indices, 0) && all_are(node.steps, 1);
        break;
      case Op::concatenate:
        same = node.operands.size() == 1;
        break;
      case Op::gather:
        same = !node.indices.empty() && node.indices[0] == axis_variables(node.shape)[node.axes[0]];
        break;
      case Op::where:
        same = source_of(node.operands[0]).op == Op::literal;
        position = source_of(node.operands[0]).bits != 0 ? 1 : 2;
        break;
      default:
        same = is_reduction(node.op) && node.axes.empty();
    }
    if (!same) return std::nullopt;
    const Node& operand = nodes_[node.operands[position]];
    if (operand.type != node.type || operand.shape != node.shape) return std::nullopt;
    return node.operands[position];
  }

  [[nodiscard]] const Node& source_of(NodeId id) const {
    return nodes_[id].op == Op::broadcast ? nodes_[nodes_[id].operands[0]] : nodes_[id];
  }

  /// The value of every element, where that is known and compiled code would give the same bits.
  [[nodiscard]] std::optional<Bits> uniform_value(const Node& node) const {
    if (node.op == Op::index && node.indices[0].constant()) return node.indices[0].offset();
    if (!is_view(node.op) && !is_elementwise(node.op)) return std::nullopt;
    std::array<Bits, 3> operands{};
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      const Node& operand = source_of(node.operands[k]);
      if (operand.op != Op::literal) return std::nullopt;
      operands[k] = operand.bits;
    }
    if (is_view(node.op)) return operands[0];
    if (info(node.op).max_ulp != 0 || (is_division(node.op) && operands[1] == 0)) return std::nullopt;
    return evaluate_element(node.op, node.type, nodes_[node.operands.back()].type, operands);
  }

  const Graph& graph_;
  std::vector<Node>& nodes_;
  const Facts& facts_;
  std::set<NodeId, ByMeaning> known_;
  IntegerNarrower narrower_;
};

}  // namespace

Graph simplify(Graph graph) {
  fix_orders(graph);
  // Before narrowing changes the keys, and again below for extents that turn out to be static.
  if (std::optional<Graph> expanded = expand_short_sorts(graph)) graph = std::move(*expanded);
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  Graph result = graph;
  result.requirements.clear();
  Facts facts;
  for (const Requirement& requirement : graph.requirements) {
    facts.refuse_if_false(requirement, graph.symbols);
    if (facts.learn(requirement)) result.requirements.push_back(requirement);
  }
  for (const Requirement& requirement : result.requirements) {
    facts.refuse_if_false(requirement, graph.symbols);
  }

  std::map<IndexExpr, IndexExpr> reduced;
  const auto reduce = [&](const IndexExpr& expr) {
    if (expr.constant()) return expr;
    const auto [entry, is_new] = reduced.try_emplace(expr);
    if (is_new) entry->second = facts.reduce(expr);
    return entry->second;
  };

  std::map<const Graph*, std::shared_ptr<const Graph>> bodies;
  std::vector<NodeId> new_ids;
  for (Parameter& input : result.inputs) input.declared = input.declared.value_or(nodes[input.node].shape);
  Simplifier simplifier(result, facts);
  for (Node& node : nodes) {
    for (NodeId& operand : node.operands) operand = new_ids[operand];
    node.shape = map_each(std::move(node.shape), reduce);
    node.indices = map_each(std::move(node.indices), reduce);
    if (node.body) {
      auto& body = bodies[node.body.get()];
      if (!body) body = std::make_shared<Graph>(simplify(*node.body));
      node.body = body;
    }
    new_ids.push_back(simplifier.add(std::move(node)));
  }

  for (Parameter& input : result.inputs) {
    if (input.declared == result.nodes[new_ids[input.node]].shape) input.declared.reset();
  }
  for (auto* parameters : {&result.inputs, &result.outputs}) {
    for (Parameter& parameter : *parameters) parameter.strides = map_each(parameter.strides, reduce);
  }
  renumber_parameters(result, new_ids);
  remove_dead_nodes(result);
  if (std::optional<Graph> expanded = expand_short_sorts(result)) return simplify(*std::move(expanded));
  return result;
}

Graph specialise(const Graph& graph, const std::map<int, std::int64_t>& values) {
  const auto fix = [&](const IndexExpr& expr) {
    return substitute(expr, [&](const Atom& leaf) -> std::optional<IndexExpr> {
      if (!leaf.is_symbol() || !values.contains(leaf.id)) return std::nullopt;
      return values.at(leaf.id);
    });
  };
  Graph result = graph;
  fix_orders(result);
  for (const auto& [symbol, value] : values) result.expected.erase(symbol);
  for (Node& node : result.nodes) {
    node.shape = map_each(node.shape, fix);
    node.indices = map_each(node.indices, fix);
  }
  for (Requirement& requirement : result.requirements) {
    requirement.value = fix(requirement.value);
    requirement.shown = map_each(requirement.shown, fix);
  }
  for (Parameter& output : result.outputs) output.strides = map_each(output.strides, fix);
  for (Parameter& input : result.inputs) {
    input.strides = map_each(input.strides, fix);
    if (input.declared) input.declared = map_each(*input.declared, fix);
    if (!input.symbol || !values.contains(*input.symbol)) continue;
    const IndexExpr symbol = IndexExpr::symbol(*input.symbol, true);
    const std::int64_t value = values.at(*input.symbol);
    result.requirements.push_back({Requirement::Kind::zero,
                                   symbol - value,
                                   "the program was specialised for the index {}, not {}",
                                   {value, symbol}});
  }
  return simplify(std::move(result));
}

}  // namespace sinter::codegen
