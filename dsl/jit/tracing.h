// Calling a function on handles: to make a graph of it, or to add it to the caller's.
#pragma once

#include <functional>

#include "sinter/dsl/jit/program.h"
#include "sinter/dsl/typed/conversion.h"

namespace sinter::detail {

template <class R, class... P>
std::tuple<P...>* parameters_of(std::function<R(P...)>*);

/// A `std::tuple` of the parameter types of a callable that is not generic.
template <class F>
struct DeclaredParameters {};
template <class F>
  requires requires(F f) { std::function(f); }
struct DeclaredParameters<F> {
  using type = std::remove_pointer_t<decltype(parameters_of(
      static_cast<decltype(std::function(std::declval<F>()))*>(nullptr)))>;
};
/// A wrapper, which must be generic, passes on those of what it wraps as `using Wrapped = ...`.
template <class F>
  requires requires { typename F::Wrapped; }
struct DeclaredParameters<F> : DeclaredParameters<typename F::Wrapped> {};

/// What a function sees in place of one leaf of its arguments.
template <class X>
auto trace_leaf(const X& leaf, Inputs& inputs) {
  if constexpr (kIsConstant<X>) {
    return ValueFor<X>(inputs.constant(*leaf.body()));
  } else if constexpr (Tensorlike<X>) {
    return ValueFor<X>(inputs.tensor(TypeOf<X>::type, TypeOf<X>::extents));
  } else if constexpr (std::same_as<X, bool>) {
    return Value<bool>(inputs.tensor(Type::boolean, {}));
  } else if constexpr (Position<X>) {
    return Index(inputs.index(), kIsWideUnsigned<X>);
  } else {
    return Number(inputs.tensor(Type::f64, {}));
  }
}

template <class X>
const auto& tree_of(const X& argument) {
  if constexpr (kIsInOut<X>) {
    return argument.tree;
  } else {
    return argument;
  }
}

template <class X>
auto trace_argument(const X& argument, Inputs& inputs) {
  return map_leaves<Value>(tree_of(argument), [&](const auto& leaf) { return trace_leaf(leaf, inputs); });
}

template <class X>
using TracedArgument = decltype(trace_argument(std::declval<const X&>(), std::declval<Inputs&>()));

/// The type in which parameter `K` is held. A `Value&` binds only to its own static extents.
template <class F, std::size_t K, class Traced>
struct Parameter {
  using type = Traced;
};
template <class F, std::size_t K, class Traced>
  requires Tensorlike<std::tuple_element_t<K, typename DeclaredParameters<F>::type>>
struct Parameter<F, K, Traced> {
  using type = ValueFor<std::tuple_element_t<K, typename DeclaredParameters<F>::type>>;
};

template <class Tree>
codegen::Arrays arrays_of(const Tree& tree) {
  codegen::Arrays arrays;
  for_each_leaf(tree, [&](const auto& leaf) { arrays.push_back(leaf.array()); });
  return arrays;
}

/// All of an argument but the elements of its tensors: its variables, its integers, the sizes of its vectors
/// and the plain fields of its structs. No run can change these.
struct Structure {
  template <class Tree>
  explicit Structure(const Tree& tree) {
    for_each_leaf(
        tree,
        [&]<class X>(const X& leaf) {
          if constexpr (std::same_as<X, Index>) {
            integers.push_back(leaf.bits());
          } else {
            variables.push_back(leaf.handle().identity());
          }
        },
        [&]<class X>(const X& field) {
          words.resize(words.size() + kWordsFor<X>);
          write_key(field, &words.back() + 1 - kWordsFor<X>);
        });
  }
  friend bool operator==(const Structure&, const Structure&) = default;

  std::vector<const void*> variables;
  codegen::Indices integers;
  std::vector<i64> words;
};

/// Makes writes to a parameter throw, unless its argument is an inout.
template <class Argument, class Tree>
Structure protect(const Tree& parameter, int position) {
  for_each_leaf(parameter, [&]<class X>(const X& leaf) {
    if constexpr (!kIsInOut<Argument> && !std::same_as<X, Index>) leaf.handle().forbid_writes(position);
  });
  return Structure(parameter);
}

/// The trace's inputs, as the parameters of a function took them.
class TracedParameters {
 public:
  explicit TracedParameters(const Inputs& inputs);

