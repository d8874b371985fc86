// Evaluating an expression. Each assignment statement finds its programs through a static cache of its own.
#pragma once

#include <algorithm>

#include "sinter/codegen/plan/explain.h"
#include "sinter/dsl/jit/run.h"
#include "sinter/dsl/typed/slicing.h"

namespace sinter {
namespace detail {

template <class To, bool Resizes, class X>
struct Statement {
  static Array lower(const void* expression, Inputs& inputs) {
    return ops::as_array(Trace::current().builder(), static_cast<const X*>(expression)->lower(&inputs),
                         To::type);
  }

  static constexpr Assignment kAssignment{To::type, To::extents, Resizes, lower};
  static constexpr Room kRoom = X::kNeeds.room + Room{1, 1, 1};
  static inline constinit Cache cache;

  static_assert(!X::kNeeds.traced,
                "sinter: a Value cannot be stored in a Tensor or View; return it, or use inout");

  struct Frame {
    Frame(const sinter_tensor& destination, const X& expression) : arguments{tensors, descriptors, words} {
      arguments.add_tensor(destination);
      arguments.has_views = !Resizes;
      expression.gather(arguments);
    }

    const sinter_tensor* tensors[kRoom.tensors];
    sinter_tensor descriptors[kRoom.descriptors];
    i64 words[kRoom.words];
    Arguments arguments;
  };

  static void run(const sinter_tensor& destination, TensorBody* body, const X& expression) {
    Frame frame(destination, expression);
    run_assignment(cache, kAssignment, &expression, frame.arguments, body);
  }
};

/// An expression by reference, and anything else as its leaf.
template <class T, class X>
decltype(auto) as_leaf(const X& x) {
  if constexpr (std::same_as<Leaf<X>, X> && Tensorlike<X>) {
    return x;
  } else {
    return Leaf<decltype(operand<T>(x))>(operand<T>(x));
  }
}

template <class To, bool Resizes, class X>
void evaluate(const sinter_tensor& destination, TensorBody* body, const X& source) {
  const auto& leaf = as_leaf<typename To::value_type>(source);
  Statement<To, Resizes, std::remove_cvref_t<decltype(leaf)>>::run(destination, body, leaf);
}

template <class To, class X>
void assign(TensorBody& destination, X&& source) {
  using T = typename To::value_type;
  if constexpr (CppNumber<X>) {
    T* elements = static_cast<T*>(destination.tensor.data);
    if (elements != nullptr) {
      std::fill_n(elements, element_count(shape_of(destination.tensor)), T(operand<T>(source).value));
    }
  } else {
    check_assignment<To, TypeOf<X>>();
    if constexpr (Stored<X>) {
      if (const sinter_tensor& elements = source.descriptor(); is_dense(elements)) {
        check_extents(elements, To::extents);
        return copy_dense(elements, destination);
      }
    }
    if constexpr (!Stored<X> || kIsView<std::remove_cvref_t<X>>) {
      evaluate<To, true>(destination.tensor, &destination, source);
    }
  }
}

template <class Destination, class X>
void write_through(const Destination& destination, X&& source) {
  using To = TypeOf<Destination>;
  static_assert(
      !kIsView<Destination> || requires { *destination.data() = *destination.data(); },
      "sinter: a View of const elements cannot be assigned to");
  check_update<To, X>();
  if constexpr (CppNumber<X> && To::rank == 0) {
    *destination.data() = operand<element_t<Destination>>(source).value;
  } else {
    if constexpr (Stored<X>) {
      if (try_copy(source.descriptor(), destination.descriptor())) return;
    }
    evaluate<To, false>(destination.descriptor(), nullptr, source);
  }
}

}  // namespace detail

/// What the compiler makes of an expression, at one of the stages graph, fused, schedule, loops, llvm, asm
/// and dot. The target is that of the current context unless one is named.
template <Tensorlike X>
[[nodiscard]] std::string explain(const X& expression, std::string_view stage = "fused",
                                  const std::string& target = {}) {
  const auto& leaf = detail::as_leaf<element_t<X>>(expression);
  using Statement = detail::Statement<TypeOf<X>, true, std::remove_cvref_t<decltype(leaf)>>;
  const sinter_tensor destination{.rank = -1};
  const typename Statement::Frame frame(destination, leaf);
  return codegen::explain(detail::assignment_graph(Statement::kAssignment, &leaf, frame.arguments), stage,
                          target.empty() ? Context::current().options().target : target);
}

}  // namespace sinter
