#include <array>
#include <numbers>

#include "sinter/codegen/loops/math/functions.h"
#include "sinter/codegen/loops/math/toolkit.h"

namespace sinter::codegen::math {
namespace {

using std::numbers::pi;

// pi / 2 as a sum. Without fused operations, its parts have to be short enough to multiply exactly.
constexpr std::array kHalfPiF32 = {0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50};
constexpr std::array kHalfPiF64 = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};
constexpr std::array kHalfPiShort = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
                                     0x1.b839a252049c1p-104};

/// The angle quadrant * pi / 2 + r, where |r| is at most about pi / 4.
struct Angle {
  Vec quadrant;  ///< Unsigned and as wide as r. Only its two low bits count.
  Vec r;
};

Angle narrow(const Angle& angle, Vec model) {
  Builder& builder = *model.builder;
  return {builder.cast(angle.quadrant, bits_of(model).type()), builder.cast(angle.r, model.type())};
}

double moderate_limit(Vec x) { return is_f32(x) ? 0x1p17 : target_of(x).has_fma ? 0x1p40 : 0x1p20; }

/// Cody and Waite's reduction, up to `moderate_limit`.
Angle reduce_moderate(Vec a) {
  const bool has_fma = target_of(a).has_fma;
  if (is_f32(a) && !has_fma) return narrow(reduce_moderate(a.builder->cast(a, Type::f64)), a);
  std::span<const double> parts = kHalfPiShort;
  if (has_fma) parts = is_f32(a) ? kHalfPiF32 : kHalfPiF64;
  const Vec rounded = mad(a, 2 / pi, rounding_constant(a));
  const Vec n = rounded - rounding_constant(a);
  for (const double part : parts) a = mad(n, -part, a);
  return {bits_of(rounded), a};
}

/// Payne and Hanek's reduction, of a large scalar f64: its significand times the 192 bits of 2 / pi that
/// matter at its exponent.
Angle reduce_huge(Vec a) {
  Builder& builder = *a.builder;
  std::vector<std::int64_t> words(kTwoOverPi.size() / 2 + 1);
  for (std::size_t i = 0; i < kTwoOverPi.size(); ++i) {
    words[i / 2] |= std::int64_t{kTwoOverPi.begin()[i]} << (i % 2 * 32);
  }
  const Vec table = builder.make(Code::table, Type::i64, 1, {}, std::move(words));
  // Dropping this many bits leaves the product with 2 bits above the point and 190 below it.
  const Vec dropped = (1216 + 1075 - 190) - (bits_of(a) >> 52);
  const Vec window = table + builder.cast((dropped + 7) >> 3, Type::i64);
  const auto word = [&](int i) { return builder.load(Type::u64, 1, {window, builder.integer(i)}); };
  constexpr std::int64_t kLeadingOne = std::int64_t{1} << 52;
  const Vec significand = ((bits_of(a) & (kLeadingOne - 1)) | kLeadingOne) << (-dropped & 7);

  const Vec carried = instruction(Code::multiply_high, significand, word(0));
  const Vec low = significand * word(1) + carried;
  Vec high = significand * word(2);
  high = high + instruction(Code::multiply_high, significand, word(1));
  high = high + builder.cast(low < carried, Type::u64);

  // Read as signed, the fraction is the distance to the nearest quadrant. Each piece converts exactly.
  const auto piece = [&](Vec bits, double unit) {
    return builder.cast(builder.cast(bits, Type::i64), Type::f64) * unit;
  };
  const Vec first = piece(builder.cast(high << 2, Type::i64) >> 11, 0x1p-53);
  const Vec upper_bits = (high & 0x1ff) << 44;
  const Pair fraction = exact_sum(first, piece(upper_bits | (low >> 20), 0x1p-106));
  const Vec rest = fraction.low + piece(low & 0xfffff, 0x1p-126);
  const Pair r = exact_product(fraction.high, like(a, kHalfPiF64[0]));
  const Vec correction = mad(rest, kHalfPiF64[0], mad(fraction.high, kHalfPiF64[1], r.low));
  return {(high + (std::int64_t{1} << 61)) >> 62, r.high + correction};
}

