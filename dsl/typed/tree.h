// Trees of tensors: tuples, pairs, arrays, vectors, and structs such as
//
//   template <template <class, std::int64_t...> class T>
//   struct Params { T<float, 784, 10> weight; T<float, 10> bias; };
#pragma once

#include <array>
#include <tuple>
#include <utility>
#include <vector>

#include "sinter/dsl/shape/tensor_type.h"

namespace sinter::detail {

template <class X>
inline constexpr bool kIsTuple = false;
template <class... X>
inline constexpr bool kIsTuple<std::tuple<X...>> = true;
template <class A, class B>
inline constexpr bool kIsTuple<std::pair<A, B>> = true;
template <class X>
inline constexpr bool kIsArray = false;
template <class X, std::size_t N>
inline constexpr bool kIsArray<std::array<X, N>> = true;
template <class X>
inline constexpr bool kIsVector = false;
template <class X>
inline constexpr bool kIsVector<std::vector<X>> = true;

template <template <class, i64...> class To, template <template <class, i64...> class> class S,
          template <class, i64...> class From>
S<To> rebind(const S<From>*);
template <template <class, i64...> class To, template <template <class, auto...> class> class S,
          template <class, i64...> class From>
S<To> rebind(const volatile S<From>*);  // Second best, where a compiler lets both match.

template <class X>
concept TensorStruct = std::is_aggregate_v<X> && requires(const X* x) { detail::rebind<Value>(x); };

/// Whether there is a tensor in it. Any other field of a struct is plain data, and is left alone.
template <class X>
inline constexpr bool kHoldsTensors = Tensorlike<X> || TensorStruct<X>;
template <class... X>
inline constexpr bool kHoldsTensors<std::tuple<X...>> = (kHoldsTensors<X> || ...);
template <class A, class B>
inline constexpr bool kHoldsTensors<std::pair<A, B>> = kHoldsTensors<A> || kHoldsTensors<B>;
template <class X, std::size_t N>
inline constexpr bool kHoldsTensors<std::array<X, N>> = kHoldsTensors<X>;
template <class X>
inline constexpr bool kHoldsTensors<std::vector<X>> = kHoldsTensors<X>;

inline constexpr std::size_t kMaxFields = 20;

template <std::size_t>
struct AnyField {
  template <class X>
  operator X() const;
};

template <class S, std::size_t... K>
constexpr std::size_t count_fields(std::index_sequence<K...> /*candidates*/) {
  if constexpr (sizeof...(K) == 0 || requires { S{AnyField<K>()...}; }) {
    return sizeof...(K);
  } else {
    return count_fields<S>(std::make_index_sequence<sizeof...(K) - 1>());
  }
}

/// A tuple of references. C++20 has no other way to them than a structured binding of the right length.
template <class S>
auto fields_of(S& object) {
  constexpr std::size_t count =
      count_fields<std::remove_const_t<S>>(std::make_index_sequence<kMaxFields + 1>());
  static_assert(count > 0 && count <= kMaxFields,
                "sinter: a struct of tensors has 1 to 20 fields; nest structs for more");
  // clang-format off
#define SINTER_FIELDS(n, ...) if constexpr (count == (n)) { auto& [__VA_ARGS__] = object; return std::tie(__VA_ARGS__); }
  SINTER_FIELDS(1, a)
  SINTER_FIELDS(2, a, b)
  SINTER_FIELDS(3, a, b, c)
  SINTER_FIELDS(4, a, b, c, d)
  SINTER_FIELDS(5, a, b, c, d, e)
  SINTER_FIELDS(6, a, b, c, d, e, f)
  SINTER_FIELDS(7, a, b, c, d, e, f, g)
  SINTER_FIELDS(8, a, b, c, d, e, f, g, h)
  SINTER_FIELDS(9, a, b, c, d, e, f, g, h, i)
  SINTER_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  SINTER_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
  SINTER_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
  SINTER_FIELDS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  SINTER_FIELDS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  SINTER_FIELDS(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  SINTER_FIELDS(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
  SINTER_FIELDS(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
  SINTER_FIELDS(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
  SINTER_FIELDS(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
  SINTER_FIELDS(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
#undef SINTER_FIELDS
  // clang-format on
}

struct Ignore {
  void operator()(const auto& /*anything*/) const {}
};

}  // namespace sinter::detail

namespace sinter {

/// Calls `visit` on each leaf, in order. `visit_plain` sees the rest of the tree's structure: the sizes of
/// its vectors, and the fields of its structs that hold no tensor.
template <class Tree, class Visit, class VisitPlain = detail::Ignore>
[[gnu::always_inline]] inline void for_each_leaf(Tree&& tree, Visit&& visit, VisitPlain&& visit_plain = {});

namespace detail {

template <class Tree, class Visit, class VisitPlain>
void for_each_leaf_below(Tree& tree, Visit& visit, VisitPlain& visit_plain) {
  using X = std::remove_const_t<Tree>;
  if constexpr (kIsTuple<X>) {
    std::apply([&](auto&... part) { (for_each_leaf(part, visit, visit_plain), ...); }, tree);
  } else if constexpr (TensorStruct<X>) {
    const auto visit_field = [&]<class F>(F& field) {
      if constexpr (kHoldsTensors<std::remove_const_t<F>>) {
        for_each_leaf(field, visit, visit_plain);
      } else {
        visit_plain(field);
      }
    };
    std::apply([&](auto&... field) { (visit_field(field), ...); }, fields_of(tree));
  } else {
    if constexpr (kIsVector<X>) visit_plain(tree.size());
    for (auto& part : tree) for_each_leaf(part, visit, visit_plain);
  }
}

template <class X>
concept Branch = kIsTuple<X> || kIsArray<X> || kIsVector<X> || TensorStruct<X>;

}  // namespace detail

template <class Tree, class Visit, class VisitPlain>
inline void for_each_leaf(Tree&& tree, Visit&& visit, VisitPlain&& visit_plain) {
  if constexpr (detail::Branch<std::remove_cvref_t<Tree>>) {
    detail::for_each_leaf_below(tree, visit, visit_plain);
  } else {
    visit(tree);
  }
}

/// The same tree with `transform(leaf)` for each leaf, in order. A struct `S<X>` becomes an `S<Kind>`.
template <template <class, i64...> class Kind, class Tree, class Transform>
auto map_leaves(const Tree& tree, Transform&& transform) {
  [[maybe_unused]] const auto map = [&](const auto& part) { return map_leaves<Kind>(part, transform); };
  if constexpr (requires { tree.second; } && detail::kIsTuple<Tree>) {
    return std::pair{map(tree.first), map(tree.second)};
  } else if constexpr (detail::kIsTuple<Tree>) {
    return std::apply([&](const auto&... part) { return std::tuple<decltype(map(part))...>{map(part)...}; },
                      tree);
  } else if constexpr (detail::kIsArray<Tree>) {
    using Result = std::array<decltype(map(tree[0])), std::tuple_size_v<Tree>>;
    return std::apply([&](const auto&... part) { return Result{map(part)...}; }, tree);
  } else if constexpr (detail::kIsVector<Tree>) {
    std::vector<decltype(map(tree[0]))> result;
    result.reserve(tree.size());
    for (const auto& part : tree) result.push_back(map(part));
    return result;
  } else if constexpr (detail::TensorStruct<Tree>) {
    const auto map_field = [&]<class F>(const F& field) {
      if constexpr (detail::kHoldsTensors<F>) {
        return map(field);
      } else {
        return field;
      }
    };
    using Result = decltype(detail::rebind<Kind>(&tree));
    return std::apply([&](const auto&... field) { return Result{map_field(field)...}; },
                      detail::fields_of(tree));
  } else {
    return transform(tree);
  }
}

}  // namespace sinter
