#include "sinter/codegen/graph/sort_networks.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "sinter/codegen/graph/formula.h"
#include "sinter/codegen/graph/liveness.h"
#include "sinter/codegen/graph/op_table.h"
#include "sinter/codegen/graph/sort_keys.h"

namespace sinter::codegen {
namespace {

using formula::with;

/// Enough for a median of 5 by 5.
constexpr std::int64_t kLongestSort = 32;
/// Carrying positions along takes more than twice the work.
constexpr std::int64_t kLongestArgsort = 16;

/// Each compares two wires, and leaves the element that comes first on the first.
using Network = std::vector<std::pair<int, int>>;

/// Compares only neighbours, so equal elements never pass each other. The first k results take k passes.
Network bubble_network(int count) {
  Network network;
  for (int done = 0; done < count; ++done) {
    for (int k = count - 1; k > done; --k) network.emplace_back(k - 1, k);
  }
  return network;
}

/// Batcher's odd-even merge sort, which is shorter but not stable.
Network merge_network(int count) {
  Network network;
  for (int run = 1; run < count; run *= 2) {
    for (int gap = run; gap > 0; gap /= 2) {
      for (int k = gap % run; k + gap < count; ++k) {
        const bool in_one_merge = k / (2 * run) == (k + gap) / (2 * run);
        if (in_one_merge && (k - gap % run) / gap % 2 == 0) network.emplace_back(k, k + gap);
      }
    }
  }
  return network;
}

bool is_short_argsort(const Graph& graph, const Node& node, std::int64_t longest) {
  if (node.op != Op::argsort) return false;
  const std::int64_t length = graph.nodes[node.operands[0]].shape.back().constant().value_or(0);
  return length > 0 && length <= longest;
}

/// Which axis of its source each axis of a node is, and that source.
std::pair<std::vector<int>, NodeId> before_permute(const Graph& graph, NodeId id) {
  const Node& node = graph.nodes[id];
  if (node.op == Op::permute) return {node.axes, node.operands[0]};
  std::vector<int> axes(node.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  return {axes, id};
}

enum class Direction : std::uint8_t { ascending, descending };

/// The order in which a node sorts its first operand, if it is a gather that does so along a short axis.
std::optional<Direction> direction_of_gather(const Graph& graph, const Node& node) {
  if (node.op != Op::gather || node.padding) return std::nullopt;
  const auto [back, order] = before_permute(graph, node.operands[1]);
  if (!is_short_argsort(graph, graph.nodes[order], kLongestSort) ||
      back[node.axes[0]] != std::ssize(back) - 1)
    return std::nullopt;
  const NodeId given = graph.nodes[order].operands[0];
  const bool descends = graph.nodes[given].op == Op::bitwise_invert;
  const auto [forth, keys] = before_permute(graph, descends ? graph.nodes[given].operands[0] : given);
  for (int k = 0; k < std::ssize(back); ++k) {
    if (forth[back[k]] != k) return std::nullopt;
  }
  if (!are_sort_keys(graph, keys, node.operands[0])) return std::nullopt;
  return descends ? Direction::descending : Direction::ascending;
}

/// Appends the nodes of networks. A wire is a slice of extent 1 along the sorted axis.
class NetworkWriter {
 public:
  using Wires = std::vector<NodeId>;

  NetworkWriter(std::vector<Node>& nodes, int axis) : nodes_(nodes), axis_(axis) {}

  NodeId sort(NodeId x, Direction order, const Shape& shape) {
    Wires wires = slices(x);
    const Type type = nodes_[x].type;
    if (is_float(type)) return join(sort_floats(wires, type, order), shape);
    for (const auto& [first, second] : merge_network(static_cast<int>(wires.size()))) {
      const NodeId least = map(Op::minimum, {wires[first], wires[second]});
      wires[second] = map(Op::maximum, {wires[first], wires[second]});
      wires[first] = least;
    }
    if (order == Direction::descending) std::ranges::reverse(wires);
    return join(wires, shape);
  }

  NodeId argsort(NodeId keys, const Shape& shape) {
    Wires wires = slices(keys);
    // Positions as wide as the keys share their comparisons' masks.
    Wires places;
    for (std::size_t k = 0; k < wires.size(); ++k)
      places.push_back(spread(literal(nodes_[keys].type, k), wires[k]));
    for (const auto& [first, second] : bubble_network(static_cast<int>(wires.size()))) {
      const NodeId swaps = map(Op::less, {wires[second], wires[first]});
      exchange(swaps, wires[first], wires[second]);
      exchange(swaps, places[first], places[second]);
    }
    return cast(join(places, shape), Type::i64);
  }

 private:
  /// NaNs go through the network as infinities, so that each exchange is one comparison. They are counted,
  /// and put back at the greater end.
  Wires sort_floats(Wires wires, Type type, Direction order) {
    const int count = static_cast<int>(wires.size());
    const Type wide = is_half(type) ? Type::f32 : type;
    const auto number = [&](double value) { return literal(wide, from_real(wide, value)); };
    const NodeId infinity = number(HUGE_VAL);
    NodeId nans = number(0);
    for (NodeId& wire : wires) {
      wire = cast(wire, wide);
      nans = map(Op::add, {nans, map(Op::where, {map(Op::equal, {wire, wire}), number(0), number(1)})});
      wire = map(Op::where, {map(Op::less, {wire, infinity}), wire, infinity});
    }
    const bool ascends = order == Direction::ascending;
    for (const auto& [first, second] : bubble_network(count)) {
      const NodeId swaps = map(Op::less, {wires[ascends ? second : first], wires[ascends ? first : second]});
      exchange(swaps, wires[first], wires[second]);
    }
    for (int k = 0; k < count; ++k) {
      const NodeId is_nan = map(Op::less, {number(ascends ? count - 1 - k : k), nans});
      wires[k] = cast(map(Op::where, {is_nan, number(NAN), wires[k]}), type);
    }
    return wires;
  }

  NodeId add(Node node) {
    nodes_.push_back(std::move(node));
    return static_cast<NodeId>(nodes_.size()) - 1;
  }

  NodeId literal(Type type, Bits bits) { return add({.op = Op::literal, .type = type, .bits = bits}); }

  NodeId spread(NodeId x, NodeId like) {
    return add({.op = Op::broadcast, .type = nodes_[x].type, .shape = nodes_[like].shape, .operands = {x}});
  }

  NodeId cast(NodeId x, Type type) {
    return add({.op = Op::cast, .type = type, .shape = nodes_[x].shape, .operands = {x}});
  }

  /// Of wires and literals.
  NodeId map(Op op, const std::vector<NodeId>& operands) {
    const NodeId widest = std::ranges::max(operands, {}, [&](NodeId id) { return nodes_[id].shape.size(); });
    const Type type = info(op).gives_bool ? Type::boolean : nodes_[operands.back()].type;
    return add({.op = op, .type = type, .shape = nodes_[widest].shape, .operands = operands});
  }

  void exchange(NodeId condition, NodeId& a, NodeId& b) {
    const NodeId front = map(Op::where, {condition, b, a});
    b = map(Op::where, {condition, a, b});
    a = front;
  }

  NodeId slice(NodeId x, std::int64_t start, const Shape& shape) {
    return add({.op = Op::slice,
                .type = nodes_[x].type,
                .shape = shape,
                .operands = {x},
                .indices = with(Indices(shape.size()), axis_, start),
                .steps = formula::Steps(shape.size(), 1)});
  }

  Wires slices(NodeId x) {
    const Shape shape = nodes_[x].shape;
    Wires wires;
    for (std::int64_t k = 0; k < shape[axis_].offset(); ++k)
      wires.push_back(slice(x, k, with(shape, axis_, 1)));
    return wires;
  }

  /// As many of the first wires as `shape` has room for.
  NodeId join(Wires wires, const Shape& shape) {
    wires.resize(std::max<std::int64_t>(shape[axis_].constant().value_or(std::ssize(wires)), 1));
    return slice(add({.op = Op::concatenate,
                      .type = nodes_[wires[0]].type,
                      .shape = with(shape, axis_, std::ssize(wires)),
                      .operands = wires,
                      .axes = {axis_}}),
                 0, shape);
  }

  std::vector<Node>& nodes_;
  int axis_;
};

}  // namespace

std::optional<Graph> expand_short_sorts(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes, [&](const Node& node) {
        return direction_of_gather(graph, node) || is_short_argsort(graph, node, kLongestArgsort);
      }))
    return std::nullopt;
  Graph result = graph;
  result.nodes.clear();
  std::vector<NodeId> new_ids;
  for (const Node& old : graph.nodes) {
    Node node = old;
    for (NodeId& operand : node.operands) operand = new_ids[operand];
    NodeId id = 0;
    if (const std::optional<Direction> order = direction_of_gather(graph, old)) {
      id = NetworkWriter(result.nodes, node.axes[0]).sort(node.operands[0], *order, node.shape);
    } else if (is_short_argsort(graph, old, kLongestArgsort)) {
      id = NetworkWriter(result.nodes, static_cast<int>(node.shape.size()) - 1)
               .argsort(node.operands[0], node.shape);
    } else {
      id = static_cast<NodeId>(result.nodes.size());
      result.nodes.push_back(std::move(node));
    }
    result.nodes[id].name = old.name;
    new_ids.push_back(id);
  }
  renumber_parameters(result, new_ids);
  return result;
}

}  // namespace sinter::codegen
