// Compiled first and second derivatives, against differences that MPFR takes with thousands of bits.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <random>

#include "sinter/codegen/gradient/gradient.h"
#include "sinter/codegen/graph/op_table.h"
#include "sinter/codegen/plan/compile.h"
#include "sinter/codegen/reference/strided.h"
#include "sinter/dsl/ops/ops.h"
#include "sinter/tests/gradient/functions.h"

namespace sinter::testing {
namespace {

using codegen::Strided;
using Reals = std::vector<double>;
/// The first derivatives, and then the rows of the second.
using Derivatives = Reals;

constexpr double kBoundUlp = 8;
/// Within this factor of overflow a derivative may be infinite, and near underflow it has fewer bits.
template <class T>
constexpr double kMargin = 1 << (std::numeric_limits<T>::digits / 2);

template <class T>
std::vector<Reals> sample(const Function& function, int count) {
  using Limits = std::numeric_limits<T>;
  std::mt19937_64 generator(function.arity);
  const auto uniform = [&](double limit) { return std::uniform_real_distribution(-limit, limit)(generator); };
  const int binades = function.binades > 0 ? function.binades : -Limits::min_exponent;
  const double underflow = -std::log(Limits::denorm_min());
  const Reals round = {0, 1, 2, 3, 0.5, std::ldexp(1.0, binades), std::ldexp(1.0, -binades)};
  const auto draw = [&](double previous) {
    const double nudge = uniform(1) * std::exp2(-std::abs(uniform(Limits::digits)));
    const Reals choices = {
        round[generator() % round.size()],
        std::exp2(uniform(binades)),
        std::exp2(uniform(30)),
        1 + nudge,
        uniform(4),
        uniform(underflow),
        uniform(std::sqrt(2 * underflow)),
        function.arity > 1 ? previous + (generator() % 2 == 0 ? 0 : nudge) : std::exp2(uniform(binades))};
    const std::size_t choice = generator() % choices.size();
    return static_cast<T>(choice + 1 == choices.size() ? choices[choice]
                                                       : std::copysign(choices[choice], uniform(1)));
  };

  std::vector<Reals> points;
  for (const double edge : {Limits::denorm_min(), Limits::min() / 3, Limits::max(), 1 + Limits::epsilon(),
                            1 - Limits::epsilon() / 2}) {
    if (function.arity == 1) points.insert(points.end(), {{edge}, {-edge}});
  }
  while (std::ssize(points) < count) {
    Reals& point = points.emplace_back();
    while (std::ssize(point) < function.arity) point.push_back(draw(point.empty() ? 1 : point.back()));
  }
  return points;
}

std::vector<Derivatives> run(const Function& function, Type type, const std::vector<Reals>& points) {
  using namespace ops;
  const std::int64_t count = std::ssize(points);
  GraphBuilder builder;
  Arrays inputs;
  std::vector<Strided> columns;
  for (int k = 0; k < function.arity; ++k) {
    inputs.push_back(builder.input("", type, {count}));
    columns.push_back(Strided::allocate(type, std::array{count}));
    for (std::int64_t i = 0; i < count; ++i) columns[k].set({i}, codegen::from_real(type, points[i][k]));
  }
  const auto differentiate = [&](Array y) {
    const Arrays slopes = codegen::gradients(sum(y, {0}), inputs);
    for (const Array slope : slopes) {
      builder.output("", slope);
      columns.push_back(Strided::allocate(type, std::array{count}));
    }
    return slopes;
  };
  for (const Array slope : differentiate(function.build(inputs))) differentiate(slope);

  Context context({.threads = 1});
  std::vector<sinter_tensor> tensors;
  for (const Strided& column : columns) tensors.push_back(column.tensor);
  std::vector<const sinter_tensor*> pointers;
  for (const sinter_tensor& tensor : tensors) pointers.push_back(&tensor);
  codegen::compile(std::move(builder).finish(), context).run(context, pointers.data()).check();

  std::vector<Derivatives> results(count);
  for (const Strided& column : std::span(columns).subspan(function.arity)) {
    for (std::int64_t i = 0; i < count; ++i) results[i].push_back(codegen::to_real(type, column.get({i})));
  }
  return results;
}

/// Empty where the function is not finite and smooth.
template <class T>
Derivatives true_derivatives(const Function& function, const Reals& at) {
  using Limits = std::numeric_limits<T>;
  const int range = Limits::digits - Limits::min_exponent;
  mpfr_set_default_prec(4 * Limits::digits);
  const double value = function.define({at.begin(), at.end()}).rounded();
  if (!(std::abs(value) <= Limits::max())) return {};

  // The steps are far below the scale of every argument. The precision then resolves the least subnormal.
  int small = 0;
  int large = std::max(std::ilogb(value), 0);
  for (const double x : at) {
    small = std::max(small, x == 0 ? 2 * range : -std::ilogb(x));
    large = std::max(large, std::ilogb(x));
  }
  const int step_bits = small + 2 * Limits::digits + (function.arity > 1 ? large : 0);
  mpfr_set_default_prec(large + 2 * step_bits + range + Limits::digits);
  const Real step = Real::of<mpfr_exp2>(Real(-step_bits));
  const auto moved = [&](std::initializer_list<int> axes, int sign) {
    Point point(at.begin(), at.end());
    for (const int axis : axes) point[axis] = point[axis] + sign * step;
    return function.define(point);
  };

  const int n = function.arity;
  const Real centre = moved({}, 0);
  Derivatives result(n + n * n);
  Point bends;
  for (int i = 0; i < n; ++i) {
    const Real above = moved({i}, 1);
    const Real below = moved({i}, -1);
    result[i] = ((above - below) / (2 * step)).rounded();
    bends.push_back(above + below - 2 * centre);
    const double curvature = result[n + i * n + i] = (bends[i] / (step * step)).rounded();
    const double kink = std::abs((bends[i] / step).rounded());
    if (!(kink < 0.25 * (1 + std::abs(result[i]))) ||
        (function.scale == Scale::piecewise && std::abs(curvature) > 1))
      return {};
    for (int j = 0; j < i; ++j) {
      const Real bend = moved({i, j}, 1) + moved({i, j}, -1) - 2 * centre - bends[i] - bends[j];
      result[n + i * n + j] = result[n + j * n + i] = (bend / (2 * step * step)).rounded();
    }
  }
  return result;
}

/// What one ULP of each derivative is, by the function's `Scale`.
template <class T>
Reals units(const Function& function, const Reals& at, const Derivatives& truth, bool with_conditioning) {
  using Limits = std::numeric_limits<T>;
  Reals result;
  const double least = function.scale == Scale::absolute ? 1 : Limits::min() * kMargin<T>;
  for (const double x : truth) result.push_back(std::max(std::abs(x), least) * Limits::epsilon());
  for (int k = 0; with_conditioning && k < function.arity; ++k) {
    Reals beside = at;
    beside[k] -=
        std::max(std::abs(at[k]), function.scale == Scale::exponential ? 1.0 : 0.0) * Limits::epsilon();
    const Derivatives moved = true_derivatives<T>(function, beside);
    for (std::size_t i = 0; i < moved.size(); ++i) result[i] += std::abs(moved[i] - truth[i]);
  }
  if (function.scale == Scale::rowwise) {
    for (const auto order :
         {std::span(result).first(function.arity), std::span(result).subspan(function.arity)}) {
      std::ranges::fill(order, std::ranges::max(order));
    }
  }
  return result;
}

template <class T>
void sweep(const Function& function, Type type) {
  const char* setting = std::getenv("SINTER_SWEEP_POINTS");
  const std::vector<Reals> points =
      sample<T>(function, (setting != nullptr ? std::atoi(setting) : 600) / function.arity / (sizeof(T) / 4));
  const std::vector<Derivatives> results = run(function, type, points);
  double worst[2] = {};
  std::string where[2];
  std::size_t compared = 0;
  for (std::size_t p = 0; p < points.size(); ++p) {
    const Derivatives truth = true_derivatives<T>(function, points[p]);
    compared += truth.empty() ? 0 : 1;
    if (truth.empty()) continue;
    Reals unit = units<T>(function, points[p], truth, false);
    bool may_widen = function.scale >= Scale::conditioned;
    for (int i = 0; i < std::ssize(truth); ++i) {
      const int order = i < function.arity ? 0 : 1;
      const double got = results[p][i];
      if (std::isinf(got) && got * truth[i] > 0 &&
          std::abs(truth[i]) > std::numeric_limits<T>::max() / kMargin<T>)
        continue;
      const double distance = std::abs(got - truth[i]);
      // The wider units are costly, and matter only if this would be the worst error so far.
      if (distance > worst[order] * unit[i] && std::exchange(may_widen, false))
        unit = units<T>(function, points[p], truth, true);
      const double error = std::isnan(distance / unit[i]) ? HUGE_VAL : distance / unit[i];
      if (error <= worst[order]) continue;
      worst[order] = error;
      where[order] = fmt::format("derivative {} at {} is {}, not {}", i, points[p], got, truth[i]);
    }
  }
  EXPECT_GT(compared, points.size() / 5);
  for (const int order : {0, 1}) EXPECT_LE(worst[order], kBoundUlp) << name_of(type) << ": " << where[order];
  fmt::print("{} in {}: {:.1f} and {:.1f} ULP\n", function.name, name_of(type), worst[0], worst[1]);
}

using Sweep = ::testing::TestWithParam<std::size_t>;

const std::vector<Function> kFunctions = differentiable_functions();

TEST_P(Sweep, DerivativesStayWithinTheirBounds) {
  sweep<float>(kFunctions[GetParam()], Type::f32);
  sweep<double>(kFunctions[GetParam()], Type::f64);
}
INSTANTIATE_TEST_SUITE_P(Each, Sweep, ::testing::Range<std::size_t>(0, kFunctions.size()),
                         [](const auto& each) { return kFunctions[each.param].name; });

TEST(Sweeps, CoverEveryElementwisePrimitiveThatHasADerivative) {
  for (const codegen::OpInfo& row : codegen::op_table()) {
    if (row.op <= codegen::Op::stop_gradient || !has_derivative(row.op)) continue;
    EXPECT_EQ(std::ranges::count(kFunctions, row.name, &Function::name), 1) << row.name;
  }
}

}  // namespace
}  // namespace sinter::testing
