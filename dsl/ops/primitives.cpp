// The elementwise functions that are one node each.

#include <algorithm>

#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/support.h"

namespace sinter::ops {
namespace {

Array round_with(Op op, Array x) { return is_float(x.type()) ? apply(op, {x}) : x; }

}  // namespace

Array apply(Op op, std::initializer_list<Operand> operands) {
  const bool only_arrays =
      std::ranges::all_of(operands, [](const Operand& x) { return x.array() != nullptr; });
  const auto [type, arrays] =
      unify(name_of(op), operands, only_arrays || op == Op::nextafter ? Halves::keep : Halves::widen);
  const Array result = arrays[0].builder().add({.op = op}, arrays);
  return info(op).gives_bool ? result : cast(result, type);
}

Array cast(Array x, Type type) {
  return x.type() == type ? x : x.builder().add({.op = Op::cast, .type = type}, {x});
}

Array bit_cast(Array x, Type type) {
  return x.type() == type ? x : x.builder().add({.op = Op::bit_cast, .type = type}, {x});
}

Array where(Array condition, const Operand& a, const Operand& b) {
  expect_type("where", condition, Types::boolean);
  GraphBuilder& builder = condition.builder();
  const auto has_type = [](const Operand& x) {
    return x.array() != nullptr || std::holds_alternative<Scalar>(x.value);
  };
  const bool floating = std::holds_alternative<double>(a.value) || std::holds_alternative<double>(b.value);
  const Operand first =
      has_type(a) || has_type(b) ? a : as_array(builder, a, floating ? Type::f32 : Type::i64, "where");
  const Arrays branches = unify("where", {first, b}, Halves::keep).arrays;
  return builder.add({.op = Op::where}, {condition, branches[0], branches[1]});
}

Array fma(const Operand& a, const Operand& b, const Operand& c) {
  const auto [type, x] = unify("fma", {a, b, c}, Halves::widen);
  return is_float(type) ? cast(apply(Op::fma, {x[0], x[1], x[2]}), type) : x[0] * x[1] + x[2];
}

Array add(const Operand& a, const Operand& b) { return apply(Op::add, {a, b}); }
Array subtract(const Operand& a, const Operand& b) { return apply(Op::subtract, {a, b}); }
Array multiply(const Operand& a, const Operand& b) { return apply(Op::multiply, {a, b}); }
Array divide(const Operand& a, const Operand& b) { return apply(Op::divide, {a, b}); }
Array floor_divide(const Operand& a, const Operand& b) { return apply(Op::floor_divide, {a, b}); }
Array remainder(const Operand& a, const Operand& b) { return apply(Op::remainder, {a, b}); }
Array minimum(const Operand& a, const Operand& b) { return apply(Op::minimum, {a, b}); }
Array maximum(const Operand& a, const Operand& b) { return apply(Op::maximum, {a, b}); }
Array copysign(const Operand& a, const Operand& b) { return apply(Op::copysign, {a, b}); }
Array nextafter(const Operand& a, const Operand& b) { return apply(Op::nextafter, {a, b}); }
Array hypot(const Operand& a, const Operand& b) { return apply(Op::hypot, {a, b}); }
Array atan2(const Operand& a, const Operand& b) { return apply(Op::atan2, {a, b}); }
Array equal(const Operand& a, const Operand& b) { return apply(Op::equal, {a, b}); }
Array not_equal(const Operand& a, const Operand& b) { return apply(Op::not_equal, {a, b}); }
Array less(const Operand& a, const Operand& b) { return apply(Op::less, {a, b}); }
Array less_equal(const Operand& a, const Operand& b) { return apply(Op::less_equal, {a, b}); }
Array bitwise_and(const Operand& a, const Operand& b) { return apply(Op::bitwise_and, {a, b}); }
Array bitwise_or(const Operand& a, const Operand& b) { return apply(Op::bitwise_or, {a, b}); }
Array bitwise_xor(const Operand& a, const Operand& b) { return apply(Op::bitwise_xor, {a, b}); }
Array fmod(const Operand& a, const Operand& b) { return apply(Op::modulo, {a, b}); }
Array bitwise_left_shift(const Operand& a, const Operand& b) { return apply(Op::shift_left, {a, b}); }
Array bitwise_right_shift(const Operand& a, const Operand& b) { return apply(Op::shift_right, {a, b}); }
Array greater(const Operand& a, const Operand& b) { return less(b, a); }
Array greater_equal(const Operand& a, const Operand& b) { return less_equal(b, a); }

Array floor(Array x) { return round_with(Op::floor, x); }
Array ceil(Array x) { return round_with(Op::ceil, x); }
Array trunc(Array x) { return round_with(Op::trunc, x); }
Array round(Array x) { return round_with(Op::round, x); }

Array bitwise_invert(Array x) { return apply(Op::bitwise_invert, {x}); }
Array bitwise_count(Array x) { return apply(Op::popcount, {abs(x)}); }
Array count_leading_zeros(Array x) { return apply(Op::leading_zeros, {x}); }
Array count_trailing_zeros(Array x) {
  return apply(Op::popcount, {bitwise_and(bitwise_invert(x), subtract(x, 1))});
}
Array negative(Array x) { return apply(Op::negative, {x}); }
Array abs(Array x) { return apply(Op::abs, {x}); }
Array sign(Array x) { return apply(Op::sign, {x}); }
Array sqrt(Array x) { return apply(Op::sqrt, {x}); }
Array rsqrt(Array x) { return apply(Op::rsqrt, {x}); }
Array exp(Array x) { return apply(Op::exp, {x}); }
Array exp2(Array x) { return apply(Op::exp2, {x}); }
Array expm1(Array x) { return apply(Op::expm1, {x}); }
Array log(Array x) { return apply(Op::log, {x}); }
Array log2(Array x) { return apply(Op::log2, {x}); }
Array log10(Array x) { return apply(Op::log10, {x}); }
Array log1p(Array x) { return apply(Op::log1p, {x}); }
Array sin(Array x) { return apply(Op::sin, {x}); }
Array cos(Array x) { return apply(Op::cos, {x}); }
Array tan(Array x) { return apply(Op::tan, {x}); }
Array asin(Array x) { return apply(Op::asin, {x}); }
Array acos(Array x) { return apply(Op::acos, {x}); }
Array atan(Array x) { return apply(Op::atan, {x}); }
Array sinh(Array x) { return apply(Op::sinh, {x}); }
Array cosh(Array x) { return apply(Op::cosh, {x}); }
Array tanh(Array x) { return apply(Op::tanh, {x}); }
Array asinh(Array x) { return apply(Op::asinh, {x}); }
Array acosh(Array x) { return apply(Op::acosh, {x}); }
Array atanh(Array x) { return apply(Op::atanh, {x}); }
Array erf(Array x) { return apply(Op::erf, {x}); }
Array sigmoid(Array x) { return apply(Op::sigmoid, {x}); }
Array stop_gradient(Array x) { return apply(Op::stop_gradient, {x}); }

}  // namespace sinter::ops
