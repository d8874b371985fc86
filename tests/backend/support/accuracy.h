#pragma once

#include <string>
#include <vector>

#include "sinter/tests/backend/support/elementwise.h"

namespace sinter::codegen::test {

struct MathFunction {
  Op op;
  std::string name;
  int arity;
};

const std::vector<MathFunction>& math_functions();

/// A true result, from MPFR. `long double` would do for x86 alone.
struct Truth {
  double rounded;  ///< To the nearest f64.
  double rest;     ///< What that left out, in f64 ULP.
};

Truth true_value(Op op, double a, double b);

/// The distance in units of the last place. It is infinite if a NaN or the sign of a zero is wrong.
double ulp_error(Type type, double got, Truth truth);

/// Operands for a math function: the usual sample, and those that its algorithm finds hardest.
std::vector<Column> hard_operands(const MathFunction& function, Type type, int random);

struct Worst {
  double ulp = 0;
  double a = 0;
  double b = 0;
};

/// The worst error on each target.
std::vector<Worst> measure(const MathFunction& function, Type type, std::span<const Column> operands,
                           std::span<const Target> targets);

/// The function, on one register.
Elementwise compile_function(const MathFunction& function, Type type, const Target& target);

}  // namespace sinter::codegen::test
