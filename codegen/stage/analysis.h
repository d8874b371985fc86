#pragma once

#include <optional>
#include <vector>

#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

/// The variables that each expression of a stage depends on, and where in the nest it is needed.
struct Dependence {
  explicit Dependence(const Stage& stage);

  /// These see through positions, to the variables that they are loaded by.
  [[nodiscard]] VariableSet of(const IndexExpr& index) const;
  [[nodiscard]] VariableSet of(const Indices& indices) const;

  std::vector<VariableSet> exprs;
  std::vector<VariableSet> accumulators;
  std::vector<bool> in_step;  ///< Whether the serial loops evaluate the expression.
};

/// The operands of an expression, and the positions that its indices use.
std::vector<ExprId> inputs_of(const Expr& expr);

/// Whether the stage sums a function of operands of which one is reused along a parallel axis, or is a
/// constant matrix: a matrix product, a convolution, pairwise distances.
bool is_contraction(const Stage& stage, const Pipeline& pipeline);

/// The unguarded load that reads what this one does from furthest back along an axis, and how far that is.
std::pair<ExprId, int> leftmost_neighbour(const Stage& stage, ExprId load, int axis);

/// The extent of the stage's longest fold, or 1.
std::int64_t longest_fold(const Stage& stage);

/// The typical number of elements along some axes, which may include the fold.
double estimate_points(const Stage& stage, VariableSet axes, const Pipeline& pipeline);

/// Roughly the cycles that one element of the stage's domain takes, with vectors of 64 bytes.
double cycles_per_point(const Stage& stage);
/// The wait for a reduction's large constants, which other kernels are likely to have pushed out of the
/// cache.
double cycles_for_constants(const Stage& stage, const Pipeline& pipeline);
/// Both together, at the typical extents.
double estimate_cycles(const Stage& stage, const Pipeline& pipeline);

/// The narrow factors of a product that a dot instruction could add up: two bf16, or a u8 and an i8.
struct NarrowProduct {
  ExprId first;  ///< The unsigned one, if there is one.
  ExprId second;
};
std::optional<NarrowProduct> as_narrow_product(const Stage& stage, ExprId value);

}  // namespace sinter::codegen
