// The arguments of operations, as an expression holds them. Each kind has
//
//   Static        what the operation's rule sees of it,
//   kNeeds        what it takes at run time,
//   gather        which adds it to the arguments of a run, and
//   lower         which gives the untyped library its form of it.
//
// `lower` gets null within a jit function, where numbers are literals and there can be no Tensors.
#pragma once

#include "sinter/dsl/engine/arguments.h"
#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/typed/deduction.h"
#include "sinter/dsl/typed/tensor.h"
#include "sinter/dsl/typed/value.h"

namespace sinter {
namespace detail {

struct Needs {
  Room room;
  bool names_tensors = false;  ///< Tensors or Views, which no trace can hold.
  bool traced = false;         ///< Values, which nothing but a trace can.
  bool has_parts = false;      ///< Named expressions, which take more room than their types tell.

  friend constexpr Needs operator+(Needs a, Needs b) {
    return {a.room + b.room, a.names_tensors || b.names_tensors, a.traced || b.traced, a.has_parts || b.has_parts};
  }
};

/// The `Static` of what rules know nothing about. It serves as an extent too.
struct Unknown {
  static constexpr StaticExtent value{0, false};
};

template <class Type, bool IsView>
struct TensorLeaf {
  using Static = Type;
  static constexpr Needs kNeeds{{1}, true};

  template <Stored X>
  explicit TensorLeaf(X&& x) : held(x.descriptor(), std::integral_constant<int, Type::rank>(), x.memory()) {
    if constexpr (IsView) held.own(std::forward<X>(x).owner());
  }
  explicit TensorLeaf(typename Type::template as<Tensor>&& x) : TensorLeaf(std::as_const(x)) {
    held.own(std::move(x).elements().memory);
  }

  void gather(Arguments& arguments) const {
    if (arguments.is_last_use) held.consume();
    arguments.add_tensor(held.tensor());
    arguments.has_views |= IsView;
  }
  Array lower(Inputs* inputs) const { return inputs->tensor(Type::type, Type::extents); }

  HeldTensor held;
};

template <class Type>
struct ConstantLeaf {
  using Static = Type;
  static constexpr Needs kNeeds{{0, 0, 1}};

  template <Tensorlike X>
  explicit ConstantLeaf(const X& constant) : body(constant.body()) {}
  void gather(Arguments& arguments) const { arguments.add_words(body->id); }
  Array lower(Inputs* inputs) const {
    return inputs != nullptr ? inputs->constant(*body) : lower_constant(*body);
  }

  std::shared_ptr<const ConstantBody> body;
};

/// Something that is in a graph already.
template <class S, class Lowered>
struct TracedLeaf {
  using Static = S;
  static constexpr Needs kNeeds{.traced = true};

  explicit TracedLeaf(Lowered given) : lowered(std::move(given)) {}
  template <ValueHandle X>
  explicit TracedLeaf(const X& value) : lowered(value.array()) {}
  const Lowered& lower(Inputs* /*inputs*/) const { return lowered; }

  Lowered lowered;
};

/// A number that meets tensors of `T`.
template <class T>
struct ScalarLeaf {
  using Static = TensorType<T>;
  /// The kernel does the rounding, so that the caller's floating-point mode has no say.
  using Held = std::conditional_t<is_float(type_of<T>), double, T>;
  static constexpr Needs kNeeds{{1, 1}};

  void gather(Arguments& arguments) const { arguments.add_number(value); }
  ops::Operand lower(Inputs* inputs) const {
    if (inputs == nullptr) return value;
    return ops::Scalar{ops::cast(inputs->tensor(type_of<Held>, {}), HalfFloat<T> ? Type::f32 : type_of<T>)};
  }

  Held value;
};

/// An extent or a position.
struct IntegerLeaf {
  using Static = Unknown;
  static constexpr Needs kNeeds{{1, 1}};

  void gather(Arguments& arguments) const { arguments.add_number(value); }
  IndexExpr lower(Inputs* inputs) const { return inputs != nullptr ? inputs->index() : value; }

