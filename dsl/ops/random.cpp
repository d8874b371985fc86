#include <array>
#include <cmath>
#include <numbers>

#include "sinter/dsl/ops/creation.h"
#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/support.h"

namespace sinter::ops {
namespace {

Array shift_down(Array x, int bits) { return bitwise_right_shift(x, bits); }

/// Any integer, wrapped to u64.
Array as_u64(GraphBuilder& builder, const Operand& x, std::string_view operation) {
  if (const auto* integer = std::get_if<Wide>(&x.value)) {
    return builder.literal(Type::u64, static_cast<std::uint64_t>(*integer));
  }
  const Array value = x.array() != nullptr ? *x.array() : as_array(builder, x, Type::i64, operation);
  expect_type(operation, value, Types::integer);
  return cast(value, Type::u64);
}

Words halves_of(Array x) { return {cast(x, Type::u32), cast(shift_down(x, 32), Type::u32)}; }

/// 64 random bits for each element. Positions are below 2^63, so the top bit of the counter picks a second
/// draw.
Words draw(GraphBuilder& builder, const Shape& shape, const RandomKey& key, bool second = false) {
  const Words derived = threefry(halves_of(as_u64(builder, key.seed, "random")),
                                 halves_of(as_u64(builder, key.stream, "random")));
  const IndexExpr position = linear_offset(codegen::axis_variables(shape), row_major_strides(shape));
  Words counter = halves_of(builder.index(shape, position));
  if (provably_at_most(product(shape), std::int64_t{1} << 32)) counter.high = builder.literal(Type::u32, 0);
  if (second) counter.high = counter.high | 0x80000000U;
  return threefry(derived, counter);
}

/// The leading bits of a word, as a number. Signed integers convert faster.
Array leading(Array word, int bits, Type type) {
  return cast(cast(shift_down(word, 32 - bits), Type::i32), type);
}

Array uniform_f64(Words words) {
  return (leading(words.low, 27, Type::f64) * 0x1p26 + leading(words.high, 26, Type::f64)) * 0x1p-53;
}

/// The upper half of a 64-bit product.
Array multiply_high(Words a, Array b) {
  const Array a0 = cast(a.low, Type::u64);
  const Array a1 = cast(a.high, Type::u64);
  const Array b0 = b & 0xffffffffU;
  const Array b1 = shift_down(b, 32);
  const Array middle = a1 * b0 + shift_down(a0 * b0, 32);
  return a1 * b1 + shift_down(middle, 32) + shift_down(a0 * b1 + (middle & 0xffffffffU), 32);
}

}  // namespace

Words threefry(Words key, Words counter) {
  constexpr std::array kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
  const std::array schedule = {key.low, key.high, key.low ^ key.high ^ 0x1BD11BDA};
  Array x = counter.low + key.low;
  Array y = counter.high + key.high;
  for (int round = 0; round < 20; ++round) {
    const int rotation = kRotations[round % 8];
    x = x + y;
    y = (bitwise_left_shift(y, rotation) | shift_down(y, 32 - rotation)) ^ x;
    if (round % 4 != 3) continue;
    const int injection = round / 4 + 1;
    x = x + schedule[injection % 3];
    y = y + (schedule[(injection + 1) % 3] + injection);
  }
  return {x, y};
}

Array random_uniform(GraphBuilder& builder, Type type, const Shape& shape, const RandomKey& key) {
  ShapeCheck(builder, "random_uniform", {}).that(is_float(type), "expected a floating-point type");
  const Words words = draw(builder, shape, key);
  if (type == Type::f64) return uniform_f64(words);
  // No more bits than the type holds, or the result could round up to 1.
  const int bits = type == Type::f32 ? 24 : type == Type::f16 ? 11 : 8;
  return cast(leading(words.low, bits, Type::f32) * std::ldexp(1.0, -bits), type);
}

Array random_normal(GraphBuilder& builder, Type type, const Shape& shape, const RandomKey& key) {
  ShapeCheck(builder, "random_normal", {}).that(is_float(type), "expected a floating-point type");
  // Box and Muller's method, with the first number in (0, 1].
  const Words words = draw(builder, shape, key);
  const bool wide = type == Type::f64;
  const Array u = wide ? 1 - uniform_f64(words) : (leading(words.low, 31, Type::f32) + 0.5) * 0x1p-31;
  const Array v =
      wide ? uniform_f64(draw(builder, shape, key, true)) : leading(words.high, 24, Type::f32) * 0x1p-24;
  return cast(sqrt(-2 * log(u)) * cos(v * (2 * std::numbers::pi)), type);
}

Array random_integers(GraphBuilder& builder, Type type, const Shape& shape, const RandomKey& key,
                      const Operand& low, const Operand& high) {
  ShapeCheck check(builder, "random_integers", {});
  check.that(!is_float(type), "expected an integer type");
  if (const auto first = as_index(low), stop = as_index(high); first && stop) {
    const bool ordered = first->constant() && stop->constant() && first->offset() < stop->offset();
    if (!ordered) check.at_most(*first + 1, *stop, "no integer is in [{}, {})", {*first, *stop});
    require_fit(check, *first, type);
    require_fit(check, *stop - 1, type);
  }
  const Array first = as_u64(builder, low, "random_integers");
  return cast(
      first + multiply_high(draw(builder, shape, key), as_u64(builder, high, "random_integers") - first),
      type);
}

}  // namespace sinter::ops
