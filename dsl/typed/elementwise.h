// Elementwise operations. Operands broadcast, and a scalar may stand on either side.
#pragma once

#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/shape_rules.h"
#include "sinter/dsl/ops/views.h"
#include "sinter/dsl/typed/assignment.h"

namespace sinter {
namespace detail {

namespace rules {

using namespace ops::rules;

template <Types Accepts, bool GivesBool = false>
inline constexpr auto elementwise = [](Check& check, Spec result, const auto&... others) {
  check.accepts(Accepts, result);
  ((check.same_type(result, others), result.shape = broadcast(check, result.shape, others.shape)), ...);
  return Spec{GivesBool ? Type::boolean : result.type, result.shape};
};

inline constexpr auto where = [](Check& check, const Spec& condition, const Spec& a, const auto& b,
                                 Type type) {
  check.accepts(Types::boolean, condition);
  check.same_type(a, b);
  return Spec{type, broadcast(check, condition.shape, broadcast(check, a.shape, b.shape))};
};

inline constexpr auto isclose = [](Check& check, const Spec& a, const Spec& b, const auto&...) {
  return elementwise<Types::any, true>(check, a, b);
};

inline constexpr auto cast = [](Check&, const auto& x, Type type) { return Spec{type, x.shape}; };

}  // namespace rules

/// Tensors and scalars, but not C++ numbers alone.
template <class... X>
concept Operands = ((Tensorlike<X> || Scalarlike<X>) && ...) && !(CppNumber<X> && ...);

template <class X, class... Rest>
struct FirstElement : FirstElement<Rest...> {};
template <Tensorlike X, class... Rest>
struct FirstElement<X, Rest...> {
  using type = element_t<X>;
};

template <class A, class B>
struct BranchElement : FirstElement<A, B> {};
template <Scalarlike A, Scalarlike B>
struct BranchElement<A, B> : std::common_type<ScalarElement<A>, ScalarElement<B>> {};

template <auto& Function, Types Accepts, bool GivesBool, class... X>
auto elementwise(X&&... x) {
  if constexpr ((Tensorlike<X> || ...)) {
    using T = typename FirstElement<X...>::type;
    return call<Function, rules::elementwise<Accepts, GivesBool>>(operand<T>(SINTER_FORWARD(x))...);
  } else if constexpr (Accepts != Types::floating && (Position<std::remove_cvref_t<X>> && ...)) {
    return elementwise<Function, Accepts, GivesBool>(Value<i64>(x)...);
  } else if constexpr (GivesBool) {
    return elementwise<Function, Accepts, true>(Value<f64>(x)...);
  } else {
    return Number(elementwise<Function, Accepts, false>(Value<f64>(x)...).array());
  }
}

/// A tensor as it is, and an Index or Number as a Value of rank 0.
template <class X>
decltype(auto) as_tensor(X&& x) {
  if constexpr (Weak<X>) {
    return to_value(x);
  } else {
    return SINTER_FORWARD(x);
  }
}

Array where_as(Array condition, const ops::Operand& a, const ops::Operand& b, Type type);
Array name_array(Array x, const std::string* name);
/// The same address for the same text, for ever.
const std::string* intern(std::string_view text);

/// `destination = result`, where the shape cannot change.
template <class D, class X>
void update(D&& destination, X&& result) {
  if constexpr (Stored<D>) {
    static_assert(requires { *destination.data() = *destination.data(); }, "sinter: the left side is const");
    write_through(destination, SINTER_FORWARD(result));
  } else if constexpr (ValueHandle<D> && std::is_lvalue_reference_v<D>) {
    check_update<TypeOf<D>, X>();
    destination = ValueFor<D>(ops::stretch(result.array(), destination.array().shape()));
  } else {
    SINTER_FORWARD(destination) = result;
  }
}

}  // namespace detail

#define SINTER_UNARY(name, function, accepts, gives_bool)                                              \
  template <detail::Operands X>                                                                        \
  [[nodiscard]] auto name(X&& x) {                                                                     \
    return detail::elementwise<ops::function, codegen::Types::accepts, gives_bool>(SINTER_FORWARD(x)); \
  }

#define SINTER_BINARY(name, function, accepts, gives_bool)                                             \
  template <class A, class B>                                                                          \
    requires detail::Operands<A, B>                                                                    \
  [[nodiscard]] auto name(A&& a, B&& b) {                                                              \
    return detail::elementwise<ops::function, codegen::Types::accepts, gives_bool>(SINTER_FORWARD(a),  \
                                                                                   SINTER_FORWARD(b)); \
  }

/// On integers and Indexes alone, these give an Index.
#define SINTER_ARITHMETIC(name, function, accepts)                                                        \
  template <class A, class B>                                                                             \
    requires detail::Operands<A, B>                                                                       \
  [[nodiscard]] auto name(A&& a, B&& b) {                                                                 \
    if constexpr (detail::Position<std::remove_cvref_t<A>> && detail::Position<std::remove_cvref_t<B>>) { \
      return detail::function(a, b);                                                                      \
    } else {                                                                                              \
      return detail::elementwise<ops::function, codegen::Types::accepts, false>(SINTER_FORWARD(a),        \
                                                                                SINTER_FORWARD(b));       \
    }                                                                                                     \
  }

#define SINTER_COMPOUND(name, symbol)                                                       \
  template <class D, class X>                                                               \
    requires detail::Operands<D> && detail::Operands<D, X>                                  \
  std::conditional_t<std::is_lvalue_reference_v<D>, D, void> name(D&& destination, X&& x) { \
    detail::update(SINTER_FORWARD(destination), destination symbol SINTER_FORWARD(x));      \
    if constexpr (std::is_lvalue_reference_v<D>) return destination;                        \
  }

#define SINTER_MAP(name, accepts) SINTER_UNARY(name, name, accepts, false)
#define SINTER_TEST(name, accepts) SINTER_UNARY(name, name, accepts, true)
#define SINTER_ZIP(name, accepts) SINTER_BINARY(name, name, accepts, false)
#define SINTER_OPERATOR(symbol, name, accepts, gives_bool) \
  SINTER_BINARY(name, name, accepts, gives_bool) SINTER_BINARY(operator symbol, name, accepts, gives_bool)

// clang-format off
SINTER_ARITHMETIC(operator+, add, numeric)       SINTER_ARITHMETIC(add, add, numeric)
SINTER_ARITHMETIC(operator-, subtract, numeric)  SINTER_ARITHMETIC(subtract, subtract, numeric)
SINTER_ARITHMETIC(operator*, multiply, numeric)  SINTER_ARITHMETIC(multiply, multiply, numeric)
SINTER_ARITHMETIC(operator/, divide, numeric)    SINTER_ARITHMETIC(divide, divide, numeric)
SINTER_ARITHMETIC(operator%, fmod, numeric)      SINTER_ARITHMETIC(fmod, fmod, numeric)
SINTER_ARITHMETIC(floor_divide, floor_divide, numeric)
SINTER_ARITHMETIC(remainder, remainder, numeric)
SINTER_ARITHMETIC(minimum, minimum, any)
SINTER_ARITHMETIC(maximum, maximum, any)

SINTER_OPERATOR(==, equal, any, true)
SINTER_OPERATOR(!=, not_equal, any, true)
SINTER_OPERATOR(<, less, any, true)
SINTER_OPERATOR(<=, less_equal, any, true)
SINTER_OPERATOR(>, greater, any, true)
SINTER_OPERATOR(>=, greater_equal, any, true)
SINTER_OPERATOR(&&, logical_and, any, true)
SINTER_OPERATOR(||, logical_or, any, true)
SINTER_OPERATOR(&, bitwise_and, bitwise, false)
SINTER_OPERATOR(|, bitwise_or, bitwise, false)
SINTER_OPERATOR(^, bitwise_xor, bitwise, false)
SINTER_OPERATOR(<<, bitwise_left_shift, integer, false)
SINTER_OPERATOR(>>, bitwise_right_shift, integer, false)
SINTER_BINARY(logical_xor, logical_xor, any, true)

SINTER_COMPOUND(operator+=, +)    SINTER_COMPOUND(operator-=, -)    SINTER_COMPOUND(operator*=, *)
SINTER_COMPOUND(operator/=, /)    SINTER_COMPOUND(operator%=, %)    SINTER_COMPOUND(operator&=, &)
SINTER_COMPOUND(operator|=, |)    SINTER_COMPOUND(operator^=, ^)    SINTER_COMPOUND(operator<<=, <<)
SINTER_COMPOUND(operator>>=, >>)

SINTER_UNARY(operator+, positive, numeric, false)        SINTER_MAP(positive, numeric)
SINTER_UNARY(operator-, negative, numeric, false)        SINTER_MAP(negative, numeric)
SINTER_UNARY(operator~, bitwise_invert, bitwise, false)  SINTER_MAP(bitwise_invert, bitwise)
SINTER_UNARY(operator!, logical_not, any, true)          SINTER_TEST(logical_not, any)

SINTER_ZIP(pow, numeric)        SINTER_ZIP(copysign, floating)  SINTER_ZIP(nextafter, floating)
SINTER_ZIP(hypot, floating)     SINTER_ZIP(atan2, floating)     SINTER_ZIP(logaddexp, floating)

SINTER_TEST(isnan, any)         SINTER_TEST(isinf, any)         SINTER_TEST(isfinite, any)
SINTER_TEST(signbit, numeric)

SINTER_MAP(abs, numeric)        SINTER_MAP(sign, numeric)       SINTER_MAP(square, numeric)
SINTER_MAP(floor, numeric)      SINTER_MAP(ceil, numeric)       SINTER_MAP(trunc, numeric)
SINTER_MAP(round, numeric)      SINTER_MAP(relu, numeric)       SINTER_MAP(stop_gradient, any)
SINTER_MAP(reciprocal, floating)  SINTER_MAP(sqrt, floating)    SINTER_MAP(rsqrt, floating)
SINTER_MAP(exp, floating)       SINTER_MAP(exp2, floating)      SINTER_MAP(expm1, floating)
SINTER_MAP(log, floating)       SINTER_MAP(log2, floating)      SINTER_MAP(log10, floating)
SINTER_MAP(log1p, floating)     SINTER_MAP(erf, floating)       SINTER_MAP(sigmoid, floating)
SINTER_MAP(sin, floating)       SINTER_MAP(cos, floating)       SINTER_MAP(tan, floating)
SINTER_MAP(asin, floating)      SINTER_MAP(acos, floating)      SINTER_MAP(atan, floating)
SINTER_MAP(sinh, floating)      SINTER_MAP(cosh, floating)      SINTER_MAP(tanh, floating)
SINTER_MAP(asinh, floating)     SINTER_MAP(acosh, floating)     SINTER_MAP(atanh, floating)
SINTER_MAP(silu, floating)      SINTER_MAP(softplus, floating)  SINTER_MAP(gelu, floating)
SINTER_MAP(gelu_tanh, floating)
// clang-format on

#undef SINTER_UNARY
#undef SINTER_BINARY
#undef SINTER_ARITHMETIC
#undef SINTER_COMPOUND
#undef SINTER_MAP
#undef SINTER_TEST
#undef SINTER_ZIP
#undef SINTER_OPERATOR

