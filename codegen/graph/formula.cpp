#include "sinter/codegen/graph/formula.h"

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
