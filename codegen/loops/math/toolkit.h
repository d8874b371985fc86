#pragma once

#include <limits>
#include <span>

#include "sinter/codegen/loops/builder.h"
#include "sinter/codegen/loops/math/coefficients.h"

/// What the math functions are made of. Operands have equal lane counts, and floats are f32 or f64, unless
/// a function works on bits alone.
namespace sinter::codegen::math {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

inline const Target& target_of(Vec x) { return x.builder->target(); }
inline bool is_f32(Vec x) { return x.type() == Type::f32; }
inline int fraction_bits(Vec x) { return is_f32(x) ? 23 : 52; }
inline int exponent_bias(Vec x) { return is_f32(x) ? 127 : 1023; }
/// The gap between 1 and the next float.
inline double epsilon(Vec x) { return is_f32(x) ? 0x1p-23 : 0x1p-52; }

/// ln 2 in two parts. The first is short enough for its product with any exponent to be exact.
inline double ln2_high(Vec x) { return is_f32(x) ? 0x1.63p-1 : 0x1.62e42feep-1; }
inline double ln2_low(Vec x) { return is_f32(x) ? -0x1.bd0106p-13 : 0x1.a39ef35793c76p-33; }

/// `number` with the type and lanes of `x`.
Vec like(Vec x, Operand number);
/// One instruction with the type and lanes of `x`.
Vec instruction(Code code, Vec x, Vec second = {}, Vec third = {});
/// As the unsigned integer of the same width, and back.
Vec bits_of(Vec x);
Vec from_bits(Vec bits, Vec model);

Vec abs(Vec x);
Vec is_nan(Vec x);
Vec is_finite(Vec x);
/// The sign bit, in place.
Vec sign_bit(Vec x);
Vec copysign(Vec magnitude, Vec sign);
/// These two keep a NaN in `x`.
Vec at_most(Vec x, double limit);
Vec at_least(Vec x, double limit);
/// `a * b + c`, rounded once or twice.
Vec mad(Vec a, Operand b, Operand c);

/// The float that, added to a much smaller one, rounds it to a multiple of 1 / `steps`, and leaves the
/// number of those steps in the low bits of the sum.
double rounding_constant(Vec x, double steps = 1);

std::span<const double> coefficients_for(Vec x, const Coefficients& coefficients);
Vec polynomial(Vec x, const Coefficients& coefficients);
/// The entry that the low bits of `index` name. The table fills one or two registers.
Vec lookup(Vec index, std::span<const double> table);

/// 2^n, for the whole `n` of a normal number.
Vec power_of_two(Vec n);
/// x * 2^n, for a whole `n` of at most twice the exponent range, and an `x` near 1.
Vec scale(Vec x, Vec n);

/// x = mantissa * 2^exponent, with the mantissa in [0.75, 1.5). Where that cannot be, one of them is what
/// log(x) is and the other is finite.
struct Decomposed {
  Vec mantissa;
  Vec exponent;
};
Decomposed decompose(Vec x);

/// A number to twice the precision.
struct Pair {
  Vec high;
  Vec low;
};
Pair exact_sum(Vec a, Vec b);
/// Exact unless it overflows or underflows.
Pair exact_product(Vec a, Vec b);

}  // namespace sinter::codegen::math
