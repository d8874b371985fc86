#include "sinter/codegen/gradient/scan_rule.h"

#include <algorithm>
#include <map>
#include <set>

#include "sinter/codegen/gradient/gradient.h"
#include "sinter/runtime/error.h"

namespace sinter::codegen {
namespace {

using namespace formula;

/// Applies a step to arrays of any one shape.
using Step = std::function<Arrays(const Arrays& arguments)>;

Arrays operands_of(Array x) {
  Arrays operands;
  for (const NodeId id : x.node().operands) operands.emplace_back(x.builder(), id);
  return operands;
}

Arrays inline_body(const Graph& body, const Arrays& arguments) {
  Arrays values(body.nodes.size());
  for (std::size_t k = 0; k < arguments.size(); ++k) values[body.inputs[k].node] = arguments[k];
  for (std::size_t id = 0; id < values.size(); ++id) {
    const Node& node = body.nodes[id];
    Arrays operands;
    for (const NodeId operand : node.operands) operands.push_back(values[operand]);
    if (node.op != Op::input) {
      values[id] =
          arguments[0].builder().add({.op = node.op, .type = node.type, .bits = node.bits}, operands);
    }
  }
  Arrays results;
  for (const Parameter& output : body.outputs) results.push_back(values[output.node]);
  return results;
}

/// The gradients of a step's arguments, from those of the next states.
Arrays step_back(const Step& step, Arrays arguments, const Arrays& seeds) {
  for (Array& x : arguments) x = alias(x);
  Arrays next = step(arguments);
  for (Array& x : next) x = stretch(x, seeds[0].shape());
  return backpropagate(next, seeds, arguments);
}

void differentiate_by(Array history, const Step& step);

/// A scan from the last step to the first gives the gradient of each state after each step.
Arrays scan_gradients(Array result_history, Array g, const Step& step) {
  const Node& node = result_history.node();
  GraphBuilder& builder = g.builder();
  const int axis = node.axes[0];
  const IndexExpr& length = node.shape[axis];
  const auto states = std::ssize(node.body->outputs);

  const Arrays operands = operands_of(result_history);
  const bool is_custom = builder.custom_gradient(result_history.id()) != nullptr;
  Arrays arguments = operands;  // What each step saw.
  for (int k = 0; k < states; ++k) {
    const Array history =
        builder.add({.op = Op::scan, .axes = node.axes, .body = node.body, .result = k}, operands);
    if (is_custom) differentiate_by(history, step);
    arguments[k] = narrow(
        builder.add({.op = Op::concatenate, .axes = node.axes}, {insert_axis(operands[k], axis), history}),
        axis, 0, length);
  }

  // The states are the gradients after a step, and then those before it.
  Arrays initial;
  for (int k = 0; k < 2 * states; ++k) initial.push_back(zeros(operands[k % states], {}));
  Arrays reversed = {flip(cast(g, node.type), axis)};
  for (const Array x : arguments) reversed.push_back(flip(x, axis));
  Arrays after =
      differentiable_scan(initial, reversed, axis, [&](const Arrays& carried, const Arrays& elements) {
        Arrays next(carried.begin() + states, carried.end());
        next[node.result] = next[node.result] + elements[0];
        const Arrays before = step_back(step, {elements.begin() + 1, elements.end()}, next);
        next.insert(next.end(), before.begin(), before.begin() + states);
        return next;
      });
  after.resize(states);
  for (Array& x : after) x = flip(x, axis);

  Arrays result = step_back(step, arguments, after);
  for (int k = 0; k < states; ++k) {
    result[k] = builder.add({.op = Op::sum, .axes = node.axes},
                            {cast(narrow(result[k], axis, 0, min(length, 1)), Type::f64)});
  }
  return result;
}

void differentiate_by(Array history, const Step& step) {
  history.builder().set_gradient(
      history, {operands_of(history), [=](Array g) { return scan_gradients(history, g, step); }});
}

/// Copies elementwise nodes, custom gradients and all, with other arrays in place of some that they read.
struct Substitution {
  NodeId first;  ///< No earlier node reads one that is replaced.
  std::map<NodeId, Array> copies;

