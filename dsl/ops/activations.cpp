#include <array>
#include <numbers>
#include <span>

#include "sinter/codegen/gradient/slopes.h"
#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/support.h"

namespace sinter::ops {
namespace {

/// Past this, every gate has long been zero or one.
constexpr double kGateReach = 1e4;

/// The factor that an activation multiplies by its gate, which must be finite where that is zero.
Array finite_below(Array x) { return where(less(x, -kGateReach), -kGateReach, x); }

// From tools/math/gelu_slope.sollya.
constexpr std::array kGeluSlopeF32 = {0x1.bacd7ap-16, 0x1.d3066ap-13, -0x1.24687ep-12,
                                      -0x1.06be54p-9, 0x1.840972p-7,  -0x1.33045ep-5,
                                      0x1.624e6cp-4,  -0x1.48147ep-3, 0x1.002c84p-1};
constexpr std::array kGeluSlopeF64 = {0x1.e9479f5d6c0a2p-32,  0x1.5edfc884e32fap-30,  -0x1.309b8b1a6cd26p-29,
                                      -0x1.93982e4891274p-27, 0x1.287bc2fadfcbcp-29,  0x1.33ed482203f34p-24,
                                      0x1.641100c89e74p-25,   -0x1.bc2017242349fp-22, -0x1.e808c9141b0c1p-22,
                                      0x1.68cb6f2452aedp-19,  0x1.bd0ebd741178dp-19,  -0x1.6edcd318f0e2ep-16,
                                      -0x1.c658e548d3582p-17, 0x1.cd7525188b755p-13,  -0x1.0922bb1c5ce3ep-12,
                                      -0x1.05c2420cb8a18p-9,  0x1.83d9f7169f515p-7,   -0x1.3307def2b3fa9p-5,
                                      0x1.624ee0a6de811p-4,   -0x1.4814725a20a8p-3,   0x1.002c83c23d0bap-1};

/// The highest coefficient comes first.
Array polynomial(Array x, std::span<const double> coefficients) {
  Array result = as_array(x.builder(), coefficients[0], x.type());
  for (const double coefficient : coefficients.subspan(1)) result = fma(result, x, coefficient);
  return result;
}

/// The usual formula adds 1 to erf, which cancels in the negative tail.
Array gelu_slope(Array x) {
  const Array near = confine(x, codegen::kGaussianReach);
  const Array a = abs(near);
  const Array t = (a - 4) / (a + 4);
  const Array w = x.type() == Type::f32 ? polynomial(t, kGeluSlopeF32) : polynomial(t, kGeluSlopeF64);
  const Array tail = gaussian(x, 0.5) * fma(-a, w, 0.5);
  return with_slope(where(less(x, 0), tail, 1 - tail), x, [=] {
    return fma(-near, near, 2) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2) * gaussian(x, 0.5);
  });
}

}  // namespace

Array relu(Array x) {
  expect_type("relu", x, Types::numeric);
  const Array y = maximum(x, as_array(x.builder(), 0, x.type()));
  // From the result, so that the backward pass need not keep x too.
  x.builder().set_gradient(y, {{x}, [y](Array g) { return Arrays{where(less_equal(y, 0), 0, g)}; }, true});
  return y;
}

Array leaky_relu(Array x, const Operand& slope) {
  const Arrays wide = unify("leaky_relu", {x, slope}, Halves::widen).arrays;
  return cast(where(less(0, wide[0]), wide[0], wide[0] * wide[1]), x.type());
}

Array silu(Array x) {
  const Array wide = widen_float("silu", x);
  const auto slope = [wide] {
    const codegen::Logistic gate = logistic(wide);
    return gate.value + confine(wide, kGateReach) * gate.slope;
  };
  return cast(with_slope(finite_below(wide) * sigmoid(wide), wide, slope), x.type());
}

Array softplus(Array x) {
  const Array wide = widen_float("softplus", x);
  const Array y = maximum(wide, 0) + log1p(exp(-abs(wide)));
  // The two kinks at zero cancel, which their second derivatives cannot know.
  return cast(with_slope(y, wide, [wide] { return sigmoid(wide); }), x.type());
}

Array gelu(Array x) {
  const Array wide = widen_float("gelu", x);
  const Array y = finite_below(wide) * 0.5 * (1 + erf(wide * (std::numbers::sqrt2 / 2)));
  return cast(with_slope(y, wide, [wide] { return gelu_slope(wide); }), x.type());
}

Array gelu_tanh(Array x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel in the negative tail.
  constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kCubic = kLinear * 0.044715;
  const auto logit = [](Array v) { return v * (kLinear + kCubic * square(v)); };
  const Array wide = widen_float("gelu_tanh", x);
  const auto slope = [=] {
    const Array near = confine(wide, kGateReach);
    const codegen::Logistic gate = logistic(logit(near));
    return gate.value + near * (kLinear + 3 * kCubic * square(near)) * gate.slope;
  };
  const Array factor = finite_below(wide);
  return cast(with_slope(factor * sigmoid(logit(factor)), wide, slope), x.type());
}

}  // namespace sinter::ops
