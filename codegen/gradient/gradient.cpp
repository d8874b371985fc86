#include "sinter/codegen/gradient/gradient.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "sinter/codegen/gradient/rules.h"
#include "sinter/codegen/graph/infer.h"
#include "sinter/codegen/graph/shape_rules.h"
#include "sinter/runtime/error.h"

namespace sinter::codegen {
namespace {

using namespace formula;

Rule rule_of(Op op) {
  const auto rows = is_elementwise(op) ? elementwise_rules() : structural_rules();
  const auto row = std::ranges::find(rows, op, &RuleRow::op);
  return row == rows.end() ? nullptr : row->rule;
}

Type widened(Type type) { return is_half(type) ? Type::f32 : type; }
Array widen(Array x) { return cast(x, widened(x.type())); }

/// The gradient of one node.
///
/// Below a `where`, it carries the elements that were selected. Selecting after each derivative, rather than
/// multiplying it by zero, keeps an infinity in an unused branch from becoming a NaN.
struct Adjoint {
  Array value;
  Array selected;       ///< Broadcasts to the value. No array means all.
  bool zeroed = false;  ///< Whether the value is zero elsewhere already.

  [[nodiscard]] Array plain() const { return selected && !zeroed ? where(selected, value, 0) : value; }
};

Adjoint combine(const Adjoint& a, const Adjoint& b) {
  if (!a.selected || !b.selected) return {a.plain() + b.plain()};
  if (a.selected.id() == b.selected.id()) return {a.value + b.value, a.selected, a.zeroed && b.zeroed};
  return {a.plain() + b.plain(), a.selected | b.selected, true};
}

/// Sums over the axes along which an operand of this shape was broadcast.
Adjoint unbroadcast(const Adjoint& adjoint, const Shape& shape) {
  const Array value = sum_to(adjoint.value, shape);
  if (!adjoint.selected) return {value};
  const Array selected = reduce_to(Op::max, adjoint.selected, shape);
  const bool uniform = product(selected.shape()) == product(adjoint.selected.shape());
  return uniform ? Adjoint{value, selected, adjoint.zeroed}
                 : Adjoint{sum_to(adjoint.plain(), shape), selected, true};
}

/// A selection inside the sums of its gradients would keep them from being plain contractions.
bool sums_outer_products(Array x) {
  if (x.node().op != Op::sum || x.operand(0).node().op != Op::multiply) return false;
  const Array products = x.operand(0);
  return products.operand(0).shape() != products.operand(1).shape() && products.operand(0).rank() > 0 &&
         products.operand(1).rank() > 0;
}

class ReversePass {
 public:
  ReversePass(GraphBuilder& builder, const Arrays& inputs) : builder_(builder), first_(builder.size()) {
    for (const Array input : inputs) first_ = std::min(first_, input.id());
    roles_.resize(builder.size() - first_);
    for (const Array input : inputs) {
      if (is_float(input.type())) roles_[input.id() - first_] = Role::input;
    }
    for (NodeId id = first_; id < builder.size(); ++id) {
      if (role(id) == Role::input || !is_float(builder.node(id).type)) continue;
      const CustomGradient* custom = builder.custom_gradient(id);
      const bool varies = custom != nullptr
                              ? std::ranges::any_of(custom->inputs, [this](Array x) { return active(x); })
                              : std::ranges::any_of(builder.node(id).operands,
                                                    [this](NodeId x) { return role(x) != Role::fixed; });
      if (varies) roles_[id - first_] = Role::inner;
    }
  }

  void add(Array x, const Adjoint& adjoint) {
    if (!active(x)) return;
    const Adjoint own{cast(adjoint.value, widened(x.type())), adjoint.selected, adjoint.zeroed};
    const auto [entry, is_new] = adjoints_.try_emplace(x.id(), own);
    if (!is_new) entry->second = combine(entry->second, own);
  }

  void run() {
    for (auto id = static_cast<NodeId>(first_ + roles_.size()) - 1; id >= first_; --id) {
      const auto entry = adjoints_.find(id);
      if (entry == adjoints_.end() || role(id) == Role::input) continue;
      if (const CustomGradient* custom = builder_.custom_gradient(id)) {
        pass_custom({builder_, id}, *custom, entry->second);
      } else {
        pass({builder_, id}, entry->second);
      }
    }
  }

  [[nodiscard]] Array gradient_of(Array x) const {
    const auto entry = adjoints_.find(x.id());
    return entry == adjoints_.end() ? zeros(x, x.shape())
                                    : stretch(cast(entry->second.plain(), x.type()), x.shape());
  }

