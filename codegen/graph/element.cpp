#include "sinter/codegen/graph/element.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "sinter/codegen/graph/half.h"

namespace sinter::codegen {
namespace {

static_assert(std::endian::native == std::endian::little);

Wide least(Type type) { return is_signed(type) ? -(Wide{1} << (8 * size_of(type) - 1)) : 0; }

Wide greatest(Type type) {
  return type == Type::boolean ? 1 : (Wide{1} << (8 * size_of(type) - (is_signed(type) ? 1 : 0))) - 1;
}

/// Keeps 52 leading bits and marks whether more were set, so that rounding again is as good as rounding once.
double round_to_odd(Wide value) {
  const auto magnitude = static_cast<std::uint64_t>(value < 0 ? -value : value);
  const std::uint64_t dropped = magnitude >> 53 == 0 ? 0 : magnitude & 0xfff;
  const auto result = static_cast<double>((magnitude - dropped) | (dropped != 0 ? 0x1000 : 0));
  return value < 0 ? -result : result;
}

template <class T>
Bits load(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

}  // namespace

Bits load_element(Type type, const void* address) {
  switch (size_of(type)) {
    case 1:
      return type == Type::boolean ? Bits{load<std::uint8_t>(address) != 0} : load<std::uint8_t>(address);
    case 2:
      return load<std::uint16_t>(address);
    case 4:
      return load<std::uint32_t>(address);
    default:
      return load<std::uint64_t>(address);
  }
}

void store_element(Type type, void* address, Bits bits) { std::memcpy(address, &bits, size_of(type)); }

double to_real(Type type, Bits bits) {
  switch (type) {
    case Type::f16:
      return f16::from_bits(bits);
    case Type::bf16:
      return bf16::from_bits(bits);
    case Type::f32:
      return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case Type::f64:
      return std::bit_cast<double>(bits);
    default:
      return static_cast<double>(to_integer(type, bits));
  }
}

Wide to_integer(Type type, Bits bits) {
  const int unused = 64 - 8 * size_of(type);
  return is_signed(type) ? Wide{static_cast<std::int64_t>(bits << unused) >> unused} : Wide{bits};
}

Bits from_real(Type type, double value) {
  switch (type) {
    case Type::boolean:
      return value != 0 ? 1 : 0;
    case Type::f16:
      return f16(value).bits;
    case Type::bf16:
      return bf16(value).bits;
    case Type::f32:
      return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    case Type::f64:
      return std::bit_cast<Bits>(value);
    default:
      if (std::isnan(value)) return 0;
      if (value <= static_cast<double>(least(type))) return lowest_element(type);
      if (value >= static_cast<double>(greatest(type))) return highest_element(type);
      return from_integer(type, static_cast<Wide>(value));
  }
}

Bits from_integer(Type type, Wide value) {
  if (type == Type::boolean) return value != 0 ? 1 : 0;
  if (is_float(type)) {
    return from_real(type, type == Type::f64 ? static_cast<double>(value) : round_to_odd(value));
  }
  return static_cast<Bits>(value) & (~Bits{0} >> (64 - 8 * size_of(type)));
}

Bits cast_element(Type from, Type to, Bits bits) {
  if (from == to) return bits;
  return is_float(from) ? from_real(to, to_real(from, bits)) : from_integer(to, to_integer(from, bits));
}

Bits lowest_element(Type type) {
  return is_float(type) ? from_real(type, -HUGE_VAL) : from_integer(type, least(type));
}

Bits highest_element(Type type) {
  return is_float(type) ? from_real(type, HUGE_VAL) : from_integer(type, greatest(type));
}

std::string element_to_string(Type type, Bits bits) {
  if (type == Type::boolean) return bits != 0 ? "true" : "false";
  if (!is_float(type)) return fmt::to_string(to_integer(type, bits));
  const double value = to_real(type, bits);
  if (std::isnan(value)) return bits == from_real(type, NAN) ? "nan" : fmt::format("{:#x}", bits);
  return type == Type::f64 ? fmt::to_string(value) : fmt::to_string(static_cast<float>(value));
}

}  // namespace sinter::codegen
