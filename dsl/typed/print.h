// Printing as NumPy does, through streams and fmt.
#pragma once

#include <fmt/core.h>

#include <ostream>

#include "sinter/dsl/typed/conversion.h"

namespace sinter {
namespace detail {

std::string format_elements(const sinter_tensor& tensor);
std::string format_node(Array array);

}  // namespace detail

/// Over 1,000 elements, only the edges are shown. A Value has no elements yet, and shows its type.
template <Tensorlike X>
[[nodiscard]] std::string to_string(const X& x) {
  if constexpr (detail::ValueHandle<X>) {
    return detail::format_node(x.array());
  } else {
    return detail::format_elements(detail::stored(x).descriptor());
  }
}

template <Tensorlike X>
std::ostream& operator<<(std::ostream& stream, const X& x) {
  return stream << to_string(x);
}

std::ostream& operator<<(std::ostream& stream, const std::same_as<Index> auto& index) {
  return stream << codegen::to_string(index.bits());
}

}  // namespace sinter

template <sinter::Tensorlike X>
struct fmt::formatter<X, char> {
  constexpr auto parse(format_parse_context& context) { return context.begin(); }
  auto format(const X& x, format_context& context) const {
    return fmt::format_to(context.out(), "{}", sinter::to_string(x));
  }
};

// A Tensor has iterators, so fmt/ranges.h would offer a second formatter.
FMT_BEGIN_NAMESPACE
template <class T, class Char>
struct is_range;
template <class T, sinter::i64... E>
struct is_range<sinter::Tensor<T, E...>, char> : std::false_type {};
FMT_END_NAMESPACE
