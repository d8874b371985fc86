#pragma once

#include "sinter/dsl/jit/function.h"

namespace sinter {

/// A function that `SINTER_EXPORT` has named.
struct Export {
  std::string name;
  std::function<codegen::Graph()> trace;  ///< Throws `Error`.
};

/// All of those in the program, in the order of their definition within each file.
std::vector<Export>& exports();

namespace detail {

/// Gives the graph's parameters the names in a text such as `x, gain -> y`. `leaves` says how many inputs
/// each argument became; those of a tree are numbered.
void name_parameters(codegen::Graph& graph, std::string_view names, const std::vector<int>& leaves);

template <class P>
auto exported_argument(std::remove_cvref_t<P>& blank) {
  if constexpr (std::is_lvalue_reference_v<P> && !std::is_const_v<std::remove_reference_t<P>>) {
    return InOut<P>{blank};
  } else {
    return blank;
  }
}

template <class F, class... P>
codegen::Graph trace_export(const std::string& name, std::string_view names, F function,
                            std::tuple<P...>* /*tag*/) {
  std::tuple<std::remove_cvref_t<P>...> blanks;
  return std::apply(
      [&](auto&... blank) {
        codegen::Graph graph = trace_function(name, function, exported_argument<P>(blank)...).first.graph;
        [[maybe_unused]] const auto count = [](const auto& tree) {
          int leaves = 0;
          for_each_leaf(tree, [&](const auto&) { ++leaves; });
          return leaves;
        };
        name_parameters(graph, names, {count(blank)...});
        return graph;
      },
      blanks);
}

/// The function is made only when it is traced, so that its errors come from `main`.
template <class Make>
bool add_export(const char* name, const char* names, Make make) {
  using Declared = DeclaredParameters<decltype(make())>;
  static_assert(
      requires { typename Declared::type; },
      "sinter: an exported function must declare its parameters as Value or Index, not auto");
  exports().push_back(
      {name,
       [=] { return trace_export(name, names, make(), static_cast<typename Declared::type*>(nullptr)); }});
  return true;
}

}  // namespace detail
}  // namespace sinter

/// In a source of `sinter_add_kernels`, compiles a function into a C function called `name`.
///
///   SINTER_EXPORT(scale, "x, gain -> y", [](Value<float, dyn, 768> x, Value<float, 768> gain) { return x *
///   gain; });
///
/// A `Value&` is an inout, and an `Index` is an i64 of rank 0.
#define SINTER_EXPORT(name, names, ...)                     \
  [[maybe_unused]] static const bool sinter_export_##name = \
      ::sinter::detail::add_export(#name, names, [] { return __VA_ARGS__; })
