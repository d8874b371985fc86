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

/// How many results meet each element of the operand that is shared least. It is 1 unless the stage is like a
/// matrix product, where a register tile then saves loads in every direction.
double reuse_of(const Stage& stage, const Dependence& dependence, const Pipeline& pipeline);
/// Whether a load could read a copy in the order of the loops instead, and anything would read that twice.
bool can_pack(const Stage& stage, ExprId load, const Dependence& dependence, const Pipeline& pipeline);

/// Every guard of the stage, and the condition of every indicator in its indices and extents.
Indices conditions_of(const Stage& stage);

/// The fraction of a stage's points at which each expression is needed, since guards choose between pieces.
std::vector<double> shares_of(const Stage& stage, const Pipeline& pipeline);

/// The unguarded load that reads what this one does from furthest back along an axis, and how far that is.
std::pair<ExprId, int> leftmost_neighbour(const Stage& stage, ExprId load, int axis);

/// The extent of the stage's longest fold, or 1.
std::int64_t longest_fold(const Stage& stage);

/// The typical number of elements along some axes, which may include the fold.
double estimate_points(const Stage& stage, VariableSet axes, const Pipeline& pipeline);

/// The narrow factors of a product that a dot instruction could add up: two bf16, or a u8 and an i8.
struct NarrowProduct {
  ExprId first;  ///< The unsigned one, if there is one.
  ExprId second;
};
std::optional<NarrowProduct> as_narrow_product(const Stage& stage, ExprId value);

}  // namespace sinter::codegen
