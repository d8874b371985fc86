// Shape rules, written once for two callers. The C++ compiler runs them on a `StaticShape` with a
// `StaticCheck`; the graph builder runs them on a `Shape` with a `ShapeCheck`, which throws or adds a
// requirement. A rule returns some shape even when its check fails.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>

namespace sinter::codegen {

inline constexpr int kMaxRank = 8;
inline constexpr std::int64_t kDynamic = -1;

/// An integer that is known at compile time, or is not.
struct StaticExtent {
  std::int64_t value = 0;
  bool known = true;

  constexpr StaticExtent(std::int64_t number = 0, bool is_known = true)
      : value(is_known ? number : 0), known(is_known) {}
  static constexpr StaticExtent of(std::int64_t extent) { return {extent, extent != kDynamic}; }
  /// The value, or `kDynamic`.
  [[nodiscard]] constexpr std::int64_t extent() const { return known ? value : kDynamic; }

  using E = StaticExtent;
  friend constexpr bool operator==(E a, E b) { return a.known && b.known && a.value == b.value; }
  friend constexpr E operator+(E a, E b) { return {a.value + b.value, a.known && b.known}; }
  friend constexpr E operator-(E a, E b) { return {a.value - b.value, a.known && b.known}; }
  friend constexpr E operator*(E a, E b) { return {a.value * b.value, a.known && b.known}; }
  friend constexpr E floor_div(E a, E b) {
    return {b.value <= 1 ? a.value : a.value / b.value - (a.value % b.value < 0 ? 1 : 0), a.known && b.known};
  }
};

/// Usable as a template argument. It has room for the ranks that a failing rule passes through.
struct StaticShape {
  using value_type = StaticExtent;

  std::array<StaticExtent, 2 * kMaxRank + 1> extents{};
  int rank = 0;

  constexpr StaticShape() = default;
  /// `kDynamic` marks an extent that is not known.
  constexpr StaticShape(std::initializer_list<std::int64_t> list) {
    for (const std::int64_t extent : list) push_back(StaticExtent::of(extent));
  }
  [[nodiscard]] constexpr int size() const { return rank; }
  constexpr StaticExtent& operator[](int axis) { return extents[axis]; }
  constexpr const StaticExtent& operator[](int axis) const { return extents[axis]; }
  constexpr void push_back(StaticExtent extent) { extents[rank++] = extent; }
};

struct StaticCheck {
  bool ok = true;