/// `function` of the angle |x|. Huge angles are rare, and are redone one lane at a time.
Vec of_angle(Vec x, Vec (*function)(const Angle&)) {
  Builder& builder = *x.builder;
  const Vec a = abs(x);
  const auto is_huge = [&](Vec angle) { return moderate_limit(x) < angle; };
  const Variable result = builder.variable(function(reduce_moderate(a)));
  builder.rarely(builder.any(is_huge(a)), [&] {
    builder.loop(builder.integer(x.lanes()), [&](Vec lane) {
      const Vec angle = x.lanes() == 1 ? a : builder.make(Code::extract, x.type(), 1, {a, lane});
      builder.branch(is_huge(angle) & (angle < kInfinity), [&] {
        const Vec value = function(narrow(reduce_huge(builder.cast(angle, Type::f64)), x));
        builder.set(result,
                    x.lanes() == 1 ? value : instruction(Code::insert, builder.get(result), value, lane));
      });
    });
  });
  return builder.get(result);
}

Vec flip_sign(Vec x, Vec sign) { return from_bits(bits_of(x) ^ sign, x); }

/// x + x^3 P(x^2).
Vec odd_series(Vec x, Vec square, const Coefficients& coefficients) {
  const Vec cube = x * square;
  return mad(cube, polynomial(square, coefficients), x);
}

Vec sine(const Angle& angle) {
  const auto& [quadrant, r] = angle;
  const Vec square = r * r;
  const Vec sin_r = odd_series(r, square, kSin);
  const Vec cos_r = mad(square, polynomial(square, kCos), 1);
  const Vec value = select(equal(quadrant & 1, 0), sin_r, cos_r);
  return flip_sign(value, sign_bit(from_bits(quadrant << (8 * size_of(r.type()) - 2), r)));
}

Vec cosine(const Angle& angle) { return sine({angle.quadrant + 1, angle.r}); }

Vec tangent(const Angle& angle) {
  const Vec value = odd_series(angle.r, angle.r * angle.r, kTan);
  const Vec inverse = -1 / value;
  return select(equal(angle.quadrant & 1, 0), value, inverse);
}

/// asin(a) up to 1/2, and beyond that acos(a) / 2.
Vec asin_or_half_acos(Vec a) {
  const Vec is_small = a <= 0.5;
  const Vec complement = mad(a, -0.5, 0.5);
  const Vec square = select(is_small, a * a, complement);
  return odd_series(select(is_small, a, instruction(Code::sqrt, complement)), square, kAsin);
}

/// The angle of the point (x, y) in the first quadrant, given the lesser of y / x and x / y.
Vec first_quadrant_angle(Vec ratio, Vec is_steep) {
  const Vec angle = odd_series(ratio, ratio * ratio, kAtan);
  return select(is_steep, pi / 2 - angle, angle);
}

}  // namespace

Vec sin(Vec x) {
  const Vec value = of_angle(x, sine);
  return flip_sign(value, sign_bit(x));
}

Vec cos(Vec x) { return of_angle(x, cosine); }

Vec tan(Vec x) {
  const Vec value = of_angle(x, tangent);
  return flip_sign(value, sign_bit(x));
}

Vec asin(Vec x) {
  const Vec angle = asin_or_half_acos(abs(x));
  return copysign(select(abs(x) <= 0.5, angle, mad(angle, -2, pi / 2)), x);
}

Vec acos(Vec x) {
  const Vec angle = copysign(asin_or_half_acos(abs(x)), x);
  const Vec far = mad(angle, 2, select(x < 0, like(x, pi), 0));
  return select(abs(x) <= 0.5, pi / 2 - angle, far);
}

Vec atan(Vec x) {
  const Vec a = abs(x);
  const Vec is_steep = 1 < a;
  return copysign(first_quadrant_angle(select(is_steep, 1 / a, a), is_steep), x);
}

Vec atan2(Vec y, Vec x) {
  const Vec rise = abs(y);
  const Vec run = abs(x);
  const Vec is_steep = run < rise;
  const Vec lesser = select(is_steep, run, rise);
  const Vec ratio = lesser / select(is_steep, rise, run);
  // Two zeros or two infinities still have an angle.
  const Vec diagonal = select(equal(rise, 0), like(x, 0), 1);
  const Vec angle = first_quadrant_angle(select(equal(rise, run), diagonal, ratio), is_steep);
  const Vec is_right = equal(sign_bit(x), 0);
  return copysign(select(is_right, angle, pi - angle), y);
}

}  // namespace sinter::codegen::math
