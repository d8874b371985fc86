#include "sinter/codegen/loops/math/toolkit.h"

#include <cmath>

#include "sinter/codegen/graph/element.h"

namespace sinter::codegen::math {

Vec like(Vec x, Operand number) { return x.builder->splat(number.like(x), x.lanes()); }

Vec instruction(Code code, Vec x, Vec second, Vec third) {
  return x.builder->make(code, x.type(), x.lanes(), {x, second, third});
}

Vec bits_of(Vec x) {
  const int bytes = size_of(x.type());
  return x.builder->reinterpret(x, bytes == 8   ? Type::u64
                                   : bytes == 4 ? Type::u32
                                   : bytes == 2 ? Type::u16
                                                : Type::u8);
}

Vec from_bits(Vec bits, Vec model) { return bits.builder->reinterpret(bits, model.type()); }

Vec abs(Vec x) { return compute(Op::abs, {x}); }
Vec is_nan(Vec x) { return not_equal(x, x); }
Vec is_finite(Vec x) { return abs(x) < kInfinity; }
Vec sign_bit(Vec x) { return bits_of(x) & bits_of(like(x, -0.0)); }

Vec copysign(Vec magnitude, Vec sign) {
  return from_bits((bits_of(magnitude) & ~bits_of(like(sign, -0.0))) | sign_bit(sign), sign);
}

Vec at_most(Vec x, double limit) { return instruction(Code::minimum, like(x, limit), x); }
Vec at_least(Vec x, double limit) { return instruction(Code::maximum, like(x, limit), x); }
Vec mad(Vec a, Operand b, Operand c) { return a.builder->multiply_add(a, b.like(a), c.like(a)); }

double rounding_constant(Vec x, double steps) { return 1.5 / epsilon(x) / steps; }

std::span<const double> coefficients_for(Vec x, const Coefficients& coefficients) {
  return is_f32(x) ? coefficients.f32 : coefficients.f64;
}

Vec polynomial(Vec x, const Coefficients& coefficients) {
  const std::span<const double> terms = coefficients_for(x, coefficients);
  Vec sum = like(x, terms.back());
  for (std::size_t power = terms.size() - 1; power-- > 0;) sum = mad(sum, x, terms[power]);
  return sum;
}

Vec lookup(Vec index, std::span<const double> table) {
  Builder& builder = *index.builder;
  const std::size_t lanes = builder.target().vector_bytes / size_of(index.type());
  const auto entries = [&](std::size_t first) {
    std::vector<std::int64_t> bits;
    for (const double entry : table.subspan(first, lanes)) {
      bits.push_back(static_cast<std::int64_t>(from_real(index.type(), entry)));
    }
    return builder.literal_lanes(index.type(), std::move(bits));
  };
  const Vec low = entries(0);
  return instruction(Code::lookup, index, low, table.size() > lanes ? entries(lanes) : Vec{});
}

namespace {

double biased_rounding_constant(Vec x) { return rounding_constant(x) + exponent_bias(x); }

/// 2^n, from `n + biased_rounding_constant`.
Vec into_exponent(Vec biased) { return from_bits(bits_of(biased) << fraction_bits(biased), biased); }

}  // namespace

Vec power_of_two(Vec n) { return into_exponent(n + biased_rounding_constant(n)); }

Vec scale(Vec x, Vec n) {
  if (target_of(x).has_float_tools) return instruction(Code::scale, x, n);
  // Half of the exponent at a time, so that only the second product rounds.
  const double constant = biased_rounding_constant(x);
  const Vec first = mad(n, 0.5, constant);
  const Vec product = x * into_exponent(first);
  return product * into_exponent((n - first) + 2 * constant);
}

Decomposed decompose(Vec x) {
  if (target_of(x).has_float_tools) {
    const Vec mantissa = instruction(Code::mantissa, x);
    const Vec exponent = instruction(Code::exponent, x);
    return {mantissa, exponent - instruction(Code::exponent, mantissa)};
  }
  const int width = fraction_bits(x);
  const double whole = 1 / epsilon(x);
  const Vec is_subnormal = x < std::ldexp(1.0, 1 - exponent_bias(x));
  const Vec bits = bits_of(x * select(is_subnormal, like(x, whole), 1));
  const Vec one = bits_of(like(x, 1));
  const Vec biased = (bits + (one - bits_of(like(x, 0.75)))) >> width;
  const Vec mantissa = from_bits(bits - (biased << width) + one, x);
  const double offset = whole + exponent_bias(x);
  Vec exponent = from_bits(biased | bits_of(like(x, whole)), x);
  exponent = exponent - select(is_subnormal, like(x, offset + width), offset);
  exponent = select(x < kInfinity, exponent, x);
  const Vec undefined = select(x < 0, like(x, kNaN), -kInfinity);
  return {mantissa, select(x <= 0, undefined, exponent)};
}

Pair exact_sum(Vec a, Vec b) {
  const Vec sum = a + b;
  const Vec b_part = sum - a;
  const Vec a_error = a - (sum - b_part);
  return {sum, a_error + (b - b_part)};
}

Pair exact_product(Vec a, Vec b) {
  const Vec product = a * b;
  if (target_of(a).has_fma) return {product, mad(a, b, -product)};
  // Dekker's method: halves of the significands multiply exactly.
  const auto halves = [](Vec x) {
    const Vec scaled = x * (is_f32(x) ? 0x1p12 + 1 : 0x1p27 + 1);
    const Vec high = scaled - (scaled - x);
    return Pair{high, x - high};
  };
  const Pair x = halves(a);
  const Pair y = halves(b);
  return {product, mad(x.low, y.low, mad(x.low, y.high, mad(x.high, y.low, x.high * y.high - product)))};
}

}  // namespace sinter::codegen::math
