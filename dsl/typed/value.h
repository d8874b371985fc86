// The handles on which a jit function is traced.
#pragma once

#include <optional>

#include "sinter/dsl/engine/handle.h"

namespace sinter {

/// An integer that extents and slices can use: a dynamic extent, an integer argument, or arithmetic on those.
/// Beside a tensor it acts as a C++ scalar does. Its value is known only at run time, so no `if` can test it.
class Index {
 public:
  Index() = default;
  template <std::integral T>
  Index(T value) : expr_(detail::to_bound(value)) {}
  /// One that `is_unsigned` holds the bits of a u64.
  explicit Index(codegen::IndexExpr expr, bool is_unsigned = false);

  /// Throws outside its trace.
  [[nodiscard]] codegen::IndexExpr expr() const;
  /// The same, but a u64 may wrap.
  [[nodiscard]] const codegen::IndexExpr& bits() const;
  /// Throws unless it is already known.
  [[nodiscard]] i64 value() const;

 private:
  codegen::IndexExpr expr_;
  u64 serial_ = 0;
  bool is_unsigned_ = false;
};

/// A floating-point argument. Beside a tensor it takes the tensor's type; among its own kind it is a double.
class Number {
 public:
  Number() = default;
  explicit Number(codegen::Array array) : handle_(array) {}
  Number(double value);
  Number(const Index& index);

  [[nodiscard]] codegen::Array array() const { return handle_.get(); }
  [[nodiscard]] const detail::Handle& handle() const { return handle_; }

 private:
  detail::Handle handle_;
};

namespace detail {

/// A scalar that only a run will know.
template <class X>
concept Weak = std::same_as<std::remove_cvref_t<X>, Index> || std::same_as<std::remove_cvref_t<X>, Number>;
template <class X>
concept Scalarlike = CppNumber<X> || Weak<X>;

template <class X>
concept ValueHandle = requires { typename std::remove_reference_t<X>::is_value; };
template <class X>
inline constexpr bool kIsValue = ValueHandle<X>;

// expression.h defines these. A scalar takes the type T.
template <class T, class X>
Array trace_array(const X& x);
template <class T, class X>
ops::Operand trace_operand(const X& x);

/// Shaped like `model`.
Array fill_like(Array model, const ops::Operand& scalar);

}  // namespace detail

/// A tensor in a trace. Operations on it add nodes to the graph, and assigning to it rebinds it.
template <class T, i64... E>
class Value {
 public:
  using value_type = T;
  using tensor_type = TensorType<T, E...>;
  using is_value = void;

  /// Holds nothing until it is assigned to.
  Value() = default;
  /// Takes the array's word for its type and shape.
  explicit Value(codegen::Array array) : handle_(array) {}
  /// A slice of another, or a second name for it.
  template <class... A>
  explicit Value(std::piecewise_construct_t /*tag*/, A&&... handle) : handle_(std::forward<A>(handle)...) {}
  Value(const Value&) = default;
  Value& operator=(const Value&) & = default;
  ~Value() = default;

  /// From a Value with other static extents, a Constant, or an expression that names no Tensor or View.
  template <Tensorlike X>
  Value(const X& source) {
    detail::check_assignment<tensor_type, TypeOf<X>>();
    handle_.set(detail::conform(detail::trace_array<T>(source), tensor_type::extents));
  }
  template <detail::Scalarlike X>
    requires(sizeof...(E) == 0)
  Value(const X& scalar) : handle_(detail::trace_array<T>(scalar)) {}

  /// Fills it.
  template <detail::Scalarlike X>
    requires(sizeof...(E) > 0)
  Value& operator=(const X& scalar) & {
    return *this = Value(detail::fill_like(array(), detail::trace_operand<T>(scalar)));
  }

  void swap(Value& other) { handle_.swap(other.handle_); }
  friend void swap(Value& a, Value& b) { a.swap(b); }

  // In slicing.h. Like a View, a slice shows x as it is at each moment.
  template <detail::Subscript... S>
  auto operator()(const S&... subscripts) &;
  template <detail::Subscript... S>
  auto operator()(const S&... subscripts) const&;

  [[nodiscard]] static constexpr int rank() { return sizeof...(E); }
  [[nodiscard]] Index extent(int axis) const { return Index(array().extent(axis)); }
  [[nodiscard]] Index size() const { return Index(codegen::product(array().shape())); }
  /// For the untyped library. Throws outside its trace.
  [[nodiscard]] codegen::Array array() const { return handle_.get(); }
  [[nodiscard]] const detail::Handle& handle() const { return handle_; }

 private:
  detail::Handle handle_;
};

template <Tensorlike X>
using ValueFor = typename TypeOf<X>::template as<Value>;

template <class T, i64... E>
Value(const Constant<T, E...>&) -> Value<T, E...>;

namespace detail {

template <class X>
using ScalarElement =
    std::conditional_t<CppNumber<X>, X, std::conditional_t<std::same_as<X, Index>, i64, f64>>;

template <class X>
auto to_value(const X& x) {
  if constexpr (Tensorlike<X>) {
    return ValueFor<X>(x);
  } else {
    return Value<ScalarElement<X>>(x);
  }
}

// The integer arithmetic of an Index, as in C++. A divisor must be positive.
Index add(const Index& a, const Index& b);
Index subtract(const Index& a, const Index& b);
Index multiply(const Index& a, const Index& b);
Index divide(const Index& a, const Index& b);
Index fmod(const Index& a, const Index& b);
Index floor_divide(const Index& a, const Index& b);
Index remainder(const Index& a, const Index& b);
Index minimum(const Index& a, const Index& b);
Index maximum(const Index& a, const Index& b);

}  // namespace detail
}  // namespace sinter

// Without this, a qualified call would leave slices with the variables, where Views go with the elements.
namespace std {
template <class T, sinter::i64... E>
void swap(sinter::Value<T, E...>& a, sinter::Value<T, E...>& b) {
  a.swap(b);
}
}  // namespace std
