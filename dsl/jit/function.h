#pragma once

#include <functional>

#include "sinter/codegen/plan/explain.h"
#include "sinter/dsl/jit/program.h"
#include "sinter/dsl/typed/conversion.h"

namespace sinter {
namespace detail {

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
auto trace_argument(const X& argument, Inputs& inputs) {
  if constexpr (kIsInOut<X>) {
    return trace_argument(argument.tree, inputs);
  } else {
    return map_leaves<Value>(argument, [&](const auto& leaf) { return trace_leaf(leaf, inputs); });
  }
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

/// Makes inouts of the inputs from `first` on, which are argument `position`. Throws if none was written.
void record_updates(const Inputs& inputs, int position, int first, const codegen::Arrays& before,
                    const codegen::Arrays& after);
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
    const auto original = parameters;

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

    [[maybe_unused]] const auto record = [&]<class X>(const X*, int position, const auto& before,
                                                      const auto& after) {
      if constexpr (kIsInOut<X>) {
        record_updates(inputs, position, firsts[position], arrays_of(before), arrays_of(after));
      }
    };
    (record(&arguments, K, std::get<K>(original), std::get<K>(parameters)), ...);
    return std::pair(Traced{.graph = std::move(trace.builder()).finish(),
                            .sources = inputs.sources(),
                            .constants = inputs.constants(),
                            .results = results},
                     results.get());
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
  if constexpr (kIsInOut<X>) {
    return argument.tree;
  } else {
    return map_leaves<Value>(argument, []<class Leaf>(const Leaf& leaf) {
      if constexpr (Tensorlike<Leaf> || std::same_as<Leaf, bool>) {
        return to_value(leaf);
      } else {
        return std::conditional_t<Position<Leaf>, Index, Number>(leaf);
      }
    });
  }
}

/// Calls a function within a trace, on copies of its arguments, and assigns those of the inouts back.
template <class F, class... A, std::size_t... K>
auto call_traced(F& function, std::index_sequence<K...> /*positions*/, const A&... arguments) {
  std::tuple<typename Parameter<F, K, decltype(pass_traced(arguments))>::type...> passed{
      pass_traced(arguments)...};
  const auto assign_back = []<class X>(const X& argument, const auto& copy) {
    if constexpr (kIsInOut<X>) argument.tree = copy;
  };
  if constexpr (std::is_void_v<decltype(std::apply(function, passed))>) {
    std::apply(function, passed);
    (assign_back(arguments, std::get<K>(passed)), ...);
  } else {
    auto result = std::apply(function, passed);
    (assign_back(arguments, std::get<K>(passed)), ...);
    return result;
  }
}

/// Runs in the current context, into Tensors that have no shape yet.
void run_call(const Plan& plan, const Arguments& arguments, std::span<const Resizable> results);

/// The programs of one function, which its copies share.
struct Programs : Cache {
  Programs() = default;
  Programs(const Programs&) = delete;
  Programs& operator=(const Programs&) = delete;
  ~Programs() { clear(); }

  Program compile(const Arguments& arguments, const Recipe& recipe, Context& context,
                  const RunOptions* options);
  Program specialise(const Arguments& arguments, const Recipe& recipe, Context& context,
                     const RunOptions* options) const;
};

}  // namespace detail

/// What `jit` returns. Copies share their programs, and any threads may call one.
template <class F>
class Function {
 public:
  using Wrapped = F;

  explicit Function(F function) : shared_(std::make_shared<Shared>(std::move(function))) {}

  /// Runs in the current context, compiling first if need be, and returns Tensors. Throws `Error`.
  /// On Values, it adds to the caller's trace instead.
  template <class... A>
  auto operator()(const A&... arguments) const {
    if constexpr ((detail::holds_values<A>() || ...)) {
      return detail::call_traced(shared_->function, std::index_sequence_for<A...>(), arguments...);
    } else {
      return call(detail::stored(arguments)...);
    }
  }

