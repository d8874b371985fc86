#include "sinter/dsl/ops/operand.h"

#include <fmt/format.h>

#include <limits>

#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/support.h"
#include "sinter/runtime/error.h"

namespace sinter::ops {
namespace {

Wide least(Type type) { return codegen::to_integer(type, codegen::lowest_element(type)); }
Wide greatest(Type type) { return codegen::to_integer(type, codegen::highest_element(type)); }

}  // namespace

void require_fit(ShapeCheck& check, const IndexExpr& value, Type type) {
  if (is_float(type) || type == Type::i64) return;
  const std::string problem = fmt::format("{{}} does not fit {}", name_of(type));
  check.at_most(static_cast<std::int64_t>(least(type)), value, problem, {value});
  if (type != Type::u64) check.at_most(value, static_cast<std::int64_t>(greatest(type)), problem, {value});
}

std::optional<IndexExpr> as_index(const Operand& operand) {
  if (const auto* index = std::get_if<IndexExpr>(&operand.value)) return *index;
  const auto* integer = std::get_if<Wide>(&operand.value);
  if (integer == nullptr || *integer > std::numeric_limits<std::int64_t>::max()) return std::nullopt;
  return static_cast<std::int64_t>(*integer);
}

Array as_array(GraphBuilder& builder, const Operand& operand, Type type, std::string_view operation) {
  if (const Array* array = operand.array()) {
    if (array->type() == type) return *array;
    throw Error(fmt::format("{}: expected {}, got {}; convert it with cast", operation, name_of(type),
                            describe(*array)));
  }
  if (const auto* index = std::get_if<IndexExpr>(&operand.value)) {
    ShapeCheck check(builder, operation, {});
    require_fit(check, *index, type);
    return cast(builder.index({}, *index), type);
  }
  if (const auto* integer = std::get_if<Wide>(&operand.value)) {
    if (!is_float(type) && (*integer < least(type) || *integer > greatest(type))) {
      throw Error(fmt::format("{}: {} does not fit {}", operation, *integer, name_of(type)));
    }
    return builder.literal(type, codegen::from_integer(type, *integer));
  }
  const auto* scalar = std::get_if<Scalar>(&operand.value);
  if (!is_float(type) && (scalar == nullptr || is_float(scalar->value.type()))) {
    throw Error(fmt::format("{}: a floating scalar cannot meet {}; convert the tensor with cast", operation,
                            name_of(type)));
  }
  if (scalar != nullptr) return cast(scalar->value, type);
  return builder.literal(type, codegen::from_real(type, std::get<double>(operand.value)));
}

Array widen(Array x) { return is_half(x.type()) ? cast(x, Type::f32) : x; }

Array widen_float(std::string_view operation, Array x) {
  expect_type(operation, x, Types::floating);
  return widen(x);
}

Unified unify(std::string_view operation, std::initializer_list<Operand> operands, Halves halves) {
  Array array;
  Array scalar;
  for (const Operand& operand : operands) {
    if (operand.array() != nullptr) {
      if (array) expect_same_type(operation, array, *operand.array());
      array = *operand.array();
    }
    const auto* weak = std::get_if<Scalar>(&operand.value);
    if (weak != nullptr && (!scalar || !is_float(scalar.type()))) scalar = weak->value;
  }
  const Array model = array ? array : scalar;
  if (!model) throw Error(fmt::format("{}: expected at least one tensor", operation));

  Unified result{model.type()};
  const bool widened = halves == Halves::widen && is_half(result.type);
  for (const Operand& operand : operands) {
    result.arrays.push_back(
        widened && operand.array() != nullptr
            ? widen(*operand.array())
            : as_array(model.builder(), operand, widened ? Type::f32 : result.type, operation));
  }
  return result;
}

int checked_axis(std::string_view operation, Array x, int axis) {
  ShapeCheck check(operation, {x});
  return rules::axis(check, axis, x.rank());
}

}  // namespace sinter::ops
