#include "sinter/codegen/plan/formulas.h"

#include <stdexcept>

namespace sinter::codegen {

std::vector<const Parameter*> parameters_of(const Graph& graph) {
  std::vector<const Parameter*> all;
  for (const Parameter& input : graph.inputs) all.push_back(&input);
  for (const Parameter& output : graph.outputs) all.push_back(&output);
  return all;
}

Indices strides_of(const Graph& graph, const Parameter& parameter) {
  return parameter.strides.empty() ? row_major_strides(graph.nodes[parameter.node].shape) : parameter.strides;
}

Formulas::Formulas(const Graph& graph) : sources_(graph.symbols.size()) {
  const auto offer = [&](const Indices& candidates, sinter_formula_kind kind, int parameter) {
    for (int axis = 0; axis < std::ssize(candidates); ++axis) {
      const Atom* atom = candidates[axis].atom();
      if (atom != nullptr && atom->is_symbol() && !sources_[atom->id]) {
        sources_[atom->id] = {parameter, axis, kind};
      }
    }
  };
  for (int i = 0; i < std::ssize(graph.inputs); ++i) {
    const Parameter& input = graph.inputs[i];
    if (input.symbol && !sources_[*input.symbol]) sources_[*input.symbol] = {i, 0, SINTER_FORMULA_SCALAR};
    offer(declared_shape(graph, input), SINTER_FORMULA_EXTENT, i);
  }
  const auto parameters = parameters_of(graph);
  for (int i = 0; i < std::ssize(parameters); ++i) offer(parameters[i]->strides, SINTER_FORMULA_STRIDE, i);
}

sinter_slot Formulas::add(sinter_formula_kind kind, std::int64_t a, int b) {
  const auto [entry, is_new] = known_.try_emplace({kind, a, b}, std::ssize(table_));
  if (is_new) table_.push_back({a, b, kind});
  return entry->second;
}

sinter_slot Formulas::slot(const IndexExpr& expr) {
  std::optional<sinter_slot> sum;
  const auto join = [&](std::optional<sinter_slot>& total, sinter_formula_kind kind, sinter_slot next) {
    total = total ? add(kind, *total, next) : next;
  };
  for (const Term& term : expr.terms()) {
    std::optional<sinter_slot> product;
    for (const Atom& factor : term.factors) join(product, SINTER_FORMULA_MULTIPLY, slot(factor));
    if (term.coefficient != 1) {
      join(product, SINTER_FORMULA_MULTIPLY, add(SINTER_FORMULA_CONSTANT, term.coefficient));
    }
    join(sum, SINTER_FORMULA_ADD, *product);
  }
  if (!sum || expr.offset() != 0) join(sum, SINTER_FORMULA_ADD, add(SINTER_FORMULA_CONSTANT, expr.offset()));
  return *sum;
}

sinter_slot Formulas::slot(const Atom& atom) {
  if (atom.is_symbol() && sources_[atom.id]) {
    const sinter_formula source = *sources_[atom.id];
    return add(static_cast<sinter_formula_kind>(source.kind), source.a, source.b);
  }
  if (atom.is_leaf()) throw std::logic_error("a size depends on something that no argument gives");
  if (const auto known = atoms_.find(atom); known != atoms_.end()) return known->second;

  const sinter_slot a = slot(atom.a);
  const sinter_slot b = slot(atom.b);
  sinter_slot result = add(atom.kind == Atom::Kind::minimum   ? SINTER_FORMULA_MIN
                           : atom.kind == Atom::Kind::maximum ? SINTER_FORMULA_MAX
                                                              : SINTER_FORMULA_FLOOR_DIVIDE,
                           a, b);
  if (atom.kind == Atom::Kind::remainder) {
    result = add(SINTER_FORMULA_MULTIPLY, result, slot(-max(atom.b, 1)));
    result = add(SINTER_FORMULA_ADD, a, result);
  }
  return atoms_[atom] = result;
}

}  // namespace sinter::codegen
