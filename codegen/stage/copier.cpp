#include "sinter/codegen/stage/copier.h"

namespace sinter::codegen {

Copier::Copier(const Stage& from, Stage& to, Indices axes, Rewrite rewrite)
    : from_(from),
      to_(to),
      axes_(std::move(axes)),
      rewrite_(std::move(rewrite)),
      first_accumulator_(static_cast<int>(to.accumulators.size())) {}

IndexExpr Copier::index(const IndexExpr& value) {
  return substitute(value, [&](const Atom& leaf) -> std::optional<IndexExpr> {
    if (is(leaf, VariableKind::axis)) return axes_[leaf.id];
    if (is(leaf, VariableKind::position)) return position_variable(expr(expr_of(leaf)), leaf.a);
    return std::nullopt;
  });
}

Indices Copier::indices(const Indices& list) {
  Indices result;
  for (const IndexExpr& value : list) result.push_back(index(value));
  return result;
}

Guards Copier::guards(const Guards& list) {
  Guards result = indices(list);
  for (IndexExpr& guard : result) guard = without_quotient(guard);
  return result;
}

ExprId Copier::expr(ExprId id) {
  if (id < 0) return id;
  if (const auto found = copies_.find(id); found != copies_.end()) return found->second;
  Expr copy = from_.exprs[id];
  for (ExprId& operand : copy.operands) operand = expr(operand);
  copy.index = index(copy.index);
  copy.access.indices = indices(copy.access.indices);
  copy.guards = guards(copy.guards);
  if (copy.accumulator >= 0) copy.accumulator += first_accumulator_;
  const std::optional<ExprId> replacement = rewrite_ ? rewrite_(copy) : std::nullopt;
  return copies_[id] = replacement ? *replacement : to_.add(std::move(copy));
}

Store Copier::store(const Store& store) {
  return {{store.access.buffer, indices(store.access.indices)},
          expr(store.value),
          store.each_step,
          store.adds,
          guards(store.guards),
          guards(store.needed)};
}

void Copier::copy_accumulators() {
  for (const Accumulator& old : from_.accumulators) {
    to_.accumulators.push_back(
        {old.op, expr(old.value), expr(old.condition), guards(old.guards), expr(old.extra), old.order});
  }
}

void Copier::copy_all() {
  copy_accumulators();
  std::vector<Store> stores;  // The rewrite must not see these among those that `to_` had before.
  for (const Store& old : from_.stores) stores.push_back(store(old));
  to_.stores.insert(to_.stores.end(), stores.begin(), stores.end());
  to_.nodes.insert(to_.nodes.end(), from_.nodes.begin(), from_.nodes.end());
}

Stage with_axes(const Stage& stage, const Shape& extents, int rank, const Indices& old_axes) {
  Stage result{.extents = extents, .rank = rank, .sorts = stage.sorts};
  Copier(stage, result, old_axes).copy_all();
  return result;
}

Stage rewritten(const Stage& stage,
                const std::function<std::optional<ExprId>(Stage&, const Expr&)>& rewrite) {
  Stage result{.extents = stage.extents, .rank = stage.rank, .sorts = stage.sorts};
  Copier(stage, result, stage.variables(), [&](const Expr& expr) {
    return rewrite ? rewrite(result, expr) : std::nullopt;
  }).copy_all();
  return rewrite ? rewritten(result) : result;
}

}  // namespace sinter::codegen
