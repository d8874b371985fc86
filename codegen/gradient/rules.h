// The derivative of each primitive.
#pragma once

#include "sinter/codegen/graph/formula.h"

namespace sinter::codegen {

/// Asks for the gradient of one operand of a node.
struct Backward {
  Array node;
  int operand = 0;
  Array g;  ///< The gradient of the node. An elementwise rule need not undo broadcasting.
  // For elementwise rules: the result and the first two operands. Halves are widened, and so is `g`.
  Array y;
  Array a;
  Array b;
  Arrays* shared = nullptr;  ///< For a rule that finds the gradients of all the operands at once.

  [[nodiscard]] Array input() const { return node.operand(operand); }
  [[nodiscard]] bool first() const { return operand == 0; }
};

/// Gives the gradient of one floating operand, or no array if that is zero.
using Rule = Array (*)(const Backward&);

struct RuleRow {
  Op op;
  Rule rule;
};

std::span<const RuleRow> elementwise_rules();
/// Of views, pieces, reductions, indexing and scans.
std::span<const RuleRow> structural_rules();

}  // namespace sinter::codegen
