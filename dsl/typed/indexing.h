// Reading and writing at positions that a tensor of any integer type holds. Each takes last an optional
// padding index, which reads zero and writes nothing. Those that write give a new value, and leave their
// operand as it is unless it is assigned the result.
#pragma once

#include "sinter/dsl/ops/indexing.h"
#include "sinter/dsl/typed/reductions.h"

namespace sinter {
namespace detail {

ops::PaddingIndex padding_index(bool given, i64 index);

inline auto padding_leaf(ops::PaddingIndex padding) {
  return group<padding_index>(Setting{padding.has_value()}, Setting{padding.value_or(0)});
}

namespace rules {

inline constexpr auto taken = [](Check& check, const Spec& x, const Spec& indices, int given,
                                 const auto&...) {
  check.accepts(Types::integer, indices);
  return Spec{x.type, take(check, x.shape, indices.shape, given)};
};

inline constexpr auto taken_along = [](Check& check, const Spec& x, const Spec& indices, int given,
                                       const auto&...) {
  check.accepts(Types::integer, indices);
  return Spec{x.type, take_along_axis(check, x.shape, indices.shape, given)};
};

inline constexpr auto gathered = [](Check& check, const Spec& x, const Spec& indices, int given,
                                    const auto&...) {
  check.accepts(Types::integer, indices);
  covered(check, x.shape, indices.shape, given);
  return Spec{x.type, indices.shape};
};

inline constexpr auto written = [](Check& check, const Spec& base, const Spec& indices, const Spec& values,
                                   int given, const auto&...) {
  check.same_type(base, values);
  broadcast_to(check, values.shape, taken(check, base, indices, given).shape);
  return base;
};

inline constexpr auto scattered = [](Check& check, const Spec& base, const Spec& indices, const Spec& values,
                                     int given, const auto&...) {
  check.accepts(Types::integer, indices);
  check.same_type(base, values);
  return Spec{base.type, scatter(check, base.shape, indices.shape, values.shape, given)};
};

inline constexpr auto one_hot = [](Check& check, auto indices, StaticExtent classes, Type type) {
  check.accepts(Types::integer, indices);
  indices.shape.push_back(classes);
  return Spec{type, indices.shape};
};

}  // namespace rules
}  // namespace detail

#define SINTER_READ(name, function, rule, default_axis)                                                 \
  template <int Axis = (default_axis), Tensorlike X, Tensorlike I>                                      \
  [[nodiscard]] auto name(X&& x, I&& indices, ops::PaddingIndex padding = {}) {                         \
    return detail::call<ops::function, detail::rules::rule>(SINTER_FORWARD(x), SINTER_FORWARD(indices), \
                                                            detail::AxisOf<X, Axis>(),                  \
                                                            detail::padding_leaf(padding));             \
  }

#define SINTER_WRITE(name, rule)                                                               \
  template <int Axis = detail::kOnlyAxis, Tensorlike X, Tensorlike I, class V>                 \
  [[nodiscard]] auto name(X&& base, I&& indices, V&& values, ops::PaddingIndex padding = {}) { \
    return detail::call<ops::name, detail::rules::rule>(                                       \
        SINTER_FORWARD(base), SINTER_FORWARD(indices),                                         \
        detail::operand<element_t<X>>(SINTER_FORWARD(values)), detail::AxisOf<X, Axis>(),      \
        detail::padding_leaf(padding));                                                        \
  }

// clang-format off
// The axes of the indices replace the axis.
SINTER_READ(take, take, taken, detail::kOnlyAxis)
SINTER_READ(index_select, take, taken, detail::kOnlyAxis)
SINTER_WRITE(index_add, written)
SINTER_WRITE(index_copy, written)

// The indices have the operand's rank, and give the position along the axis. On the other axes they broadcast.
SINTER_READ(take_along_axis, take_along_axis, taken_along, -1)

// Likewise, but nothing broadcasts: shorter indices cover a leading part. Repeated ones apply in order.
SINTER_READ(gather, gather, gathered, detail::kOnlyAxis)
SINTER_WRITE(scatter_add, scattered)
SINTER_WRITE(scatter, scattered)
// clang-format on

#undef SINTER_READ
#undef SINTER_WRITE

/// Adds a last axis of `classes`. An index outside [0, classes) gives only zeros.
template <Element T = i64, Tensorlike I, detail::Integerlike N>
[[nodiscard]] auto one_hot(I&& indices, const N& classes) {
  return detail::call<ops::one_hot, detail::rules::one_hot>(
      SINTER_FORWARD(indices), detail::position(classes), detail::Known<type_of<T>>());
}

}  // namespace sinter
