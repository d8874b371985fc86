// Operations that rearrange elements. None copies anything until its result is stored.
#pragma once

#include "sinter/dsl/typed/creation.h"
#include "sinter/dsl/typed/reductions.h"

namespace sinter {
namespace detail {

/// An extent of `reshape`, where -1 is no number but a request to work it out.
struct InferableLeaf : IntegerLeaf {
  static constexpr Needs kNeeds{{1, 1, 1}};

  void gather(Arguments& arguments) const {
    arguments.add_number(value);
    arguments.add_words(value == -1);
  }
  IndexExpr lower(Inputs* inputs) const {
    const IndexExpr extent = IntegerLeaf::lower(inputs);
    return value == -1 ? -1 : extent;
  }
};

template <class X>
auto inferable(const X& x) {
  if constexpr (std::integral<X>) {
    return InferableLeaf{position(x)};
  } else {
    return position(x);
  }
}

template <class... S>
struct ExtentList {
  static constexpr std::array<StaticExtent, sizeof...(S)> value = {StaticExtent(kStatic<S>)...};
};

/// Integers, as the `Indices` of the untyped library.
template <class... I>
auto positions(const I&... integers) {
  return group<construct<codegen::Indices>, ExtentList<typename decltype(position(integers))::Static...>>(
      position(integers)...);
}

Array pad_axes(Array x, const ops::Axes& axes, const IndexExpr& before, const IndexExpr& after,
               ops::PadMode mode, const ops::Operand& fill);
Array even_part(Array x, int axis, int parts, int part);
Array sized_part(Array x, int axis, const codegen::Indices& sizes, int part);

namespace rules {

inline constexpr auto reshaped = [](Check& check, const Spec& x, const auto& to) {
  return Spec{x.type, reshape(check, x.shape, to.shape)};
};
inline constexpr auto flattened = [](Check&, const auto& x) {
  return Spec{x.type, {codegen::rules::element_count(x.shape).extent()}};
};
inline constexpr auto permuted = [](Check& check, const Spec& x, const auto& axes) {
  return Spec{x.type, permute(check, x.shape, axes)};
};
inline constexpr auto moved = [](Check& check, const auto& x, int source, int destination) {
  const StaticShape rest = reduce(check, x.shape, std::array{source}, false);
  StaticShape shape = expand_dims(check, rest, std::array{destination});
  shape[axis(check, destination, rank(shape))] = x.shape[axis(check, source, rank(x.shape))];
  return Spec{x.type, shape};
};
inline constexpr auto transposed = [](Check& check, const auto& x) { return moved(check, x, -1, -2); };
inline constexpr auto broadcasted = [](Check& check, const Spec& x, const auto& to) {
  // A dynamic extent may turn out to be 1.
  return Spec{x.type, broadcast_to(check, x.shape, to.shape)};
};
inline constexpr auto expanded = [](Check& check, const Spec& x, const auto& axes) {
  return Spec{x.type, expand_dims(check, x.shape, axes)};
};
inline constexpr auto squeezed = [](Check& check, const Spec& x, const auto& axes) {
  return Spec{x.type, squeeze(check, x.shape, axes)};
};
inline constexpr auto flipped = [](Check& check, const Spec& x, const auto& axes) {
  axis_set(check, axes, rank(x.shape));
  return x;
};
inline constexpr auto windows = [](Check& check, Spec x, int given, StaticExtent size,
                                   const auto&... spacing) {
  StaticShape shape = window(check, x.shape, given, size, 1, 1);
  if (!((StaticExtent(spacing) == 1) && ...)) shape[axis(check, given, rank(x.shape))] = Unknown::value;
  return Spec{x.type, shape};
};
inline constexpr auto concatenated = [](Check& check, const auto& parts, int given) {
  Spec result = parts[0];
  axis(check, given, rank(result.shape));
  for (std::size_t i = 1; i < parts.size(); ++i) {
    check.same_type(result, parts[i]);
    result.shape = concatenate(check, result.shape, parts[i].shape, given);
  }
  return result;
};
inline constexpr auto stacked = [](Check& check, auto parts, int given) {
  for (Spec& part : parts) part = expanded(check, part, std::array{given});
  return concatenated(check, parts, given);
};
/// For parts whose number only the trace knows.
template <auto& Rule>
inline constexpr auto joined = [](Check& check, const Spec& part, int given) {
  Spec result = Rule(check, std::array{part}, given);
  result.shape[axis(check, given, rank(result.shape))] = Unknown::value;
  return result;
};
inline constexpr auto even_part = [](Check& check, Spec x, int given, int parts, auto /*part*/) {
  StaticExtent& extent = x.shape[axis(check, given, rank(x.shape))];
  check.same(extent, floor_div(extent, StaticExtent(parts)) * parts, "the parts are not equal");
  extent = floor_div(extent, StaticExtent(parts));
  return x;
};
inline constexpr auto sized_part = [](Check& check, Spec x, int given, const auto& sizes, int part) {
  StaticExtent total = 0;
  for (const StaticExtent size : sizes) total = total + size;
  StaticExtent& extent = x.shape[axis(check, given, rank(x.shape))];
  check.same(extent, total, "the sizes do not add up");
  extent = sizes[part];
  return x;
};
inline constexpr auto padded = [](Check& check, Spec x, const auto& axes, StaticExtent before,
                                  StaticExtent after, const auto&...) {
  const unsigned set = axis_set(check, axes, rank(x.shape));
  for (int k = 0; k < rank(x.shape); ++k) {
    if (((set >> k) & 1) != 0) x.shape[k] = before + x.shape[k] + after;
  }
  return x;
};
inline constexpr auto rolled = [](Check& check, const Spec& x, auto /*shift*/, int given) {
  return along<same>(check, x, given);
};
inline constexpr auto tiled = [](Check&, const Spec& x, const auto& repetitions) {
  StaticShape shape;
  for (int back = std::max(rank(x.shape), rank(repetitions)); back > 0; --back) {
    shape.push_back((back <= rank(x.shape) ? x.shape[rank(x.shape) - back] : 1) *
                    (back <= rank(repetitions) ? repetitions[rank(repetitions) - back] : 1));
  }
  return Spec{x.type, shape};
};
inline constexpr auto repeated = [](Check& check, auto x, StaticExtent count, int given) {
  StaticExtent& extent = x.shape[axis(check, given, rank(x.shape))];
  extent = extent * count;
  return x;
};
inline constexpr auto triangle = [](Check& check, const Spec& x, auto /*diagonal*/) {
  return along<same>(check, x, -2);
};
inline constexpr auto diagonal = [](Check& check, const auto& x, int first, int second) {
  StaticShape shape = reduce(check, x.shape, std::array{first, second}, false);
  const StaticExtent rows = x.shape[axis(check, first, rank(x.shape))];
  const StaticExtent columns = x.shape[axis(check, second, rank(x.shape))];
  shape.push_back({std::min(rows.value, columns.value), rows.known && columns.known});
  return Spec{x.type, shape};
};

}  // namespace rules

/// Joins tensors that are given one by one, as a tuple or array, or as a vector of Values.
template <auto& Function, auto& Rule, int Axis, class X, class... Rest>
auto join(X&& first, Rest&&... rest) {
  using Parts = std::remove_cvref_t<X>;
  if constexpr (Tensorlike<X>) {
    return call<Function, Rule>(several(SINTER_FORWARD(first), SINTER_FORWARD(rest)...), Known<Axis>());
  } else if constexpr (kIsVector<Parts>) {
    using Part = typename Parts::value_type;
    static_assert(ValueHandle<Part>, "sinter: a vector of tensors can be joined only inside jit");
    codegen::Arrays arrays;
    for (const Part& part : first) arrays.push_back(part.array());
    return call<Function, rules::joined<Rule>>(TracedLeaf<TypeOf<Part>, codegen::Arrays>(arrays),
                                               Known<Axis>());
  } else {
    return std::apply([](const auto&... part) { return join<Function, Rule, Axis>(part...); }, first);
  }
}

/// A spacing of windows: static if it is the default.
template <class X>
auto spacing(const X& x) {
  if constexpr (kIsKnown<X>) {
    return x;
  } else {
    return Setting<i64>{x};
  }
}

using One = Known<i64{1}>;
using Zero = Known<i64{0}>;

}  // namespace detail

/// An `i64`, but an `Index` for a dynamic extent of a Value. An expression is evaluated to find a dynamic
/// one.
template <int Axis, Tensorlike X>
[[nodiscard]] constexpr auto extent([[maybe_unused]] const X& x) {
  static_assert(Axis >= -rank_v<X> && Axis < rank_v<X>,
                "sinter: an axis is out of range, repeated or missing");
  constexpr i64 declared = TypeOf<X>::extents[Axis < 0 ? Axis + rank_v<X> : Axis];
  if constexpr (declared != dyn) {
    return declared;
  } else if constexpr (Stored<X> || detail::ValueHandle<X>) {
    return x.extent(Axis);
  } else {
    return x.eval().extent(Axis);
  }
}

/// Takes the dynamic extents. The first may be left out, or any one given as -1, to stand for what is left.
template <i64... E, Tensorlike X, detail::Integerlike... I>
[[nodiscard]] auto reshape(X&& x, const I&... extents) {
  using namespace detail;
  using To = typename Spelled<element_t<X>, std::tuple<I...>, E...>::type;
  static_assert(sizeof...(I) == To::dynamic_rank || sizeof...(I) + 1 == To::dynamic_rank,
                "sinter: expected one argument for each dynamic extent but the first");
  return call<ops::reshape, rules::reshaped>(SINTER_FORWARD(x),
                                             group<spell_shape_of<To>, To>(inferable(extents)...));
}

template <Tensorlike X>
[[nodiscard]] auto flatten(X&& x) {
  return detail::call<ops::flatten, detail::rules::flattened>(SINTER_FORWARD(x));
}

/// Axis k of the result is axis `Axes[k]` of x.
template <int... Axes, Tensorlike X>
[[nodiscard]] auto permute_dims(X&& x) {
  return detail::call<ops::permute_dims, detail::rules::permuted>(SINTER_FORWARD(x),
                                                                  detail::AxisList<Axes...>());
}

template <Tensorlike X>
[[nodiscard]] auto matrix_transpose(X&& x) {
  return detail::call<ops::matrix_transpose, detail::rules::transposed>(SINTER_FORWARD(x));
}

template <int Source, int Destination, Tensorlike X>
[[nodiscard]] auto moveaxis(X&& x) {
  return detail::call<ops::moveaxis, detail::rules::moved>(SINTER_FORWARD(x), detail::Known<Source>(),
                                                           detail::Known<Destination>());
}

/// Takes the dynamic extents. Only here does a dynamic extent of 1 stretch.
template <i64... E, Tensorlike X, detail::Integerlike... I>
[[nodiscard]] auto broadcast_to(X&& x, const I&... extents) {
  using To = typename detail::Spelled<element_t<X>, std::tuple<I...>, E...>::type;
  return detail::call<ops::broadcast_to, detail::rules::broadcasted>(SINTER_FORWARD(x),
                                                                     detail::shape_leaf<To>(extents...));
}

/// The axes are those of the result.
template <int Axis = 0, int... More, Tensorlike X>
[[nodiscard]] auto expand_dims(X&& x) {
  return detail::call<ops::expand_dims, detail::rules::expanded>(SINTER_FORWARD(x),
                                                                 detail::AxisList<Axis, More...>());
}

template <int Axis, int... More, Tensorlike X>
[[nodiscard]] auto squeeze(X&& x) {
  return detail::call<ops::squeeze, detail::rules::squeezed>(SINTER_FORWARD(x),
                                                             detail::AxisList<Axis, More...>());
}

template <int... Axes, Tensorlike X>
[[nodiscard]] auto flip(X&& x) {
  return detail::call<ops::flip, detail::rules::flipped>(SINTER_FORWARD(x), detail::AxesOrAll<X, Axes...>());
}

/// The windows' positions replace the axis, and their contents are a new last axis.
template <int Axis = -1, Tensorlike X, detail::Integerlike N, class Step = detail::One,
          class Dilation = detail::One>
[[nodiscard]] auto sliding_window(X&& x, const N& size, const Step& step = {},
                                  const Dilation& dilation = {}) {
  using namespace detail;
  return call<ops::sliding_window, rules::windows>(SINTER_FORWARD(x), Known<Axis>(), position(size),
                                                   spacing(step), spacing(dilation));
}

template <int Axis = 0, class... X>
  requires(Tensorlike<X> && ...) ||
          (detail::kHoldsTensors<std::remove_cvref_t<X>> && ... && (sizeof...(X) == 1))
[[nodiscard]] auto concat(X&&... parts) {
  return detail::join<ops::concat, detail::rules::concatenated, Axis>(SINTER_FORWARD(parts)...);
}

template <int Axis = 0, class... X>
  requires(Tensorlike<X> && ...) ||
          (detail::kHoldsTensors<std::remove_cvref_t<X>> && ... && (sizeof...(X) == 1))
[[nodiscard]] auto stack(X&&... parts) {
  return detail::join<ops::stack, detail::rules::stacked, Axis>(SINTER_FORWARD(parts)...);
}

/// A `std::array` of equal parts.
template <int Axis, int Parts, Tensorlike X>
[[nodiscard]] auto split(const X& x) {
  using namespace detail;
  static_assert(Parts > 0, "sinter: the number of parts must be positive");
  return [&]<int... K>(std::integer_sequence<int, K...>) {
    return std::array{call<even_part, rules::even_part>(x, Known<Axis>(), Known<Parts>(), Setting{K})...};
  }(std::make_integer_sequence<int, Parts>());
}

/// A `std::tuple` of parts with these sizes, which must add up.
template <int Axis = 0, Tensorlike X, detail::Integerlike... N>
  requires(sizeof...(N) > 0)
[[nodiscard]] auto split(const X& x, const N&... sizes) {
  using namespace detail;
  const auto all = positions(sizes...);
  return [&]<int... K>(std::integer_sequence<int, K...>) {
    return std::tuple{call<sized_part, rules::sized_part>(x, Known<Axis>(), all, Known<K>())...};
  }(std::make_integer_sequence<int, sizeof...(N)>());
}

using ops::PadMode;

/// Pads each of the axes, or every axis, with a fill or by a `PadMode`.
template <int... Axes, Tensorlike X, detail::Integerlike A, detail::Integerlike B, class Fill = int>
[[nodiscard]] auto pad(X&& x, const A& before, const B& after, const Fill& fill = 0) {
  using namespace detail;
  const auto padded = [&](PadMode mode, const auto& value) {
    return call<pad_axes, rules::padded>(SINTER_FORWARD(x), AxesOrAll<X, Axes...>(), position(before),
                                         position(after), Setting{mode}, operand<element_t<X>>(value));
  };
  if constexpr (std::same_as<Fill, PadMode>) {
    return padded(fill, 0);
  } else {
    return padded(PadMode::constant, fill);
  }
}

template <int Axis = detail::kOnlyAxis, Tensorlike X, detail::Integerlike N>
[[nodiscard]] auto roll(X&& x, const N& shift) {
  return detail::call<ops::roll, detail::rules::rolled>(SINTER_FORWARD(x), detail::position(shift),
                                                        detail::AxisOf<X, Axis>());
}

template <Tensorlike X, detail::Integerlike... N>
[[nodiscard]] auto tile(X&& x, const N&... repetitions) {
  return detail::call<ops::tile, detail::rules::tiled>(SINTER_FORWARD(x), detail::positions(repetitions...));
}

/// Repeats each element along the axis.
template <int Axis = detail::kOnlyAxis, Tensorlike X, detail::Integerlike N>
[[nodiscard]] auto repeat(X&& x, const N& count) {
  return detail::call<ops::repeat, detail::rules::repeated>(SINTER_FORWARD(x), detail::position(count),
                                                            detail::AxisOf<X, Axis>());
}

template <Tensorlike X, detail::Integerlike N = detail::Zero>
[[nodiscard]] auto tril(X&& x, const N& diagonal = {}) {
  return detail::call<ops::tril, detail::rules::triangle>(SINTER_FORWARD(x), detail::position(diagonal));
}

template <Tensorlike X, detail::Integerlike N = detail::Zero>
[[nodiscard]] auto triu(X&& x, const N& diagonal = {}) {
  return detail::call<ops::triu, detail::rules::triangle>(SINTER_FORWARD(x), detail::position(diagonal));
}

/// The main diagonal of two axes, as a new last axis.
template <int First = -2, int Second = -1, Tensorlike X>
[[nodiscard]] auto diagonal(X&& x) {
  return detail::call<ops::diagonal, detail::rules::diagonal>(SINTER_FORWARD(x), detail::Known<First>(),
                                                              detail::Known<Second>());
}

}  // namespace sinter
