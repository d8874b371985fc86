// Shorthand for the passes that add nodes to a graph.
#pragma once

#include "sinter/codegen/graph/graph_builder.h"

namespace sinter::codegen::formula {

using Steps = std::vector<std::int64_t>;

/// The list, with one entry replaced.
template <class List>
List with(List list, int axis, const typename List::value_type& entry) {
  list[axis] = entry;
  return list;
}

/// An array, or a number that takes the type of the arrays beside it.
struct Factor {
  Factor(Array value) : array(value) {}
  Factor(double value) : number(value) {}

  Array array;
  double number = 0;
};

Array call(Op op, std::initializer_list<Factor> operands);
/// Of the type of `like`.
Array literal(Array like, double value);
Array cast(Array x, Type type);
Array reshape(Array x, const Shape& shape);
Array stretch(Array x, const Shape& shape);
Array zeros(Array like, const Shape& shape);

// Axes and positions are never negative here.
Array cut(Array x, const Indices& starts, const Shape& shape, Steps steps = {});
/// `count` elements along one axis.
Array narrow(Array x, int axis, const IndexExpr& start, const IndexExpr& count, std::int64_t step = 1);
Array flip(Array x, int axis);
/// Pads with zeros.
Array surround(Array x, const Indices& before, const Shape& shape);
/// Shifts one axis by `before`, of either sign, and makes it `length` long. Zeros fill what is new.
Array resize(Array x, int axis, const IndexExpr& before, const IndexExpr& length);
/// Replaces axes `begin` up to `end` by others that hold as many elements.
Array regroup(Array x, int begin, int end, const Shape& extents);
inline Array insert_axis(Array x, int axis) { return regroup(x, axis, axis, {1}); }
/// Merges an axis with the next.
inline Array merge_axes(Array x, int axis) {
  return regroup(x, axis, axis + 2, {x.extent(axis) * x.extent(axis + 1)});
}
Array move_axis(Array x, int source, int destination);

/// Reduces the axes along which `shape` would broadcast to `x`.
Array reduce_to(Op op, Array x, const Shape& shape);
/// The inverse of `stretch`, for gradients.
inline Array sum_to(Array x, const Shape& shape) { return stretch(reduce_to(Op::sum, x, shape), shape); }

inline Array operator+(Factor a, Factor b) { return call(Op::add, {a, b}); }
inline Array operator-(Factor a, Factor b) { return call(Op::subtract, {a, b}); }
inline Array operator*(Factor a, Factor b) { return call(Op::multiply, {a, b}); }
inline Array operator/(Factor a, Factor b) { return call(Op::divide, {a, b}); }
inline Array operator-(Array a) { return call(Op::negative, {a}); }
inline Array operator&(Array a, Array b) { return call(Op::bitwise_and, {a, b}); }
inline Array operator|(Array a, Array b) { return call(Op::bitwise_or, {a, b}); }
inline Array less(Factor a, Factor b) { return call(Op::less, {a, b}); }
inline Array equal(Factor a, Factor b) { return call(Op::equal, {a, b}); }
inline Array where(Array condition, Factor a, Factor b) { return call(Op::where, {condition, a, b}); }

}  // namespace sinter::codegen::formula