  i64 value;
};

/// Plain data that shapes the graph, so each value of it has programs of its own.
template <class T>
struct Setting {
  using Static = Unknown;
  static constexpr Needs kNeeds{{0, 0, kWordsFor<T>}};

  void gather(Arguments& arguments) const { arguments.add_words(value); }
  const T& lower(Inputs* /*inputs*/) const { return value; }

  T value;
};
template <class T>
Setting(T) -> Setting<T>;

/// The base of what takes nothing at run time.
struct Stateless {
  using Static = Unknown;
  static constexpr Needs kNeeds{};

  void gather(Arguments& /*arguments*/) const {}
};

template <auto V>
struct Known : Stateless {
  using Static = Known;
  static constexpr auto value = V;

  auto lower(Inputs* /*inputs*/) const { return V; }
};

template <int... A>
struct AxisList : Stateless {
  using Static = AxisList;
  static constexpr std::array<int, sizeof...(A)> value = {A...};

  ops::Axes lower(Inputs* /*inputs*/) const { return {A...}; }
};

struct Absent : Stateless {
  static std::nullopt_t lower(Inputs* /*inputs*/) { return std::nullopt; }
};

struct TheBuilder : Stateless {
  static codegen::GraphBuilder& lower(Inputs* /*inputs*/) { return Trace::current().builder(); }
};

template <class X>
struct LeafTrait {
  using type = X;
};
template <class T, i64... E>
struct LeafTrait<Tensor<T, E...>> {
  using type = TensorLeaf<TensorType<T, E...>, false>;
};
template <class T, i64... E>
struct LeafTrait<View<T, E...>> {
  using type = TensorLeaf<TensorType<std::remove_const_t<T>, E...>, true>;
};
template <class T, i64... E>
struct LeafTrait<Constant<T, E...>> {
  using type = ConstantLeaf<TensorType<T, E...>>;
};
template <ValueHandle X>
struct LeafTrait<X> {
  using type = TracedLeaf<TypeOf<X>, Array>;
};

/// How an expression holds an `X`.
template <class X>
struct LeafOf : LeafTrait<std::remove_cvref_t<X>> {};
template <class X>
using Leaf = typename LeafOf<X>::type;

[[noreturn]] void throw_misfit(codegen::Wide value, Type type);

/// A tensor as it is, or a scalar that takes the type `T`.
template <class T, Tensorlike X>
X&& operand(X&& tensor) {
  return std::forward<X>(tensor);
}
template <class T, Scalarlike X>
auto operand(const X& scalar) {
  static_assert(is_float(type_of<T>) || Position<X>,
                "sinter: a floating scalar cannot meet an integer tensor; convert the tensor with cast<T>");
  if constexpr (std::same_as<X, Index>) {
    return TracedLeaf<TensorType<T>, ops::Operand>(scalar.expr());
  } else if constexpr (std::same_as<X, Number>) {
    return TracedLeaf<TensorType<T>, ops::Operand>(ops::Scalar{scalar.array()});
  } else {
    const auto held = static_cast<typename ScalarLeaf<T>::Held>(scalar);
    if constexpr (std::integral<T> && std::integral<X>) {
      if (codegen::Wide{held} != codegen::Wide{scalar}) throw_misfit(scalar, type_of<T>);
    }
    return ScalarLeaf<T>{held};
  }
}

template <class X>
inline constexpr bool kIsKnown = false;
template <i64 N>
inline constexpr bool kIsKnown<Known<N>> = true;

/// An integer, an `Index` or a `known<N>`.
template <class X>
concept Integerlike = Position<X> || kIsKnown<X>;

template <class X>
auto position(const X& x) {
  if constexpr (std::integral<X>) {
    return IntegerLeaf{to_bound(x)};
  } else if constexpr (std::same_as<X, Index>) {
    return TracedLeaf<Unknown, IndexExpr>(x.expr());
  } else if constexpr (std::same_as<X, Open>) {
    return Absent();
  } else {
    return x;
  }
}

}  // namespace detail

/// An integer argument that the C++ compiler knows, so the extents that follow from it are static.
template <i64 N>
inline constexpr detail::Known<N> known;

}  // namespace sinter
