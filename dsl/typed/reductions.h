// Reductions, scans and sorting. Axes are template arguments, and a reduction without any takes them all.
#pragma once

#include "sinter/dsl/typed/tree.h"
#include "sinter/dsl/ops/reductions.h"
#include "sinter/dsl/ops/scans.h"
#include "sinter/dsl/typed/elementwise.h"

namespace sinter {

/// Keeps the reduced axes, with extent 1.
inline constexpr detail::Known<true> keepdims;

namespace detail {

/// The default of an axis that may be left out only for a vector.
inline constexpr int kOnlyAxis = -100;
template <class X, int Axis>
using AxisOf = Known<Axis == kOnlyAxis && rank_v<X> == 1 ? 0 : Axis>;

template <std::size_t... K>
AxisList<K...> every_axis(std::index_sequence<K...>);
template <class X, int... A>
using AxesOrAll =
    std::conditional_t<sizeof...(A) == 0, decltype(every_axis(std::make_index_sequence<rank_v<X>>())),
                       AxisList<A...>>;

template <class K>
concept Keepdims = std::same_as<K, Known<true>> || std::same_as<K, Known<false>>;

namespace rules {

constexpr Type same(Type type) { return type; }
constexpr Type summed(Type type) { return ops::sum_type(type); }
constexpr Type counted(Type /*type*/) { return Type::i64; }
constexpr Type tested(Type /*type*/) { return Type::boolean; }

template <Types Accepts, auto& Gives>
inline constexpr auto reduction =
    [](Check& check, const Spec& x, const auto& axes, bool keep, const auto&...) {
      check.accepts(Accepts, x);
      return Spec{Gives(x.type), reduce(check, x.shape, axes, keep)};
    };

/// Something along one axis that keeps the shape.
template <auto& Gives>
inline constexpr auto along = [](Check& check, const Spec& x, int given, const auto&...) {
  axis(check, given, rank(x.shape));
  return Spec{Gives(x.type), x.shape};
};

inline constexpr auto cumulative = [](Check& check, Spec x, int given, auto include_initial) {
  StaticExtent& extent = x.shape[axis(check, given, rank(x.shape))];
  extent = extent + (include_initial ? 1 : 0);
  return Spec{ops::sum_type(x.type), x.shape};
};

template <auto& Gives>
inline constexpr auto top_k = [](Check& check, Spec x, StaticExtent k, int given, const auto&...) {
  StaticExtent& extent = x.shape[axis(check, given, rank(x.shape))];
  check.at_most(k, extent, "k is larger than the axis");
  extent = k;
  return Spec{Gives(x.type), x.shape};
};

inline constexpr auto allclose = [](Check& check, const Spec& a, const auto& b, const auto&...) {
  return Spec{isclose(check, a, b).type, {}};
};

inline constexpr auto array_equal = [](Check& check, const Spec& a, const auto& b) {
  check.same_type(a, b);
  return Spec{Type::boolean, {}};
};

}  // namespace rules

Array top_values(Array x, const IndexExpr& k, int axis, bool largest);
Array top_indices(Array x, const IndexExpr& k, int axis, bool largest);

}  // namespace detail

#define SINTER_REDUCTION(name, accepts, gives)                                                               \
  template <int... Axes, Tensorlike X, detail::Keepdims K = detail::Known<false>>                            \
  [[nodiscard]] auto name(X&& x, K keep = {}) {                                                              \
    return detail::call<ops::name, detail::rules::reduction<codegen::Types::accepts, detail::rules::gives>>( \
        SINTER_FORWARD(x), detail::AxesOrAll<X, Axes...>(), keep);                                           \
  }

/// These take a correction too, after any `keepdims`: 1 gives the sample variance.
#define SINTER_MOMENT(name)                                                                                  \
  template <int... Axes, Tensorlike X, detail::Keepdims K = detail::Known<false>,                            \
            detail::Scalarlike C = int>                                                                      \
  [[nodiscard]] auto name(X&& x, K keep = {}, const C& correction = 0) {                                     \
    return detail::call<ops::name, detail::rules::reduction<codegen::Types::floating, detail::rules::same>>( \
        SINTER_FORWARD(x), detail::AxesOrAll<X, Axes...>(), keep, detail::operand<f64>(correction));         \
  }                                                                                                          \
  template <int... Axes, Tensorlike X, detail::Scalarlike C>                                                 \
  [[nodiscard]] auto name(X&& x, const C& correction) {                                                      \
    static_assert(!std::same_as<C, bool>, "sinter: write keepdims, not true");                               \
    return name<Axes...>(SINTER_FORWARD(x), detail::Known<false>(), correction);                             \
  }

// clang-format off
SINTER_REDUCTION(sum, any, summed)       SINTER_REDUCTION(prod, any, summed)
SINTER_REDUCTION(min, any, same)         SINTER_REDUCTION(max, any, same)
SINTER_REDUCTION(argmin, any, counted)   SINTER_REDUCTION(argmax, any, counted)
SINTER_REDUCTION(all, any, tested)       SINTER_REDUCTION(any, any, tested)
SINTER_REDUCTION(mean, floating, same)   SINTER_REDUCTION(logsumexp, floating, same)
SINTER_REDUCTION(count_nonzero, any, counted)
SINTER_MOMENT(var)                       SINTER_MOMENT(stddev)
// clang-format on

#undef SINTER_REDUCTION
#undef SINTER_MOMENT