  /// Before the call, for each in turn. `first` is the position of its first input.
  template <class Argument, class Tree>
  void add(const Argument& argument, const Tree& parameter, int first) {
    const int position = static_cast<int>(before_.size());
    std::vector<bool> is_constant;
    const auto note = [&]<class X>(const X&) { is_constant.push_back(kIsConstant<X>); };
    for_each_leaf(tree_of(argument), note);
    for_each_leaf(parameter, [&, next = is_constant.begin(), input = first]<class X>(const X& leaf) mutable {
      if (*next++) return;
      if constexpr (ValueHandle<X>) watch(leaf.handle(), input, position);
      ++input;
    });
    before_.push_back({protect<Argument>(parameter, position), first, {}});
    if constexpr (kIsInOut<Argument>) before_.back().arrays = arrays_of(parameter);
  }

  /// As soon as it returns, because looking at the inouts is no use of them by the function.
  void stop_watching();
  /// After that. Records the updates of an inout, and throws if a write would be lost.
  template <class Argument, class Tree>
  void finish(const Tree& parameter, int position) {
    if constexpr (kIsInOut<Argument>) {
      record_updates(position, Structure(parameter), arrays_of(parameter));
    } else if (Structure(parameter) != before_[position].structure) {
      throw_not_inout(position);
    }
  }

  /// Throws if the function has no effect at all.
  Traced into_traced(std::shared_ptr<const void> results, bool returns_void) &&;

 private:
  struct Before {
    Structure structure;
    int first;
    codegen::Arrays arrays;
  };

  static void watch(const Handle& handle, int input, int position);
  void record_updates(int position, const Structure& structure, const codegen::Arrays& after);