 private:
  enum class Role : std::uint8_t { fixed, inner, input };

  [[nodiscard]] Role role(NodeId id) const { return id < first_ ? Role::fixed : roles_[id - first_]; }
  [[nodiscard]] bool active(Array x) const { return role(x.id()) != Role::fixed; }

  void pass_custom(Array y, const CustomGradient& custom, const Adjoint& adjoint) {
    const Arrays parts =
        custom.backward(cast(custom.elementwise ? adjoint.value : adjoint.plain(), y.type()));
    ShapeCheck check("a custom gradient", custom.inputs);
    check.that(parts.size() == custom.inputs.size(), "expected one gradient for each argument");
    for (std::size_t k = 0; k < parts.size(); ++k) {
      const Array x = custom.inputs[k];
      if (!parts[k] || !active(x)) continue;
      if (custom.elementwise) {
        add(x, unbroadcast({parts[k], adjoint.selected}, x.shape()));
      } else {
        ShapeCheck against("a custom gradient", {parts[k], x});
        add(x, {stretch(parts[k], rules::broadcast_to(against, parts[k].shape(), x.shape()))});
      }
    }
  }

  void pass(Array y, const Adjoint& adjoint) {
    const Node& node = y.node();
    if (!has_derivative(node.op)) {
      throw Error(fmt::format("{} has no derivative", name_of(node.op)));
    }
    Arrays shared;
    for (int k = 0; k < std::ssize(node.operands); ++k) {
      if (!active(y.operand(k))) continue;
      const Backward question{.node = y, .operand = k, .shared = &shared};
      const Adjoint part = is_elementwise(node.op) ? through_elementwise(question, adjoint)
                                                   : through_structure(question, adjoint);
      if (part.value) add(y.operand(k), part);
    }
  }

  static Adjoint through_elementwise(Backward d, Adjoint adjoint) {
    const Op op = d.node.node().op;
    d.g = adjoint.value;
    d.y = widen(d.node);
    d.a = widen(d.node.operand(0));
    if (info(op).arity > 1) d.b = widen(d.node.operand(1));
    if (op == Op::where) {
      const Array chosen = d.operand == 1 ? d.a : call(Op::bitwise_invert, {d.a});
      adjoint.selected = adjoint.selected ? adjoint.selected & chosen : chosen;
    }
    adjoint.value = rule_of(op)(d);
    if (!adjoint.value) return {};
    adjoint.zeroed = adjoint.zeroed && op != Op::where && adjoint.value.id() == d.g.id();
    return unbroadcast(adjoint, d.node.operand(d.operand).shape());
  }

  static Adjoint through_structure(Backward d, const Adjoint& adjoint) {
    const Op op = d.node.node().op;
    const auto apply = [&](Op rule, Array g) {
      d.g = g;
      return rule_of(rule)(d);
    };
    const Array value = apply(op, adjoint.plain());
    if (!adjoint.selected || op == Op::scan || sums_outer_products(d.node)) return {value};
    // The selection goes where the gradient goes.
    const Array selected = stretch(adjoint.selected, d.node.shape());
    if (is_reduction(op)) return {value, apply(Op::sum, selected), op == Op::sum};
    if (op == Op::reshape || op == Op::permute) return {value, apply(op, selected), true};
    return {value, cast(apply(op, cast(selected, Type::f32)), Type::boolean), true};
  }

  GraphBuilder& builder_;
  NodeId first_;
  std::vector<Role> roles_;
  std::map<NodeId, Adjoint> adjoints_;
};

}  // namespace

bool has_derivative(Op op) { return rule_of(op) != nullptr; }

Arrays backpropagate(const Arrays& results, const Arrays& seeds, const Arrays& inputs) {
  if (inputs.empty()) return {};
  ReversePass pass(inputs[0].builder(), inputs);
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (&results[k].builder() != &inputs[0].builder()) {
      throw Error("a value is used outside the trace that made it");
    }
    pass.add(results[k], {stretch(seeds[k], results[k].shape())});
  }
  pass.run();
  Arrays result;
  for (const Array input : inputs) result.push_back(pass.gradient_of(input));
  return result;
}

Arrays gradients(Array result, const Arrays& inputs) {
  expect_type("grad", result, Types::floating);
  ShapeCheck("grad", {result}).that(result.rank() == 0, "the result must be a scalar");
  return backpropagate({result}, {literal(result, 1)}, inputs);
}

Array alias(Array x) { return x.builder().add({.op = Op::reshape, .shape = x.shape()}, {x}); }

}  // namespace sinter::codegen
