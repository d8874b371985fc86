#include "sinter/codegen/stage/cost.h"

#include <algorithm>
#include <map>

#include "sinter/codegen/graph/op_table.h"
#include "sinter/codegen/stage/analysis.h"

namespace sinter::codegen {
namespace {

using Kind = Expr::Kind;

/// A register tile shares a value among about this many places along an axis that the value lacks.
constexpr double kSharedPlaces = 16;
/// A row at a loaded position is likely to miss the cache, however short it is.
constexpr double kCyclesPerPosition = 8;

bool is_fused_product(const Stage& stage, ExprId id) {
  const auto ends_in = [&](ExprId term) {
    while (stage.exprs[term].op == Op::where) term = stage.exprs[term].operands[1];
    return term == id;
  };
  return std::ranges::any_of(stage.accumulators,
                             [&](const Accumulator& sum) { return sum.order.fuses && ends_in(sum.value); }) ||
         std::ranges::any_of(stage.exprs,
                             [&](const Expr& fold) { return fold.order.fuses && ends_in(fold.operands[0]); });
}

}  // namespace

double instructions_of(Op op, Type type, const Target& target, bool has_literal_divisor) {
  const bool is_wide_integer = is_integer(type) && size_of(type) == 8;
  const double lanes = target.vector_bytes / 8.0;
  if (is_division(op) && is_integer(type)) {
    if (is_wide_integer) return (has_literal_divisor ? 6 : 30) * lanes;
    return (has_literal_divisor ? 4 : 64 / size_of(type)) + (op == Op::divide ? 0 : 2);
  }
  // Before AVX-512, these are pieced together from narrower instructions.
  if (is_wide_integer && !target.has_masks && op == Op::multiply) return 7;
  if (size_of(type) == 1 && is_integer(type) && op == Op::multiply) return 5;
  const double scale = type == Type::f64 && info(op).instructions > 1 ? 1.7 : 1;
  return scale * info(op).instructions + (is_half(type) && op != Op::where ? 2 : 0);
}

double instructions_of(const Stage& stage, ExprId id, const Target& target) {
  const Expr& expr = stage.exprs[id];
  if (expr.kind == Kind::position) return 4;
  if (expr.kind == Kind::index || expr.kind == Kind::guard) return 1;
  if (expr.kind != Kind::map && expr.kind != Kind::fold) return 0;
  if (expr.op == Op::multiply && target.has_fma && is_fused_product(stage, id)) return 0;
  const Expr& last = stage.exprs[expr.operands.back()];
  if (expr.op == Op::where && stage.exprs[expr.operands[0]].kind == Kind::guard) return 0.5;
  if (expr.op == Op::cast && is_float(last.type) && is_integer(expr.type)) return 4;
  return instructions_of(expr.op, expr.type, target, last.kind == Kind::literal);
}

int width_of(const Stage& stage, ExprId id) {
  const Expr& expr = stage.exprs[id];
  int bytes = is_half(expr.type) && expr.kind == Kind::map ? 4 : size_of(expr.type);
  for (const ExprId operand : expr.operands) {
    const Expr& source = stage.exprs[operand];
    if (source.kind != Kind::index) bytes = std::max(bytes, size_of(source.type));
  }
  return expr.kind == Kind::index ? 4 : bytes;
}

bool is_long_function(Op op) { return info(op).instructions >= 12 && info(op).accepts == Types::floating; }

double overlapped(double a, double b) { return std::max(a, b) + 0.2 * std::min(a, b); }

double cycles_per_point(const Stage& stage, const Pipeline& pipeline) {
  const Machine& machine = pipeline.target.machine;
  const Dependence dependence(stage);
  const std::vector<double> shares = shares_of(stage, pipeline);
  const auto fold_extent = static_cast<double>(longest_fold(stage));
  std::vector<double> extents;
  for (const IndexExpr& extent : stage.extents) extents.push_back(std::max(pipeline.estimate(extent), 1.0));
  // For each point, in registers.
  const auto frequency = [&](VariableSet axes, int bytes) {
    double count = (axes & bit(kFoldVariable)) != 0 ? fold_extent : 1;
    for (int axis = 0; axis < stage.axes(); ++axis) {
      if ((axes & bit(axis)) != 0) continue;
      count /= axis < stage.rank && axis + 1 < stage.axes() ? std::min(extents[axis], kSharedPlaces) : extents[axis];
    }
    return count * bytes / machine.vector_bytes;
  };

  double arithmetic = 0;
  double memory = 0;
  double waits = 0;
  for (ExprId id = 0; id < std::ssize(stage.exprs); ++id) {
    const Expr& expr = stage.exprs[id];
    const VariableSet axes = dependence.exprs[id] | (expr.kind == Kind::fold ? bit(kFoldVariable) : 0);
    const double registers = axes == 0 ? 0 : shares[id] * frequency(axes, width_of(stage, id));
    arithmetic += registers * instructions_of(stage, id, pipeline.target);
    if (expr.kind == Kind::load) memory += registers * machine.load;
    if (expr.kind == Kind::position) {
      const bool is_row = stage.rank > 0 && (axes & bit(stage.rank - 1)) == 0;
      waits += is_row ? kCyclesPerPosition / extents[stage.rank - 1] : 2 * kGatheredLoads * machine.load;
    }
  }
  for (std::size_t k = 0; k < stage.accumulators.size(); ++k) {
    const Accumulator& accumulator = stage.accumulators[k];
    arithmetic += info(accumulator.op).instructions * frequency(dependence.accumulators[k] | stage.serial_axes(),
                                                                size_of(stage.exprs[accumulator.value].type));
  }
  for (const Store& store : stage.stores) {
    const VariableSet axes = stage.parallel_axes() | (store.each_step ? stage.serial_axes() : 0);
    memory += frequency(axes, size_of(stage.exprs[store.value].type)) * machine.store;
  }
  return overlapped(arithmetic * machine.arithmetic, memory) + waits;
}

double cycles_for_constants(const Stage& stage, const Pipeline& pipeline) {
  const Machine& machine = pipeline.target.machine;
  std::map<BufferId, double> bytes;
  for (const Access& load : stage.reduces() ? stage.loads() : std::vector<Access>()) {
    const Buffer& buffer = pipeline.buffers[load.buffer];
    if (buffer.kind == Buffer::Kind::constant && !uses_position(load.indices)) {
      bytes[load.buffer] = pipeline.estimate(buffer.bytes());
    }
  }
  double total = 0;
  for (const auto& [buffer, size] : bytes) total += std::max(size - static_cast<double>(machine.l1_bytes) / 2, 0.0);
  return total * 2 * machine.l3_byte;
}

double estimate_cycles(const Stage& stage, const Pipeline& pipeline) {
  return cycles_per_point(stage, pipeline) * pipeline.estimate_product(stage.extents) +
         cycles_for_constants(stage, pipeline);
}

}  // namespace sinter::codegen
