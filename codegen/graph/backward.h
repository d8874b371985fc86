// What the derivatives in the op table are written with.
#pragma once

#include "sinter/codegen/graph/graph_builder.h"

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

namespace formula {

/// An array, or a number that takes the type of the arrays beside it.
struct Factor {
  Factor(Array value) : array(value) {}
  Factor(double value) : number(value) {}

  Array array;
  double number = 0;
};

Array call(Op op, std::initializer_list<Factor> operands);
Array cast(Array x, Type type);
Array reshape(Array x, const Shape& shape);
Array stretch(Array x, const Shape& shape);
/// Of the type of `like`.
Array zeros(Array like, const Shape& shape);
/// Reduces the axes along which `shape` would broadcast to `x`.
Array reduce_to(Op op, Array x, const Shape& shape);
/// The inverse of `stretch`, for gradients.
inline Array sum_to(Array x, const Shape& shape) { return stretch(reduce_to(Op::sum, x, shape), shape); }

inline Array operator+(Factor a, Factor b) { return call(Op::add, {a, b}); }
inline Array operator-(Factor a, Factor b) { return call(Op::subtract, {a, b}); }
inline Array operator*(Factor a, Factor b) { return call(Op::multiply, {a, b}); }
inline Array operator/(Factor a, Factor b) { return call(Op::divide, {a, b}); }
inline Array operator-(Array a) { return call(Op::negative, {a}); }
inline Array less(Factor a, Factor b) { return call(Op::less, {a, b}); }
inline Array equal(Factor a, Factor b) { return call(Op::equal, {a, b}); }
inline Array where(Array condition, Factor a, Factor b) { return call(Op::where, {condition, a, b}); }

}  // namespace formula
}  // namespace sinter::codegen
