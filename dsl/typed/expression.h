// Expression templates. One `call` serves both faces of an operation: on Tensors it builds a tree, and on
// Values it adds that tree to the graph at once.
#pragma once

#include "sinter/dsl/engine/part.h"
#include "sinter/dsl/typed/leaves.h"

namespace sinter {
namespace detail {

template <std::size_t K, class X>
struct Held {
  X operand;
};

/// Calls a function from a constructor, whose braces evaluate its arguments in order.
template <auto& Function, class Result>
struct InOrder {
  template <class... A>
  explicit InOrder(A&&... arguments) : result(Function(std::forward<A>(arguments)...)) {}

  Result result;
};

// g++ takes an operand that has no members for an uninitialised one.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
template <auto& Function, class Positions, class... X>
struct NodeOf;
template <auto& Function, std::size_t... K, class... X>
struct NodeOf<Function, std::index_sequence<K...>, X...> : Held<K, X>... {
  static constexpr Needs kNeeds = (Needs() + ... + X::kNeeds);

  [[gnu::always_inline]] void gather([[maybe_unused]] Arguments& arguments) const {
    (Held<K, X>::operand.gather(arguments), ...);
  }
  [[gnu::cold]] auto lower([[maybe_unused]] Inputs* inputs) const {
    using Result = decltype(Function(Held<K, X>::operand.lower(inputs)...));
    return InOrder<Function, Result>{Held<K, X>::operand.lower(inputs)...}.result;
  }
};
#pragma GCC diagnostic pop

/// A function of the untyped library, and its arguments.
template <auto& Function, class... X>
using Node = NodeOf<Function, std::index_sequence_for<X...>, X...>;

/// A node that makes an argument of an operation, such as a shape, out of several leaves.
template <class S, auto& Function, class... X>
struct Group : Node<Function, X...> {
  using Static = S;
};

template <auto& Function, class S = Unknown, class... A>
Group<S, Function, Leaf<A>...> group(A&&... arguments) {
  return {{{Leaf<A>(std::forward<A>(arguments))}...}};
}

template <class T>
struct Construct {
  template <class... A>
  T operator()(A&&... arguments) const {
    return T{std::forward<A>(arguments)...};
  }
};
template <class T>
inline constexpr Construct<T> construct;

template <class... S>
struct Several {
  static constexpr std::array<Spec, sizeof...(S)> value = {kStatic<S>...};
};

/// Tensors, as the `Arrays` of the untyped library.
template <class... X>
auto several(X&&... x) {
  return group<construct<codegen::Arrays>, Several<typename Leaf<X>::Static...>>(std::forward<X>(x)...);
}

/// A node whose result is a tensor. It is how an expression holds a temporary one.
template <class Type, auto& Function, class... X>
struct Operation : Node<Function, X...> {
  using tensor_type = Type;
  using Static = Type;

  [[gnu::cold]] Array lower(Inputs* inputs) const {
    return conform(Node<Function, X...>::lower(inputs), Type::extents);
  }
};

template <class O>
class PartOf final : public Part {
 public:
  explicit PartOf(const O& operation) : Part(&kind, O::kNeeds.room), operation_(operation) {}

 private:
  static inline char kind;

  void gather_operands(Arguments& arguments) const override { operation_.gather(arguments); }
  [[nodiscard]] Array lower_operands(Inputs* inputs) const override { return operation_.lower(inputs); }

  O operation_;
};

/// How an expression holds a named one.
template <class Type, bool NamesTensors>
struct NamedLeaf {
  using Static = Type;
  static constexpr Needs kNeeds{.room = Part::kUse, .names_tensors = NamesTensors, .has_parts = true};

  template <Tensorlike X>
  explicit NamedLeaf(const X& expression) : part(expression.part()) {}
  void gather(Arguments& arguments) const { part->gather(arguments); }
  Array lower(Inputs* inputs) const { return part->lower(inputs); }

  std::shared_ptr<const Part> part;
};

}  // namespace detail

/// A computation that has not been run. It runs each time it is assigned, printed or asked for an element, on
/// the values that its operands had when it was made, whatever Sinter has written to them since.
template <class Type, auto& Function, class... X>
class [[nodiscard]] Expression : public detail::Operation<Type, Function, X...> {
 public:
  using value_type = typename Type::value_type;
  using is_expression = void;
  using Operation = detail::Operation<Type, Function, X...>;

