// What may stand between the brackets of `x(...)`, besides an integer or an `Index`.
#pragma once

#include <utility>

#include "sinter/dsl/shape/tensor_type.h"

namespace sinter {

/// A whole axis.
inline constexpr struct Whole {
} whole;
/// A new axis of extent 1.
inline constexpr struct NewAxis {
} newaxis;
/// As many whole axes as the other subscripts leave.
inline constexpr struct Ellipsis {
} ellipsis;

namespace detail {

template <class T>
concept Position = std::integral<T> || std::same_as<T, Index>;
template <Position T>
using Bound = std::conditional_t<std::integral<T>, i64, Index>;
/// In place of a bound: as far as the axis goes.
struct Open {};

template <class T>
inline constexpr bool kIsWideUnsigned = std::is_unsigned_v<T> && sizeof(T) == 8;

/// Saturates, so that a `size_t` that has wrapped round stays out of range.
template <Position T>
constexpr Bound<T> to_bound(const T& value) {
  if constexpr (kIsWideUnsigned<T>) {
    return value > INT64_MAX ? INT64_MAX : static_cast<i64>(value);
  } else {
    return value;
  }
}

}  // namespace detail

template <class Start, class Stop, i64 Count = dyn>
struct Range {
  Start start;
  Stop stop;
  i64 step;
};

/// Python's `start:stop:step`, except that a bound past the end is an error.
template <detail::Position A, detail::Position B>
Range<detail::Bound<A>, detail::Bound<B>> range(const A& start, const B& stop, i64 step = 1) {
  return {detail::to_bound(start), detail::to_bound(stop), step};
}

/// `Count` elements, so the extent is static.
template <i64 Count, detail::Position A>
Range<detail::Bound<A>, detail::Open, Count> range(const A& start, i64 step = 1) {
  static_assert(Count >= 0, "sinter: an extent is negative");
  return {detail::to_bound(start), {}, step};
}

/// `start::step`.
template <detail::Position A>
Range<detail::Bound<A>, detail::Open> from(const A& start, i64 step = 1) {
  return {detail::to_bound(start), {}, step};
}

/// `:stop:step`.
template <detail::Position B>
Range<detail::Open, detail::Bound<B>> upto(const B& stop, i64 step = 1) {
  return {{}, detail::to_bound(stop), step};
}

/// `::step`.
inline Range<detail::Open, detail::Open> every(i64 step) { return {{}, {}, step}; }

namespace detail {

/// What a subscript does to the static extents.
struct SubscriptKind {
  int takes;       ///< Axes of the operand; negative for an ellipsis.
  int gives;       ///< Axes of the result.
  i64 extent = 0;  ///< Of that axis, unless it is kept.
  bool keeps = false;
};

template <Position T>
constexpr SubscriptKind subscript_kind(const T* /*tag*/) {
  return {1, 0};
}
template <class Start, class Stop, i64 Count>
constexpr SubscriptKind subscript_kind(const Range<Start, Stop, Count>* /*tag*/) {
  return {1, 1, Count};
}
constexpr SubscriptKind subscript_kind(const Whole* /*tag*/) { return {1, 1, 0, true}; }
constexpr SubscriptKind subscript_kind(const NewAxis* /*tag*/) { return {0, 1, 1}; }
constexpr SubscriptKind subscript_kind(const Ellipsis* /*tag*/) { return {-1, 0}; }

template <class S>
concept Subscript = requires(const S* subscript) { detail::subscript_kind(subscript); };

struct SlicedExtents {
  std::array<i64, 2 * SINTER_MAX_RANK> extents{};
  std::size_t rank = 0;
  int skipped = 0;  ///< The axes that the ellipsis stands for, or that follow the last subscript.
  int ellipses = 0;
  bool fits = true;
};

constexpr SlicedExtents slice_extents(Extents from, std::initializer_list<SubscriptKind> subscripts) {
  SlicedExtents result{.skipped = static_cast<int>(from.size())};
  for (const SubscriptKind& kind : subscripts) {
    (kind.takes < 0 ? result.ellipses : result.skipped) -= kind.takes;
  }
  if (result.skipped < 0 || result.ellipses > 1) return result;
  std::size_t axis = 0;
  const auto keep = [&](std::size_t count) {
    for (; count > 0; --count) result.extents[result.rank++] = from[axis++];
  };
  for (const SubscriptKind& kind : subscripts) {
    if (kind.takes < 0 || kind.keeps) {
      keep(kind.keeps ? 1 : result.skipped);
      continue;
    }
    if (kind.takes > 0 && from[axis] != dyn && kind.extent > from[axis]) result.fits = false;
    if (kind.gives > 0) result.extents[result.rank++] = kind.extent;
    axis += kind.takes;
  }
  keep(from.size() - axis);
  return result;
}

/// The type of `x(subscripts...)`, as some `Kind` with elements `T`.
template <template <class, i64...> class Kind, class T, class From, class... Subscripts>
struct Sliced {
  static constexpr SlicedExtents kResult =
      slice_extents(From::extents, {detail::subscript_kind(static_cast<const Subscripts*>(nullptr))...});
  static_assert(kResult.skipped >= 0, "sinter: shape mismatch: more subscripts than axes");
  static_assert(kResult.ellipses <= 1, "sinter: a slice takes one ellipsis at most");
  static_assert(kResult.fits, "sinter: shape mismatch: the range is longer than the axis");

  template <std::size_t... K>
  static Kind<T, kResult.extents[K]...>* spell(std::index_sequence<K...>);
  using type = std::remove_pointer_t<decltype(spell(std::make_index_sequence<kResult.rank>()))>;
};

}  // namespace detail
}  // namespace sinter