  const Inputs& inputs_;
  std::vector<Before> before_;
  std::vector<InputUse> uses_;
  bool has_inouts_ = false;
};

void add_output(Array value);

/// The result of a function, with a Value for each leaf. Each becomes an output.
template <class Result>
auto trace_result(const Result& result) {
  return map_leaves<Value>(result, []<class X>(const X& leaf) {
    static_assert(Tensorlike<X> || Scalarlike<X>, "sinter: a jit function returns Values, or a tree of them");
    const auto value = to_value(leaf);
    add_output(value.array());
    return value;
  });
}

/// Calls a function on handles that stand for `arguments`. Gives the trace, and as a second value that is
/// only good for its type, the tree of results.
template <class F, class... A>
auto trace_function(std::string name, F& function, const A&... arguments) {
  return [&]<std::size_t... K>(std::index_sequence<K...>) {
    Trace trace(std::move(name));
    Inputs inputs;
    [[maybe_unused]] std::array<int, sizeof...(A)> firsts{};
    std::tuple<typename Parameter<F, K, TracedArgument<A>>::type...> parameters{
        (firsts[K] = std::ssize(inputs.sources()), trace_argument(arguments, inputs))...};
    TracedParameters watched(inputs);
    (watched.add(arguments, std::get<K>(parameters), firsts[K]), ...);

    const auto call = [&] {
      static_assert(
          requires { function(std::get<K>(parameters)...); },
          "sinter: the function cannot be called with these arguments; tensors come as Value, "
          "integers as Index and floating-point numbers as Number");
      if constexpr (std::is_void_v<decltype(function(std::get<K>(parameters)...))>) {
        function(std::get<K>(parameters)...);
        return std::tuple();
      } else {
        return trace_result(function(std::get<K>(parameters)...));
      }
    };
    const auto results = std::make_shared<const decltype(call())>(call());
    watched.stop_watching();
    (watched.finish<A>(std::get<K>(parameters), K), ...);
    constexpr bool returns_void = std::is_void_v<decltype(function(std::get<K>(parameters)...))>;
    return std::pair(std::move(watched).into_traced(results, returns_void), results.get());
  }(std::index_sequence_for<A...>());
}

template <class F, class... A>
using TracedResult = std::remove_cvref_t<
    decltype(*trace_function("", std::declval<F&>(), std::declval<const A&>()...).second)>;

/// A Constant traces like a Tensor but is no input, and a u64 is an Index that must be checked.
template <class X>
using SignatureOf = std::conditional_t<Tensorlike<X> || kIsInOut<X> || Scalarlike<X>,
                                       std::tuple<TracedArgument<X>, std::bool_constant<kIsInOut<X>>,
                                                  std::bool_constant<kIsConstant<X> || kIsWideUnsigned<X>>>,
                                       X>;

/// Its address is the same for all argument types that trace alike.
template <class... Traced>
inline char signature_tag;

template <class X>
constexpr bool holds_values() {
  if constexpr (kIsInOut<X>) {
    return holds_values<std::remove_cvref_t<decltype(X::tree)>>();
  } else if constexpr (kIsArray<X> || kIsVector<X>) {
    return holds_values<typename X::value_type>();
  } else if constexpr (kIsTuple<X>) {
    return []<std::size_t... K>(std::index_sequence<K...>) {
      return (holds_values<std::remove_cvref_t<std::tuple_element_t<K, X>>>() || ...);
    }(std::make_index_sequence<std::tuple_size_v<X>>());
  } else if constexpr (TensorStruct<X>) {
    return std::same_as<X, decltype(rebind<Value>(static_cast<const X*>(nullptr)))>;
  } else {
    return kIsValue<X> || std::same_as<X, Number>;
  }
}

/// An argument of a call within a trace.
template <class X>
auto pass_traced(const X& argument) {
  return map_leaves<Value>(tree_of(argument), []<class Leaf>(const Leaf& leaf) {
    if constexpr (Tensorlike<Leaf> || std::same_as<Leaf, bool>) {
      return to_value(leaf);
    } else {
      return std::conditional_t<Position<Leaf>, Index, Number>(leaf);
    }
  });
}

template <class X>
concept HasHandle = ValueHandle<X> || std::same_as<X, Number>;
template <class X>
inline constexpr Extents kExtentsOf{};
template <Tensorlike X>
inline constexpr Extents kExtentsOf<X> = TypeOf<X>::extents;

/// Makes the Values of a parameter show those of its argument, so that arguments that overlap see each other.
template <class Argument, class Tree>
Structure link_parameter(const Argument& argument, const Tree& parameter, int position) {
  std::vector<std::pair<const Handle*, Extents>> sources;
  for_each_leaf(tree_of(argument), [&]<class X>(const X& leaf) {
    sources.emplace_back();
    if constexpr (HasHandle<X>) sources.back() = {&leaf.handle(), kExtentsOf<X>};
  });
  for_each_leaf(parameter, [next = sources.begin()]<class X>(const X& leaf) mutable {
    [[maybe_unused]] const auto [handle, extents] = *next++;
    if constexpr (HasHandle<X>) {
      if (handle != nullptr) leaf.handle().stand_for(*handle, extents, kExtentsOf<X>);
    }
  });
  return protect<Argument>(parameter, position);
}

/// Calls a function within a trace, with the meaning that a call on tensors has.
template <class F, class... A, std::size_t... K>
auto call_traced(F& function, std::index_sequence<K...> /*positions*/, const A&... arguments) {
  std::tuple<typename Parameter<F, K, decltype(pass_traced(arguments))>::type...> passed{
      pass_traced(arguments)...};
  const std::array<Structure, sizeof...(A)> before{link_parameter(arguments, std::get<K>(passed), K)...};
  const auto finish = [&]<class X>(const X& argument, const auto& parameter, int position) {
    if (Structure(parameter) == before[position]) return;
    if constexpr (kIsInOut<X>) {
      argument.tree = parameter;
    } else {
      throw_not_inout(position);
    }
  };
  if constexpr (std::is_void_v<decltype(std::apply(function, passed))>) {
    std::apply(function, passed);
    (finish(arguments, std::get<K>(passed), K), ...);
  } else {
    auto result = std::apply(function, passed);
    for_each_leaf(result, []<class X>(const X& leaf) {
      if constexpr (ValueHandle<X>) leaf.handle().detach();
    });
    (finish(arguments, std::get<K>(passed), K), ...);
    return result;
  }
}

}  // namespace sinter::detail
