// What the library's source files share.
#pragma once

#include <initializer_list>
#include <string_view>

#include "sinter/codegen/graph/formula.h"
#include "sinter/codegen/graph/infer.h"
#include "sinter/codegen/graph/op_table.h"
#include "sinter/dsl/ops/operand.h"
#include "sinter/dsl/ops/shape_rules.h"

namespace sinter::ops {

using codegen::expect_same_type;
using codegen::expect_type;
using codegen::Op;
using codegen::ShapeCheck;
using codegen::Types;
using codegen::Wide;
using codegen::formula::narrow;
using codegen::formula::regroup;

/// The operands of one operation, as arrays of one type.
struct Unified {
  Type type;  ///< Before any widening, so the type that a result is rounded to.
  Arrays arrays;
};

enum class Halves : std::uint8_t { keep, widen };

Unified unify(std::string_view operation, std::initializer_list<Operand> operands, Halves halves);

/// Widens an operand that must be floating.
Array widen_float(std::string_view operation, Array x);

/// Requires that an integer fits the type.
void require_fit(ShapeCheck& check, const IndexExpr& value, Type type);

/// The operand as an `IndexExpr`, if it is an integer that is known before the kernels run.
std::optional<IndexExpr> as_index(const Operand& operand);

/// Counts a negative axis from the end.
int checked_axis(std::string_view operation, Array x, int axis);

/// A primitive reduction, with no widening, and for which nothing has a minimum and a maximum too.
Array reduce(Op op, Array x, const Axes& axes, bool keepdims);

/// Throws unless the two can be the factors of a contraction.
void expect_factors(std::string_view operation, Array a, Array b);
/// In the type that a contraction accumulates in.
Array widen_factor(Array x);
/// Finishes a contraction: adds a bias of the result's type, if there is one, and rounds to that type.
Array add_bias(std::string_view operation, Array sums, Array bias, Type type);

/// `exp(x - top)` and its sum over some axes, where `top` is their maximum. The reductions keep their axes.
struct Exponentials {
  Array top;
  Array shifted;  ///< `x - top`.
  Array terms;
  Array total;
};
Exponentials shifted_exponentials(Array x, const Axes& axes);

}  // namespace sinter::ops
