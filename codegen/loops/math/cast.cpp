#include <cmath>

#include "sinter/codegen/graph/element.h"
#include "sinter/codegen/loops/math/toolkit.h"

namespace sinter::codegen {
namespace math {
namespace {

Vec convert(Vec x, Type type) {
  return x.type() == type ? x : x.builder->make(Code::convert, type, x.lanes(), {x});
}
Vec as(Vec x, Type type) { return x.builder->reinterpret(x, type); }

Vec half_to_f32(Vec x) {
  if (x.type() == Type::f16 && target_of(x).has_f16_casts) return convert(x, Type::f32);
  const Vec bits = convert(bits_of(x), Type::u32);
  if (x.type() == Type::bf16) return as(bits << 16, Type::f32);
  constexpr int kRebias = (127 - 15) << 23;
  const Vec magnitude = as(bits & 0x7fff, Type::i32);
  const Vec normal = (magnitude << 13) + kRebias;
  const Vec subnormal = as(convert(magnitude, Type::f32) * 0x1p-24, Type::i32);
  const Vec large = select(0x7bff < magnitude, normal + kRebias, normal);
  const Vec result = bits_of(select(magnitude < 0x400, subnormal, large));
  return as(result | ((bits & 0x8000) << 16), Type::f32);
}

/// The instruction for this flushes subnormals, and mending that costs as much as rounding by hand.
Vec f32_to_bf16(Vec x) {
  const Vec bits = bits_of(x);
  const bool has_masks = target_of(x).has_masks;
  const Vec bias =
      has_masks ? select(equal(bits & 0x10000, 0), like(bits, 0x7fff), 0x8000) : ((bits >> 16) & 1) + 0x7fff;
  const Vec sum = bits + bias;
  const Vec rounded = select(equal(x, x), sum, 0x7fc00000);
  if (!has_masks || x.lanes() == 1) return as(convert(rounded >> 16, Type::u16), Type::bf16);
  std::vector<int> upper_halves(x.lanes());
  for (int i = 0; i < x.lanes(); ++i) upper_halves[i] = 2 * i + 1;
  return x.builder->shuffle(as(rounded, Type::bf16), {}, upper_halves);
}

Vec f32_to_f16(Vec x) {
  if (target_of(x).has_f16_casts) return convert(x, Type::f16);
  const Vec magnitude = abs(x);
  const Vec bits = bits_of(magnitude);
  const Vec normal = (bits + ((bits >> 13) & 1) + (0xfff - ((127 - 15) << 23))) >> 13;
  // The last place of a sum with 0.5 is that of an f16 subnormal.
  const Vec subnormal = bits_of(magnitude + 0.5) - bits_of(like(x, 0.5));
  const Vec finite = select(magnitude < 0x1p-14, subnormal, normal);
  const Vec special = select(is_nan(x), like(bits, 0x7e00), 0x7c00);
  const Vec result = select(magnitude < 0x1p16, finite, special);
  return as(convert(result | (sign_bit(x) >> 16), Type::u16), Type::f16);
}

/// An f64 that rounds to the same narrower float as `x` does: the bits that do not fit leave one bit behind.
Vec to_f64_for_rounding(Vec x) {
  if (is_integer(x.type()) && size_of(x.type()) == 8) {
    const Vec shortened = (x | ((x & 0x7ff) + 0x7ff)) & ~0x7ff;
    x = select(bits_of(abs(x)) < (std::int64_t{1} << 53), x, shortened);
  }
  return convert(x, Type::f64);
}

/// An f32 that rounds to the same half as `x` does. An inexact result is made odd, so it is never a tie.
Vec to_f32_for_half(Vec x, Type half) {
  const bool is_exact = size_of(x.type()) <= 2 || x.type() == Type::f32;
  if (is_exact || (is_integer(x.type()) && half == Type::f16)) return x.builder->cast(x, Type::f32);
  x = to_f64_for_rounding(x);
  const Vec nearest = convert(x, Type::f32);
  const Vec back = convert(nearest, Type::f64);
  const Vec truncated = select(abs(x) < abs(back), bits_of(nearest) - 1, bits_of(nearest));
  return as(select(equal(back, x), truncated, truncated | 1), Type::f32);
}

Vec saturate_to_integer(Vec x, Type type) {
  Builder& builder = *x.builder;
  const int digits = 8 * size_of(type) - (is_signed(type) ? 1 : 0);
  const double beyond = std::ldexp(1.0, digits);
  const Vec number = is_signed(type) ? select(equal(x, x), x, 0) : x;
  // With its operands in this order, the instruction also turns NaN into the bound.
  const Vec floored = instruction(Code::maximum, number, like(x, is_signed(type) ? -beyond : 0));
  if (digits <= fraction_bits(x)) {
    return convert(convert(at_most(floored, beyond - 1), size_of(type) < 4 ? Type::i32 : type), type);
  }
  const Vec converted = convert(floored, type);
  return select(beyond <= x, builder.literal(type, highest_element(type)), converted);
}

}  // namespace
}  // namespace math

Vec Builder::cast(Vec value, Type type) {
  const Type from = value.type();
  if (from == type) return value;
  if (const Instruction& source = definition(value); source.code == Code::literal) {
    std::vector<std::int64_t> lanes(source.lanes);
    for (int i = 0; i < source.lanes; ++i) {
      lanes[i] = static_cast<std::int64_t>(cast_element(from, type, source.data[i % source.data.size()]));
    }
    return literal_lanes(type, std::move(lanes));
  }
  if (type == Type::boolean) return not_equal(value, 0);
  if (from == Type::boolean) return select(value, integer(1, type), 0);
  if (is_half(from)) return cast(math::half_to_f32(value), type);
  if (type == Type::f16) return math::f32_to_f16(math::to_f32_for_half(value, type));
  if (type == Type::bf16) return math::f32_to_bf16(math::to_f32_for_half(value, type));
  if (is_float(from) && !is_float(type)) return math::saturate_to_integer(value, type);
  // NEON converts only between lanes of one width, and two plain steps would round twice.
  if (type == Type::f32 && size_of(from) == 8 && !target_.is_x86()) value = math::to_f64_for_rounding(value);
  return math::convert(value, type);
}

}  // namespace sinter::codegen
