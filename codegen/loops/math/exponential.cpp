#include <cmath>
#include <numbers>

#include "sinter/codegen/loops/math/functions.h"
#include "sinter/codegen/loops/math/toolkit.h"

namespace sinter::codegen::math {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

/// The number 2^n * e^r, where r is small and n is a multiple of 1 / steps.
struct Power {
  Vec rounded;  ///< n plus the rounding constant.
  Vec n;
  Vec r;
};

/// A table of powers of two, where there is one, takes the place of most of the polynomial.
double table_steps(Vec x) {
  return target_of(x).has_float_tools ? static_cast<double>(coefficients_for(x, kPowersOfTwo).size()) : 1;
}

Power reduce(Vec x, double steps) {
  const Vec rounded = mad(x, log2e, rounding_constant(x, steps));
  const Vec n = rounded - rounding_constant(x, steps);
  return {rounded, n, mad(n, -ln2_low(x), mad(n, -ln2_high(x), x))};
}

Vec small_expm1(Vec r) {
  const Vec square = r * r;
  return mad(square, polynomial(r, kExpm1), r);
}

/// The power times 2^shift. With the table, any large argument gives infinity: the polynomial has no root,
/// so whatever r has become, it stays positive, and `scale` turns even NaN * 2^infinity into infinity.
Vec evaluate(const Power& power, int shift) {
  const auto& [rounded, n, r] = power;
  if (!target_of(r).has_float_tools) return scale(1 + small_expm1(r), shift == 0 ? n : n + shift);
  std::vector<double> table;
  for (const double entry : coefficients_for(r, kPowersOfTwo)) table.push_back(std::ldexp(entry, shift));
  const Vec step = lookup(rounded, table);
  const Vec rise = step * r;
  return scale(mad(rise, polynomial(r, kExpNearPower), step), n);
}

/// Keeps n within what `scale` takes. `unit` is the argument that doubles the result.
Vec limit_overflow(Vec x, double unit, int shift = 0) {
  return target_of(x).has_float_tools ? x : at_most(x, (exponent_bias(x) + 2 - shift) * unit);
}

/// Zero where `function(x)` would underflow to it, without the slow arithmetic of an underflow.
template <class Function>
Vec skip_underflow(Vec x, double unit, const Function& function) {
  const Vec vanishes = x < -(exponent_bias(x) + fraction_bits(x) + 1) * unit;
  // A lane that the result masks is not computed at all.
  const Vec argument = target_of(x).has_float_tools ? x : select(vanishes, 0, x);
  return select(vanishes, 0, function(limit_overflow(argument, unit)));
}

Vec scaled_exp(Vec x, int shift) {
  return evaluate(reduce(limit_overflow(x, ln2, shift), table_steps(x)), shift);
}

/// (e^x - 1) * 2^shift, while 2^(n + shift) is a normal number.
Vec scaled_expm1(Vec x, int shift) {
  const Power power = reduce(x, 1);
  const Vec small = small_expm1(power.r);
  const Vec step = power_of_two(shift == 0 ? power.n : power.n + shift);
  return mad(step, small, step - std::ldexp(1.0, shift));
}

/// An odd function that tends to 1, from a table of polynomials around each multiple of `width`.
Vec odd_in_pieces(Vec x, const Coefficients& pieces, double width) {
  const int count = 2 * target_of(x).vector_bytes / size_of(x.type());
  const Vec a = at_most(abs(x), (count - 1) * width);
  Vec piece;
  Vec r;
  if (int exponent = 0; std::frexp(width, &exponent) == 0.5) {  // Additions do, and have ports of their own.
    piece = a + rounding_constant(x, 1 / width);
    r = a - (piece - rounding_constant(x, 1 / width));
  } else {
    piece = mad(a, 1 / width, rounding_constant(x));
    r = mad(piece - rounding_constant(x), -width, a);
  }
  std::span<const double> rows = coefficients_for(x, pieces);
  Vec sum;
  for (; !rows.empty(); rows = rows.first(rows.size() - count)) {
    const Vec coefficient = lookup(piece, rows.last(count));
    sum = sum ? mad(sum, r, coefficient) : coefficient;
  }
  return copysign(sum, x);
}

}  // namespace

Vec exp(Vec x) {
  return skip_underflow(x, ln2,
                        [](Vec argument) { return evaluate(reduce(argument, table_steps(argument)), 0); });
}

Vec exp_of_pair(Vec x, Vec tail) {
  return skip_underflow(x, ln2, [&](Vec argument) {
    argument = at_most(argument, (exponent_bias(x) + 2) * ln2);
    const Vec n = reduce(argument, 1).n;
    const Pair r = exact_sum(mad(n, -ln2_high(x), argument), mad(n, -ln2_low(x), tail));
    const Pair linear = exact_sum(like(x, 1), r.high);
    const Vec rest = mad(r.low, linear.high, linear.low);
    return scale(linear.high + mad(r.high * r.high, polynomial(r.high, kExpm1), rest), n);
  });
}

Vec exp2(Vec x) {
  return skip_underflow(x, 1, [&](Vec argument) {
    const Vec rounded = argument + rounding_constant(x, table_steps(x));
    const Vec n = rounded - rounding_constant(x, table_steps(x));
    return evaluate({rounded, n, (argument - n) * ln2}, 0);
  });
}

Vec expm1(Vec x) {
  const Vec half = scaled_expm1(at_most(at_least(x, -50), (exponent_bias(x) + 1.25) * ln2), -1);
  return select(abs(x) < epsilon(x) / 2, x, half + half);
}

Vec sigmoid(Vec x) {
  // 1 / (1 + e^-x), with both parts scaled so that e^-x overflows only once the result has vanished.
  const int shift = -fraction_bits(x) - 3;
  const double one = std::ldexp(1.0, shift);
  return one / (one + scaled_exp(-at_most(x, -shift * ln2), shift));
}

Vec sinh(Vec x) {
  // (E + E / (E + 1)) / 2 for E = expm1(x), with E halved first so that it does not overflow too early.
  const Vec quarter = scaled_expm1(at_most(abs(x), (exponent_bias(x) + 2.25) * ln2), -2);
  const Vec half = quarter + quarter;
  const Vec result = mad(quarter / (quarter + 0.25), 0.5, half);
  const Vec finite = select(half < kInfinity, result, half);
  return select(abs(x) < epsilon(x), x, copysign(finite, x));
}

Vec cosh(Vec x) {
  const Vec half = scaled_exp(abs(x), -1);
  return half + 0.25 / half;
}

Vec tanh(Vec x) {
  if (target_of(x).has_float_tools && is_f32(x)) return odd_in_pieces(x, kTanhPieces, 9.0 / 32);
  const Vec a = at_most(abs(x), 20);
  const Vec e = scaled_expm1(a + a, 0);
  return copysign(e / (e + 2), x);
}

Vec erf(Vec x) {
  if (target_of(x).has_float_tools) return odd_in_pieces(x, kErfPieces, is_f32(x) ? 1.0 / 8 : 13.0 / 32);
  const Vec a = at_most(abs(x), is_f32(x) ? 3.9375 : 5.9375);
  const Vec near_zero = mad(a, polynomial(a * a, kErfNearZero), a);
  const Power complement = reduce(polynomial(a - 1, kLogErfc), 1);
  const Vec fraction = 1 + small_expm1(complement.r);
  return copysign(select(a < 1, near_zero, mad(-fraction, power_of_two(complement.n), 1)), x);
}

}  // namespace sinter::codegen::math