                    template <Tensorlike A, Tensorlike B>
                    [[nodiscard]] auto allclose(A&& a, B&& b, double rtol = 1e-5, double atol = 1e-8,
                                                bool equal_nan = false) {
  return detail::call<ops::allclose, detail::rules::allclose>(
      SINTER_FORWARD(a), SINTER_FORWARD(b), detail::operand<f64>(rtol), detail::operand<f64>(atol),
      detail::Setting{equal_nan});
}

/// False if the shapes differ.
template <Tensorlike A, Tensorlike B>
[[nodiscard]] auto array_equal(A&& a, B&& b) {
  return detail::call<ops::array_equal, detail::rules::array_equal>(SINTER_FORWARD(a), SINTER_FORWARD(b));
}

/// Starts a cumulative sum with 0, or a product with 1.
inline constexpr detail::Known<true> include_initial;

template <int Axis = detail::kOnlyAxis, Tensorlike X, detail::Keepdims K = detail::Known<false>>
[[nodiscard]] auto cumulative_sum(X&& x, K initial = {}) {
  return detail::call<ops::cumulative_sum, detail::rules::cumulative>(SINTER_FORWARD(x),
                                                                      detail::AxisOf<X, Axis>(), initial);
}

template <int Axis = detail::kOnlyAxis, Tensorlike X, detail::Keepdims K = detail::Known<false>>
[[nodiscard]] auto cumulative_prod(X&& x, K initial = {}) {
  return detail::call<ops::cumulative_prod, detail::rules::cumulative>(SINTER_FORWARD(x),
                                                                       detail::AxisOf<X, Axis>(), initial);
}

enum class Order : u8 { ascending, descending };
using Order::ascending;
using Order::descending;

/// Stable in both directions. NaN is greatest.
template <int Axis = -1, Tensorlike X>
[[nodiscard]] auto sort(X&& x, Order order = ascending) {
  return detail::call<ops::sort, detail::rules::along<detail::rules::same>>(
      SINTER_FORWARD(x), detail::Known<Axis>(), detail::Setting{order == descending});
}

template <int Axis = -1, Tensorlike X>
[[nodiscard]] auto argsort(X&& x, Order order = ascending) {
  return detail::call<ops::argsort, detail::rules::along<detail::rules::counted>>(
      SINTER_FORWARD(x), detail::Known<Axis>(), detail::Setting{order == descending});
}

template <class Values, class Indices>
struct TopK {
  Values values;
  Indices indices;
};

/// The first k in this order, and where they were.
template <int Axis = -1, Tensorlike X, detail::Integerlike K>
[[nodiscard]] auto top_k(const X& x, const K& k, Order order = descending) {
  using namespace detail;
  auto values = call<top_values, rules::top_k<rules::same>>(x, position(k), Known<Axis>(),
                                                            Setting{order == descending});
  auto indices = call<top_indices, rules::top_k<rules::counted>>(x, position(k), Known<Axis>(),
                                                                 Setting{order == descending});
  return TopK<decltype(values), decltype(indices)>{std::move(values), std::move(indices)};
}

}  // namespace sinter
