// Between tensors and plain C++ data. Elements come and go in row-major order, whatever their strides.
#pragma once

#include <vector>

#include "sinter/dsl/typed/assignment.h"

namespace sinter {

namespace detail {

template <class T, i64... E>
View<const T, E...> const_view_of(TensorType<T, E...>);

/// A Tensor, View or Constant as it is, and an expression evaluated.
template <class X>
decltype(auto) stored(const X& x) {
  if constexpr (Tensorlike<X> && !Stored<X>) {
    return TensorFor<X>(x);
  } else {
    return x;
  }
}

/// A bool that is neither 0 nor 1 becomes true.
Elements body_from_bytes(std::span<const std::byte> bytes, Type type, Extents declared, Extents given);

}  // namespace detail

/// A row-major View of const elements: of x itself if that is contiguous, else of a copy that the View keeps
/// alive. A Value has no layout, and comes back as it is.
template <Tensorlike X>
[[nodiscard]] auto contiguous(const X& x) {
  if constexpr (detail::ValueHandle<X>) {
    return ValueFor<X>(x);
  } else {
    using Result = decltype(detail::const_view_of(TypeOf<X>()));
    if constexpr (Stored<X>) {
      if (detail::is_dense(x.descriptor())) return Result(x);
    }
    return Result(TensorFor<X>(x));
  }
}

template <Tensorlike X>
[[nodiscard]] std::vector<element_t<X>> to_vector(const X& x) {
  const auto elements = contiguous(x);
  return {elements.data(), elements.data() + elements.size()};
}

/// A span that keeps the memory of a Tensor or Constant alive.
struct Bytes : std::span<const std::byte> {
  std::shared_ptr<const void> owner;
};

/// Copies nothing if x is contiguous.
template <Tensorlike X>
[[nodiscard]] Bytes to_bytes(const X& x) {
  const auto elements = contiguous(x);
  return {std::as_bytes(std::span(elements.data(), elements.size())), elements.owner()};
}

/// Copies bytes of any alignment. Their number may stand in for the first dynamic extent.
template <Element T, i64... E, std::integral... I>
[[nodiscard]] Tensor<T, E...> from_bytes(std::span<const std::byte> bytes, I... extents) {
  static_assert(detail::takes_extents<E...>(sizeof...(I), true),
                "sinter: expected one argument for each dynamic extent");
  return Tensor<T, E...>(
      detail::body_from_bytes(bytes, type_of<T>, TensorType<T, E...>::extents,
                              std::array<i64, sizeof...(I)>{detail::to_bound(extents)...}));
}

}  // namespace sinter
