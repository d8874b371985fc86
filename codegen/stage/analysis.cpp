#include "sinter/codegen/stage/analysis.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace sinter::codegen {
namespace {

template <class Visit>
void for_each_variable(const IndexExpr& index, const Visit& visit) {
  any_leaf(index, [&](const Atom& leaf) {
    if (leaf.is_variable()) visit(leaf);
    return false;
  });
}

void add_positions(const Indices& indices, std::vector<ExprId>& ids) {
  for (const IndexExpr& index : indices) {
    for_each_variable(index, [&](const Atom& variable) {
      if (is(variable, VariableKind::position)) ids.push_back(expr_of(variable));
    });
  }
}

/// The fraction of the places along one axis where a guard holds. Absent if it depends on other axes.
std::optional<double> fraction_held(const IndexExpr& guard, const Stage& stage, const Pipeline& pipeline) {
  for (int axis = 0; axis < stage.axes(); ++axis) {
    const std::int64_t step = slope(guard, axis).value_or(0).constant().value_or(0);
    if (step == 0) continue;
    if (any_leaf(guard - stage.variable(axis) * step, &Atom::is_variable)) break;
    const double span = std::abs(static_cast<double>(step)) * std::max(pipeline.estimate(stage.extents[axis]), 1.0);
    return std::clamp(0.5 + (pipeline.estimate(guard) + 0.5) / span, 0.0, 1.0);
  }
  return std::nullopt;
}

std::vector<bool> find_step_exprs(const Stage& stage) {
  std::vector<ExprId> roots;
  for (const Accumulator& accumulator : stage.accumulators) {
    roots.insert(roots.end(), {accumulator.value, accumulator.condition});
    if (accumulator.op != Op::scan) roots.push_back(accumulator.extra);
  }
  for (const Store& store : stage.stores) {
    if (!store.each_step) continue;
    roots.push_back(store.value);
    add_positions(store.access.indices, roots);
  }
  std::vector<bool> in_step(stage.exprs.size());
  for (const ExprId root : roots) {
    if (root >= 0) in_step[root] = true;
  }
  for (auto id = std::ssize(stage.exprs) - 1; id >= 0; --id) {
    if (!in_step[id]) continue;
    for (const ExprId input : inputs_of(stage.exprs[id])) in_step[input] = true;
  }
  return in_step;
}

/// Whether the expression is arithmetic on loads, all in elements of one size.
bool is_uniform(const Stage& stage, ExprId id, int bytes) {
  const Expr& expr = stage.exprs[id];
  const bool plain =
      expr.kind == Expr::Kind::literal || expr.kind == Expr::Kind::load || expr.kind == Expr::Kind::map;
  return plain && size_of(expr.type) == bytes && expr.guards.empty() && !is_checked(expr) &&
         !uses_position(expr.access.indices) && std::ranges::all_of(expr.operands, [&](ExprId operand) {
           return is_uniform(stage, operand, bytes);
         });
}

}  // namespace

std::vector<ExprId> inputs_of(const Expr& expr) {
  std::vector<ExprId> inputs = expr.operands;
  add_positions(expr.access.indices, inputs);
  add_positions(expr.guards, inputs);
  add_positions({expr.index}, inputs);
  return inputs;
}

Dependence::Dependence(const Stage& stage) : in_step(find_step_exprs(stage)) {
  const VariableSet parallel = stage.parallel_axes();
  const auto of_accumulator = [&](const Accumulator& accumulator) {
    if (accumulator.op == Op::scan) return parallel;
    VariableSet set = exprs[accumulator.value] | of(accumulator.guards) | of(stage.extents);
    if (accumulator.condition >= 0) set |= exprs[accumulator.condition];
    if (accumulator.extra >= 0) set |= exprs[accumulator.extra];
    return set & parallel;
  };
  for (const Expr& expr : stage.exprs) {
    VariableSet set = of(expr.index) | of(expr.access.indices) | of(expr.guards);
    for (const ExprId operand : expr.operands) set |= exprs[operand];
    if (expr.kind == Expr::Kind::fold) set &= ~bit(kFoldVariable);
    if (expr.accumulator >= 0) {
      const Accumulator& accumulator = stage.accumulators[expr.accumulator];
      set = of_accumulator(accumulator) | (accumulator.op == Op::scan ? stage.serial_axes() : 0);
    }
    exprs.push_back(set);
  }
  std::ranges::transform(stage.accumulators, std::back_inserter(accumulators), of_accumulator);
}

VariableSet Dependence::of(const IndexExpr& index) const {
  VariableSet set = 0;
  for_each_variable(index, [&](const Atom& variable) {
    set |= is(variable, VariableKind::position) ? exprs[expr_of(variable)] : bit(variable.id);
  });
  return set;
}

VariableSet Dependence::of(const Indices& indices) const {
  VariableSet set = 0;
  for (const IndexExpr& index : indices) set |= of(index);
  return set;
}

double reuse_of(const Stage& stage, const Dependence& dependence, const Pipeline& pipeline) {
  if (stage.is_sequential() || std::ranges::any_of(stage.stores, &Store::each_step)) return 1;
  std::optional<double> least;
  for (std::size_t id = 0; id < stage.exprs.size(); ++id) {
    const VariableSet axes = dependence.exprs[id];
    if (stage.exprs[id].kind != Expr::Kind::load || (axes & stage.serial_axes()) == 0) continue;
    const double results = estimate_points(stage, stage.parallel_axes() & ~axes, pipeline);
    least = std::min(least.value_or(results), results);
  }
  return least.value_or(1);
}

