#include "sinter/codegen/gradient/gradient.h"

#include "sinter/codegen/graph/simplify.h"
#include "sinter/tests/differential/generator.h"
#include "sinter/tests/graph/fixture.h"

namespace sinter::testing {
namespace {

using namespace ops;
using codegen::gradients;
using ::testing::Each;
using ::testing::IsNan;
using ::testing::Not;
using Gradient = Bench;

Array total(Array x) { return sum(x, every_axis(x)); }

/// The first output with its f64 inputs moved by `step` along a fixed direction, and the slope that the other
/// outputs, which are their gradients, give for that direction.
std::pair<double, double> probe(const Case& test, double step) {
  const auto direction = [](std::int64_t k, std::int64_t i) {
    return std::cos(static_cast<double>(7 * k + 3 * i * i));
  };
  std::vector<Strided> inputs;
  std::int64_t k = 0;
  for (const Strided& x : test.inputs) {
    inputs.push_back(x.type() == Type::f64 ? Strided::allocate(Type::f64, x.shape()) : x);
    if (x.type() != Type::f64) continue;
    ++k;
    for (std::int64_t i = 0; i < x.size(); ++i) {
      static_cast<double*>(inputs.back().tensor.data)[i] =
          static_cast<double*>(x.tensor.data)[i] + step * direction(k, i);
    }
  }
  const std::vector<Strided> results = evaluate_results(test.graph, inputs);
  double slope = 0;
  for (k = 1; k < std::ssize(results); ++k) {
    for (std::int64_t i = 0; i < results[k].size(); ++i) {
      slope += static_cast<double*>(results[k].tensor.data)[i] * direction(k, i);
    }
  }
  return {to_reals(results[0])[0], slope};
}

/// Compares with central differences. Returns false where those mean nothing: near a jump, a kink or a pole.
bool check_against_differences(const Case& test) {
  constexpr double kStep = 1e-6;
  const auto [value, slope] = probe(test, 0);
  const double above = (probe(test, kStep).first - value) / kStep;
  const double below = (value - probe(test, -kStep).first) / kStep;
  const double scale = 1 + std::abs(above);
  if (!(std::abs(above - below) < 1e-3 * scale) || std::abs(value) > 1e3) return false;
  // An infinity on the way, as in exp(log(0)), makes a NaN by the chain rule too.
  if (std::isnan(slope)) return false;
  EXPECT_NEAR(slope, (above + below) / 2, 2e-5 * scale);
  return true;
}

TEST(Gradients, AgreeWithCentralDifferencesOnRandomGraphs) {
  constexpr int kSeeds = 1500;
  int compared = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    const int order = seed % 4 == 0 ? 2 : 1;
    const auto differentiate = [&](const Arrays& outputs, const Arrays& inputs) {
      Arrays current = outputs;
      Array loss;
      for (int pass = 0; pass < order; ++pass) {
        loss = as_array(outputs[0].builder(), 0, Type::f64);
        for (const Array x : current) {
          const Array flat = flatten(cast(x, Type::f64));
          const Array weights = sin(cast(positions(x.builder(), flat.shape(), 0), Type::f64) + 1);
          loss = loss + total(weights * where(isfinite(flat), flat, 0));
        }
        current = gradients(loss, inputs);
      }
      current.insert(current.begin(), loss);
      return current;
    };
    Case test = random_case(seed, {.max_steps = 4, .max_elements = 24, .differentiate = differentiate});
    test.graph = simplify(test.graph);
    compared += check_against_differences(test) ? 1 : 0;
  }
  EXPECT_GT(compared, kSeeds * 0.98);
}

TEST(Gradients, OfEachElementwiseOperationAgreeWithCentralDifferences) {
  for (const codegen::OpInfo& row : codegen::op_table()) {
    if (!is_elementwise(row.op) || row.op <= codegen::Op::stop_gradient || !has_derivative(row.op)) {
      continue;
    }
    SCOPED_TRACE(row.name);
    GraphBuilder builder;
    Case test;
    Arrays inputs;
    for (int k = 0; k < row.arity; ++k) {
      inputs.push_back(builder.input("", Type::f64, {}));
      test.inputs.push_back(Strided::allocate(Type::f64, {}));
    }
    const Array y = builder.add({.op = row.op}, inputs);
    builder.output("", y);
    for (const Array gradient : gradients(y, inputs)) builder.output("", gradient);
    test.graph = std::move(builder).finish();
    int compared = 0;
    for (const auto& point :
         {Reals{0.3, 0.8, -2}, Reals{-0.7, 0.27, 1}, Reals{1.9, -0.6, 3}, Reals{2.3, 1.4, 0}}) {
      for (int k = 0; k < row.arity; ++k) test.inputs[k].set({}, codegen::from_real(Type::f64, point[k]));
      compared += check_against_differences(test) ? 1 : 0;
    }
    EXPECT_GE(compared, 2);
  }
}

TEST_F(Gradient, AnUnselectedBranchAddsNoNaN) {
  const Array x = input({2, 2}, {-1, 0, 4, 16});
  const auto gradient = [&](Array y) { return values(gradients(total(y), {x})[0]); };
  EXPECT_THAT(gradient(where(less(0, x), 2 * sqrt(x), x)), ElementsAre(1, 1, 0.5, 0.25));
  EXPECT_THAT(gradient(where(list({0, 1}, Type::boolean), sum(log(x), {1}), 0)),
              ElementsAre(0, 0, 0.25, 0.0625));
  EXPECT_THAT(gradient(where(less(0, flip(x, {0})), flip(log(x), {0}), 0)), ElementsAre(0, 0, 0.25, 0.0625));
}

TEST_F(Gradient, StaysFiniteAtLargeLogits) {
  const Array x = input({1, 3}, {1e4, -1e4, -HUGE_VAL}, Type::f32);
  const auto gradient = [&](Array y) { return values(gradients(total(y), {x})[0]); };
  EXPECT_THAT(gradient(logsumexp(x, {1})), ElementsAre(1, 0, 0));
  EXPECT_THAT(gradient(cross_entropy(x, list({1}, Type::i32))), ElementsAre(1, -1, 0));
  EXPECT_THAT(gradient(softmax(x, {1}) * list({1, 2, 3}, Type::f32)), ElementsAre(0, 0, 0));
}

TEST_F(Gradient, OfAttentionIgnoresWhatItMasks) {
  const Array q = input({2, 2});
  const Array k = input({2, 2}, {1, 2, NAN, NAN});
  const Array v = input({2, 1}, {3, HUGE_VAL});
  const Arrays g =
      gradients(total(attention(q, k, v, {.mask = input({2, 2}, {1, 0, 0, 0}, Type::boolean)})), {k, v});
  EXPECT_THAT(values(g[0]), near({0, 0, 0, 0}));
  EXPECT_THAT(values(g[1]), near({1, 0}));
}

TEST_F(Gradient, OfAttentionIgnoresARowThatItsBiasHides) {
  const Array q = input({2, 2}, {1, 0, 0, 1});
  const Array k = input({2, 2}, {1, 0, 0, 1});
  const Array v = input({2, 2}, {1, 2, 3, 4});
  const Array bias = input({2, 2}, {0, 0, -HUGE_VAL, -HUGE_VAL});
  const Arrays g = gradients(total(attention(q, k, v, {.bias = bias})), {q, k, v, bias});
  EXPECT_THAT(values(g[0]), near({-0.6256, 0.6256, 0, 0}, 1e-4));
  EXPECT_THAT(values(g[1]), near({-0.6256, 0, 0.6256, 0}, 1e-4));
  EXPECT_THAT(values(g[2]), near({0.6698, 0.6698, 0.3302, 0.3302}, 1e-4));
  EXPECT_THAT(values(g[3]), near({-0.8847, 0.8847, 0, 0}, 1e-4));
  EXPECT_THAT(values(gradients(total(square(g[1])), {q})[0]), Each(Not(IsNan())));
}

TEST_F(Gradient, IsFiniteAtDegeneratePoints) {
  const auto twice = [&](const Reals& at, const auto& f) {
    const Array x = list(at);
    const Array slope = gradients(total(f(x)), {x})[0];
    EXPECT_THAT(values(gradients(total(square(slope + 1)), {x})[0]), Each(Not(IsNan())));
    return values(slope);
  };
  EXPECT_THAT(twice({5, 5}, [](Array x) { return stddev(x, {0}, false, 1); }), ElementsAre(0, 0));
  EXPECT_THAT(twice({5, 5}, [](Array x) { return layer_norm(x, {0}); }), ElementsAre(0, 0));
  EXPECT_THAT(twice({0, -HUGE_VAL}, [](Array x) { return hypot(x, 0); }), ElementsAre(0, -1));
  EXPECT_THAT(twice({0, HUGE_VAL}, [](Array x) { return atan2(x, 0); }), ElementsAre(0, 0));
  EXPECT_THAT(twice({0}, [](Array x) { return pow(x, 0) + pow(x, 4) + pow(0, x + 2); }), ElementsAre(0));
  EXPECT_THAT(twice({-HUGE_VAL, -HUGE_VAL}, [](Array x) { return logsumexp(x, {0}); }), ElementsAre(0, 0));
  EXPECT_THAT(twice({-HUGE_VAL, 3}, [](Array x) { return logsumexp(x, {0}); }), ElementsAre(0, 1));
  EXPECT_THAT(twice({-HUGE_VAL, 3}, [](Array x) { return logaddexp(-HUGE_VAL, x); }), ElementsAre(0, 1));
  for (const auto function : {silu, gelu, gelu_tanh, softplus}) {
    EXPECT_THAT(twice({-HUGE_VAL, HUGE_VAL}, function), ElementsAre(0, 1));
  }
  for (const auto function : {ops::tanh, sigmoid, ops::erf, ops::atan}) {
    EXPECT_THAT(twice({-HUGE_VAL, HUGE_VAL}, function), ElementsAre(0, 0));
  }
  const Array columns = input({3, 2}, {1, 5, 2, 5, 4, 5});
  EXPECT_THAT(values(gradients(mean(stddev(columns, {0}, false, 1), {0}), {columns})[0]),
              near({-0.21821789, 0, -0.05455447, 0, 0.27277237, 0}, 1e-8));
}

TEST_F(Gradient, KeepsItsTailsAndItsCurvatureAtTies) {
  const auto slope = [&](Array y, Array x) { return gradients(total(y), {x})[0]; };
  const Array large = list({1e22, 1e30}, Type::f32);
  EXPECT_THAT(values(slope(acosh(large), large) * large), near({1, 1}, 1e-6));
  const Array tie = list({0, 1e-3});
  EXPECT_THAT(values(slope(slope(logaddexp(tie, 0), tie), tie)), near({0.25, 0.25}, 1e-7));
  const Array tails = list({-38, 38});
  EXPECT_THAT(values(slope(slope(softplus(tails), tails), tails)),
              near({3.13913279205e-17, 3.13913279205e-17}, 1e-28));
}

TEST_F(Gradient, OfCrossEntropyChecksLabelsAndSkipsIgnoredRows) {
  const Array x = input({2, 2}, {0, 0, NAN, -HUGE_VAL});
  const auto gradient = [&](const Reals& labels) {
    return values(gradients(total(cross_entropy(x, list(labels, Type::i32))), {x})[0]);
  };
  EXPECT_THAT(gradient({1, -100}), ElementsAre(0.5, -0.5, 0, 0));
  EXPECT_ERROR(gradient({-1, 0}), "bad index -1");
  EXPECT_ERROR(gradient({2, 0}), "bad index 2");
}

TEST_F(Gradient, OfAScanIsThatOfItsStepsWrittenOut) {
  const Array x = input({3, 2}, {0, 0, 1, -30, -0.5, 38});
  const Array gain = list({0.5, 2});
  const auto step = [&](const Arrays& states, const Arrays& elements) {
    const Array sum = states[0] * gain + elements[0];
    return Arrays{relu(sum) + clip(sum, 0, 1) * softplus(sum) + gelu(tanh(sum))};
  };
  const Array start = list({0, 0});
  Arrays states = {start};
  for (const Array row : unstack(x, 0)) states.push_back(step({states.back()}, {row})[0]);
  Array written_out = total(stack({states.begin() + 1, states.end()}, 0));
  Array scanned = total(scan({start}, {x}, 0, step)[0]);
  for (int order = 1; order <= 2; ++order) {
    const Arrays wanted = gradients(written_out, {x, gain, start});
    const Arrays got = gradients(scanned, {x, gain, start});
    for (std::size_t k = 0; k < got.size(); ++k)
      EXPECT_THAT(values(got[k]), near(values(wanted[k]), 1e-9)) << order;
    written_out = total(wanted[0]);
    scanned = total(got[0]);
  }
}

TEST_F(Gradient, HandlesZerosAndTies) {
  const Array x = input({3, 2}, {0, 5, 0, 0, 2, 2}, Type::bf16);
  const auto gradient = [&](Array y) { return values(gradients(total(y), {x})[0]); };
  EXPECT_THAT(gradient(prod(x, {1})), ElementsAre(5, 0, 0, 0, 2, 2));
  EXPECT_THAT(gradient(max(x, {1})), ElementsAre(0, 1, 0.5, 0.5, 0.5, 0.5));
  EXPECT_THAT(gradient(relu(x) + stop_gradient(x)), ElementsAre(0, 1, 0, 0, 1, 1));
  EXPECT_THAT(gradient(clip(x, 0, 2)), ElementsAre(1, 0, 1, 1, 1, 1));
  EXPECT_THAT(gradient(cumulative_prod(x, 1)), ElementsAre(6, 0, 1, 0, 3, 2));
}

TEST_F(Gradient, NamesWhatItCannotDifferentiate) {
  const Array x = list({1, 2});
  EXPECT_ERROR(gradients(total(nextafter(x, 0)), {x}), "nextafter has no derivative");
  EXPECT_ERROR(gradients(x, {x}), "the result must be a scalar");
}

}  // namespace
}  // namespace sinter::testing
