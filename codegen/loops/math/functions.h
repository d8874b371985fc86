#pragma once

#include "sinter/codegen/loops/builder.h"

/// The elementwise operations that take more than one instruction. Operands have one type and lane count.
/// The code depends on the target but not on the lane count, and so do the bits of the result.
namespace sinter::codegen::math {

// integer.cpp
Vec integer_operation(Op op, Vec a, Vec b);

// arithmetic.cpp
Vec round_to_whole(Code direction, Vec x);
Vec fma(Vec a, Vec b, Vec c);
Vec modulo(Vec a, Vec b);
Vec remainder(Vec a, Vec b);
Vec floor_divide(Vec a, Vec b);
Vec nextafter(Vec from, Vec towards);
Vec rsqrt(Vec x);
Vec hypot(Vec a, Vec b);

// exponential.cpp
Vec exp(Vec x);
/// e^(x + tail), where the tail is below the last place of x. A result that a float holds comes out exact.
Vec exp_of_pair(Vec x, Vec tail);
Vec exp2(Vec x);
Vec expm1(Vec x);
Vec sigmoid(Vec x);
Vec sinh(Vec x);
Vec cosh(Vec x);
Vec tanh(Vec x);
Vec erf(Vec x);

// logarithm.cpp
Vec log(Vec x);
Vec log2(Vec x);
Vec log10(Vec x);
Vec log1p(Vec x);
Vec asinh(Vec x);
Vec acosh(Vec x);
Vec atanh(Vec x);
Vec pow(Vec base, Vec exponent);

// trigonometric.cpp
Vec sin(Vec x);
Vec cos(Vec x);
Vec tan(Vec x);
Vec asin(Vec x);
Vec acos(Vec x);
Vec atan(Vec x);
Vec atan2(Vec y, Vec x);

}  // namespace sinter::codegen::math
