#include "sinter/codegen/schedule/mix_signs.h"

#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/copier.h"

namespace sinter::codegen {
namespace {

using Kind = Expr::Kind;

/// Dot instructions read the operand that lies across the lanes from a packed copy.
bool packs_some_load(const Stage& stage, const Pipeline& pipeline) {
  const Dependence dependence(stage);
  for (ExprId id = 0; id < std::ssize(stage.exprs); ++id) {
    const bool has_lanes = stage.exprs[id].kind == Kind::load && (dependence.exprs[id] & stage.parallel_axes()) != 0;
    if (has_lanes && can_pack(stage, id, dependence, pipeline)) return true;
  }
  return false;
}

/// Two products of mixed signs whose difference is the product `value`, if its factors have one type.
std::optional<std::pair<ExprId, ExprId>> mixed_products(Stage& stage, ExprId value) {
  const auto product = as_narrow_product(stage, value);
  if (!product) return std::nullopt;
  const Type type = stage.exprs[product->first].type;
  if (type == Type::bf16 || type != stage.exprs[product->second].type) return std::nullopt;

  const Type other = type == Type::i8 ? Type::u8 : Type::i8;
  const ExprId top_bit = stage.literal(other, 0x80);
  const ExprId flipped =
      stage.map(Op::bitwise_xor, other, {stage.map(Op::bit_cast, other, {product->first}), top_bit});
  const auto times_second = [&](ExprId factor) {
    const ExprId wide = stage.map(Op::cast, Type::i32, {factor});
    return stage.map(Op::multiply, Type::i32, {wide, stage.map(Op::cast, Type::i32, {product->second})});
  };
  return std::pair(times_second(flipped), times_second(top_bit));
}

}  // namespace

Stage mix_signs(const Stage& stage, const Pipeline& pipeline) {
  if (!pipeline.target.has_int8_dot || stage.accumulators.empty() || !packs_some_load(stage, pipeline)) {
    return stage;
  }
  Stage mixed = stage;
  const Accumulator sum = mixed.accumulators[0];
  const bool is_plain = mixed.accumulators.size() == 1 && sum.op == Op::sum;
  const auto products = is_plain ? mixed_products(mixed, sum.value) : std::nullopt;
  if (products) {
    mixed.accumulators.push_back(sum);
    std::tie(mixed.accumulators[0].value, mixed.accumulators[1].value) = *products;
  }
  return rewritten(mixed, [&](Stage& to, const Expr& expr) -> std::optional<ExprId> {
    Expr first = expr;
    Expr second = expr;
    if (expr.kind == Kind::state && products) {
      second.accumulator = 1;
    } else if (expr.kind != Kind::fold || expr.op != Op::sum) {
      return std::nullopt;
    } else if (const auto folded = mixed_products(to, expr.operands[0])) {
      std::tie(first.operands[0], second.operands[0]) = *folded;
    } else {
      return std::nullopt;
    }
    return to.map(Op::subtract, Type::i32, {to.add(first), to.add(second)});
  });
}

}  // namespace sinter::codegen
