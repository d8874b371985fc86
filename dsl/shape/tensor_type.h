// What the C++ compiler knows of a tensor: its element type, its rank and its static extents.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <span>
#include <tuple>
#include <type_traits>

#include "sinter/codegen/graph/half.h"
#include "sinter/runtime/abi.h"
#include "sinter/runtime/type.h"

namespace sinter {

using i8 = std::int8_t;
using u8 = std::uint8_t;
using i16 = std::int16_t;
using u16 = std::uint16_t;
using i32 = std::int32_t;
using u32 = std::uint32_t;
using i64 = std::int64_t;
using u64 = std::uint64_t;
using f32 = float;
using f64 = double;

/// An extent that is known only at run time.
inline constexpr i64 dyn = -1;

template <class T>
concept HalfFloat = std::same_as<T, f16> || std::same_as<T, bf16>;
template <class T>
concept Element = (std::is_arithmetic_v<T> && sizeof(T) <= 8) || HalfFloat<T>;

template <Element T>
inline constexpr Type type_of = [] {
  if (std::same_as<T, bool>) return Type::boolean;
  if (HalfFloat<T>) return std::same_as<T, f16> ? Type::f16 : Type::bf16;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Type::f32 : Type::f64;
  return static_cast<Type>(2 * std::bit_width(sizeof(T)) - (std::is_signed_v<T> ? 1 : 0));
}();

template <Type type>
using element_for =
    std::tuple_element_t<static_cast<int>(type),
                         std::tuple<bool, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64>>;

template <class T, i64... E>
struct TensorType {
  static_assert(Element<T>, "sinter: the element type must be bool, an integer, f16, bf16, float or double");
  static_assert(sizeof...(E) <= SINTER_MAX_RANK, "sinter: the rank is over the limit of 8");
  static_assert(((E >= dyn) && ...), "sinter: an extent is negative");

  using value_type = T;
  /// The `Tensor`, `Value` or `Constant` of this type.
  template <template <class, i64...> class Kind>
  using as = Kind<T, E...>;

  static constexpr Type type = type_of<T>;
  static constexpr int rank = sizeof...(E);
  static constexpr int dynamic_rank = ((E == dyn ? 1 : 0) + ... + 0);
  static constexpr std::array<i64, sizeof...(E)> extents = {E...};
};

template <class T, i64... E>
class Tensor;
template <class T, i64... E>
class View;
template <class T, i64... E>
class Constant;
template <class T, i64... E>
class Value;
class Index;
class Number;

template <class X>
using TypeOf = typename std::remove_reference_t<X>::tensor_type;

/// A `Tensor`, `View`, `Constant`, `Value` or expression.
template <class X>
concept Tensorlike = requires { typename TypeOf<X>; };
/// One whose elements are in memory.
template <class X>
concept Stored = Tensorlike<X> && requires(X x) { x.descriptor(); };
template <class X>
concept CppNumber = Element<std::remove_cvref_t<X>>;

template <Tensorlike X>
using element_t = typename TypeOf<X>::value_type;
template <Tensorlike X>
inline constexpr int rank_v = TypeOf<X>::rank;

namespace detail {

using Extents = std::span<const i64>;

/// Whether some shape has both these sets of static extents.
constexpr bool compatible(Extents a, Extents b) {
  if (a.size() != b.size()) return false;
  for (std::size_t k = 0; k < a.size(); ++k) {
    if (a[k] != dyn && b[k] != dyn && a[k] != b[k]) return false;
  }
  return true;
}

template <class To, class From>
concept Compatible = To::type == From::type && compatible(To::extents, From::extents);

template <class To, class From>
constexpr void check_assignment() {
  static_assert(To::type == From::type, "sinter: the element types differ; convert one with cast<T>");
  static_assert(To::rank == From::rank, "sinter: shape mismatch: the ranks differ");
  static_assert(To::rank != From::rank || compatible(To::extents, From::extents),
                "sinter: shape mismatch: the static extents differ");
}

}  // namespace detail
}  // namespace sinter
