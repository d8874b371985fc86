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

/// A bound of a range. The graph knows its sign, which keeps the extents of nested slices simple.
struct BoundLeaf : IntegerLeaf {
  static constexpr Needs kNeeds{{1, 1, 1}};

  void gather(Arguments& arguments) const {
    arguments.add_number(value);
    arguments.add_words(value < 0);
  }
  IndexExpr lower(Inputs* inputs) const { return inputs != nullptr ? inputs->bound(value) : value; }
};

template <class T>
auto bound_leaf(const T& bound) {
  if constexpr (std::integral<T>) {
    return BoundLeaf{{bound}};
  } else {
    return position(bound);
  }
}

template <Position T>
auto cut_leaf(const T& index) {
  return group<construct<TracedCut>>(Known<Cut::Kind::index>(), position(index));
}
template <class Start, class Stop, i64 Count>
auto cut_leaf(const Range<Start, Stop, Count>& range) {
  return group<construct<TracedCut>>(Known<Cut::Kind::range>(), bound_leaf(range.start),
                                     bound_leaf(range.stop), Setting{range.step}, Known<Count>());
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
auto slice_of(X&& x, const S&... subscripts) {
  using Type = typename Sliced<TensorType, element_t<X>, TypeOf<X>, S...>::type;
  return call_as<slice_array, Type>(std::forward<X>(x), cuts_leaf(subscripts...));
}

Handle::Region region_of(TracedCuts cuts, bool is_writable);
/// The values, broadcast to the shape of `model`.
Array stretch_like(Array model, const ops::Operand& values);

/// A `Kind` that shows part of a Value.
template <template <class, i64...> class Kind, bool IsWritable, class X, class... S>
auto slice_value(const X& x, const S&... subscripts) {
  return typename Sliced<Kind, element_t<X>, TypeOf<X>, S...>::type(
      std::piecewise_construct, x.handle(), region_of(cuts_leaf(subscripts...).lower(nullptr), IsWritable));
}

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

/// The Value `x(...)`. It is to a Value what a View is to a Tensor: assigning to it writes to x, and copying
/// it copies no elements.
template <class T, i64... E>
class ValueSlice : public Value<T, E...> {
  using Base = Value<T, E...>;

 public:
  ValueSlice(std::piecewise_construct_t tag, const detail::Handle& of, detail::Handle::Region region)
      : Base(tag, of, std::move(region)) {}
  ValueSlice(const ValueSlice& other) : Base(std::piecewise_construct, std::in_place, other.handle()) {}
  ~ValueSlice() = default;

  const ValueSlice& operator=(const ValueSlice& source) const { return operator= <Base>(source); }
  template <class X>
    requires Tensorlike<X> || detail::Scalarlike<X>
  const ValueSlice& operator=(const X& source) const {
    detail::check_update<TypeOf<Base>, X>();
    this->handle().set(detail::stretch_like(this->array(), detail::trace_operand<T>(source)));
    return *this;
  }
  friend void swap(ValueSlice&,
                   ValueSlice&) = delete;  // sinter: slices write through, so they cannot be swapped

  template <detail::Subscript... S>
  auto operator()(const S&... subscripts) const {
    return detail::slice_value<sinter::ValueSlice, true>(*this, subscripts...);
  }
};

template <class T, i64... E>
template <detail::Subscript... S>
auto Value<T, E...>::operator()(const S&... subscripts) & {
  return detail::slice_value<ValueSlice, true>(*this, subscripts...);
}

template <class T, i64... E>
template <detail::Subscript... S>
auto Value<T, E...>::operator()(const S&... subscripts) const& {
  return detail::slice_value<sinter::Value, false>(*this, subscripts...);
}

template <class T, i64... E>
template <detail::Subscript... S>
auto Constant<T, E...>::operator()(const S&... subscripts) const {
  return detail::slice_of(*this, subscripts...);
}

template <class Type, auto& Function, class... X>
template <detail::Subscript... S>
auto Expression<Type, Function, X...>::operator()(const S&... subscripts) const& {
  return detail::slice_of(*this, subscripts...);
}

template <class Type, auto& Function, class... X>
template <detail::Subscript... S>
auto Expression<Type, Function, X...>::operator()(const S&... subscripts) && {
  return detail::slice_of(std::move(*this), subscripts...);
}

}  // namespace sinter

// Without this, a qualified call would compile, and leave both with the elements of the second.
namespace std {
template <class T, sinter::i64... E>
void swap(sinter::ValueSlice<T, E...>&,
          sinter::ValueSlice<T, E...>&) = delete;  // sinter: slices cannot be swapped
}  // namespace std