  /// A program for any dynamic extents and numbers, with the context's scratch reserved for these.
  template <class... A>
  [[nodiscard]] Program compile(Context& context, const RunOptions& options, const A&... arguments) const {
    return prepare(&detail::Programs::compile, context, &options, arguments...);
  }
  template <class... A>
    requires(!std::same_as<A, RunOptions> && ...)
  [[nodiscard]] Program compile(Context& context, const A&... arguments) const {
    return prepare(&detail::Programs::compile, context, Context::current_options(), arguments...);
  }

  /// A program for just the extents and strides of these arguments.
  template <class... A>
  [[nodiscard]] Program specialise(Context& context, const RunOptions& options, const A&... arguments) const {
    return prepare(&detail::Programs::specialise, context, &options, arguments...);
  }
  template <class... A>
    requires(!std::same_as<A, RunOptions> && ...)
  [[nodiscard]] Program specialise(Context& context, const A&... arguments) const {
    return prepare(&detail::Programs::specialise, context, Context::current_options(), arguments...);
  }

  /// The graph that a call would compile. `codegen::to_text` gives its `.sir` form.
  template <class... A>
  [[nodiscard]] codegen::Graph graph(const A&... given) const {
    return gathered(
        [&](const detail::Arguments& arguments, const detail::Recipe& recipe) {
          return detail::graph_for(*shared_->programs.traced(arguments, recipe), arguments);
        },
        detail::stored(given)...);
  }

  /// What the compiler would make of a call, at one of the stages of `Program::explain`.
  template <class... A>
  [[nodiscard]] std::string explain(std::string_view stage, const A&... arguments) const {
    return codegen::explain(graph(arguments...), stage, Context::current().options().target);
  }

 private:
  struct Shared {
    explicit Shared(F callable) : function(std::move(callable)) {}

    F function;
    detail::Programs programs;
  };

  /// Calls `use` with the gathered arguments and the way to trace them.
  template <class Use, class... A>
  auto gathered(Use use, const A&... given) const {
    detail::RoomCounter room;
    detail::gather_inputs(room, given...);
    if (!detail::fits_stack(room)) throw Error(detail::kTooManyArguments);
    detail::Arguments arguments = SINTER_STACK_ARGUMENTS(room);
    detail::gather_inputs(arguments, given...);
    const auto trace = [&] { return detail::trace_function("function", shared_->function, given...).first; };
    return use(arguments, {&detail::signature_tag<detail::SignatureOf<A>...>, &trace,
                           [](const void* subject, const detail::Arguments&) {
                             return (*static_cast<decltype(&trace)>(subject))();
                           }});
  }

  template <class Method, class... A>
  Program prepare(Method method, Context& context, const RunOptions* options, const A&... given) const {
    return gathered(
        [&](const detail::Arguments& arguments, const detail::Recipe& recipe) {
          return (shared_->programs.*method)(arguments, recipe, context, options);
        },
        detail::stored(given)...);
  }

  template <class... A>
  auto call(const A&... given) const {
    using Values = detail::TracedResult<F, A...>;
    return gathered(
        [&](const detail::Arguments& arguments, const detail::Recipe& recipe) {
          std::shared_ptr<const detail::Variant> keeper;
          const detail::Variant& variant = shared_->programs.find(arguments, recipe, Context::current(),
                                                                  Context::current_options(), keeper);
          auto* bodies = SINTER_STACK_ARRAY(detail::Resizable, variant.traced->graph.outputs.size());
          std::size_t count = 0;
          auto results = map_leaves<Tensor>(*static_cast<const Values*>(variant.traced->results.get()),
                                            [&]<class V>(const V&) {
                                              TensorFor<V> result(detail::make_result_body());
                                              bodies[count++] = detail::resizable(result);
                                              return result;
                                            });
          detail::run_call(variant.plan, arguments, {bodies, count});
          if constexpr (!std::same_as<Values, std::tuple<>>) return results;
        },
        given...);
  }

  std::shared_ptr<Shared> shared_;
};

/// Makes a function of Values callable on tensors. It is traced once for each set of argument types, so its
/// loops and branches unroll and its captures freeze. Only `inout` arguments change.
template <class F>
Function<std::decay_t<F>> jit(F&& function) {
  return Function<std::decay_t<F>>(std::forward<F>(function));
}

}  // namespace sinter
