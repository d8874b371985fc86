// Tensors out of nothing. Each takes its type as template arguments, and its dynamic extents last. Like any
// expression, it costs no memory unless it is stored.
#pragma once

#include <cmath>

#include "sinter/dsl/ops/creation.h"
#include "sinter/dsl/typed/elementwise.h"

namespace sinter {
namespace detail {

/// `declared`, with `given` for its last dynamic extents and -1 for one that is left.
codegen::Shape spell_shape(Extents declared, std::initializer_list<IndexExpr> given);

template <class Type>
struct SpellShape {
  template <class... I>
  codegen::Shape operator()(const I&... given) const {
    return spell_shape(Type::extents, {given...});
  }
};
template <class Type>
inline constexpr SpellShape<Type> spell_shape_of;

template <class>
inline constexpr i64 kDynFor = dyn;

/// Without any extents as template arguments, all are dynamic.
template <class T, class Given, i64... E>
struct Spelled {
  using type = TensorType<T, E...>;
};
template <class T, class... Given>
struct Spelled<T, std::tuple<Given...>> {
  using type = TensorType<T, kDynFor<Given>...>;
};

template <class Type, class... I>
auto shape_leaf(const I&... extents) {
  static_assert(sizeof...(I) == Type::dynamic_rank, "sinter: expected one argument for each dynamic extent");
  return group<spell_shape_of<Type>, Type>(position(extents)...);
}

/// Calls a function of the form `f(builder, type, shape, rest...)`.
template <auto& Function, class T, i64... E, class... I, class... Rest>
auto create(const std::tuple<const I&...>& extents, Rest&&... rest) {
  using Type = typename Spelled<T, std::tuple<I...>, E...>::type;
  return call_as<Function, Type>(TheBuilder(), Known<type_of<T>>(),
                                 std::apply(shape_leaf<Type, I...>, extents), SINTER_FORWARD(rest)...);
}

/// Any 64 bits will do for a seed or stream.
template <class X>
decltype(auto) key_operand(const X& x) {
  static_assert(Position<X> || Tensorlike<X>, "sinter: a seed or stream is an integer");
  if constexpr (std::integral<X>) {
    return ScalarLeaf<i64>{static_cast<i64>(x)};
  } else if constexpr (std::same_as<X, Index>) {
    return TracedLeaf<Unknown, ops::Operand>(x.bits());
  } else {
    return x;
  }
}

auto random_key(const auto& seed, const auto& stream) {
  return group<construct<ops::RandomKey>>(key_operand(seed), key_operand(stream));
}

/// How many of `start`, `start + step`, ... fall short of `stop`.
i64 count_steps(double start, double stop, double step);

template <class T, class... Bounds>
using ArangeElement =
    std::conditional_t<!std::is_void_v<T>, T, std::conditional_t<(Integerlike<Bounds> && ...), i64, f32>>;

namespace rules {

inline constexpr auto arange = [](Check&, auto /*builder*/, Type type, StaticExtent start, StaticExtent stop,
                                  StaticExtent step) {
  const StaticExtent count = step == 1 ? stop - start : Unknown::value;
  return Spec{type, {count.known && count.value < 0 ? 0 : count.extent()}};
};

}  // namespace rules
}  // namespace detail

template <Element T = f32, i64... E, detail::Integerlike... I>
[[nodiscard]] auto zeros(const I&... extents) {
  return detail::create<ops::zeros, T, E...>(std::tie(extents...));
}

template <Element T = f32, i64... E, detail::Integerlike... I>
[[nodiscard]] auto ones(const I&... extents) {
  return detail::create<ops::ones, T, E...>(std::tie(extents...));
}

template <Element T, i64... E, detail::Scalarlike X, detail::Integerlike... I>
[[nodiscard]] auto full(const X& value, const I&... extents) {
  return detail::create<ops::full, T, E...>(std::tie(extents...), detail::operand<T>(value));
}

template <Tensorlike X, detail::Scalarlike Fill>
[[nodiscard]] auto full_like(X&& x, const Fill& value) {
  return detail::call_as<ops::full_like, TypeOf<X>>(SINTER_FORWARD(x), detail::operand<element_t<X>>(value));
}

template <Tensorlike X>
[[nodiscard]] auto zeros_like(X&& x) {
  return full_like(SINTER_FORWARD(x), 0);
}

template <Tensorlike X>
[[nodiscard]] auto ones_like(X&& x) {
  return full_like(SINTER_FORWARD(x), 1);
}

/// `start`, `start + step`, ... short of `stop`. The elements are i64 or float unless `T` says otherwise.
template <class T = void, class A, class B, class Step = detail::Known<i64{1}>>
[[nodiscard]] auto arange(const A& start, const B& stop, const Step& step = {}) {
  using namespace detail;
  using U = ArangeElement<T, A, B, Step>;
  if constexpr (!(Integerlike<A> && Integerlike<B> && Integerlike<Step>)) {
    static_assert(!Weak<A> && !Weak<B> && !Weak<Step>,
                  "sinter: an extent cannot depend on a Number; use linspace");
    const auto real = []<class X>(const X& x) {
      if constexpr (kIsKnown<X>)
        return static_cast<double>(X::value);
      else
        return static_cast<double>(x);
    };
    return call_as<ops::progression, TensorType<U, dyn>>(
        TheBuilder(), Known<type_of<U>>(), operand<f64>(real(start)), operand<f64>(real(step)),
        position(count_steps(real(start), real(stop), real(step))));
  } else if constexpr (kIsKnown<Step>) {
    return call<ops::arange, rules::arange>(TheBuilder(), Known<type_of<U>>(), position(start),
                                            position(stop), step);
  } else {
    return call<ops::arange, rules::arange>(TheBuilder(), Known<type_of<U>>(), position(start),
                                            position(stop), Setting{bound_value(step)});
  }
}

template <class T = void, class B>
[[nodiscard]] auto arange(const B& stop) {
  return arange<T>(known<0>, stop);
}

template <Element T, i64 N>
[[nodiscard]] auto arange() {
  return arange<T>(known<N>);
}

/// `count` evenly spaced points, of which the last is `stop` unless `endpoint` is false.
template <Element T = f32, detail::Scalarlike A, detail::Scalarlike B, detail::Integerlike N>
[[nodiscard]] auto linspace(const A& start, const B& stop, const N& count, bool endpoint = true) {
  using namespace detail;
  constexpr StaticExtent extent = kStatic<typename decltype(position(count))::Static>;
  return call_as<ops::linspace, TensorType<T, extent.extent()>>(TheBuilder(), Known<type_of<T>>(),
                                                                operand<f64>(start), operand<f64>(stop),
                                                                position(count), Setting{endpoint});
}

template <Element T, i64 N>
[[nodiscard]] auto linspace(const detail::Scalarlike auto& start, const detail::Scalarlike auto& stop) {
  return linspace<T>(start, stop, known<N>);
}

/// Ones on a diagonal: the main one, or one `diagonal` places above it.
template <Element T = f32, detail::Integerlike R, detail::Integerlike C,
          detail::Integerlike D = detail::Known<i64{0}>>
[[nodiscard]] auto eye(const R& rows, const C& columns, const D& diagonal = {}) {
  using namespace detail;
  constexpr StaticExtent height = kStatic<typename decltype(position(rows))::Static>;
  constexpr StaticExtent width = kStatic<typename decltype(position(columns))::Static>;
  return call_as<ops::eye, TensorType<T, height.extent(), width.extent()>>(
      TheBuilder(), Known<type_of<T>>(), position(rows), position(columns), position(diagonal));
}

template <Element T = f32, detail::Integerlike N>
[[nodiscard]] auto eye(const N& size) {
  return eye<T>(size, size);
}

template <Element T, i64 Rows, i64 Columns = Rows>
[[nodiscard]] auto eye() {
  return eye<T>(known<Rows>, known<Columns>);
}

// A random element depends only on the seed, the stream and its row-major position.

/// In [0, 1).
template <Element T = f32, i64... E, detail::Integerlike... I>
[[nodiscard]] auto random_uniform(const auto& seed, const auto& stream, const I&... extents) {
  static_assert(is_float(type_of<T>), "sinter: expected floating-point elements; see random_integers");
  return detail::create<ops::random_uniform, T, E...>(std::tie(extents...), detail::random_key(seed, stream));
}

template <Element T = f32, i64... E, detail::Integerlike... I>
[[nodiscard]] auto random_normal(const auto& seed, const auto& stream, const I&... extents) {
  static_assert(is_float(type_of<T>), "sinter: expected floating-point elements; see random_integers");
  return detail::create<ops::random_normal, T, E...>(std::tie(extents...), detail::random_key(seed, stream));
}

/// In [low, high).
template <std::integral T = i64, i64... E, detail::Position A, detail::Position B, detail::Integerlike... I>
[[nodiscard]] auto random_integers(const auto& seed, const auto& stream, const A& low, const B& high,
                                   const I&... extents) {
  using namespace detail;
  const auto bound = []<class X>(const X& x) {
    // As indices, they are checked against T before the run.
    if constexpr (kIsWideUnsigned<T>)
      return operand<T>(x);
    else
      return position(x);
  };
  return create<ops::random_integers, T, E...>(std::tie(extents...), random_key(seed, stream), bound(low),
                                               bound(high));
}

}  // namespace sinter
