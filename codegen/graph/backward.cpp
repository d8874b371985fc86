#include "sinter/codegen/graph/backward.h"

namespace sinter::codegen::formula {

Array call(Op op, std::initializer_list<Factor> operands) {
  Array last;
  for (const Factor& operand : operands) {
    if (operand.array) last = operand.array;
  }
  Arrays arrays;
  for (const Factor& operand : operands) {
    arrays.push_back(operand.array
                         ? operand.array
                         : last.builder().literal(last.type(), from_real(last.type(), operand.number)));
  }
  return last.builder().add({.op = op}, arrays);
}

Array cast(Array x, Type type) {
  return x.type() == type ? x : x.builder().add({.op = Op::cast, .type = type}, {x});
}

}  // namespace sinter::codegen::formula
