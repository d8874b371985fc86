#include "sinter/codegen/graph/scan.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "sinter/codegen/graph/formula.h"
#include "sinter/codegen/graph/op_table.h"
#include "sinter/codegen/graph/shape_rules.h"

namespace sinter::codegen {

TracedScan trace_scan(const Arrays& initial, const Arrays& sequences, int axis, const ScanStep& step) {
  ShapeCheck check("scan", sequences);
  GraphBuilder& builder = sequences[0].builder();
  Shape shape;
  for (const Array sequence : sequences) shape = rules::broadcast(check, shape, sequence.shape());
  axis = rules::axis(check, axis, rules::rank(shape));
  const Shape state_shape = rules::reduce(check, shape, std::array{axis}, false);
  const auto stretch = [&](Array x, const Shape& to) {
    ShapeCheck against(builder, "scan", {x.shape(), to});
    return formula::stretch(x, rules::broadcast_to(against, x.shape(), to));
  };

  std::map<NodeId, Array> sources;  // Of the literals that stand for the states and elements.
  const auto stand_ins = [&](const Arrays& arrays, const Shape& to) {
    Arrays result;
    for (const Array x : arrays) {
      result.push_back(builder.literal(x.type(), 0));
      sources[result.back().id()] = stretch(x, to);
    }
    return result;
  };
  const NodeId first = builder.size();
  const Arrays states = stand_ins(initial, state_shape);
  const Arrays elements = stand_ins(sequences, shape);
  const Arrays next = step(states, elements);
  check.that(!next.empty() && next.size() == initial.size(), "a step must give one value for each state");

  std::set<NodeId> needed = {elements[0].id()};
  for (std::size_t k = 0; k < next.size(); ++k) {
    check.that(next[k] && &next[k].builder() == &builder, "a step gives a value from another trace");
    needed.insert({states[k].id(), next[k].id()});
  }
  for (NodeId id = builder.size() - 1; id >= first; --id) {
    if (needed.contains(id)) {
      needed.insert(builder.node(id).operands.begin(), builder.node(id).operands.end());
    }
  }

  GraphBuilder body("step");
  TracedScan traced{.first = first, .next = next};
  Arrays operands;
  std::map<NodeId, Array> inside;  // The nodes that change from step to step.
  const auto add_operand = [&](NodeId argument, Array x) {
    traced.arguments.emplace_back(builder, argument);
    operands.push_back(x);
    return body.input("", x.type(), {});
  };
  const auto bring_inside = [&](NodeId id) {
    if (const auto found = inside.find(id); found != inside.end()) return found->second;
    const Array x(builder, id);
    if (x.node().op == Op::literal) return body.literal(x.type(), x.node().bits);
    Shape with_axis = state_shape;
    with_axis.insert(with_axis.begin() + axis, 1);
    return add_operand(id, stretch(formula::reshape(stretch(x, state_shape), with_axis), shape));
  };
  for (const NodeId id : needed) {
    const Node& node = builder.node(id);
    if (sources.contains(id)) inside[id] = add_operand(id, sources[id]);
    if (std::ranges::none_of(node.operands, [&](NodeId operand) { return inside.contains(operand); })) {
      continue;
    }
    Arrays arguments;
    for (const NodeId operand : node.operands) arguments.push_back(bring_inside(operand));
    const bool copies = node.op == Op::broadcast ||
                        (node.op == Op::reshape && node.shape == builder.node(node.operands[0]).shape);
    check.that(copies || is_elementwise(node.op),
               fmt::format("a step must be elementwise, and {} is not", name_of(node.op)));
    inside[id] = copies ? arguments[0] : body.add({.op = node.op, .type = node.type}, arguments);
  }
  for (const Array state : next) body.output("", bring_inside(state.id()));

  Node node{.op = Op::scan, .axes = {axis}, .body = std::make_shared<Graph>(std::move(body).finish())};
  for (; node.result < std::ssize(initial); ++node.result)
    traced.histories.push_back(builder.add(node, operands));
  return traced;
}

}  // namespace sinter::codegen
