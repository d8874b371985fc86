// How the C++ compiler works out the type of an operation's result, and what it says when there is none.
#pragma once

#include <string_view>

#include "sinter/codegen/graph/op_table.h"
#include "sinter/codegen/graph/shape_rules.h"
#include "sinter/dsl/shape/tensor_type.h"

namespace sinter::detail {

using codegen::StaticExtent;
using codegen::StaticShape;
using codegen::Types;

/// A `TensorType` as a value, which constexpr functions can work on.
struct Spec {
  Type type;
  StaticShape shape;
};

/// What a rule sees of an argument whose `Static` type is `S`.
template <class S>
inline constexpr auto kStatic = S::value;
template <class T, i64... E>
inline constexpr Spec kStatic<TensorType<T, E...>> = {type_of<T>, {E...}};

enum class Problem : u8 {
  none,
  shape,
  axis,
  mixed_types,
  not_floating,
  not_numeric,
  not_integer,
  not_boolean,
  equation
};

/// The `Check` of the shape rules. It keeps the first problem.
struct Check {
  Problem problem = Problem::none;

  constexpr bool require(bool condition, Problem otherwise) {
    if (!condition && problem == Problem::none) problem = otherwise;
    return condition;
  }
  constexpr bool that(bool condition, std::string_view why) {
    return condition || require(false, why.starts_with("an axis") ? Problem::axis : Problem::shape);
  }
  constexpr StaticExtent same(StaticExtent a, StaticExtent b, const char* /*why*/) {
    require(!a.known || !b.known || a == b, Problem::shape);
    return a.known ? a : b;
  }
  constexpr void at_most(StaticExtent a, StaticExtent b, const char* /*why*/) {
    require(!a.known || !b.known || a.value <= b.value, Problem::shape);
  }
  constexpr void same_type(const Spec& a, const Spec& b) { require(a.type == b.type, Problem::mixed_types); }
  constexpr void accepts(Types types, const Spec& x) {
    require(contains(types, x.type), types == Types::floating  ? Problem::not_floating
                                     : types == Types::numeric ? Problem::not_numeric
                                     : types == Types::boolean ? Problem::not_boolean
                                                               : Problem::not_integer);
  }
};

struct Verdict {
  Spec spec;
  Problem problem;
};

/// A compile error names this type, and so shows the rule and the types of the operands.
template <auto& Rule, class... Statics>
struct Deduce {
  static constexpr Verdict judge() {
    Check check;
    const Spec spec = Rule(check, kStatic<Statics>...);
    return {spec, check.problem};
  }
  static constexpr Verdict kVerdict = judge();
  static constexpr Problem kProblem = kVerdict.problem;

  static_assert(kProblem != Problem::shape, "sinter: shape mismatch");
  static_assert(kProblem != Problem::axis, "sinter: an axis is out of range, repeated or missing");
  static_assert(kProblem != Problem::mixed_types,
                "sinter: the element types differ; convert one with cast<T>");
  static_assert(kProblem != Problem::not_floating,
                "sinter: expected floating-point elements; convert with cast<T>");
  static_assert(kProblem != Problem::not_numeric, "sinter: expected numbers, not bool; convert with cast<T>");
  static_assert(kProblem != Problem::not_integer, "sinter: expected integer elements; convert with cast<T>");
  static_assert(kProblem != Problem::not_boolean, "sinter: expected bool elements");
  static_assert(kProblem != Problem::equation, "sinter: the einsum equation does not fit its operands");

  template <std::size_t... K>
  static TensorType<element_for<kVerdict.spec.type>, kVerdict.spec.shape[K].extent()...> spell(
      std::index_sequence<K...>);
  using type = decltype(spell(std::make_index_sequence<kVerdict.spec.shape.rank>()));
};

}  // namespace sinter::detail
