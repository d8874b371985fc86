#include "sinter/codegen/stage/analysis.h"

#include <algorithm>
#include <map>

namespace sinter::codegen {
namespace {

template <class Visit>
void for_each_variable(const IndexExpr& index, const Visit& visit) {
  any_leaf(index, [&](const Atom& leaf) {
    if (leaf.is_variable()) visit(leaf.id);
    return false;
  });
}

void add_positions(const Indices& indices, std::vector<ExprId>& ids) {
  for (const IndexExpr& index : indices) {
    for_each_variable(index, [&](int id) {
      if (id >= kFirstPositionVariable) ids.push_back(id - kFirstPositionVariable);
    });
  }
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
  for_each_variable(index, [&](int id) {
    set |= id < kFirstPositionVariable ? bit(id) : exprs[id - kFirstPositionVariable];
  });
  return set;
}

VariableSet Dependence::of(const Indices& indices) const {
  VariableSet set = 0;
  for (const IndexExpr& index : indices) set |= of(index);
  return set;
}

bool is_contraction(const Stage& stage, const Pipeline& pipeline) {
  if (stage.accumulators.empty() || stage.is_sequential()) return false;
  if (std::ranges::any_of(stage.stores, &Store::each_step)) return false;
  const Dependence dependence(stage);
  const VariableSet parallel = stage.parallel_axes();
  std::vector<VariableSet> operands;
  for (std::size_t id = 0; id < stage.exprs.size(); ++id) {
    const Expr& expr = stage.exprs[id];
    const VariableSet set = dependence.exprs[id];
    if (expr.kind != Expr::Kind::load || (set & stage.serial_axes()) == 0) continue;
    if (uses_position(expr.access.indices)) return false;
    const bool constant = pipeline.buffers[expr.access.buffer].kind == Buffer::Kind::constant;
    if (constant && (set & parallel) != 0) return true;
    operands.push_back(set & parallel);
  }
  return std::ranges::count(operands, parallel) == 0 && std::ranges::any_of(operands, [&](VariableSet a) {
           return std::ranges::any_of(operands,
                                      [&](VariableSet b) { return (a & ~b) != 0 && (b & ~a) != 0; });
         });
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
    if ((axes & bit(axis)) != 0) total *= pipeline.estimate(stage.extents[axis]);
  }
  return total;
}

double cycles_per_point(const Stage& stage) {
  const Dependence dependence(stage);
  const VariableSet all = bit(stage.axes()) - 1;
  const auto fold_extent = static_cast<double>(longest_fold(stage));
  // Work that is shared along an axis is left out.
  double bytes = 0;
  for (std::size_t id = 0; id < stage.exprs.size(); ++id) {
    const Expr& expr = stage.exprs[id];
    if ((dependence.exprs[id] & all) != all) continue;
    const double copies = (dependence.exprs[id] & bit(kFoldVariable)) != 0 ? fold_extent / 4 : 1;
    bytes += copies * size_of(expr.type) * (expr.kind == Expr::Kind::load ? 2 : cost_of(expr.op, expr.type));
  }
  for (const Store& store : stage.stores) {
    if (store.each_step || !stage.reduces()) bytes += 3 * size_of(stage.exprs[store.value].type);
  }
  // A row at a loaded position is likely to miss the cache, however short it is.
  const auto positions =
      static_cast<double>(std::ranges::count(stage.exprs, Expr::Kind::position, &Expr::kind));
  const std::int64_t row =
      stage.rank == 0
          ? 1
          : std::clamp<std::int64_t>(stage.extents[stage.rank - 1].constant().value_or(16), 1, 64);
  return std::max(bytes, 2.0) / 128 + 8 * positions / static_cast<double>(row);
}

double cycles_for_constants(const Stage& stage, const Pipeline& pipeline) {
  constexpr double kBytesPerCycle = 12;
  constexpr double kCachedBytes = 16 << 10;
  std::map<BufferId, double> bytes;
  for (const Access& load : stage.loads()) {
    const Buffer& buffer = pipeline.buffers[load.buffer];
    if (buffer.kind == Buffer::Kind::constant && !uses_position(load.indices)) {
      bytes[load.buffer] = pipeline.estimate(buffer.bytes());
    }
  }
  double total = 0;
  for (const auto& [buffer, size] : bytes) total += std::max(size - kCachedBytes, 0.0) / kBytesPerCycle;
  return stage.reduces() ? total : 0;
}

double estimate_cycles(const Stage& stage, const Pipeline& pipeline) {
  return cycles_per_point(stage) * pipeline.estimate_product(stage.extents) +
         cycles_for_constants(stage, pipeline);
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
