#include <cmath>
#include <numbers>

#include "sinter/codegen/graph/element.h"
#include "sinter/codegen/loops/math/functions.h"
#include "sinter/codegen/loops/math/toolkit.h"

namespace sinter::codegen::math {
namespace {

using std::numbers::ln2;

/// log(m) = f - shortfall, for a mantissa m = 1 + f. Kept apart, they lose almost nothing to rounding.
struct MantissaLog {
  Vec f;
  Vec shortfall;
};

MantissaLog log_of_mantissa(Vec mantissa) {
  // log(m) = 2 atanh(s) for s = f / (2 + f), and 2 s = f - s f.
  const Vec f = mantissa - 1;
  const Vec s = f / (mantissa + 1);
  const Vec z = s * s;
  return {f, s * mad(-z, polynomial(z, kLog), f)};
}

/// The logarithm of an f64 to some 63 bits, which `pow` needs because it multiplies the error by up to 745.
Pair precise_log(Vec x) {
  const auto [mantissa, exponent] = decompose(x);
  const Vec f = mantissa - 1;
  const Pair divisor = exact_sum(like(x, 2), f);
  const Vec inverse = 1 / divisor.high;
  const Vec s = f * inverse;
  const Pair back = exact_product(s, divisor.high);
  const Vec s_low = mad(-s, divisor.low, (f - back.high) - back.low) * inverse;

  // 2 atanh(s) = 2 s + 2 s^3 / 3 + ...
  const Pair square = exact_product(s, s);
  const Pair cube = exact_product(square.high, s);
  const Pair second = exact_product(cube.high, like(x, 2.0 / 3));
  const Vec tail = mad(square.high, polynomial(square.high, kLogTail), 0x1.5555555555555p-55);
  Vec low = mad(cube.high, tail, second.low);
  low = mad(mad(square.low, s, cube.low), 2.0 / 3, low);
  low = mad(s_low, 2 / (1 - square.high), low);
  const Pair series = exact_sum(s + s, second.high);

  const Pair sum = exact_sum(exponent * ln2_high(x), series.high);
  low = mad(exponent, ln2_low(x), (low + series.low) + sum.low);
  const Vec high = sum.high + low;
  return {select(is_finite(sum.high), high, sum.high), (sum.high - high) + low};
}

/// base^exponent, for a base that is not negative.
Vec positive_pow(Vec base, Vec exponent) {
  Builder& builder = *base.builder;
  // This is still enough to overflow or vanish, but gives zero times the logarithm of 1.
  exponent = at_most(at_least(exponent, -0x1p100), 0x1p100);
  if (is_f32(base)) {
    const Vec logarithm = log(builder.cast(base, Type::f64));
    return builder.cast(exp(logarithm * builder.cast(exponent, Type::f64)), Type::f32);
  }
  const Pair logarithm = precise_log(base);
  const Pair product = exact_product(logarithm.high, exponent);
  const Vec tail = mad(logarithm.low, exponent, product.low);
  return exp_of_pair(product.high, select(abs(product.high) < 1000, tail, 0));
}

/// log(1 + near), or where x is so large that `near` might overflow, log(2 x).
Vec log1p_or_double(Vec x, Vec near) {
  const Vec is_large = 4 / epsilon(x) < x;
  const Vec logarithm = log1p(select(is_large, x, near));
  return logarithm + select(is_large, like(x, ln2), 0);
}

}  // namespace

Vec log(Vec x) {
  const auto [mantissa, exponent] = decompose(x);
  if (!target_of(x).has_float_tools) {
    const auto [f, shortfall] = log_of_mantissa(mantissa);
    return mad(exponent, ln2, f - shortfall);
  }
  // log(m) = log(m c) - log(c), where the table's c is near 1 / m.
  const Vec index = mad(mantissa, 20, rounding_constant(x));
  const Vec r = mad(mantissa, lookup(index, coefficients_for(x, kReciprocals)), -1);
  const Vec coarse = mad(exponent, ln2, lookup(index, coefficients_for(x, kLogsOfReciprocals)));
  return mad(r, mad(r, polynomial(r, kLogNearOne), 1), coarse);
}

Vec log2(Vec x) {
  const auto [mantissa, exponent] = decompose(x);
  const auto [f, shortfall] = log_of_mantissa(mantissa);
  return exponent + mad(f, std::numbers::log2e, shortfall * -std::numbers::log2e);
}

Vec log10(Vec x) {
  // In pairs, so that powers of ten give whole numbers.
  const double factor = std::numbers::log10e;
  const double factor_low = is_f32(x) ? factor - static_cast<float>(factor) : 0x1.95355baaafad3p-57;
  const auto [mantissa, exponent] = decompose(x);
  const auto [f, shortfall] = log_of_mantissa(mantissa);
  const Pair sum = exact_sum(exponent * ln2_high(x), f);
  const Pair product = exact_product(sum.high, like(x, factor));
  const Vec low = mad(exponent, ln2_low(x), sum.low) - shortfall;
  const Vec result = product.high + mad(low, factor, mad(sum.high, factor_low, product.low));
  return select(is_finite(sum.high), result, sum.high);
}

Vec log1p(Vec x) {
  const Vec sum = 1 + x;
  const auto [mantissa, exponent] = decompose(sum);
  const auto [f, shortfall] = log_of_mantissa(mantissa);
  // What the sum lost, times the slope of the logarithm. It is NaN where the result is infinite.
  const Vec lost = (x - (sum - 1)) / sum;
  const Vec result = mad(exponent, ln2, f - (shortfall - select(equal(lost, lost), lost, 0)));
  return select(equal(x, 0), x, result);
}

Vec asinh(Vec x) {
  const Vec a = abs(x);
  const Vec square = a * a;
  return copysign(log1p_or_double(a, a + square / (1 + instruction(Code::sqrt, mad(a, a, 1)))), x);
}

Vec acosh(Vec x) {
  const Vec t = x - 1;
  const Vec result = log1p_or_double(x, t + instruction(Code::sqrt, mad(t, t, t + t)));
  return select(x < 1, kNaN, result);
}

Vec atanh(Vec x) {
  const Vec a = abs(x);
  const Vec twice = a + a;
  return copysign(0.5 * log1p(twice / (1 - a)), x);
}

Vec pow(Vec base, Vec exponent) {
  if (const auto bits = base.builder->known(exponent)) {
    const double power = to_real(exponent.type(), *bits);
    if (power == 2) return base * base;
    if (power == 3) return base * base * base;
  }
  const Vec magnitude = positive_pow(abs(base), exponent);
  const Vec is_whole = equal(round_to_whole(Code::round, exponent), exponent);
  const Vec half = exponent * 0.5;
  const Vec is_odd = is_whole & not_equal(round_to_whole(Code::round, half), half);
  const Vec result = select(is_odd, copysign(magnitude, base), magnitude);
  const Vec is_negative = base < 0;
  const Vec is_undefined = is_negative & is_finite(base) & ~is_whole;
  const Vec is_zeroth = equal(exponent, 0);
  const Vec is_one = is_zeroth | equal(base, 1);
  return select(is_one, 1, select(is_undefined, kNaN, result));
}

}  // namespace sinter::codegen::math
