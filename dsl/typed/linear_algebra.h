// Contractions. Halves accumulate in f32, and integers under 32 bits give i32; i8 and u8 may be mixed.
#pragma once

#include "sinter/dsl/ops/equation.h"
#include "sinter/dsl/ops/linear_algebra.h"
#include "sinter/dsl/typed/elementwise.h"

namespace sinter {
namespace detail {

/// A string literal as a template argument.
template <std::size_t N>
struct Text {
  constexpr Text(const char (&text)[N]) { std::copy_n(text, N, characters); }
  constexpr operator std::string_view() const { return {characters, N - 1}; }

  char characters[N]{};
};

template <Text Characters>
struct TextLeaf : Stateless {
  using Static = TextLeaf;
  static constexpr std::string_view value = Characters;

  static std::string_view lower(Inputs* /*inputs*/) { return value; }
};

namespace rules {

constexpr Type product(Check& check, const Spec& a, const Spec& b) {
  check.accepts(Types::numeric, a);
  check.accepts(Types::numeric, b);
  if (size_of(a.type) != 1 || size_of(b.type) != 1) check.same_type(a, b);
  return ops::product_type(a.type);
}

/// Adds an optional bias, which must not change the shape.
constexpr Spec biased(Check& check, const Spec& result, const auto&... bias) {
  ((check.same_type(result, bias), broadcast_to(check, bias.shape, result.shape)), ...);
  static_cast<void>(check);
  return result;
}

inline constexpr auto multiplied = [](Check& check, const Spec& a, const auto& b) {
  return Spec{product(check, a, b), matmul(check, a.shape, b.shape)};
};

inline constexpr auto projected = [](Check& check, const Spec& x, const Spec& weight, const auto&... bias) {
  return biased(check, {product(check, x, weight), linear(check, x.shape, weight.shape)}, bias...);
};

inline constexpr auto vecdot = [](Check& check, const Spec& a, const auto& b, int given) {
  return Spec{product(check, a, b),
              reduce(check, broadcast(check, a.shape, b.shape), std::array{given}, false)};
};

inline constexpr auto outer = [](Check& check, const Spec& a, const auto& b) {
  check.that(rank(a.shape) == 1 && rank(b.shape) == 1, "expected two vectors");
  return Spec{product(check, a, b), {a.shape[0].extent(), b.shape[0].extent()}};
};

inline constexpr auto einsum = [](Check& check, std::string_view equation, const auto& operands) {
  ops::Equation reader(equation, rank(operands),
                       [&](std::string_view, std::string_view) { check.require(false, Problem::equation); });
  std::array<StaticExtent, 'z' + 1> extents;  // By label.
  extents.fill(1);
  for (const Spec& operand : operands) {
    product(check, operands[0], operand);
    const ops::Labels labels = reader.operand(rank(operand.shape));
    for (int k = 0; k < labels.count; ++k) {
      StaticExtent& known = extents[labels.characters[k]];
      known = broadcast(check, StaticShape{known.extent()}, part(operand.shape, k, k + 1))[0];
    }
  }
  Spec result{ops::product_type(operands[0].type), {}};
  const ops::Labels labels = reader.result();
  for (const char label : labels.view()) result.shape.push_back(extents[label]);
  return result;
};

}  // namespace rules

inline constexpr auto linear_with = [](auto... operands) { return ops::linear(operands...); };

}  // namespace detail

/// NumPy's rules: a vector on either side loses its axis, and leading axes broadcast.
template <Tensorlike A, Tensorlike B>
[[nodiscard]] auto matmul(A&& a, B&& b) {
  return detail::call<ops::matmul, detail::rules::multiplied>(SINTER_FORWARD(a), SINTER_FORWARD(b));
}

/// `x @ weight.T`, plus any bias. The weight is [out, in].
template <Tensorlike X, Tensorlike W, Tensorlike... B>
  requires(sizeof...(B) <= 1)
[[nodiscard]] auto linear(X&& x, W&& weight, B&&... bias) {
  return detail::call<detail::linear_with, detail::rules::projected>(
      SINTER_FORWARD(x), SINTER_FORWARD(weight), SINTER_FORWARD(bias)...);
}

template <int Axis = -1, Tensorlike A, Tensorlike B>
[[nodiscard]] auto vecdot(A&& a, B&& b) {
  return detail::call<ops::vecdot, detail::rules::vecdot>(SINTER_FORWARD(a), SINTER_FORWARD(b),
                                                          detail::Known<Axis>());
}

template <Tensorlike A, Tensorlike B>
[[nodiscard]] auto outer(A&& a, B&& b) {
  return detail::call<ops::outer, detail::rules::outer>(SINTER_FORWARD(a), SINTER_FORWARD(b));
}

/// `einsum<"ij,jk->ik">(a, b)`, in NumPy's notation. Operands contract from left to right.
template <detail::Text Equation, Tensorlike... X>
[[nodiscard]] auto einsum(X&&... operands) {
  return detail::call<ops::einsum, detail::rules::einsum>(detail::TextLeaf<Equation>(),
                                                          detail::several(SINTER_FORWARD(operands)...));
}

}  // namespace sinter
