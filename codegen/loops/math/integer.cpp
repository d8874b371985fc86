#include <fmt/format.h>

#include <bit>
#include <stdexcept>

#include "sinter/codegen/loops/math/functions.h"
#include "sinter/codegen/loops/math/toolkit.h"

namespace sinter::codegen::math {
namespace {

int width(Vec x) { return 8 * size_of(x.type()); }

/// The value of a literal above zero, else zero.
std::uint64_t positive_literal(Vec x) {
  const std::int64_t value = x.builder->known(x).value_or(0);
  return is_signed(x.type()) && value < 0 ? 0 : value;
}

Vec truncating_divide(Vec a, Vec b) {
  Builder& builder = *a.builder;
  // The two divisors that can trap are replaced by 1.
  const Vec negates = is_signed(a.type()) ? equal(b, -1) : builder.integer(0, Type::boolean);
  const Vec divisor = select(equal(b, 0) | negates, 1, b);
  Vec quotient;
  if (a.lanes() == 1 || width(a) == 64 || builder.known(divisor)) {
    quotient = instruction(Code::divide, a, divisor);  // LLVM turns a literal divisor into a product.
  } else {
    // No vector instruction divides integers, but a float this wide never rounds up to the next whole number.
    const Type real = width(a) == 32 ? Type::f64 : Type::f32;
    const Vec dividend = builder.cast(a, real);
    const Vec ratio = dividend / builder.cast(divisor, real);
    const Type whole = width(a) == 32 ? a.type() : Type::i32;
    quotient = builder.cast(builder.make(Code::convert, whole, a.lanes(), {ratio}), a.type());
  }
  return select(negates, -a, quotient);
}

Vec flooring_divide(Vec a, Vec b) {
  const std::uint64_t divisor = positive_literal(b);
  if (std::has_single_bit(divisor)) return a >> std::countr_zero(divisor);
  if (!is_signed(a.type())) return truncating_divide(a, b);
  if (divisor != 0) {
    // floor(a / b) = ~(~a / b) below zero.
    const Vec flip = a >> (width(a) - 1);
    return from_bits(truncating_divide(bits_of(a ^ flip), bits_of(b)), a) ^ flip;
  }
  const Vec quotient = truncating_divide(a, b);
  const Vec is_inexact = not_equal(quotient * b, a);
  return select(is_inexact & ((a ^ b) < 0), quotient - 1, quotient);
}

Vec shift(Code code, Vec a, Vec count) {
  const Vec amount = bits_of(count);
  if (code == Code::shift_right && is_signed(a.type())) {
    return instruction(code, a, from_bits(compute(Op::minimum, {amount, width(a) - 1}), a));
  }
  return select(amount < width(a), instruction(code, a, count), 0);
}

}  // namespace

Vec integer_operation(Op op, Vec a, Vec b) {
  const bool is_bool = a.type() == Type::boolean;
  // clang-format off
  switch (op) {
    case Op::add: return instruction(is_bool ? Code::bit_or : Code::add, a, b);
    case Op::subtract: return instruction(Code::subtract, a, b);
    case Op::multiply: return instruction(is_bool ? Code::bit_and : Code::multiply, a, b);
    case Op::divide: return truncating_divide(a, b);
    case Op::modulo: return a - truncating_divide(a, b) * b;
    case Op::floor_divide: return flooring_divide(a, b);
    case Op::remainder: return std::has_single_bit(positive_literal(b)) ? a & (b - 1) : a - flooring_divide(a, b) * b;
    case Op::negative: return 0 - a;
    case Op::abs: return is_signed(a.type()) ? instruction(Code::abs, a) : a;
    case Op::sign: return compute(Op::minimum, {is_signed(a.type()) ? compute(Op::maximum, {a, -1}) : a, 1});
    case Op::minimum: return instruction(is_bool ? Code::bit_and : Code::minimum, a, b);
    case Op::maximum: return instruction(is_bool ? Code::bit_or : Code::maximum, a, b);
    case Op::bitwise_and: return instruction(Code::bit_and, a, b);
    case Op::bitwise_or: return instruction(Code::bit_or, a, b);
    case Op::bitwise_xor: return instruction(Code::bit_xor, a, b);
    case Op::bitwise_invert: return a ^ -1;
    case Op::shift_left: return shift(Code::shift_left, a, b);
    case Op::shift_right: return shift(Code::shift_right, a, b);
    case Op::popcount: return instruction(Code::popcount, a);
    case Op::leading_zeros: return instruction(Code::leading_zeros, a);
    default: throw std::logic_error(fmt::format("operation {} does not take integers", static_cast<int>(op)));
  }
  // clang-format on
}

}  // namespace sinter::codegen::math
