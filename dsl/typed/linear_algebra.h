// Contractions. Halves accumulate in f32, and integers under 32 bits give i32; i8 and u8 may be mixed.
#pragma once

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

constexpr void for_each_label(Check& check, std::string_view term, auto on_letter, auto on_dots) {
  for (bool dotted = false; !term.empty(); term.remove_prefix(1)) {
    if (term.starts_with("...") && !std::exchange(dotted, true)) {
      term.remove_prefix(2);
      on_dots();
    } else if (const int lower = term[0] | ' '; lower >= 'a' && lower <= 'z') {
      on_letter(term[0]);
    } else {
      check.require(term[0] == ' ', Problem::equation);
    }
  }
}

/// The extents that the labels of an einsum equation stand for.
class Labels {
 public:
  constexpr void read(Check& check, std::string_view term, const StaticShape& shape) {
    int letters = 0;
    for (const char label : term) letters += label != ' ' && label != '.' ? 1 : 0;
    const int dots = rank(shape) - letters;
    if (!check.require(term.find('.') == term.npos ? dots == 0 : dots >= 0, Problem::equation)) return;
    int next = 0;
    for_each_label(
        check, term,
        [&](int label) {
          const StaticExtent extent = shape[next++];
          StaticExtent& known = extents_[label];
          known = uses_[label]++ == 0 || known == 1 ? extent
                  : extent == 1                     ? known
                                                    : check.same(known, extent, "");
        },
        [&] {
          dotted_ = broadcast(check, dotted_, part(shape, next, next + dots));
          next += dots;
        });
  }

  [[nodiscard]] constexpr StaticShape write(Check& check, std::string_view term) const {
    StaticShape shape;
    for_each_label(
        check, term,
        [&](int label) {
          if (check.require(uses_[label] > 0 && rank(shape) < codegen::kMaxRank, Problem::equation)) {
            shape.push_back(extents_[label]);
          }
        },
        [&] {
          for (int k = 0; k < rank(dotted_); ++k) shape.push_back(dotted_[k]);
        });
    return shape;
  }

  /// The labels that are used once, in alphabetical order.
  [[nodiscard]] constexpr StaticShape implicit() const {
    StaticShape shape = dotted_;
    for (std::size_t label = 0; label < uses_.size(); ++label) {
      if (uses_[label] == 1) shape.push_back(extents_[label]);
    }
    return shape;
  }

 private:
  std::array<StaticExtent, 128> extents_{};
  std::array<int, 128> uses_{};
  StaticShape dotted_;
};

inline constexpr auto einsum = [](Check& check, std::string_view equation, const auto& operands) {
  const std::size_t arrow = equation.find("->");
  std::string_view terms = equation.substr(0, arrow);
  check.require(std::count(terms.begin(), terms.end(), ',') + 1 == rank(operands), Problem::equation);
  Labels labels;
  for (const Spec& operand : operands) {
    product(check, operands[0], operand);
    const std::size_t comma = std::min(terms.find(','), terms.size());
    labels.read(check, terms.substr(0, comma), operand.shape);
    terms.remove_prefix(std::min(comma + 1, terms.size()));
  }
  return Spec{ops::product_type(operands[0].type),
              arrow == equation.npos ? labels.implicit() : labels.write(check, equation.substr(arrow + 2))};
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
