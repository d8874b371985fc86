#pragma once

#include "sinter/dsl/typed/tree.h"
#include "sinter/runtime/error.h"

namespace sinter {

/// Calls `visit` on the leaves at each place in several trees of one structure, as an optimiser does:
///
///   zip_leaves([&](auto& weight, const auto& slope) { weight -= rate * slope; }, weights, gradients);
template <class Visit, class First, class... Rest>
void zip_leaves(Visit&& visit, First&& first, Rest&&... rest) {
  using X = std::remove_cvref_t<First>;
  if constexpr (detail::TensorStruct<X>) {
    zip_leaves(visit, detail::fields_of(first), detail::fields_of(rest)...);
  } else if constexpr (detail::kIsTuple<X>) {
    const auto zip_at = [&]<std::size_t K>(std::integral_constant<std::size_t, K>) {
      if constexpr (detail::kHoldsTensors<std::remove_cvref_t<std::tuple_element_t<K, X>>>) {
        zip_leaves(visit, std::get<K>(first), std::get<K>(rest)...);
      }
    };
    [&]<std::size_t... K>(std::index_sequence<K...>) {
      (zip_at(std::integral_constant<std::size_t, K>()), ...);
    }(std::make_index_sequence<std::tuple_size_v<X>>());
  } else if constexpr (detail::Branch<X>) {
    if (((rest.size() != first.size()) || ...)) throw Error("zip_leaves: the containers differ in size");
    for (std::size_t k = 0; k < first.size(); ++k) zip_leaves(visit, first[k], rest[k]...);
  } else {
    visit(first, rest...);
  }
}

}  // namespace sinter