  Arrays apply(Arrays roots) {
    std::set<NodeId> needed;
    for (Arrays open = roots; !open.empty();) {
      const Array x = open.back();
      open.pop_back();
      if (!x || x.id() < first || copies.contains(x.id()) || !needed.insert(x.id()).second) continue;
      for (const Array source : sources_of(x)) open.push_back(source);
    }
    const auto is_replaced = [this](Array x) { return copies.contains(x.id()); };
    for (const NodeId id : needed) {
      const Array x(copies.begin()->second.builder(), id);
      if (std::ranges::any_of(sources_of(x), is_replaced)) copies[id] = copy(x);
    }
    for (Array& x : roots) x = x ? find(x) : x;
    return roots;
  }

 private:
  static Arrays sources_of(Array x) {
    const CustomGradient* custom = x.builder().custom_gradient(x.id());
    Arrays sources = operands_of(x);
    if (custom != nullptr) sources.insert(sources.end(), custom->inputs.begin(), custom->inputs.end());
    return sources;
  }

  [[nodiscard]] Array find(Array x) const {
    if (const auto found = copies.find(x.id()); found != copies.end()) return found->second;
    if (x.rank() > 0) throw Error("a custom gradient in a scan may use only the tensors that its step does");
    return x;
  }

  [[nodiscard]] Array copy(Array x) const {
    const Node& node = x.node();
    Arrays operands;
    for (int k = 0; k < std::ssize(node.operands); ++k) operands.push_back(find(x.operand(k)));
    const bool passes =
        node.op == Op::broadcast || (node.op == Op::reshape && node.shape == x.operand(0).shape());
    if (!passes && !is_elementwise(node.op)) throw Error("a custom gradient in a scan must be elementwise");
    const Array result =
        passes ? alias(operands[0]) : x.builder().add({.op = node.op, .type = node.type}, operands);

    if (const CustomGradient* custom = x.builder().custom_gradient(x.id())) {
      Arrays inputs = custom->inputs;
      for (Array& input : inputs) input = find(input);
      const auto backward = [rest = *this, custom, x, result](Array g) {
        const Array stand_in = literal(g, 0);
        Substitution again = rest;
        again.copies.insert({{x.id(), result}, {stand_in.id(), g}});
        Arrays parts = again.apply(custom->backward(stand_in));
        for (Array& part : parts) part = part ? stretch(part, g.shape()) : part;
        return parts;
      };
      x.builder().set_gradient(result, {inputs, backward, true});
    }
    return result;
  }
};

}  // namespace

Array scan_rule(const Backward& d) {
  const auto step = [&](const Arrays& arguments) { return inline_body(*d.node.node().body, arguments); };
  if (d.shared->empty()) *d.shared = scan_gradients(d.node, d.g, step);
  return (*d.shared)[d.operand];
}

Arrays differentiable_scan(const Arrays& initial, const Arrays& sequences, int axis, const ScanStep& step) {
  const TracedScan traced = trace_scan(initial, sequences, axis, step);
  GraphBuilder& builder = sequences[0].builder();
  bool is_custom = false;
  for (NodeId id = traced.first; id < builder.size(); ++id)
    is_custom = is_custom || builder.custom_gradient(id) != nullptr;
  if (!is_custom) return traced.histories;

  const Step replay = [traced](const Arrays& arguments) {
    Substitution substitution{traced.first};
    for (std::size_t k = 0; k < arguments.size(); ++k)
      substitution.copies[traced.arguments[k].id()] = arguments[k];
    return substitution.apply(traced.next);
  };
  for (const Array history : traced.histories) differentiate_by(history, replay);
  return traced.histories;
}

}  // namespace sinter::codegen