  template <class... A>
  explicit Expression(std::in_place_t /*tag*/, A&&... operands)
      : Operation{{{X(std::forward<A>(operands))}...}} {}
  Expression(const Expression& other) : Operation(other), part_(other.part()) {}
  Expression(Expression&&) noexcept = default;
  Expression& operator=(const Expression&) =
      delete;  // sinter: to assign again, declare a Tensor or Value, not auto
  ~Expression() = default;

  template <detail::Subscript... S>
  auto operator()(const S&... subscripts) const&;  // In slicing.h.
  template <detail::Subscript... S>
  auto operator()(const S&... subscripts) &&;

  // These evaluate all of it.
  [[nodiscard]] auto eval() const { return typename Type::template as<Tensor>(*this); }
  [[nodiscard]] value_type item() const { return eval().item(); }
  template <std::integral... I>
  [[nodiscard]] value_type at(I... indices) const {
    return eval().at(indices...);
  }
  /// So that `if (all(x > 0))` works.
  template <std::same_as<bool> B>
    requires std::same_as<Type, TensorType<bool>>
  operator B() const {
    return item();
  }

  [[nodiscard]] static constexpr int rank() { return Type::rank; }
  /// What the expressions that use this one, or a copy of it, share.
  [[nodiscard]] const std::shared_ptr<const detail::Part>& part() const {
    return part_.get([this] { return std::make_shared<detail::PartOf<Operation>>(*this); });
  }

 private:
  detail::PartSlot part_;
};

template <class T, i64... E, auto& Function, class... X>
Tensor(const Expression<TensorType<T, E...>, Function, X...>&) -> Tensor<T, E...>;
template <class T, i64... E, auto& Function, class... X>
Value(const Expression<TensorType<T, E...>, Function, X...>&) -> Value<T, E...>;

namespace detail {

template <class Type, auto& Function, class... X>
struct LeafTrait<Expression<Type, Function, X...>> {
  using type = Operation<Type, Function, X...>;
};

template <class X>
concept IsExpression = requires { typename std::remove_cvref_t<X>::is_expression; };

template <IsExpression X>
struct LeafOf<X&> {
  using type = NamedLeaf<TypeOf<X>, X::kNeeds.names_tensors>;
};

template <class X>
auto lower_in_trace(const X& leaf) {
  static_assert(!X::kNeeds.names_tensors,
                "sinter: a captured Tensor or View cannot meet a Value; wrap it in constant() or pass it as "
                "an argument");
  return leaf.lower(nullptr);
}

template <class T, class X>
ops::Operand trace_operand(const X& x) {
  return lower_in_trace(Leaf<decltype(operand<T>(x))>(operand<T>(x)));
}

template <class T, class X>
Array trace_array(const X& x) {
  if constexpr (Tensorlike<X>) {
    return lower_in_trace(Leaf<const X&>(x));
  } else {
    return ops::as_array(Trace::current().builder(), trace_operand<T>(x), type_of<T>);
  }
}

/// Applies a function of the untyped library, whose result has the given type.
template <auto& Function, class Type, class... A>
[[nodiscard]] auto call_as(A&&... arguments) {
  using Result = Expression<Type, Function, Leaf<A>...>;
  if constexpr ((Leaf<A>::kNeeds.traced || ...)) {
    return typename Type::template as<Value>(
        lower_in_trace(Result(std::in_place, std::forward<A>(arguments)...)));
  } else {
    return Result(std::in_place, std::forward<A>(arguments)...);
  }
}

/// The same, with a constexpr rule that works out the type from the same arguments.
template <auto& Function, auto& Rule, class... A>
[[nodiscard]] auto call(A&&... arguments) {
  return call_as<Function, typename Deduce<Rule, typename Leaf<A>::Static...>::type>(
      std::forward<A>(arguments)...);
}

}  // namespace detail
}  // namespace sinter

/// Keeps the declarations of operations short.
#define SINTER_FORWARD(x) static_cast<decltype(x)&&>(x)
