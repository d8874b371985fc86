#pragma once

#include "sinter/codegen/gradient/gradient.h"
#include "sinter/dsl/jit/function.h"
#include "sinter/dsl/jit/zip.h"

namespace sinter {
namespace detail {

/// The same tree with a new node for each leaf, so that its uses can be told from those of the original.
template <class Tree>
auto alias_leaves(const Tree& tree) {
  return map_leaves<Value>(tree, []<class X>(const X& leaf) {
    if constexpr (std::same_as<X, Index>) {
      return leaf;
    } else {
      return X(codegen::alias(leaf.array()));
    }
  });
}

template <class X>
concept FloatingLeaf = std::same_as<X, Number> || is_float(TypeOf<X>::type);

template <class Tree>
codegen::Arrays floating_arrays(const Tree& tree) {
  codegen::Arrays arrays;
  for_each_leaf(tree, [&]<class X>(const X& leaf) {
    if constexpr (FloatingLeaf<X>) arrays.push_back(leaf.array());
  });
  return arrays;
}

template <class F, bool WithValue, std::size_t... Chosen>
struct Differentiated {
  using Wrapped = F;

  template <class... A>
  auto operator()(A&... arguments) {
    static_assert(((Chosen < sizeof...(A)) && ...), "sinter: grad names an argument that the call lacks");
    return [&]<std::size_t... K>(std::index_sequence<K...>) {
      const auto prepare = []<bool IsChosen>(std::bool_constant<IsChosen>, auto& argument) -> decltype(auto) {
        if constexpr (IsChosen) {
          return alias_leaves(argument);
        } else {
          return (argument);
        }
      };
      std::tuple<decltype(prepare(std::bool_constant<is_chosen(K)>(), arguments))...> passed{
          prepare(std::bool_constant<is_chosen(K)>(), arguments)...};
      const std::tuple<std::tuple_element_t<Chosen, decltype(passed)>...> inputs{std::get<Chosen>(passed)...};
      return differentiate(to_value(std::apply(function, passed)), inputs);
    }(std::index_sequence_for<A...>());
  }

  F function;

 private:
  static constexpr bool is_chosen(std::size_t position) { return ((position == Chosen) || ...); }

  template <class Result, class Inputs>
  static auto differentiate(const Result& value, const Inputs& inputs) {
    static_assert(Result::rank() == 0 && FloatingLeaf<Result>,
                  "sinter: grad needs a function whose result is a floating scalar");
    for_each_leaf(inputs, []<class X>(const X&) {
      static_assert(!std::same_as<X, Index>, "sinter: grad cannot differentiate by an integer argument");
    });
    const codegen::Arrays found = codegen::gradients(value.array(), arrays_of(inputs));
    auto next = found.begin();
    auto all = map_leaves<Value>(inputs, [&]<class X>(const X&) { return X(*next++); });
    auto slopes = [&] {
      if constexpr (sizeof...(Chosen) == 1) {
        return std::get<0>(all);
      } else {
        return all;
      }
    }();
    if constexpr (WithValue) {
      return std::pair{value, slopes};
    } else {
      return slopes;
    }
  }
};

template <class Forward, class Backward>
struct WithGradient {
  using Wrapped = Forward;

  template <class... A>
  auto operator()(const A&... arguments) {
    using Result = decltype(to_value(forward(arguments...)));
    const Array result = codegen::alias(to_value(forward(arguments...)).array());
    const auto run_backward = [backward = backward, arguments...](Array slope) mutable {
      const auto slopes =
          map_leaves<Value>(backward(Result(slope), arguments...), [](const auto& x) { return to_value(x); });
      return arrays_of(slopes);
    };
    result.builder().set_gradient(result, {floating_arrays(std::tuple<A...>(arguments...)), run_backward});
    return Result(result);
  }

  Forward forward;
  Backward backward;
};

}  // namespace detail

/// The gradient of a function whose result is a floating scalar, as a function like those from `jit`.
/// It is by the first argument, and has that argument's structure; `grad<1>` is by the second, and `grad<0,
/// 2>` gives a tuple.
template <std::size_t First = 0, std::size_t... Others, class F>
auto grad(F function) {
  return jit(detail::Differentiated<F, false, First, Others...>{std::move(function)});
}

/// Gives a pair: the function's value, and what `grad` would.
template <std::size_t First = 0, std::size_t... Others, class F>
auto value_and_grad(F function) {
  return jit(detail::Differentiated<F, true, First, Others...>{std::move(function)});
}

/// A function that computes `forward(arguments...)`, which gives one tensor. Its gradient is
/// `backward(gradient_of_result, arguments...)`, which gives one for each floating tensor or number among the
/// arguments, in a tuple if there are several. What `forward` captures counts as constant.
template <class Forward, class Backward>
auto custom_gradient(Forward forward, Backward backward) {
  return jit(detail::WithGradient<Forward, Backward>{std::move(forward), std::move(backward)});
}

}  // namespace sinter
