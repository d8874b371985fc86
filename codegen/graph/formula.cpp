#include "sinter/codegen/graph/formula.h"

#include <numeric>

namespace sinter::codegen::formula {

Array call(Op op, std::initializer_list<Factor> operands) {
  Array last;
  for (const Factor& operand : operands) {
    if (operand.array) last = operand.array;
  }
  Arrays arrays;
  for (const Factor& operand : operands) {
    arrays.push_back(operand.array ? operand.array : literal(last, operand.number));
  }
  return last.builder().add({.op = op}, arrays);
}

Array literal(Array like, double value) {
  return like.builder().literal(like.type(), from_real(like.type(), value));
}

Array cast(Array x, Type type) {
  return x.type() == type ? x : x.builder().add({.op = Op::cast, .type = type}, {x});
}

Array reshape(Array x, const Shape& shape) {
  return x.shape() == shape ? x : x.builder().add({.op = Op::reshape, .shape = shape}, {x});
}

Array stretch(Array x, const Shape& shape) {
  return x.shape() == shape ? x : x.builder().add({.op = Op::broadcast, .shape = shape}, {x});
}

Array zeros(Array like, const Shape& shape) { return stretch(literal(like, 0), shape); }

Array cut(Array x, const Indices& starts, const Shape& shape, Steps steps) {
  steps.resize(shape.size(), 1);
  return x.builder().add({.op = Op::slice, .shape = shape, .indices = starts, .steps = steps}, {x});
}

Array narrow(Array x, int axis, const IndexExpr& start, const IndexExpr& count, std::int64_t step) {
  return cut(x, with(Indices(x.rank()), axis, start), with(x.shape(), axis, count),
             with(Steps(x.rank(), 1), axis, step));
}

Array flip(Array x, int axis) { return narrow(x, axis, x.extent(axis) - 1, x.extent(axis), -1); }

Array surround(Array x, const Indices& before, const Shape& shape) {
  return x.builder().add({.op = Op::pad, .shape = shape, .indices = before}, {x, zeros(x, {})});
}

Array resize(Array x, int axis, const IndexExpr& before, const IndexExpr& length) {
  const Facts& facts = x.builder().facts();
  const IndexExpr front = facts.reduce(max(before, 0));
  const IndexExpr padded = facts.reduce(max(front - before + length, front + x.extent(axis)));
  x = surround(x, with(Indices(x.rank()), axis, front), with(x.shape(), axis, padded));
  return narrow(x, axis, front - before, length);
}

Array regroup(Array x, int begin, int end, const Shape& extents) {
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + begin, shape.begin() + end), extents.begin(), extents.end());
  return reshape(x, shape);
}

Array move_axis(Array x, int source, int destination) {
  if (source == destination) return x;
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + source);
  order.insert(order.begin() + destination, source);
  return x.builder().add({.op = Op::permute, .axes = order}, {x});
}

Array reduce_to(Op op, Array x, const Shape& shape) {
  std::vector<int> axes;
  Shape kept;
  for (int k = 0, target = static_cast<int>(shape.size()) - x.rank(); k < x.rank(); ++k, ++target) {
    const bool reduced = (target < 0 || shape[target] == 1) && x.extent(k) != 1;
    if (reduced) axes.push_back(k);
    if (target >= 0) kept.push_back(reduced ? 1 : x.extent(k));
  }
  return reshape(axes.empty() ? x : x.builder().add({.op = op, .axes = axes}, {x}), kept);
}

}  // namespace sinter::codegen::formula
