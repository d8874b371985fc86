#pragma once

#include "sinter/codegen/plan/explain.h"
#include "sinter/dsl/jit/tracing.h"

namespace sinter {
namespace detail {

/// The programs of one function, which its copies share.
struct Programs : Cache {
  Programs() = default;
  Programs(const Programs&) = delete;
  Programs& operator=(const Programs&) = delete;
  ~Programs() { clear(); }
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
    return prepare(&detail::Routine::general, context, &options, arguments...);
  }
  template <class... A>
    requires(!std::same_as<A, RunOptions> && ...)
  [[nodiscard]] Program compile(Context& context, const A&... arguments) const {
    return prepare(&detail::Routine::general, context, Context::current_options(), arguments...);
  }

  /// A program for just the extents and strides of these arguments.
  template <class... A>
  [[nodiscard]] Program specialise(Context& context, const RunOptions& options, const A&... arguments) const {
    return prepare(&detail::Routine::exact, context, &options, arguments...);
  }
  template <class... A>
    requires(!std::same_as<A, RunOptions> && ...)
  [[nodiscard]] Program specialise(Context& context, const A&... arguments) const {
    return prepare(&detail::Routine::exact, context, Context::current_options(), arguments...);
  }

  /// The graph that a call would compile. `codegen::to_text` gives its `.sir` form.
  template <class... A>
  [[nodiscard]] codegen::Graph graph(const A&... given) const {
    return gathered(
        Context::current(), nullptr,
        [](const detail::Routine& routine, const detail::Arguments& arguments) {
          return routine.graph_for(arguments);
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

  /// Calls `use` with the routine for these arguments, and their gathered form.
  template <class Use, class... A>
  auto gathered(const Context& context, const RunOptions* options, Use use, const A&... given) const {
    detail::RoomCounter room;
    detail::gather_inputs(room, given...);
    if (!detail::fits_stack(room)) throw Error(detail::kTooManyArguments);
    detail::Arguments arguments = SINTER_STACK_ARGUMENTS(room);
    detail::gather_inputs(arguments, given...);
    const auto trace = [&] { return detail::trace_function("function", shared_->function, given...).first; };
    const detail::Recipe recipe{&detail::signature_tag<detail::SignatureOf<A>...>, &trace,
                                [](const void* subject, const detail::Arguments&, bool) {
                                  return (*static_cast<decltype(&trace)>(subject))();
                                }};
    std::shared_ptr<detail::Routine> keeper;
    return use(shared_->programs.find(arguments, recipe, context, options, keeper), arguments);
  }

  template <class Method, class... A>
  Program prepare(Method method, Context& context, const RunOptions* options, const A&... given) const {
    return gathered(
        context, options,
        [&](detail::Routine& routine, const detail::Arguments& arguments) {
          return Program((routine.*method)(arguments, context, options), *routine.key.traced, arguments,
                         context);
        },
        detail::stored(given)...);
  }

  template <class... A>
  auto call(const A&... given) const {
    using Values = detail::TracedResult<F, A...>;
    return gathered(
        Context::current(), Context::current_options(),
        [&](detail::Routine& routine, const detail::Arguments& arguments) {
          detail::prepare_writes(given...);
          const detail::Traced& traced = *routine.key.traced;
          auto results =
              map_leaves<Tensor>(*static_cast<const Values*>(traced.results.get()),
                                 []<class V>(const V&) { return TensorFor<V>(detail::Shapeless()); });
          auto** elements = SINTER_STACK_ARRAY(detail::Elements*, traced.graph.outputs.size());
          std::size_t count = 0;
          for_each_leaf(results, [&](auto& result) { elements[count++] = &result.elements(); });
          detail::run_call(routine, arguments, {elements, count});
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
