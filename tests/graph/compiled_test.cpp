// Library functions in compiled f32 code: the error bounds that composites promise, and graphs that once
// failed.

#include "sinter/codegen/plan/compile.h"
#include "sinter/tests/graph/fixture.h"

namespace sinter::testing {
namespace {

/// Applies a function to `count` evenly spaced points, and calls `check` on each point and its result.
void sample(Array (*function)(Array), double low, double high, std::int64_t count,
            const std::function<void(double x, double y)>& check) {
  codegen::GraphBuilder builder;
  const Array x = ops::linspace(builder, Type::f32, low, high, count);
  builder.output("x", x);
  builder.output("y", function(x));
  const Graph graph = std::move(builder).finish();
  Context context({.threads = 1});
  const Strided points = Strided::allocate(Type::f32, std::array{count});
  const Strided results = Strided::allocate(Type::f32, std::array{count});
  codegen::compile(graph, context)
      .run(context, pointers_to(std::array{points.tensor, results.tensor}).data())
      .check();
  for (std::int64_t k = 0; k < count; ++k) {
    check(codegen::to_real(Type::f32, points.get({k})), codegen::to_real(Type::f32, results.get({k})));
  }
}

TEST(Bounds, TheNegativeTailOfGelu) {
  double worst = 0;
  sample(ops::gelu, -8, 0, 200'000, [&](double x, double y) {
    worst = std::max(worst, std::abs(y - x / 2 * std::erfc(-x / std::sqrt(2))));
  });
  EXPECT_LE(worst, 2e-7);
}

TEST(Compiled, AnUpdateMayCoverEverythingWithAStep) {
  const auto function = [](Array x) {
    const Array column = ops::expand_dims(x, {1});
    return ops::flatten(
        ops::update_slice(column, {ops::Range{}, ops::Range{.step = 3}}, ops::negative(column)));
  };
  sample(function, 1, 40, 40, [](double x, double y) { EXPECT_EQ(y, -x); });
}

TEST(Bounds, Softmax) {
  constexpr std::int64_t kCount = 5000;
  double total = 0;
  const auto function = [](Array x) { return ops::softmax(x, {0}); };
  sample(function, -50, 20, kCount, [&](double x, double) { total += std::exp(x - 20); });
  sample(function, -50, 20, kCount, [&](double x, double y) {
    const double wanted = std::exp(x - 20) / total;
    EXPECT_LE(std::abs(y - wanted) / std::ldexp(1.0, std::ilogb(wanted) - 23), 16 + std::abs(x - 20)) << x;
  });
}

}  // namespace
}  // namespace sinter::testing
