#include "sinter/codegen/graph/order.h"

#include <algorithm>
#include <set>
#include <utility>

namespace sinter::codegen {
namespace {

/// Windows that start this close together are read fastest across neighbouring results.
constexpr int kOverlappingStep = 4;

/// One bit for each axis.
using Axes = unsigned;

/// A tensor that a node's elements are computed from.
struct Source {
  Axes axes;  ///< Those of the node that it moves along.
  bool is_constant = false;
  bool overlaps = false;  ///< Whether it is seen through windows that overlap.

  friend auto operator<=>(const Source&, const Source&) = default;
};
using Sources = std::set<Source>;

/// For each axis of an operand, the axis of the node that it becomes, or -1. Absent if axes are mixed.
std::optional<std::vector<int>> axis_map(const Node& node, const Shape& from) {
  const auto added = static_cast<int>(std::ssize(node.shape) - std::ssize(from));
  std::vector<int> to(from.size());
  if (node.op == Op::reshape) {
    std::size_t matched = 0;
    for (int axis = 0; axis < std::ssize(node.shape); ++axis) {
      if (matched < from.size() && from[matched] == node.shape[axis]) {
        to[matched++] = axis;
      } else if (node.shape[axis] != 1) {
        return std::nullopt;
      }
    }
    return matched == from.size() ? std::optional(to) : std::nullopt;
  }
  if (node.op == Op::sum) {
    int kept = 0;
    for (int axis = 0; axis < std::ssize(from); ++axis) {
      to[axis] = std::ranges::count(node.axes, axis) > 0 ? -1 : kept++;
    }
    return to;
  }
  const bool broadcasts = node.op == Op::broadcast || is_elementwise(node.op);
  for (int axis = 0; axis < std::ssize(from); ++axis) {
    to[axis] = !broadcasts ? axis : from[axis] == 1 && node.shape[axis + added] != 1 ? -1 : axis + added;
  }
  for (int axis = 0; node.op == Op::permute && axis < std::ssize(from); ++axis) to[node.axes[axis]] = axis;
  return to;
}

Sources sources_of(const Graph& graph, const Node& node, const std::vector<Sources>& known) {
  const Axes all = (1U << node.shape.size()) - 1;
  // A sum of scaled integer dot products, as quantised weights have, is a contraction of their operands.
  const bool is_exact_sum = node.op == Op::sum && !is_float(node.type);
  if (!is_view(node.op) && !is_elementwise(node.op) && !is_exact_sum) return {{all, node.op == Op::constant}};
  Sources sources;
  for (const NodeId operand : node.operands) {
    const auto to = axis_map(node, graph.nodes[operand].shape);
    for (Source source : known[operand]) {
      const Axes before = std::exchange(source.axes, to || source.axes == 0 ? 0 : all);
      for (int axis = 0; to && axis < std::ssize(*to); ++axis) {
        if ((before >> axis & 1) != 0 && (*to)[axis] >= 0) source.axes |= 1U << (*to)[axis];
      }
      if (node.op == Op::window && (before >> node.axes[0] & 1) != 0) {
        source.axes |= (all + 1) / 2;
        source.overlaps = source.overlaps || node.steps[0] <= kOverlappingStep;
      }
      sources.insert(source);
    }
  }
  return sources;
}

/// Whether each element that is summed meets many results, so that vectors had better run across those.
bool is_contraction(const Node& node, const Sources& sources, bool is_product) {
  Axes summed = 0;
  for (const int axis : node.axes) summed |= 1U << axis;
  std::set<Axes> kept;
  Axes any_kept = 0;
  Axes kept_by_variables = 0;
  for (const Source& source : sources) {
    if ((source.axes & summed) == 0) continue;
    if (source.overlaps && !node.shape.empty()) return true;
    kept.insert(source.axes & ~summed);
    any_kept |= source.axes & ~summed;
    kept_by_variables |= source.is_constant ? 0 : source.axes & ~summed;
  }
  // A constant matrix is packed once, for a vector as for a batch.
  return any_kept != 0 && (!kept.contains(any_kept) || (is_product && kept_by_variables == 0));
}

bool lacks_order(const Node& node) {
  return (node.op == Op::sum || node.op == Op::prod) && is_float(node.type) &&
         node.order.kind == Order::Kind::any;
}

}  // namespace

std::optional<int> passed_operand(const Graph& graph, const Node& node) {
  if (is_view(node.op) || node.op == Op::stop_gradient) return 0;
  if (node.op != Op::where) return std::nullopt;
  // Whether that is a literal must not matter, since a number may become one once it has proved constant.
  const Node* otherwise = &graph.nodes[node.operands[2]];
  while (is_view(otherwise->op)) otherwise = &graph.nodes[otherwise->operands[0]];
  return otherwise->shape.empty() ? std::optional(1) : std::nullopt;
}

bool leads_to_product(const Graph& graph, NodeId id) {
  // Nothing on the way can be stored, so it has to be short.
  constexpr int kLongestWay = 8;
  for (int passed = 0; passed < kLongestWay; ++passed) {
    if (const auto operand = passed_operand(graph, graph.nodes[id])) id = graph.nodes[id].operands[*operand];
  }
  return graph.nodes[id].op == Op::multiply;
}

void fix_orders(Graph& graph) {
  if (std::ranges::none_of(graph.nodes, lacks_order)) return;
  std::vector<Sources> sources;
  for (Node& node : graph.nodes) {
    sources.push_back(sources_of(graph, node, sources));
    if (!lacks_order(node)) continue;
    const NodeId terms = node.operands[0];
    const bool has_last_axis =
        !node.axes.empty() && node.axes.back() + 1 == std::ssize(graph.nodes[terms].shape);
    node.order.fuses = node.op == Op::sum && leads_to_product(graph, terms);
    node.order.kind = is_contraction(node, sources[terms], node.order.fuses) ? Order::Kind::contraction
                      : has_last_axis                                        ? Order::Kind::in_lanes
                                                                             : Order::Kind::in_turn;
  }
}

}  // namespace sinter::codegen
