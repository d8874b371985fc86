// Slices of Values, Constants and expressions. Those of Tensors and Views are Views.
#pragma once

#include "sinter/dsl/typed/expression.h"

namespace sinter {
namespace detail {

/// A `Cut` whose bounds are in a graph.
struct TracedCut {
  Cut::Kind kind;
  std::optional<IndexExpr> start;
  std::optional<IndexExpr> stop;
  i64 step = 1;
  i64 count = dyn;
};
using TracedCuts = std::vector<TracedCut>;

Array slice_array(Array x, const TracedCuts& cuts);

template <Position T>
auto cut_leaf(const T& index) {
  return group<construct<TracedCut>>(Known<Cut::Kind::index>(), position(index));
}
template <class Start, class Stop, i64 Count>
auto cut_leaf(const Range<Start, Stop, Count>& range) {
  return group<construct<TracedCut>>(Known<Cut::Kind::range>(), position(range.start), position(range.stop),
                                     Setting{range.step}, Known<Count>());
}
template <class Tag>
  requires std::is_empty_v<Tag>
auto cut_leaf(Tag /*tag*/) {
  using Kind = Cut::Kind;
  constexpr Kind kind = std::same_as<Tag, Whole>     ? Kind::range
                        : std::same_as<Tag, NewAxis> ? Kind::new_axis
                                                     : Kind::ellipsis;
  return group<construct<TracedCut>>(Known<kind>());
}

template <class... S>
auto cuts_leaf(const S&... subscripts) {
  return group<construct<TracedCuts>>(cut_leaf(subscripts)...);
}

template <class X, class... S>
auto slice_of(const X& x, const S&... subscripts) {
  using Type = typename Sliced<TensorType, element_t<X>, TypeOf<X>, S...>::type;
  return call_as<slice_array, Type>(x, cuts_leaf(subscripts...));
}

/// Where a slice of a Value came from.
struct Place {
  Handle* base;
  const Place* outer;  ///< If the base is itself a slice.
  TracedCuts cuts;

  [[nodiscard]] Array read() const { return slice_array(base->get(), cuts); }
  void write(const ops::Operand& values) const;
};

/// The right side of an assignment that keeps the shape of its left.
template <class To, class X>
constexpr void check_update() {
  if constexpr (Tensorlike<X>) {
    static_assert(To::type == TypeOf<X>::type, "sinter: the element types differ; convert one with cast<T>");
    constexpr bool stretches = [] {
      Check check;
      codegen::rules::broadcast_to(check, kStatic<TypeOf<X>>.shape, kStatic<To>.shape);
      return check.problem == Problem::none;
    }();
    static_assert(stretches, "sinter: shape mismatch: the right side does not broadcast to the left");
  }
}

}  // namespace detail

/// The Value `x(...)`, which as a temporary can be assigned to.
template <class T, i64... E>
class ValueSlice : public Value<T, E...> {
  using Base = Value<T, E...>;

 public:
  explicit ValueSlice(detail::Place place) : Base(place.read()), place_(std::move(place)) {}
  ValueSlice(const ValueSlice&) = default;
  ~ValueSlice() = default;

  ValueSlice& operator=(const ValueSlice& other) & = default;
  template <class X>
  ValueSlice& operator=(const X& source) & {
    Base::operator=(source);
    return *this;
  }
  template <class X>
    requires Tensorlike<X> || detail::Scalarlike<X>
  void operator=(const X& source) && {
    detail::check_update<TypeOf<Base>, X>();
    place_.write(detail::trace_operand<T>(source));
  }

  using Base::operator();
  template <detail::Subscript... S>
  auto operator()(const S&... subscripts) && {
    return typename detail::Sliced<sinter::ValueSlice, T, TypeOf<Base>, S...>::type(
        detail::Place{&this->handle_, &place_, detail::cuts_leaf(subscripts...).lower(nullptr)});
  }

 private:
  detail::Place place_;
};

template <class T, i64... E>
template <detail::Subscript... S>
auto Value<T, E...>::operator()(const S&... subscripts) & {
  return typename detail::Sliced<ValueSlice, T, tensor_type, S...>::type(
      detail::Place{&handle_, nullptr, detail::cuts_leaf(subscripts...).lower(nullptr)});
}

template <class T, i64... E>
template <detail::Subscript... S>
auto Value<T, E...>::operator()(const S&... subscripts) const& {
  return detail::slice_of(*this, subscripts...);
}

template <class T, i64... E>
template <detail::Subscript... S>
auto Constant<T, E...>::operator()(const S&... subscripts) const {
  return detail::slice_of(*this, subscripts...);
}

template <class Type, auto& Function, class... X>
template <detail::Subscript... S>
auto Expression<Type, Function, X...>::operator()(const S&... subscripts) const {
  return detail::slice_of(*this, subscripts...);
}

}  // namespace sinter
