#include "sinter/tests/backend/support/accuracy.h"

#include <mpfr.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

namespace sinter::codegen::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

using Unary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
using Binary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);

int sigmoid(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t mode) {
  mpfr_neg(y, x, mode);
  mpfr_exp(y, y, mode);
  mpfr_add_ui(y, y, 1, mode);
  return mpfr_ui_div(y, 1, y, mode);
}

/// Unlike mpfr_rec_sqrt, this keeps the sign of a zero, as IEEE 754 does.
int rsqrt(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t mode) {
  mpfr_sqrt(y, x, mode);
  return mpfr_ui_div(y, 1, y, mode);
}

struct Definition {
  Op op;
  const char* name;
  Unary unary;
  Binary binary = nullptr;
};

// clang-format off
const Definition kDefinitions[] = {
    {Op::rsqrt, "rsqrt", rsqrt}, {Op::exp, "exp", mpfr_exp}, {Op::exp2, "exp2", mpfr_exp2},
    {Op::expm1, "expm1", mpfr_expm1}, {Op::log, "log", mpfr_log}, {Op::log2, "log2", mpfr_log2},
    {Op::log10, "log10", mpfr_log10}, {Op::log1p, "log1p", mpfr_log1p}, {Op::sin, "sin", mpfr_sin},
    {Op::cos, "cos", mpfr_cos}, {Op::tan, "tan", mpfr_tan}, {Op::asin, "asin", mpfr_asin},
    {Op::acos, "acos", mpfr_acos}, {Op::atan, "atan", mpfr_atan}, {Op::sinh, "sinh", mpfr_sinh},
    {Op::cosh, "cosh", mpfr_cosh}, {Op::tanh, "tanh", mpfr_tanh}, {Op::asinh, "asinh", mpfr_asinh},
    {Op::acosh, "acosh", mpfr_acosh}, {Op::atanh, "atanh", mpfr_atanh}, {Op::erf, "erf", mpfr_erf},
    {Op::sigmoid, "sigmoid", sigmoid}, {Op::pow, "pow", nullptr, mpfr_pow},
    {Op::hypot, "hypot", nullptr, mpfr_hypot}, {Op::atan2, "atan2", nullptr, mpfr_atan2}};
// clang-format on

double last_place(Type type, double value) {
  const bool single = type == Type::f32;
  return std::ldexp(
      1.0, std::clamp(std::ilogb(value), single ? -126 : -1022, single ? 127 : 1023) - (single ? 23 : 52));
}

}  // namespace

const std::vector<MathFunction>& math_functions() {
  static const std::vector<MathFunction> functions = [] {
    std::vector<MathFunction> all;
    for (const Definition& row : kDefinitions) {
      all.push_back({row.op, row.name, row.unary != nullptr ? 1 : 2});
    }
    return all;
  }();
  return functions;
}

Truth true_value(Op op, double a, double b) {
  MPFR_DECL_INIT(x, 53);
  MPFR_DECL_INIT(y, 53);
  MPFR_DECL_INIT(result, 80);
  mpfr_set_d(x, a, MPFR_RNDN);
  mpfr_set_d(y, b, MPFR_RNDN);
  const Definition& row = *std::ranges::find(kDefinitions, op, &Definition::op);
  row.unary != nullptr ? row.unary(result, x, MPFR_RNDN) : row.binary(result, x, y, MPFR_RNDN);
  const double rounded = mpfr_get_d(result, MPFR_RNDN);
  if (!std::isfinite(rounded)) return {rounded, 0};
  mpfr_sub_d(result, result, rounded, MPFR_RNDN);
  mpfr_div_d(result, result, last_place(Type::f64, rounded), MPFR_RNDN);
  return {rounded, mpfr_get_d(result, MPFR_RNDN)};
}

double ulp_error(Type type, double got, Truth truth) {
  const double nearest = to_real(type, from_real(type, truth.rounded));
  if (std::isnan(got) || std::isnan(nearest)) return std::isnan(got) && std::isnan(nearest) ? 0 : kInfinity;
  if (std::signbit(got) != std::signbit(nearest)) return kInfinity;
  if (std::isinf(got) || std::isinf(nearest)) return got == nearest ? 0 : kInfinity;
  if (truth.rounded == 0 && truth.rest == 0) return got == 0 ? 0 : kInfinity;
  const double distance = (got - truth.rounded) / last_place(type, truth.rounded);
  return std::abs(type == Type::f64 ? distance - truth.rest : distance);
}

std::vector<Column> hard_operands(const MathFunction& function, Type type, int random) {
  std::vector<Column> columns = sample_operands(type, function.arity, random / 2);
  std::mt19937_64 generator(1);
  const auto uniform = [&](double limit) { return std::uniform_real_distribution(-limit, limit)(generator); };
  const double range = type == Type::f32 ? 105 : 746;
  const auto add = [&](double a, double b) {
    columns[0].push_back(from_real(type, a));
    if (function.arity == 2) columns[1].push_back(from_real(type, b));
  };
  // The floats that are nearest to a multiple of pi / 2.
  add(type == Type::f32 ? 0x1.f37c8ap95 : 0x1.6ac5b262ca1ffp849, 1);
  add(type == Type::f32 ? 0x1.f9cbe2p7 : 0x1.6c6cbc45dc8dep5, 1);
  for (int i = 0; i < random / 2 || columns[0].size() % 64 != 0; ++i) {
    const double near_one = 1 + uniform(std::exp2(-std::abs(uniform(i % 8 < 4 ? 4 : 50))));
    const double turns = std::round(std::exp2(std::abs(uniform(45))));
    const double choices[] = {near_one, uniform(range), turns * std::numbers::pi / 2, uniform(7)};
    const double a = choices[i % 4];
    // For pow, results all the way from underflow to overflow.
    add(a, function.op == Op::pow ? uniform(range) / std::log(std::abs(a)) : a * uniform(2));
  }
  return columns;
}

Elementwise compile_function(const MathFunction& function, Type type, const Target& target) {
  return {
      target, type, function.arity, target.vector_bytes / size_of(type),
      [&](Builder& builder, std::span<const Vec> x) { return std::vector{builder.apply(function.op, x)}; }};
}

std::vector<Worst> measure(const MathFunction& function, Type type, std::span<const Column> operands,
                           std::span<const Target> targets) {
  std::vector<Column> results;
  for (const Target& target : targets) {
    results.push_back(compile_function(function, type, target)(operands)[0]);
  }
  std::vector<Worst> worst(targets.size());
  for (std::size_t i = 0; i < operands[0].size(); ++i) {
    const double a = to_real(type, operands.front()[i]);
    const double b = to_real(type, operands.back()[i]);
    const Truth truth = true_value(function.op, a, b);
    for (std::size_t k = 0; k < targets.size(); ++k) {
      const double error = ulp_error(type, to_real(type, results[k][i]), truth);
      if (error > worst[k].ulp) worst[k] = {error, a, b};
    }
  }
  return worst;
}

}  // namespace sinter::codegen::test
