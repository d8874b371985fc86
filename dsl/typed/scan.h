#pragma once

#include "sinter/dsl/typed/reductions.h"

namespace sinter {
namespace detail {

/// The step of a scan. Its type does not say what it has captured, so an expression traces it on each run, to
/// find the programs for the same arithmetic.
template <class Step>
struct StepLeaf {
  using Static = Unknown;
  static constexpr Needs kNeeds{{0, 0, 1}};

  void gather(Arguments& arguments) const {
    arguments.add_words(std::is_empty_v<decltype(Step::function)> ? 0 : step.fingerprint());
  }
  const Step& lower(Inputs* /*inputs*/) const { return step; }

  Step step;
};

/// A hash of the graph that a step builds.
std::size_t fingerprint_step(const ops::ScanStep& step, const std::vector<Type>& states,
                             const std::vector<Type>& elements);

template <class... T, std::size_t... K>
std::tuple<Value<T>...> typed_scalars(const codegen::Arrays& arrays,
                                      std::index_sequence<K...> /*positions*/) {
  return {Value<T>(arrays[K])...};
}

template <class F, bool Single, class States, class Elements>
struct UntypedStep;
template <class F, bool Single, class... S, class... X>
struct UntypedStep<F, Single, std::tuple<S...>, std::tuple<X...>> {
  codegen::Arrays operator()(const codegen::Arrays& states, const codegen::Arrays& elements) const {
    auto before = typed_scalars<S...>(states, std::index_sequence_for<S...>());
    auto now = typed_scalars<X...>(elements, std::index_sequence_for<X...>());
    const auto step = [&](auto& given) {
      return std::apply([&](auto&... x) { return function(given, x...); }, now);
    };
    const auto arrays = [](const auto&... next) { return codegen::Arrays{trace_array<S>(next)...}; };
    if constexpr (Single) {
      return arrays(step(std::get<0>(before)));
    } else {
      return std::apply(arrays, step(before));
    }
  }
  [[nodiscard]] std::size_t fingerprint() const {
    return fingerprint_step(*this, {type_of<S>...}, {type_of<X>...});
  }

  F function;
};

Array scan_history(const codegen::Arrays& initial, const codegen::Arrays& sequences, int axis,
                   const ops::ScanStep& step, int state);
Array scalar_array(const ops::Operand& scalar, Type type);

/// A scalar takes the type `T`.
template <class T, class X>
auto initial_state(const X& x) {
  if constexpr (Tensorlike<X>) {
    return Leaf<X>(x);
  } else {
    return group<scalar_array, TensorType<T>>(operand<T>(x), Known<type_of<T>>());
  }
}

namespace rules {

inline constexpr auto scan = [](Check& check, const auto& initial, const auto& sequences, int given,
                                auto /*step*/, int state) {
  StaticShape shape;
  for (const Spec& sequence : sequences) shape = broadcast(check, shape, sequence.shape);
  const StaticShape rest = reduce(check, shape, std::array{given}, false);
  for (const Spec& first : initial) broadcast_to(check, first.shape, rest);
  return Spec{initial[state].type, shape};
};

}  // namespace rules

/// A floating scalar beside integer sequences keeps its own type, and any other takes theirs.
template <class Initial, class T>
struct StateElement {
  using type = std::conditional_t<Position<Initial> || is_float(type_of<T>), T, ScalarElement<Initial>>;
};
template <Tensorlike Initial, class T>
struct StateElement<Initial, T> {
  using type = element_t<Initial>;
};

}  // namespace detail

/// The history of `state = step(state, elements...)` along an axis, after each step. The step works on Values
/// of rank 0, elementwise. With a tuple of initial states, it takes and gives tuples, and so does the scan.
///
///   scan<0>([](auto mean, auto x) { return 0.9 * mean + 0.1 * x; }, 0, samples)
template <int Axis = detail::kOnlyAxis, class F, class Initial, Tensorlike X, Tensorlike... Rest>
[[nodiscard]] auto scan(const F& step, const Initial& initial, const X& x, const Rest&... rest) {
  using namespace detail;
  constexpr bool single = !kIsTuple<Initial> && !kIsArray<Initial>;
  const auto history = [&]<int K, class... I>(Known<K> state, const I&... first) {
    using Step =
        UntypedStep<std::decay_t<F>, single, std::tuple<typename StateElement<I, element_t<X>>::type...>,
                    std::tuple<element_t<X>, element_t<Rest>...>>;
    return call<scan_history, rules::scan>(
        several(initial_state<typename StateElement<I, element_t<X>>::type>(first)...), several(x, rest...),
        AxisOf<X, Axis>(), StepLeaf<Step>{{step}}, state);
  };
  if constexpr (single) {
    return history(Known<0>(), initial);
  } else {
    return [&]<int... K>(std::integer_sequence<int, K...>) {
      const auto one = [&](auto state) { return history(state, std::get<K>(initial)...); };
      return std::tuple{one(Known<K>())...};
    }(std::make_integer_sequence<int, std::tuple_size_v<Initial>>());
  }
}

}  // namespace sinter
