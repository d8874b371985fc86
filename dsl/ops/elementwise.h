#pragma once

#include <initializer_list>

#include "sinter/dsl/ops/operand.h"

namespace sinter::ops {

/// Any elementwise primitive but the casts. At least one operand is an array or a `Scalar`.
Array apply(codegen::Op op, std::initializer_list<Operand> operands);

Array cast(Array x, Type type);
/// Between types of one size, neither of them bool.
Array bit_cast(Array x, Type type);
Array stop_gradient(Array x);
/// Two scalars give the type of a `Scalar` among them, else f32 if one is floating, else i64.
Array where(Array condition, const Operand& a, const Operand& b);

Array add(const Operand& a, const Operand& b);
Array subtract(const Operand& a, const Operand& b);
Array multiply(const Operand& a, const Operand& b);
/// These two truncate integers, as C++ does.
Array divide(const Operand& a, const Operand& b);
Array fmod(const Operand& a, const Operand& b);
/// These two floor.
Array floor_divide(const Operand& a, const Operand& b);
Array remainder(const Operand& a, const Operand& b);
/// On integers, a negative exponent truncates the result.
Array pow(const Operand& a, const Operand& b);
Array minimum(const Operand& a, const Operand& b);
Array maximum(const Operand& a, const Operand& b);
Array copysign(const Operand& a, const Operand& b);
Array nextafter(const Operand& a, const Operand& b);
Array hypot(const Operand& a, const Operand& b);
Array atan2(const Operand& a, const Operand& b);
Array logaddexp(const Operand& a, const Operand& b);
Array fma(const Operand& a, const Operand& b, const Operand& c);
Array clip(Array x, const Operand& low, const Operand& high);

Array equal(const Operand& a, const Operand& b);
Array not_equal(const Operand& a, const Operand& b);
Array less(const Operand& a, const Operand& b);
Array less_equal(const Operand& a, const Operand& b);
Array greater(const Operand& a, const Operand& b);
Array greater_equal(const Operand& a, const Operand& b);
/// `|a - b| <= atol + rtol * |b|`; infinities are close to themselves.
Array isclose(Array a, Array b, const Operand& rtol = 1e-5, const Operand& atol = 1e-8,
              bool equal_nan = false);
Array isnan(Array x);
Array isinf(Array x);
Array isfinite(Array x);
Array signbit(Array x);

Array bitwise_and(const Operand& a, const Operand& b);
Array bitwise_or(const Operand& a, const Operand& b);
Array bitwise_xor(const Operand& a, const Operand& b);
Array bitwise_left_shift(const Operand& a, const Operand& b);
Array bitwise_right_shift(const Operand& a, const Operand& b);
Array bitwise_invert(Array x);
/// These give counts in the type of `x`. The first is of the absolute value, as in NumPy.
Array bitwise_count(Array x);
Array count_leading_zeros(Array x);
Array count_trailing_zeros(Array x);
/// These take any type, and give bool.
Array logical_and(const Operand& a, const Operand& b);
Array logical_or(const Operand& a, const Operand& b);
Array logical_xor(const Operand& a, const Operand& b);
Array logical_not(Array x);

Array positive(Array x);
Array negative(Array x);
Array abs(Array x);
Array sign(Array x);
Array square(Array x);
Array reciprocal(Array x);
/// These leave integers as they are. `round` takes ties to even.
Array floor(Array x);
Array ceil(Array x);
Array trunc(Array x);
Array round(Array x);

Array sqrt(Array x);
Array rsqrt(Array x);
Array exp(Array x);
Array exp2(Array x);
Array expm1(Array x);
Array log(Array x);
Array log2(Array x);
Array log10(Array x);
Array log1p(Array x);
Array sin(Array x);
Array cos(Array x);
Array tan(Array x);
Array asin(Array x);
Array acos(Array x);
Array atan(Array x);
Array sinh(Array x);
Array cosh(Array x);
Array tanh(Array x);
Array asinh(Array x);
Array acosh(Array x);
Array atanh(Array x);
Array erf(Array x);

Array sigmoid(Array x);
Array relu(Array x);
Array leaky_relu(Array x, const Operand& slope = 0.01);
Array silu(Array x);
Array softplus(Array x);
Array gelu(Array x);
Array gelu_tanh(Array x);

// An `Array` belongs to another namespace, so code outside this one needs `using namespace ops` for these.
inline Array operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Array operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Array operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Array operator/(const Operand& a, const Operand& b) { return divide(a, b); }
inline Array operator&(const Operand& a, const Operand& b) { return bitwise_and(a, b); }
inline Array operator|(const Operand& a, const Operand& b) { return bitwise_or(a, b); }
inline Array operator^(const Operand& a, const Operand& b) { return bitwise_xor(a, b); }
inline Array operator-(Array x) { return negative(x); }

}  // namespace sinter::ops