bool can_pack(const Stage& stage, ExprId load, const Dependence& dependence, const Pipeline& pipeline) {
  const Expr& expr = stage.exprs[load];
  const VariableSet axes = dependence.exprs[load];
  const Buffer& buffer = pipeline.buffers[expr.access.buffer];
  const bool is_reread = buffer.kind == Buffer::Kind::constant || (stage.parallel_axes() & ~axes) != 0;
  // A copy of overlapping windows would be larger than its source.
  return is_reread && !stage.is_sequential() && (axes & stage.serial_axes()) != 0 && expr.guards.empty() &&
         !uses_position(expr.access.indices) && !stage.writes(expr.access.buffer) &&
         estimate_points(stage, axes, pipeline) <= 1.5 * pipeline.estimate_product(buffer.shape);
}

Indices conditions_of(const Stage& stage) {
  std::set<IndexExpr> conditions;
  const auto add_indicators = [&](const Indices& indices) {
    for (const IndexExpr& index : indices) {
      decide_indicators(index, [&](const IndexExpr& condition) {
        conditions.insert(condition);
        return std::nullopt;
      });
    }
  };
  const auto add = [&](const Guards& guards) {
    conditions.insert(guards.begin(), guards.end());
    add_indicators(guards);
  };
  add_indicators(stage.extents);
  for (const Expr& expr : stage.exprs) {
    add(expr.guards);
    add_indicators(expr.access.indices);
    add_indicators({expr.index});
  }
  for (const Accumulator& accumulator : stage.accumulators) add(accumulator.guards);
  for (const Store& store : stage.stores) add(store.needed);
  return {conditions.begin(), conditions.end()};
}

std::vector<double> shares_of(const Stage& stage, const Pipeline& pipeline) {
  std::vector<double> shares(stage.exprs.size());
  std::vector<bool> is_used(shares.size());
  for (auto id = std::ssize(shares) - 1; id >= 0; --id) {
    const Expr& expr = stage.exprs[id];
    const double share = shares[id] = is_used[id] ? std::min(shares[id], 1.0) : 1;
    std::vector<ExprId> inputs = inputs_of(expr);
    std::vector<double> fractions(inputs.size(), 1);
    if (expr.op == Op::where && stage.exprs[inputs[0]].kind == Expr::Kind::guard) {
      double held = 1;
      bool is_cut = true;
      for (const IndexExpr& guard : stage.exprs[inputs[0]].guards) {
        const auto fraction = fraction_held(guard, stage, pipeline);
        held *= fraction.value_or(1);
        is_cut = is_cut && fraction;
      }
      if (is_cut) fractions = {0, held, 1 - held};
    }
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      shares[inputs[k]] += share * fractions[k];
      is_used[inputs[k]] = true;
    }
  }
  return shares;
}

std::pair<ExprId, int> leftmost_neighbour(const Stage& stage, ExprId load, int axis) {
  constexpr std::int64_t kFurthest = 8;
  const Access& access = stage.exprs[load].access;
  std::pair leftmost(load, 0);
  for (ExprId id = 0; id < std::ssize(stage.exprs); ++id) {
    const Expr& other = stage.exprs[id];
    if (other.access.buffer != access.buffer || !other.guards.empty()) continue;
    const auto [mine, theirs] = std::ranges::mismatch(access.indices, other.access.indices);
    if (mine == access.indices.end() || !std::equal(mine + 1, access.indices.end(), theirs + 1) ||
        slope(*mine, axis) != 1) {
      continue;
    }
    const std::int64_t distance = (*mine - *theirs).constant().value_or(0);
    const auto moves = [&](const IndexExpr& index) { return uses_variable(index, axis); };
    if (distance > leftmost.second && distance <= kFurthest &&
        std::ranges::count_if(access.indices, moves) == 1) {
      leftmost = {id, static_cast<int>(distance)};
    }
  }
  return leftmost;
}

std::int64_t longest_fold(const Stage& stage) {
  std::int64_t longest = 1;
  for (const Expr& expr : stage.exprs) {
    if (expr.kind == Expr::Kind::fold) longest = std::max(longest, expr.index.offset());
  }
  return longest;
}

double estimate_points(const Stage& stage, VariableSet axes, const Pipeline& pipeline) {
  auto total = static_cast<double>((axes & bit(kFoldVariable)) != 0 ? longest_fold(stage) : 1);
  for (int axis = 0; axis < stage.axes(); ++axis) {
    if ((axes & bit(axis)) != 0) total *= std::max(pipeline.estimate(stage.extents[axis]), 1.0);
  }
  return total;
}

std::optional<NarrowProduct> as_narrow_product(const Stage& stage, ExprId value) {
  const Expr& product = stage.exprs[value];
  if (product.op != Op::multiply) return std::nullopt;
  std::vector<ExprId> factors;
  for (const ExprId operand : product.operands) {
    if (stage.exprs[operand].op != Op::cast) return std::nullopt;
    const ExprId factor = stage.exprs[operand].operands[0];
    const Type type = stage.exprs[factor].type;
    const bool narrow = product.type == Type::f32
                            ? type == Type::bf16
                            : product.type == Type::i32 && (type == Type::i8 || type == Type::u8);
    if (!narrow || !is_uniform(stage, factor, size_of(type))) return std::nullopt;
    factors.insert(type == Type::u8 ? factors.begin() : factors.end(), factor);
  }
  return NarrowProduct{factors[0], factors[1]};
}

}  // namespace sinter::codegen