                                                                                                    template <
                                                                                                        class
                                                                                                        X>
  requires detail::Operands<X> && std::same_as<std::remove_cvref_t<X>, Index>
[[nodiscard]] Index operator-(X&& index) {
  return 0 - index;
}

/// `a * b + c`, rounded once.
template <class A, class B, class C>
  requires detail::Operands<A, B, C>
[[nodiscard]] auto fma(A&& a, B&& b, C&& c) {
  return detail::elementwise<ops::fma, codegen::Types::floating, false>(SINTER_FORWARD(a), SINTER_FORWARD(b),
                                                                        SINTER_FORWARD(c));
}

template <class X, class Low, class High>
  requires detail::Operands<X> && detail::Operands<X, Low, High>
[[nodiscard]] auto clip(X&& x, Low&& low, High&& high) {
  return detail::elementwise<ops::clip, codegen::Types::numeric, false>(
      SINTER_FORWARD(x), SINTER_FORWARD(low), SINTER_FORWARD(high));
}

template <Tensorlike X, class Slope = double>
[[nodiscard]] auto leaky_relu(X&& x, Slope&& slope = 0.01) {
  return detail::elementwise<ops::leaky_relu, codegen::Types::floating, false>(SINTER_FORWARD(x),
                                                                               SINTER_FORWARD(slope));
}

/// Both branches are evaluated. Two scalars give their common C++ type.
template <Tensorlike C, class A, class B>
  requires detail::Operands<C, A, B>
[[nodiscard]] auto where(C&& condition, A&& a, B&& b) {
  using T = typename detail::BranchElement<std::remove_cvref_t<A>, std::remove_cvref_t<B>>::type;
  return detail::call<detail::where_as, detail::rules::where>(
      SINTER_FORWARD(condition), detail::operand<T>(SINTER_FORWARD(a)), detail::operand<T>(SINTER_FORWARD(b)),
      detail::Known<type_of<T>>());
}

/// `|a - b| <= atol + rtol * |b|`.
template <Tensorlike A, Tensorlike B>
[[nodiscard]] auto isclose(A&& a, B&& b, double rtol = 1e-5, double atol = 1e-8, bool equal_nan = false) {
  return detail::call<ops::isclose, detail::rules::isclose>(
      SINTER_FORWARD(a), SINTER_FORWARD(b), detail::operand<f64>(rtol), detail::operand<f64>(atol),
      detail::Setting{equal_nan});
}

/// Floats round to nearest. Integers wrap, but saturate from floats, where NaN gives 0.
template <Element T, detail::Operands X>
[[nodiscard]] auto cast(X&& x) {
  return detail::call<ops::cast, detail::rules::cast>(detail::as_tensor(SINTER_FORWARD(x)),
                                                      detail::Known<type_of<T>>());
}

template <Element T, Tensorlike X>
[[nodiscard]] auto bit_cast(X&& x) {
  static_assert(
      sizeof(T) == sizeof(element_t<X>) && !std::same_as<T, bool> && !std::same_as<element_t<X>, bool>,
      "sinter: bit_cast needs two element types of one size, neither of them bool");
  return detail::call<ops::bit_cast, detail::rules::cast>(SINTER_FORWARD(x), detail::Known<type_of<T>>());
}

/// The same value, under a name that observers ask for and dumps show.
template <Tensorlike X>
[[nodiscard]] auto named(X&& x, std::string_view name) {
  return detail::call_as<detail::name_array, TypeOf<X>>(SINTER_FORWARD(x),
                                                        detail::Setting{detail::intern(name)});
}

}  // namespace sinter
