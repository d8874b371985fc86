#include "sinter/codegen/loops/math/functions.h"
#include "sinter/codegen/loops/math/toolkit.h"

namespace sinter::codegen::math {
namespace {

/// The sum, or if that is inexact, its neighbour with an odd last bit. It can then be rounded again safely.
Vec sum_to_odd(Vec a, Vec b) {
  const auto [sum, error] = exact_sum(a, b);
  const Vec bits = bits_of(sum);
  const Vec truncated = bits - ((bits ^ bits_of(error)) >> 63);
  return select(0 < abs(error), from_bits(truncated | 1, sum), sum);
}

/// Boldo and Melquiond's emulation, on operands scaled so that nothing in it overflows or underflows.
Vec emulate_f64_fma(Vec a, Vec b, Vec c) {
  const Decomposed x = decompose(abs(a));
  const Decomposed y = decompose(abs(b));
  const Decomposed z = decompose(abs(c));
  const Vec exponent = x.exponent + y.exponent;
  const Vec gap = z.exponent - exponent;
  const Vec signed_x = copysign(x.mantissa, a);
  const Pair product = exact_product(signed_x, copysign(y.mantissa, b));
  // Far below the product, only the addend's sign matters.
  const Vec addend = select(equal(c, 0), c, copysign(z.mantissa, c) * power_of_two(at_least(gap, -200)));
  const Pair low = exact_sum(addend, product.low);
  const Pair high = exact_sum(product.high, low.high);
  const auto [sum, error] = exact_sum(high.high, sum_to_odd(low.low, high.low));

  // A subnormal result rounds again. If that looks like a tie, the error says which way it should go.
  const Vec n = at_most(at_least(exponent, -2000), 2000);
  const Vec excess = sum - scale(scale(sum, n), -n);
  const Vec is_tie = equal(abs(excess), power_of_two(at_least(-1075 - n, -1000)));
  const Vec result = scale(select(is_tie & (0 < excess * error), sum + excess, sum), n);

  const Vec c_prevails = (60 < gap) | is_nan(c);
  const Vec has_product = is_finite(exponent);
  return select(has_product, select(c_prevails, c, result), a * b + c);
}

Vec greatest_lane(Vec x) {
  while (x.lanes() > 1) {
    const int half = (x.lanes() + 1) / 2;
    const Vec low = x.builder->slice(x, 0, half);
    x = instruction(Code::maximum, low, x.builder->slice(x, x.lanes() - half, half));
  }
  return x;
}

/// Long division of positive numbers, a bit at a time.
Vec long_modulo(Vec a, Vec b) {
  Builder& builder = *a.builder;
  const Decomposed dividend = decompose(a);
  const Decomposed divisor = decompose(b);
  const Vec gap = dividend.exponent - divisor.exponent;
  const Vec steps = builder.cast(greatest_lane(select(is_finite(gap), gap, 0)), Type::i64) + 1;
  // A multiple of b that is more than half of a.
  const Vec aligned = scale(divisor.mantissa, dividend.exponent);
  const Vec finite = select(aligned < kInfinity, aligned, scale(divisor.mantissa, dividend.exponent - 1));
  const Variable multiple = builder.variable(select(0 < gap, finite, b));
  const Variable rest = builder.variable(a);
  builder.loop(steps, [&](Vec) {
    const Vec left = builder.get(rest);
    const Vec step = builder.get(multiple);
    builder.set(rest, select(step <= left, left - step, left));
    builder.set(multiple, instruction(Code::maximum, step * 0.5, b));
  });
  const Vec is_defined = (a < kInfinity) & (0 < b);
  return select(is_defined, builder.get(rest), kNaN);
}

/// Whether a nonzero `modulo(a, b)` has the wrong sign for a flooring division.
Vec is_opposite(Vec rest, Vec b) { return not_equal(rest, 0) & not_equal(b < 0, rest < 0); }

}  // namespace

Vec round_to_whole(Code direction, Vec x) {
  if (target_of(x).has_rounding) return instruction(direction, x);
  const double whole = 1 / epsilon(x);
  const Vec nearest = select(abs(x) < whole, copysign((abs(x) + whole) - whole, x), x);
  if (direction == Code::round) return nearest;
  if (direction == Code::trunc) return copysign(round_to_whole(Code::floor, abs(x)), x);
  if (direction == Code::ceil) return -round_to_whole(Code::floor, -x);
  return select(x < nearest, nearest - 1, nearest);
}

Vec fma(Vec a, Vec b, Vec c) {
  if (target_of(a).has_fma) return instruction(Code::fma, a, b, c);
  if (!is_f32(a)) return emulate_f64_fma(a, b, c);
  Builder& builder = *a.builder;
  const Vec wide = builder.cast(a, Type::f64);
  const Vec product = wide * builder.cast(b, Type::f64);
  return builder.cast(sum_to_odd(product, builder.cast(c, Type::f64)), Type::f32);
}

Vec modulo(Vec a, Vec b) {
  Builder& builder = *a.builder;
  const Vec dividend = abs(a);
  const Vec divisor = abs(b);
  if (!target_of(a).has_fma) return copysign(long_modulo(dividend, divisor), a);
  // While the quotient is exact or one too large, one fused operation gives the exact rest.
  const Vec quotient = round_to_whole(Code::trunc, dividend / divisor);
  const Vec rest = mad(-quotient, divisor, dividend);
  const Vec mended = select(rest < 0, rest + divisor, rest);
  const Variable result = builder.variable(select(dividend < divisor, dividend, mended));
  builder.rarely(builder.any((1 / epsilon(a) <= quotient) & (0 < divisor)),
                 [&] { builder.set(result, long_modulo(dividend, divisor)); });
  return copysign(builder.get(result), a);
}

Vec remainder(Vec a, Vec b) {
  const Vec rest = modulo(a, b);
  return copysign(select(is_opposite(rest, b), rest + b, rest), b);
}

Vec floor_divide(Vec a, Vec b) {
  // NumPy's steps: (a - rest) / b is nearly whole, and is moved to the nearest whole number. In f32 that
  // could be the wrong one.
  Builder& builder = *a.builder;
  const Type type = a.type();
  const Vec rest = builder.cast(modulo(a, b), Type::f64);
  a = builder.cast(a, Type::f64);
  b = builder.cast(b, Type::f64);
  const Vec truncated = (a - rest) / b;
  const Vec near = select(is_opposite(rest, b), truncated - 1, truncated);
  const Vec below = round_to_whole(Code::floor, near);
  const Vec whole = select(0.5 < near - below, below + 1, below);
  const Vec ratio = a / b;
  return builder.cast(select(equal(b, 0), ratio, copysign(whole, ratio)), type);
}

Vec nextafter(Vec from, Vec towards) {
  const Vec bits = bits_of(from);
  const Vec rises = from < towards;
  const Vec stepped = select(equal(rises, 0 < from), bits + 1, bits - 1);
  const Vec moved = from_bits(select(equal(from, 0), sign_bit(towards) | 1, stepped), from);
  return select(is_nan(from), from, select(rises | (towards < from), moved, towards));
}

Vec rsqrt(Vec x) {
  if (!target_of(x).has_float_tools) return 1 / instruction(Code::sqrt, x);
  const Vec estimate = instruction(Code::rsqrt_estimate, x);
  // At zero and infinity the estimate is exact, and the minimum replaces the error's NaN with a number.
  const Vec error = instruction(Code::minimum, mad(-(x * estimate), estimate, 1), like(x, 0.5));
  // (1 - e)^(-1/2) = 1 + e/2 + 3e^2/8 + 5e^3/16 + ...
  const Vec series = is_f32(x) ? like(x, 0.5) : mad(mad(error, 5.0 / 16, 3.0 / 8), error, 0.5);
  return mad(estimate * series, error, estimate);
}

Vec hypot(Vec a, Vec b) {
  const double large = is_f32(a) ? 0x1p55 : 0x1p480;
  const double shrink = is_f32(a) ? 0x1p-90 : 0x1p-600;
  const Vec x = abs(a);
  const Vec y = abs(b);
  const Vec greater = instruction(Code::maximum, x, y);
  const auto by_size = [&](double if_large) {
    return select(large < greater, if_large, select(greater < 1 / large, like(a, 1 / if_large), 1));
  };
  const Vec scaled_x = x * by_size(shrink);
  const Vec scaled_y = y * by_size(shrink);
  const Vec root = instruction(Code::sqrt, mad(scaled_x, scaled_x, scaled_y * scaled_y));
  const Vec result = root * by_size(1 / shrink);
  const Vec x_is_infinite = equal(x, kInfinity);
  return select(x_is_infinite | equal(y, kInfinity), kInfinity, result);
}

}  // namespace sinter::codegen::math