  constexpr bool that(bool condition, const char* /*problem*/) {
    ok = ok && condition;
    return condition;
  }
  /// The better known of two extents that must be equal.
  constexpr StaticExtent same(StaticExtent a, StaticExtent b, const char* problem) {
    that(!a.known || !b.known || a == b, problem);
    return a.known ? a : b;
  }
  constexpr void at_most(StaticExtent a, StaticExtent b, const char* problem) {
    that(!a.known || !b.known || a.value <= b.value, problem);
  }
};

namespace rules {

template <class S>
constexpr int rank(const S& shape) {
  return static_cast<int>(shape.size());
}

/// Axes `begin` up to `end`.
template <class S>
constexpr S part(const S& shape, int begin, int end) {
  S result;
  for (int k = begin; k < end; ++k) result.push_back(shape[k]);
  return result;
}

template <class S>
constexpr typename S::value_type element_count(const S& shape) {
  typename S::value_type count = 1;
  for (int k = 0; k < rank(shape); ++k) {
    if (shape[k] == 0) return 0;
  }
  for (int k = 0; k < rank(shape); ++k) count = count * shape[k];
  return count;
}

/// Counts a negative axis from the end.
template <class Check>
constexpr int axis(Check& check, int axis, int rank) {
  if (!check.that(axis >= -rank && axis < rank, "an axis is out of range")) return 0;
  return axis < 0 ? axis + rank : axis;
}

/// One bit for each axis.
template <class Check, class Axes>
constexpr unsigned axis_set(Check& check, const Axes& axes, int rank) {
  unsigned set = 0;
  for (const int given : axes) {
    const unsigned bit = 1U << axis(check, given, rank);
    check.that((set & bit) == 0, "an axis is repeated");
    set |= bit;
  }
  return set;
}

template <class Check, class S>
constexpr S broadcast(Check& check, const S& a, const S& b) {
  S result = rank(a) >= rank(b) ? a : b;
  for (int back = 1; back <= rank(a) && back <= rank(b); ++back) {
    const auto& x = a[rank(a) - back];
    const auto& y = b[rank(b) - back];
    result[rank(result) - back] =
        x == 1 ? y
        : y == 1
            ? x
            : check.same(x, y, "the shapes do not broadcast; only a static 1 stretches without broadcast_to");
  }
  return result;
}

/// `from` must stretch to `to`, as the right side of an assignment must.
template <class Check, class S>
constexpr S broadcast_to(Check& check, const S& from, const S& to) {
  if (!check.that(rank(from) <= rank(to), "the source has more axes than the destination")) return to;
  for (int back = 1; back <= rank(from); ++back) {
    if (from[rank(from) - back] == 1) continue;
    check.same(from[rank(from) - back], to[rank(to) - back],
               "the shapes differ; only a static 1 stretches without broadcast_to");
  }
  return to;
}

template <class Check, class S, class Axes>
constexpr S reduce(Check& check, const S& shape, const Axes& axes, bool keepdims) {
  const unsigned set = axis_set(check, axes, rank(shape));
  S result;
  for (int k = 0; k < rank(shape); ++k) {
    if (((set >> k) & 1) == 0) {
      result.push_back(shape[k]);
    } else if (keepdims) {
      result.push_back(1);
    }
  }
  return result;
}

template <class Check, class S, class Axes>
constexpr S permute(Check& check, const S& shape, const Axes& axes) {
  if (!check.that(rank(axes) == rank(shape), "the order must name every axis")) return shape;
  axis_set(check, axes, rank(shape));
  S result;
  for (const int given : axes) result.push_back(shape[axis(check, given, rank(shape))]);
  return result;
}

template <class Check, class S>
constexpr S reshape(Check& check, const S& from, const S& to) {
  check.same(element_count(from), element_count(to), "the numbers of elements differ");
  return to;
}

/// The axes are those of the result.
template <class Check, class S, class Axes>
constexpr S expand_dims(Check& check, const S& shape, const Axes& axes) {
  const int total = rank(shape) + rank(axes);
  if (!check.that(total <= kMaxRank, "the rank is over the limit of 8")) return shape;
  const unsigned set = axis_set(check, axes, total);
  S result;
  for (int k = 0, next = 0; k < total; ++k) {
    result.push_back(((set >> k) & 1) != 0 || next == rank(shape) ? 1 : shape[next++]);
  }
  return result;
}

template <class Check, class S, class Axes>
constexpr S squeeze(Check& check, const S& shape, const Axes& axes) {
  for (const int given : axes) check.same(shape[axis(check, given, rank(shape))], 1, "the extent is not 1");
  return reduce(check, shape, axes, false);
}

/// The shape of `b`, which must agree with `a` but for one axis.
template <class Check, class S>
constexpr S agree_off_axis(Check& check, const S& a, const S& b, int given) {
  if (!check.that(rank(a) == rank(b), "the ranks differ")) return b;
  const int along = axis(check, given, rank(a));
  S result = b;
  for (int k = 0; k < rank(a); ++k) {
    if (k != along) result[k] = check.same(a[k], b[k], "the extents of another axis differ");
  }
  return result;
}

/// The leading part of `x` that `indices` cover on the axes other than theirs.
template <class Check, class S>
constexpr S covered(Check& check, const S& x, const S& indices, int given) {
  if (!check.that(rank(x) == rank(indices), "the ranks differ")) return x;
  const int along = axis(check, given, rank(x));
  S result = indices;
  result[along] = x[along];
  for (int k = 0; k < rank(x); ++k)
    check.at_most(result[k], x[k], "the indices are longer than the tensor on another axis");
  return result;
}

template <class Check, class S>
constexpr S concatenate(Check& check, const S& a, const S& b, int given) {
  S result = agree_off_axis(check, a, b, given);
  const int along = axis(check, given, rank(b));
  result[along] = a[along] + b[along];
  return result;
}

/// How many windows of `size` taps fit in `extent`.
template <class Check, class E>
constexpr E window_count(Check& check, const E& extent, const E& size, std::int64_t step,
                         std::int64_t dilation) {
  check.that(step > 0 && dilation > 0, "strides and dilations must be positive");
  check.at_most(1, size, "the window is empty");
  const E span = (size - 1) * dilation + 1;
  check.at_most(span, extent, "the window is larger than the input");
  return floor_div(extent - span, E(step)) + 1;
}

template <class Check, class S>
constexpr S window(Check& check, const S& shape, int given, const typename S::value_type& size,
                   std::int64_t step, std::int64_t dilation) {
  const int along = axis(check, given, rank(shape));
  S result = shape;
  result[along] = window_count(check, shape[along], size, step, dilation);
  result.push_back(size);
  return result;
}

}  // namespace rules
}  // namespace sinter::codegen
