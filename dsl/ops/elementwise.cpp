// The elementwise functions that are made of several nodes.

#include "sinter/dsl/ops/elementwise.h"

#include <cmath>
#include <numbers>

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

/// The factor that an activation multiplies by its gate. Where that is long since zero, this is finite.
Array finite_below(Array x) { return where(less(x, -1e4), -1e4, x); }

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
  return is_float(type) ? cast(apply(Op::pow, {x[0], x[1]}), type) : integer_power(x[0], x[1]);
}

Array logaddexp(const Operand& a, const Operand& b) {
  const auto [type, x] = unify("logaddexp", {a, b}, Halves::widen);
  expect_type("logaddexp", x[0], Types::floating);
  const Array excess = where(equal(x[0], x[1]), std::numbers::ln2, log1p(exp(-abs(x[0] - x[1]))));
  return cast(maximum(x[0], x[1]) + excess, type);
}

Array clip(Array x, const Operand& low, const Operand& high) {
  const auto [type, wide] = unify("clip", {x, low, high}, Halves::widen);
  return cast(minimum(maximum(wide[0], wide[1]), wide[2]), type);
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

Array relu(Array x) {
  expect_type("relu", x, Types::numeric);
  const Array y = maximum(x, as_array(x.builder(), 0, x.type()));
  // From the result, so that the backward pass need not keep x too.
  x.builder().set_gradient(y, {{x}, [y](Array g) { return Arrays{where(less(0, y), g, 0)}; }, true});
  return y;
}

Array leaky_relu(Array x, const Operand& slope) {
  const Arrays wide = unify("leaky_relu", {x, slope}, Halves::widen).arrays;
  return cast(where(less(0, wide[0]), wide[0], wide[0] * wide[1]), x.type());
}

Array silu(Array x) {
  const Array wide = widen_float("silu", x);
  return cast(finite_below(wide) * sigmoid(wide), x.type());
}

Array softplus(Array x) {
  const Array wide = widen_float("softplus", x);
  const Array y = maximum(wide, 0) + log1p(exp(-abs(wide)));
  // The two kinks at zero cancel, which their second derivatives cannot know.
  x.builder().set_gradient(y, {{wide}, [wide](Array g) { return Arrays{g * sigmoid(wide)}; }, true});
  return cast(y, x.type());
}

Array gelu(Array x) {
  const Array wide = widen_float("gelu", x);
  return cast(finite_below(wide) * 0.5 * (1 + erf(wide * (std::numbers::sqrt2 / 2))), x.type());
}

Array gelu_tanh(Array x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel in the negative tail.
  constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Array wide = finite_below(widen_float("gelu_tanh", x));
  return cast(wide * sigmoid(wide * (kScale + kScale * 0.044715 * square(wide))), x.type());
}

}  // namespace sinter::ops
