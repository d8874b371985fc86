#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace sinter {

/// A 16-bit IEEE-style float, for storage. It converts to `float` implicitly and exactly; conversion from a
/// number rounds once, to nearest with ties to even.
template <int FractionBits>
struct Half {
  std::uint16_t bits;

  Half() = default;
  template <class T>
    requires std::is_arithmetic_v<T>
  constexpr Half(T value) : bits(encode(static_cast<double>(value))) {}

  static constexpr Half from_bits(std::uint16_t bits) { return std::bit_cast<Half>(bits); }

  constexpr operator float() const {
    const std::uint32_t sign = static_cast<std::uint32_t>(bits & kSign) << 16;
    const std::uint32_t magnitude = bits & (kSign - 1);
    const std::uint32_t shifted = magnitude << (23 - FractionBits);
    if (kBias == 127 || magnitude == 0) return std::bit_cast<float>(sign | shifted);
    if (magnitude >= kInfinity) return std::bit_cast<float>(sign | shifted | 0x7f800000);
    if (magnitude >> FractionBits != 0) return std::bit_cast<float>(sign | (shifted + ((127 - kBias) << 23)));
    return static_cast<float>(magnitude) * (sign != 0 ? -0x1p-24F : 0x1p-24F);
  }

 private:
  static constexpr int kBias = (1 << (14 - FractionBits)) - 1;
  static constexpr std::uint32_t kSign = 0x8000;
  static constexpr std::uint32_t kInfinity = (2 * kBias + 1) << FractionBits;

  static constexpr std::uint16_t encode(double value) {
    const auto wide = std::bit_cast<std::uint64_t>(value);
    const std::uint64_t sign = (wide >> 48) & kSign;
    if (value != value) return static_cast<std::uint16_t>(sign | kInfinity | (1U << (FractionBits - 1)));
    const int exponent = static_cast<int>((wide >> 52) & 0x7ff) - 1023 + kBias;
    const int dropped = 52 - FractionBits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53) return static_cast<std::uint16_t>(sign);
    const std::uint64_t one = 1;
    const std::uint64_t digits = (wide & ((one << 52) - 1)) | (one << 52);
    const std::uint64_t rounded =
        (digits + (one << (dropped - 1)) - 1 + ((digits >> dropped) & 1)) >> dropped;
    // The leading digit adds one to the exponent, and so does a carry out of the rounding.
    const std::uint64_t result = rounded + (exponent < 1 ? 0 : (exponent - one) << FractionBits);
    return static_cast<std::uint16_t>(sign | (result < kInfinity ? result : kInfinity));
  }
};

using f16 = Half<10>;
using bf16 = Half<7>;

}  // namespace sinter
