#include "sinter/codegen/schedule/stage_profile.h"

#include <algorithm>
#include <cmath>

#include "sinter/codegen/schedule/schedule.h"
#include "sinter/codegen/stage/cost.h"

namespace sinter::codegen {

using Kind = Expr::Kind;

StageProfile::StageProfile(const Stage& stage, const Pipeline& pipeline)
    : stage(stage),
      pipeline(pipeline),
      target(pipeline.target),
      dependence(stage),
      blocking(blocking_of(stage, target)),
      reuse(reuse_of(stage, dependence, pipeline)),
      usual_extents(stage.usual_extents()),
      fold_extent(static_cast<double>(longest_fold(stage))),
      shares_(shares_of(stage, pipeline)) {
  for (const IndexExpr& extent : usual_extents) extents.push_back(std::max(1.0, pipeline.estimate(extent)));
  if (stage.rank < stage.axes() && !stage.accumulators.empty() && blocking.lanes == 1) find_dots();
  for (ExprId id = 0; id < std::ssize(stage.exprs); ++id) {
    if (stage.exprs[id].kind == Kind::load) offsets_[id] = pipeline.usual_offset(stage.exprs[id].access);
  }
  for (ExprId id = 0; id < std::ssize(stage.exprs); ++id) {
    repeats_.push_back(find_repeats(id));
    stage.exprs[id].kind == Kind::load ? survey_load(id) : survey_arithmetic(id);
  }
  for (const Store& store : stage.stores) {
    traffic.push_back(traffic_of(store.access, pipeline.offset(store.access), store.each_step));
    traffic.back().can_transpose = store.guards.empty();
  }
}

double StageProfile::points(VariableSet axes) const {
  double total = (axes & bit(kFoldVariable)) != 0 ? fold_extent : 1;
  for (int axis = 0; axis < stage.axes(); ++axis) total *= (axes & bit(axis)) != 0 ? extents[axis] : 1;
  return total;
}

/// Dots do all of the innermost sums, which are the folds if there are any, or none of them.
void StageProfile::find_dots() {
  std::vector<ExprId> products;
  for (const Expr& expr : stage.exprs) {
    if (expr.kind != Kind::fold) continue;
    if (expr.op != Op::sum || is_float(expr.type) || expr.index.offset() % 4 != 0) return;
    products.push_back(expr.operands[0]);
  }
  const int axis = products.empty() ? stage.axes() - 1 : kFoldVariable;
  for (const Accumulator& sum : products.empty() ? stage.accumulators : std::vector<Accumulator>()) {
    const bool is_rounded = sum.order.kind != Order::Kind::any && !sum.order.fuses;
    if (sum.op != Op::sum || is_rounded || sum.condition >= 0 || !sum.guards.empty()) return;
    products.push_back(sum.value);
  }

  std::set<ExprId> factors;
  std::set<ExprId> replaced;
  int group = 0;
  for (const ExprId value : products) {
    const auto product = as_narrow_product(stage, value);
    if (!product || std::ranges::any_of(stage.stores, &Store::each_step)) return;
    const Type first = stage.exprs[product->first].type;
    const Type second = stage.exprs[product->second].type;
    const bool usable = first == Type::bf16 ? target.has_bf16_dot : target.has_int8_dot && first != second;
    if (!usable || (group != 0 && group != 4 / size_of(first))) return;
    group = 4 / size_of(first);
    factors.insert({product->first, product->second});
    replaced.insert({value, stage.exprs[value].operands[0], stage.exprs[value].operands[1]});
  }
  for (auto id = static_cast<ExprId>(stage.exprs.size()) - 1; id >= 0; --id) {
    const Expr& expr = stage.exprs[id];
    if (!factors.contains(id)) continue;
    if (expr.kind == Kind::load && (dependence.exprs[id] & bit(axis)) == 0) return;
    factors.insert(expr.operands.begin(), expr.operands.end());
  }
  dot_factors_ = std::move(factors);
  replaced_by_dots_ = std::move(replaced);
  dot_axis = axis;
  dot_group = group;
}

StageProfile::Traffic StageProfile::traffic_of(const Access& access, const IndexExpr& offset, bool in_step) const {
  Traffic result{.axes = dependence.of(access.indices),
                 .in_step = in_step,
                 .bytes = size_of(pipeline.buffers[access.buffer].type)};
  VariableSet scattered = 0;
  for (const IndexExpr& index : access.indices) {
    scattered |= uses_position({index}) ? dependence.of(index) : 0;
  }
  for (int axis = 0; axis <= kFoldVariable; ++axis) {
    if ((result.axes & bit(axis)) == 0) continue;
    const auto stride = (scattered & bit(axis)) != 0 ? std::nullopt : slope(offset, axis);
    result.strides[axis] = stride ? std::abs(pipeline.estimate(*stride)) : INFINITY;
    if (stride == 1) result.contiguous_axes |= bit(axis);
    if (stride && stride->constant()) result.fixed_axes |= bit(axis);
    if (!stride || !stride->constant() || stride->offset() * result.bytes % 2048 == 0) {
      result.awkward_axes |= bit(axis);
    }
  }
  return result;
}

/// The rows of a stencil's register tile share what lies between them: an expression that is an earlier one
/// moved along the row axis is new only in the last row.
VariableSet StageProfile::find_repeats(ExprId id) const {
  if (stage.reduces() || stage.rank < 2) return 0;
  const Expr& expr = stage.exprs[id];
  const int row = stage.rank - 2;
  if (expr.kind == Kind::map) {
    const auto repeats = [&](ExprId operand) {
      return repeats_[operand] != 0 || (dependence.exprs[operand] & bit(row)) == 0;
    };
    return std::ranges::all_of(expr.operands, repeats) ? bit(row) : 0;
  }
  if (expr.kind != Kind::load) return 0;
  const auto is_next_to = [&](const IndexExpr& a, const IndexExpr& b) {
    return a == b || (uses_variable(a, row) && std::abs(pipeline.usual(a - b).constant().value_or(3)) <= 2);
  };
  const auto is_neighbour = [&](const Expr& other) {
    return other.access.buffer == expr.access.buffer &&
           std::ranges::equal(expr.access.indices, other.access.indices, is_next_to);
  };
  return std::any_of(stage.exprs.begin(), stage.exprs.begin() + id, is_neighbour) ? bit(row) : 0;
}

void StageProfile::survey_load(ExprId id) {
  const Expr& expr = stage.exprs[id];
  Traffic& load = traffic.emplace_back(traffic_of(expr.access, offsets_.at(id), dependence.in_step[id]));
  load.load = id;
  load.share = shares_[id];
  load.is_shifted = leftmost_neighbour(stage, id, stage.axes() - 1).second > 0;
  load.repeats = repeats_[id];
  load.can_transpose = !uses_position(expr.access.indices);
  load.is_constant = pipeline.buffers[expr.access.buffer].kind == Buffer::Kind::constant;
  load.is_dot_operand = dot_factors_.contains(id);
  load.can_pack = can_pack(stage, id, dependence, pipeline);
  for (const auto& [other, offset] : offsets_) {
    if (other == id || stage.exprs[other].access.buffer != expr.access.buffer) continue;
    const auto distance = (offset - offsets_.at(id)).constant();
    if (distance && std::abs(*distance) < kMaxShuffledRecord) ++load.neighbours;
  }
}

void StageProfile::survey_arithmetic(ExprId id) {
  const Expr& expr = stage.exprs[id];
  const double instructions = shares_[id] * instructions_of(stage, id, target);
  if (instructions == 0) return;
  const VariableSet axes = dependence.exprs[id] | (expr.kind == Kind::fold ? bit(kFoldVariable) : 0);
  Arithmetic& total = arithmetic[{dependence.in_step[id], axes & ~repeats_[id], width_of(stage, id)}];
  if (is_long_function(expr.op)) total.long_functions += instructions;
  total.plain += instructions;
  if (!replaced_by_dots_.contains(id)) total.with_dots += instructions;
}

}  // namespace sinter::codegen
