// What the primitives mean, element by element.

#include <bit>

#include "sinter/codegen/graph/half.h"
#include "sinter/tests/graph/fixture.h"

namespace sinter::testing {
namespace {

using namespace ops;
using Element = Bench;

template <class Half>
void check_every_half() {
  for (unsigned bits = 0; bits < 0x7fff && std::isfinite(Half::from_bits(bits + 1)); ++bits) {
    const double low = Half::from_bits(bits);
    const double middle = (low + Half::from_bits(bits + 1)) / 2;
    ASSERT_EQ(Half(-low).bits, bits | 0x8000);
    ASSERT_EQ(Half(std::nextafter(middle, 0)).bits, bits);
    ASSERT_EQ(Half(middle).bits, bits + bits % 2);
    ASSERT_EQ(Half(std::nextafter(middle, HUGE_VAL)).bits, bits + 1);
  }
}

TEST(Half, RoundsToNearestWithTiesToEven) {
  check_every_half<f16>();
  check_every_half<bf16>();
  EXPECT_EQ(f16::from_bits(1), 0x1p-24F);
  EXPECT_EQ(f16::from_bits(0x3555), 0.333251953125F);
  EXPECT_EQ(bf16::from_bits(0x4049), 3.140625F);
  EXPECT_EQ(f16(65519.9), 65504.0F);
  EXPECT_EQ(f16(65520), HUGE_VALF);
  EXPECT_TRUE(std::isnan(f16(NAN)));
}

TEST(Cast, RoundsLargeIntegersOnce) {
  // In f64 this is exactly half-way between two floats.
  const codegen::Bits value = (1ULL << 62) + (1ULL << 38) + 1;
  EXPECT_EQ(codegen::cast_element(Type::u64, Type::f32, value), std::bit_cast<std::uint32_t>(0x1.000002p62F));
}

TEST_F(Element, CastsSaturateOrWrap) {
  const Array x = list({NAN, HUGE_VAL, -HUGE_VAL, 300, -2.9, 0.5});
  EXPECT_THAT(values(cast(x, Type::i8)), ElementsAre(0, 127, -128, 127, -2, 0));
  EXPECT_THAT(values(cast(x, Type::u64)), ElementsAre(0, 0x1p64, 0, 300, 0, 0));
  EXPECT_THAT(values(cast(x, Type::boolean)), ElementsAre(1, 1, 1, 1, 1, 1));
  EXPECT_THAT(values(cast(list({-1, 256, 130}, Type::i32), Type::u8)), ElementsAre(255, 0, 130));
}

TEST_F(Element, IntegerDivisionTruncatesOrFloors) {
  const Array a = list({-9, 9, -9, -128}, Type::i8);
  const Array b = list({4, -4, -4, -1}, Type::i8);
  EXPECT_THAT(values(a / b), ElementsAre(-2, -2, 2, -128));
  EXPECT_THAT(values(fmod(a, b)), ElementsAre(-1, 1, -1, 0));
  EXPECT_THAT(values(floor_divide(a, b)), ElementsAre(-3, -3, 2, -128));
  EXPECT_THAT(values(remainder(a, b)), ElementsAre(3, -3, -1, 0));
  EXPECT_ERROR(values(a / (b + 1)), "zero divisor");
  EXPECT_THAT(values(floor_divide(list({1, -1}), 0.1)), ElementsAre(9, -10));
}

TEST_F(Element, ShiftsPastTheWidthGiveZeroOrTheSign) {
  const Array a = list({5, -5, -5, 5}, Type::i32);
  const Array n = list({31, 1, 32, -1}, Type::i32);
  EXPECT_THAT(values(bitwise_left_shift(a, n)), ElementsAre(-0x1p31, -10, 0, 0));
  EXPECT_THAT(values(bitwise_right_shift(a, n)), ElementsAre(0, -3, -1, 0));
}

TEST_F(Element, IntegerPowersWrapAndTruncate) {
  const Array base = list({3, -2, -1, 5, 0, 2}, Type::i16);
  EXPECT_THAT(values(pow(base, list({4, 3, -3, -1, 0, 16}, Type::i16))), ElementsAre(81, -8, -1, 0, 1, 0));
  EXPECT_THAT(values(pow(base, 5)), ElementsAre(243, -32, -1, 3125, 0, 32));
}

TEST_F(Element, AScalarStaysWideBesideHalves) {
  // 2^-12 times 10^5 fits an f16, but 10^5 does not.
  EXPECT_THAT(values(list({0x1p-12}, Type::f16) * 1e5), ElementsAre(24.40625));
  EXPECT_THAT(values(nextafter(list({1, 0}, Type::f16), 2)), ElementsAre(1 + 0x1p-10, 0x1p-24));
}

TEST_F(Element, AScalarMustSuitTheType) {
  const Array x = list({1}, Type::u8);
  EXPECT_ERROR(x + 256, "add: 256 does not fit u8");
  EXPECT_ERROR(x * 0.5, "a floating scalar cannot meet u8");
  EXPECT_ERROR(x + list({1}), "add: u8[1] and f64[1] differ in type");
  EXPECT_ERROR(exp(x), "exp: expected a floating-point operand, got u8[1]");
  dynamic = true;
  EXPECT_ERROR(values(x + index(-1)), "add: -1 does not fit u8");
}

TEST_F(Element, ActivationsAreRightAtTheEnds) {
  const Array x = list({-HUGE_VAL, -1, 0, 2, 1e300, NAN});
  EXPECT_THAT(values(gelu(x)), near({0, -0.15865525393145707, 0, 1.9544997361036416, 1e300, NAN}));
  EXPECT_THAT(values(gelu_tanh(x)), near({0, -0.15880800939172324, 0, 1.954597694087775, 1e300, NAN}));
  EXPECT_THAT(values(silu(x)), near({0, -0.2689414213699951, 0, 1.7615941559557646, 1e300, NAN}));
  EXPECT_THAT(values(softplus(x)),
              near({0, 0.31326168751822286, std::log(2), 2.1269280110429727, 1e300, NAN}));
  EXPECT_THAT(values(relu(x)), near({0, 0, 0, 2, 1e300, NAN}));
  EXPECT_THAT(values(logaddexp(x, x) - std::log(2)), near({-HUGE_VAL, -1, 0, 2, 1e300, NAN}));
}

}  // namespace
}  // namespace sinter::testing
