// Evaluating an expression. Each assignment statement finds its programs through a static cache of its own.
#pragma once

#include <algorithm>

#include "sinter/codegen/plan/explain.h"
#include "sinter/dsl/engine/statement.h"
#include "sinter/dsl/typed/slicing.h"

namespace sinter {
namespace detail {

template <class To, bool Resizes, class X>
struct AssignmentOf {
  static_assert(!X::kNeeds.traced,
                "sinter: a Value cannot be stored in a Tensor or View; return it, or use inout");

  static void gather(const void* expression, Arguments& arguments) {
    static_cast<const X*>(expression)->gather(arguments);
  }
  static Array lower(const void* expression, Inputs& inputs) {
    return ops::as_array(Trace::current().builder(), static_cast<const X*>(expression)->lower(&inputs),
                         To::type);
  }

  static constexpr Room kRoom = X::kNeeds.room + Room{1, 1, 1};
  static inline constinit Cache cache;
  static constexpr Assignment kAssignment{To::type, To::extents, Resizes, kRoom, &cache, gather, lower};

  static void run(const X& expression, bool is_last_use, const sinter_tensor& destination, const Memory* memory,
                  Elements* resizable) {
    const Statement statement{kAssignment, &expression, is_last_use, destination, memory, resizable};
    if constexpr (X::kNeeds.has_parts) {
      gather_and_run(statement);
    } else {
      const sinter_tensor* tensors[kRoom.tensors];
      sinter_tensor descriptors[kRoom.descriptors];
      i64 words[kRoom.words];
      Arguments arguments{tensors, descriptors, words};
      statement.start_gathering(arguments);
      expression.gather(arguments);
      run_statement(statement, arguments);
    }
  }
};

/// An expression by reference, and anything else as its leaf.
template <class T, class X>
decltype(auto) as_leaf(const X& x) {
  if constexpr (IsExpression<X>) {
    return static_cast<const typename X::Operation&>(x);
  } else {
    return Leaf<decltype(operand<T>(x))>(operand<T>(x));
  }
}

template <class To, bool Resizes, class X>
void evaluate(X&& source, const sinter_tensor& destination, const Memory* memory, Elements* resizable) {
  const auto& leaf = as_leaf<typename To::value_type>(source);
  constexpr bool is_last_use = !IsExpression<X> || std::same_as<X, std::remove_cvref_t<X>>;
  AssignmentOf<To, Resizes, std::remove_cvref_t<decltype(leaf)>>::run(leaf, is_last_use, destination, memory,
                                                                      resizable);
}

template <class To, class X>
void assign(Elements& destination, X&& source) {
  using T = typename To::value_type;
  if constexpr (CppNumber<X>) {
    if (T* elements = static_cast<T*>(destination.tensor.data)) {
      const T value(operand<T>(source).value);
      before_write(destination);
      std::fill_n(elements, element_count(shape_of(destination.tensor)), value);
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
      evaluate<To, true>(std::forward<X>(source), destination.tensor, destination.memory.get(), &destination);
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
  const sinter_tensor& written = destination.descriptor();
  if constexpr (CppNumber<X> && To::rank == 0) {
    using T = element_t<Destination>;
    const T value(operand<T>(source).value);
    before_write(written, destination.memory());
    *static_cast<T*>(written.data) = value;
  } else {
    if constexpr (Stored<X>) {
      if (try_copy(source.descriptor(), written, destination.memory())) return;
    }
    evaluate<To, false>(std::forward<X>(source), written, destination.memory(), nullptr);
  }
}

}  // namespace detail

/// What the compiler makes of an expression, at one of the stages graph, fused, schedule, loops, llvm, asm
/// and dot. The target is that of the current context unless one is named.
template <Tensorlike X>
[[nodiscard]] std::string explain(const X& expression, std::string_view stage = "fused",
                                  const std::string& target = {}) {
  const auto& leaf = detail::as_leaf<element_t<X>>(expression);
  using Assignment = detail::AssignmentOf<TypeOf<X>, true, std::remove_cvref_t<decltype(leaf)>>;
  const sinter_tensor destination{.rank = -1};
  return codegen::explain(detail::statement_graph({Assignment::kAssignment, &leaf, false, destination}), stage,
                          target.empty() ? Context::current().options().target : target);
}

}  // namespace sinter
