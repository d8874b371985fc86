// The elementwise functions that are made of several nodes.

#include "sinter/dsl/ops/elementwise.h"

#include <cmath>

#include "sinter/codegen/gradient/slopes.h"
#include "sinter/dsl/ops/creation.h"
#include "sinter/dsl/ops/support.h"

namespace sinter::ops {
namespace {

Array logical(Op op, const Operand& a, const Operand& b) {
  const auto truth = [](const Operand& x) -> Operand {
    if (x.array() != nullptr) return cast(*x.array(), Type::boolean);
    if (const auto* scalar = std::get_if<Scalar>(&x.value)) return cast(scalar->value, Type::boolean);
    if (const auto* real = std::get_if<double>(&x.value)) return *real != 0;
    if (const auto* integer = std::get_if<Wide>(&x.value)) return *integer != 0;
    const auto& index = std::get<IndexExpr>(x.value);
    return codegen::min(codegen::max(index, -index), 1);
  };
  return apply(op, {truth(a), truth(b)});
}

/// By repeated squaring, for an exponent of at least 1.
Array fixed_power(Array base, Wide exponent) {
  Array result;
  for (; exponent > 1; exponent >>= 1, base = base * base) {
    if ((exponent & 1) != 0) result = result ? result * base : base;
  }
  return result ? result * base : base;
}

Array integer_power(Array base, Array exponent) {
  Array result = full_like(base, 1);
  Array factor = base;
  for (int bit = 0; bit < 8 * size_of(base.type()); ++bit, factor = factor * factor) {
    result = where(equal(bitwise_right_shift(exponent, bit) & 1, 0), result, result * factor);
  }
  return is_signed(base.type()) ? where(less(exponent, 0) & not_equal(abs(base), 1), 0, result) : result;
}

}  // namespace

Array pow(const Operand& a, const Operand& b) {
  const auto [type, x] = unify("pow", {a, b}, Halves::widen);
  expect_type("pow", x[0], Types::numeric);
  if (const auto* exponent = std::get_if<Wide>(&b.value)) {
    if (*exponent >= 1 && (!is_float(type) || *exponent <= 3)) {
      return cast(fixed_power(x[0], *exponent), type);
    }
  }
  if (const auto* exponent = std::get_if<double>(&b.value);
      exponent != nullptr && (*exponent == 2 || *exponent == 3)) {
    return pow(a, static_cast<int>(*exponent));
  }
  if (!is_float(type)) return integer_power(x[0], x[1]);
  const Array general = apply(Op::pow, {x[0], x[1]});
  if (b.array() != nullptr) return cast(general, type);
  // A number gives the same bits whether it is known now or only at run time.
  Array result = general;
  for (const int exponent : {2, 3})
    result = where(equal(x[1], exponent), fixed_power(x[0], exponent), result);
  return cast(with_gradient_of(result, general), type);
}

Array logaddexp(const Operand& a, const Operand& b) {
  const auto [type, x] = unify("logaddexp", {a, b}, Halves::widen);
  expect_type("logaddexp", x[0], Types::floating);
  // One choice orders both, so that at a tie the formula is still a smooth function of each.
  const Array ascends = less(x[0], x[1]);
  const Array high = where(ascends, x[1], x[0]);
  const Array low = where(ascends, x[0], x[1]);
  const Array gap = where(equal(low, high) & isinf(high), 0, low - high);
  return cast(high + log1p(exp(gap)), type);
}

Array clip(Array x, const Operand& low, const Operand& high) {
  const auto [type, wide] = unify("clip", {x, low, high}, Halves::widen);
  const Array raised = maximum(wide[0], wide[1]);
  const Array clipped = minimum(raised, wide[2]);
  if (!is_float(type)) return clipped;
  // At a bound, the whole gradient goes to x.
  const Array chosen = where(less(wide[2], raised), wide[2], where(less(wide[0], wide[1]), wide[1], wide[0]));
  return cast(with_gradient_of(clipped, chosen), type);
}

Array isclose(Array a, Array b, const Operand& rtol, const Operand& atol, bool equal_nan) {
  expect_same_type("isclose", a, b);
  const Type type = is_float(a.type()) ? widen(a).type() : Type::f64;
  const Array distance = abs(cast(a, type) - cast(b, type));
  const Array near = less_equal(distance, atol + rtol * abs(cast(b, type))) & isfinite(a) & isfinite(b);
  return equal_nan ? equal(a, b) | near | (isnan(a) & isnan(b)) : equal(a, b) | near;
}

Array isnan(Array x) { return not_equal(x, x); }
Array isinf(Array x) { return is_float(x.type()) ? equal(abs(x), HUGE_VAL) : isnan(x); }
Array isfinite(Array x) { return is_float(x.type()) ? less(abs(x), HUGE_VAL) : equal(x, x); }

Array signbit(Array x) {
  const int bytes = size_of(x.type());
  return less(is_float(x.type()) ? bit_cast(x, bytes == 2   ? Type::i16
                                               : bytes == 4 ? Type::i32
                                                            : Type::i64)
                                 : x,
              0);
}

Array logical_and(const Operand& a, const Operand& b) { return logical(Op::bitwise_and, a, b); }
Array logical_or(const Operand& a, const Operand& b) { return logical(Op::bitwise_or, a, b); }
Array logical_xor(const Operand& a, const Operand& b) { return logical(Op::bitwise_xor, a, b); }
Array logical_not(Array x) { return bitwise_invert(cast(x, Type::boolean)); }

Array positive(Array x) { return x; }
Array square(Array x) { return x * x; }
Array reciprocal(Array x) { return cast(1 / widen_float("reciprocal", x), x.type()); }

}  // namespace sinter::ops
