#include "sinter/tests/gradient/functions.h"

#include <array>

#include "sinter/dsl/ops/ops.h"

namespace sinter::testing {
namespace {

using namespace ops;
using enum Scale;
using A = const Arrays&;
using P = const Point&;
using R = const Real&;

template <auto& Definition>
Real mpfr(R x) {
  return Real::of<Definition>(x);
}
template <auto& Definition>
Real mpfr2(R a, R b) {
  return Real::of<Definition>(a, b);
}

Real root(R x) { return mpfr<mpfr_sqrt>(x); }
Real gate(R x) { return 1 / (1 + mpfr<mpfr_exp>(-x)); }
Real floor_of(R x) { return mpfr<mpfr_rint_floor>(x); }
Real average(P x) { return (x[0] + x[1] + x[2]) / 3; }
Real mean_square(P x, R centre) {
  Real total;
  for (R element : x) total = total + (element - centre) * (element - centre);
  return total / 3;
}
Real variance(P x) { return mean_square(x, average(x)); }
Real log_add(R a, R b) {
  return mpfr2<mpfr_max>(a, b) + mpfr<mpfr_log1p>(mpfr<mpfr_exp>(-mpfr<mpfr_abs>(a - b)));
}
Real log_total(P x) { return log_add(log_add(x[0], x[1]), x[2]); }

Function unary(const char* name, Array (*build)(Array), Real (*define)(R), Scale scale = own) {
  return {name, 1, scale, [=](A x) { return build(x[0]); }, [=](P x) { return define(x[0]); }};
}

Function binary(const char* name, Array (*build)(const Operand&, const Operand&), Real (*define)(R, R),
                Scale scale = own) {
  return {name, 2, scale, [=](A x) { return build(x[0], x[1]); }, [=](P x) { return define(x[0], x[1]); }};
}

/// A function of rows of three.
Function of_rows(const char* name, Array (*build)(Array), Real (*define)(P), Scale scale, int binades = 0) {
  return {name, 3, scale, [=](A x) { return build(stack(x, 1)); }, define, binades};
}

Array first(Array rows) { return slice_axis(rows, 1, IndexExpr(0)); }
/// Weights that no sampled row is parallel to, since a norm is flat in that direction.
constexpr std::array kWeights = {1.0, 0.3125, -1.75};
Real blend(P x) { return x[0] * kWeights[0] + x[1] * kWeights[1] + x[2] * kWeights[2]; }
Array blend(Array rows) {
  const Array weights = rows.builder().constant(Type::f64, {3}, std::as_bytes(std::span(kWeights)));
  return matmul(rows, cast(weights, rows.type()));
}
Array first_labels(Array rows) { return zeros(rows.builder(), Type::i32, {rows.extent(0)}); }

/// One query of 1 over these keys, whose values are 1, 0 and 0.
Array attend(Array keys) {
  GraphBuilder& builder = keys.builder();
  const Array query = ones(builder, keys.type(), {keys.extent(0), 1, 1});
  const Array values = one_hot(first_labels(keys), 3, keys.type());
  return flatten(attention(query, expand_dims(keys, {2}), expand_dims(values, {2})));
}

}  // namespace

std::vector<Function> differentiable_functions() {
  constexpr double kEpsilon = 0x1p-17;
  return {
      binary("add", add, mpfr2<mpfr_add>),
      binary("subtract", subtract, mpfr2<mpfr_sub>),
      binary("multiply", multiply, mpfr2<mpfr_mul>),
      binary("divide", divide, mpfr2<mpfr_div>),
      binary("modulo", fmod, mpfr2<mpfr_fmod>, piecewise),
      binary(
          "floor_divide", floor_divide, [](R a, R b) { return floor_of(a / b); }, piecewise),
      binary(
          "remainder", remainder, [](R a, R b) { return a - floor_of(a / b) * b; }, piecewise),
      binary("minimum", minimum, mpfr2<mpfr_min>, piecewise),
      binary("maximum", maximum, mpfr2<mpfr_max>, piecewise),
      binary("copysign", copysign, mpfr2<mpfr_copysign>, piecewise),
      binary("pow", pow, mpfr2<mpfr_pow>, conditioned),
      binary("hypot", hypot, mpfr2<mpfr_hypot>),
      binary("atan2", atan2, mpfr2<mpfr_atan2>),
      binary("logaddexp", logaddexp, log_add, conditioned),
      {"fma", 3, own, [](A x) { return fma(x[0], x[1], x[2]); }, [](P x) { return x[0] * x[1] + x[2]; }},
      {"clip", 3, piecewise, [](A x) { return clip(x[0], x[1], x[2]); },
       [](P x) { return mpfr2<mpfr_min>(mpfr2<mpfr_max>(x[0], x[1]), x[2]); }},

      unary("negative", negative, mpfr<mpfr_neg>),
      unary("abs", abs, mpfr<mpfr_abs>, piecewise),
      unary(
          "sign", sign, [](R x) { return x / mpfr<mpfr_abs>(x); }, piecewise),
      unary("floor", floor, floor_of, piecewise),
      unary("ceil", ceil, mpfr<mpfr_rint_ceil>, piecewise),
      unary("trunc", trunc, mpfr<mpfr_rint_trunc>, piecewise),
      unary("round", round, mpfr<mpfr_rint_roundeven>, piecewise),
      unary("square", square, mpfr<mpfr_sqr>),
      unary("reciprocal", reciprocal, [](R x) { return 1 / x; }),
      unary(
          "cube", [](Array x) { return pow(x, 3); }, [](R x) { return x * x * x; }),
      unary(
          "eighth_root", [](Array x) { return pow(x, 0.125); }, [](R x) { return root(root(root(x))); }),
      unary("sqrt", sqrt, root),
      unary("rsqrt", rsqrt, mpfr<mpfr_rec_sqrt>),
      unary("exp", exp, mpfr<mpfr_exp>),
      unary("exp2", exp2, mpfr<mpfr_exp2>),
      unary("expm1", expm1, mpfr<mpfr_expm1>),
      unary("log", log, mpfr<mpfr_log>),
      unary("log2", log2, mpfr<mpfr_log2>),
      unary("log10", log10, mpfr<mpfr_log10>),
      unary("log1p", log1p, mpfr<mpfr_log1p>),
      unary("sin", sin, mpfr<mpfr_sin>),
      unary("cos", cos, mpfr<mpfr_cos>),
      unary("tan", tan, mpfr<mpfr_tan>),
      unary("asin", asin, mpfr<mpfr_asin>),
      unary("acos", acos, mpfr<mpfr_acos>),
      unary("atan", atan, mpfr<mpfr_atan>),
      unary("sinh", sinh, mpfr<mpfr_sinh>),
      unary("cosh", cosh, mpfr<mpfr_cosh>),
      unary("tanh", tanh, mpfr<mpfr_tanh>),
      unary("asinh", asinh, mpfr<mpfr_asinh>),
      unary("acosh", acosh, mpfr<mpfr_acosh>),
      unary("atanh", atanh, mpfr<mpfr_atanh>),
      unary("erf", erf, mpfr<mpfr_erf>),
      unary("sigmoid", sigmoid, gate),

      unary(
          "relu", relu, [](R x) { return mpfr2<mpfr_max>(x, 0); }, piecewise),
      unary(
          "leaky_relu", [](Array x) { return leaky_relu(x, 0.25); },
          [](R x) { return mpfr2<mpfr_max>(x, x / 4); }, piecewise),
      unary("softplus", softplus, [](R x) { return log_add(x, 0); }),
      unary(
          "silu", silu, [](R x) { return x * gate(x); }, conditioned),
      unary(
          "gelu", gelu, [](R x) { return x / 2 * (1 + mpfr<mpfr_erf>(x / root(2))); }, conditioned),
      unary(
          "gelu_tanh", gelu_tanh,
          [](R x) { return x * gate(root(8 / Real::of<mpfr_const_pi>()) * (x + 0.044715 * x * x * x)); },
          conditioned),

      of_rows(
          "mean", [](Array x) { return mean(x, {1}); }, average, own),
      of_rows(
          "max", [](Array x) { return max(x, {1}); },
          [](P x) { return mpfr2<mpfr_max>(mpfr2<mpfr_max>(x[0], x[1]), x[2]); }, piecewise),
      of_rows(
          "prod", [](Array x) { return prod(x, {1}); }, [](P x) { return x[0] * x[1] * x[2]; }, own, 120),
      of_rows(
          "cumulative_prod", [](Array x) { return slice_axis(cumulative_prod(x, 1), 1, IndexExpr(2)); },
          [](P x) { return x[0] * x[1] * x[2]; }, own, 120),
      of_rows(
          "logsumexp", [](Array x) { return logsumexp(x, {1}); }, log_total, exponential),
      of_rows(
          "softmax", [](Array x) { return first(softmax(x, {1})); },
          [](P x) { return mpfr<mpfr_exp>(x[0] - log_total(x)); }, exponential),
      of_rows(
          "log_softmax", [](Array x) { return first(log_softmax(x, {1})); },
          [](P x) { return x[0] - log_total(x); }, exponential),
      of_rows(
          "cross_entropy", [](Array x) { return cross_entropy(x, first_labels(x)); },
          [](P x) { return log_total(x) - x[0]; }, exponential),
      of_rows(
          "soft_cross_entropy",
          [](Array x) { return cross_entropy(x, one_hot(first_labels(x), 3, x.type())); },
          [](P x) { return log_total(x) - x[0]; }, exponential),
      of_rows(
          "attention", attend, [](P x) { return mpfr<mpfr_exp>(x[0] - log_total(x)); }, absolute),
      of_rows(
          "var", [](Array x) { return var(x, {1}); }, variance, rowwise, 30),
      of_rows(
          "stddev", [](Array x) { return stddev(x, {1}); }, [](P x) { return root(variance(x)); }, rowwise,
          30),
      of_rows(
          "layer_norm", [](Array x) { return blend(layer_norm(x, {1}, {}, {}, kEpsilon)); },
          [](P x) { return (blend(x) - blend(Point(3, average(x)))) / root(variance(x) + kEpsilon); },
          rowwise, 30),
      of_rows(
          "rms_norm", [](Array x) { return blend(rms_norm(x, {1}, {}, kEpsilon)); },
          [](P x) { return blend(x) / root(mean_square(x, 0) + kEpsilon); }, rowwise, 30),
  };
}

}  // namespace sinter::testing
