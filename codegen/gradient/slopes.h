// For writing derivatives that stay accurate where the chain rule would cancel or overflow. Everything here
// is elementwise, takes f32 or f64, and can be differentiated again.
#pragma once

#include <functional>

#include "sinter/codegen/graph/graph_builder.h"

namespace sinter::codegen {

/// `value`, whose derivative by `x` is `slope()`.
Array with_slope(Array value, Array x, std::function<Array()> slope);
/// Likewise, with one slope for each input.
Array with_slopes(Array value, const Arrays& inputs, std::function<Arrays()> slopes);
/// `value`, but differentiated as `model` is. The value of `model` is not computed for it.
Array with_gradient_of(Array value, Array model);
/// `x`, with a gradient of zero where the condition fails.
Array gradient_only_where(Array condition, Array x);

/// `x`, moved into [-limit, limit]. Slopes use it where their tails are flat, to keep infinities out.
Array confine(Array x, double limit);

/// The sigmoid and its derivative, from one exponential.
struct Logistic {
  Array value;
  Array slope;
};
Logistic logistic(Array x);

/// Past this, `gaussian` is zero.
inline constexpr double kGaussianReach = 40;
/// `exp(-rate * x * x)`, for a rate of 1 or 1/2, without the error of rounding the square.
Array gaussian(Array x, double rate);

}  // namespace sinter::codegen
