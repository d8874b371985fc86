// The functions whose derivatives are swept, each beside its definition in MPFR.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sinter/dsl/ops/operand.h"
#include "sinter/tests/gradient/real.h"

namespace sinter::testing {

/// What an error is measured against.
enum class Scale : std::uint8_t {
  own,          ///< The derivative itself.
  piecewise,    ///< Likewise, between the kinks and jumps of a function made of straight pieces.
  absolute,     ///< The derivative, or 1 if that is more.
  conditioned,  ///< The derivative, plus how far it moves when the arguments move by one part in their
                ///< precision.
  exponential,  ///< Likewise, but an argument below 1 moves as far as 1 would.
  rowwise,      ///< As `conditioned`, but for the largest derivative of the same order.
};

using Point = std::vector<Real>;

struct Function {
  std::string name;
  int arity;
  Scale scale;
  std::function<ops::Array(const ops::Arrays&)> build;
  std::function<Real(const Point&)> define;
  /// The arguments lie within this many binades of 1, if not anywhere.
  int binades = 0;
};

std::vector<Function> differentiable_functions();

}  // namespace sinter::testing
