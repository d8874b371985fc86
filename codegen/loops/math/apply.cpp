// From the graph's elementwise operations to instructions.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "sinter/codegen/graph/element.h"
#include "sinter/codegen/loops/math/functions.h"
#include "sinter/codegen/loops/math/toolkit.h"

namespace sinter::codegen {
namespace math {
namespace {

std::optional<Code> comparison(Op op) {
  // clang-format off
  switch (op) {
    case Op::equal: return Code::equal;
    case Op::not_equal: return Code::not_equal;
    case Op::less: return Code::less;
    case Op::less_equal: return Code::less_equal;
    default: return std::nullopt;
  }
  // clang-format on
}

bool is_literal_number(Vec x) {
  const auto bits = x.builder->known(x);
  return bits && !std::isnan(to_real(x.type(), *bits));
}

/// The instruction keeps a NaN in its second operand. Testing `b` for the other case leaves only the
/// instruction itself between one accumulator `a` and the next.
Vec extremum(Code code, Vec a, Vec b) {
  // Equal operands give `a`, which matters only for zeros.
  if (is_literal_number(a) && to_real(a.type(), *a.builder->known(a)) != 0) return instruction(code, a, b);
  const Vec chosen = instruction(code, b, a);
  return is_literal_number(b) ? chosen : select(equal(b, b), chosen, b);
}

Vec float_operation(Op op, Vec a, Vec b, Vec c) {
  // clang-format off
  switch (op) {
    case Op::add: return instruction(Code::add, a, b);
    case Op::subtract: return instruction(Code::subtract, a, b);
    case Op::multiply: return instruction(Code::multiply, a, b);
    case Op::divide: return instruction(Code::divide, a, b);
    case Op::negative: return instruction(Code::negate, a);
    case Op::abs: return instruction(Code::abs, a);
    case Op::sqrt: return instruction(Code::sqrt, a);
    case Op::sign: return select(0 < abs(a), copysign(like(a, 1), a), abs(a));
    case Op::minimum: return extremum(Code::minimum, a, b);
    case Op::maximum: return extremum(Code::maximum, a, b);
    case Op::floor: return round_to_whole(Code::floor, a);
    case Op::ceil: return round_to_whole(Code::ceil, a);
    case Op::trunc: return round_to_whole(Code::trunc, a);
    case Op::round: return round_to_whole(Code::round, a);
    case Op::fma: return fma(a, b, c);
    case Op::modulo: return modulo(a, b);
    case Op::floor_divide: return floor_divide(a, b);
    case Op::remainder: return remainder(a, b);
    case Op::rsqrt: return rsqrt(a);
    case Op::exp: return exp(a);
    case Op::exp2: return exp2(a);
    case Op::expm1: return expm1(a);
    case Op::log: return log(a);
    case Op::log2: return log2(a);
    case Op::log10: return log10(a);
    case Op::log1p: return log1p(a);
    case Op::pow: return pow(a, b);
    case Op::hypot: return hypot(a, b);
    case Op::sin: return sin(a);
    case Op::cos: return cos(a);
    case Op::tan: return tan(a);
    case Op::asin: return asin(a);
    case Op::acos: return acos(a);
    case Op::atan: return atan(a);
    case Op::atan2: return atan2(a, b);
    case Op::sinh: return sinh(a);
    case Op::cosh: return cosh(a);
    case Op::tanh: return tanh(a);
    case Op::asinh: return asinh(a);
    case Op::acosh: return acosh(a);
    case Op::atanh: return atanh(a);
    case Op::erf: return erf(a);
    case Op::sigmoid: return sigmoid(a);
    default: throw std::logic_error(fmt::format("operation {} does not take floats", static_cast<int>(op)));
  }
  // clang-format on
}

/// Splats the scalars.
std::array<Vec, 3> with_equal_lanes(std::span<const Vec> operands) {
  const int lanes = std::ranges::max(operands, {}, &Vec::lanes).lanes();
  std::array<Vec, 3> values;
  std::ranges::transform(operands, values.begin(), [&](Vec x) { return x.builder->splat(x, lanes); });
  return values;
}

}  // namespace
}  // namespace math

Vec Builder::apply(Op op, std::span<const Vec> operands) {
  const Type type = operands.back().type();
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Type expected = op == Op::where && i == 0 ? Type::boolean : type;
    if (operands[i].type() == expected) continue;
    throw std::logic_error(fmt::format("operation {} has an operand of {} where {} belongs",
                                       static_cast<int>(op), name_of(operands[i].type()), name_of(expected)));
  }
  std::array<Vec, 3> values = math::with_equal_lanes(operands);
  const auto& [a, b, c] = values;
  // clang-format off
  switch (op) {
    case Op::stop_gradient: return a;
    case Op::where: return make(Code::select, type, a.lanes(), {a, b, c});
    case Op::copysign: return math::copysign(a, b);
    case Op::nextafter: return math::nextafter(a, b);
    default: break;
  }
  // clang-format on
  if (is_half(type)) {
    for (Vec& value : values) value = value ? cast(value, Type::f32) : value;
    const Vec result = apply(op, std::span(values).first(operands.size()));
    return math::comparison(op) ? result : cast(result, type);
  }
  if (const auto code = math::comparison(op)) return make(*code, Type::boolean, a.lanes(), {a, b});
  if (is_float(type)) return math::float_operation(op, a, b, c);
  return op == Op::fma ? a * b + c : math::integer_operation(op, a, b);
}

Vec Builder::multiply_add(Vec a, Vec b, Vec c) {
  const std::array operands = {a, b, c};
  return target_.has_fma ? apply(Op::fma, operands) : a * b + c;
}

}  // namespace sinter::codegen
