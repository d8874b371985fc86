#include "support.h"

namespace sinter::test {
namespace {

using Vector = Tensor<float, dyn>;
using Matrix = Tensor<float, dyn, dyn>;

template <template <class, i64...> class T>
struct Layer {
  T<float, dyn, 2> weight;
  T<float, 2> bias;
  bool rectified;
};

template <template <class, auto...> class T>
struct Network {
  std::vector<T<float, dyn>> gains;
  std::array<T<float>, 2> bounds;
};

TEST(Jit, AppendsToACacheInPlace) {
  const auto weight = constant(cast<bf16>(Tensor<float, 2, 2>{{1, 0}, {0, 2}}));
  int traces = 0;
  const auto step = jit([&traces, weight](auto& cache, auto x, Index pos) {
    ++traces;
    const Index end = pos + extent<0>(x);
    const auto k = reshape<dyn, 2, 1>(matmul(x, cast<float>(weight)));
    cache(range(pos, end)) = k;
    return std::tuple{mean<0>(cache(range(0, end))), max(k)};
  });
  Tensor<float, 4, 2, 1> cache;
  const Tensor<float, dyn, 2> x = {{1, 2}, {3, 4}};
  const Compilations compilations;
  auto [average, peak] = step(inout(cache), x, 0);
  EXPECT_TRUE(holds(average, {2, 1}, {2, 6}));
  EXPECT_EQ(peak.item(), 8);

  Context context({.backend = "cpu", .threads = 2});
  const Program program = step.compile(context, inout(cache), x, 2L);
  ASSERT_TRUE(program.run(context, {}, into(average, peak), inout(cache), x(from(1)), 2).ok());
  EXPECT_EQ(compilations.count(), 1);
  EXPECT_EQ(traces, 1);

  EXPECT_THAT(program.run(context, into(average, peak), inout(cache), x, 3).message(),
              testing::HasSubstr("5"));
  const std::stop_source source;
  source.request_stop();
  EXPECT_TRUE(
      program.run(context, {.stop = source.get_token()}, into(average, peak), inout(cache), x, 0).aborted());
  EXPECT_TRUE(holds(cache, {4, 2, 1}, {1, 4, 3, 8, 3, 8, 0, 0}));
}

TEST(Jit, NumbersAreRunTimeArguments) {
  const auto f = jit([](auto x, auto rate, Index n, Value<float> shift, auto flag) {
    return where(flag, x * (1 - rate) + n / 2 + n % 2 + sqrt(n * n) + shift, -x);
  });
  const Vector x = {8};
  const Compilations compilations;
  EXPECT_EQ(f(x, 0.25, 5, 0.5F, true).item(), 6 + 2 + 1 + 5 + 0.5);
  EXPECT_EQ(f(x, 0.5F, -5L, 0.0, true).item(), 4 - 2 - 1 + 5);
  EXPECT_EQ(f(x, 0.0, 0, 0.0, false).item(), -8);
  EXPECT_EQ(compilations.count(), 1);

  const auto add = jit([](auto bytes, auto n) { return bytes + n; });
  EXPECT_ERROR(add(Tensor<i8>(1), 128), "128 does not fit i8");
  EXPECT_ERROR(add(Tensor<i64>(1), UINT64_MAX), "does not fit i64");
  const auto noise = jit([](Index seed, Index n) { return random_uniform<float, dyn>(seed, 1, n); });
  EXPECT_TRUE(agree(noise(UINT64_MAX, 3), random_uniform<float, dyn>(UINT64_MAX, 1, 3)));
}

TEST(Jit, TakesAndGivesTrees) {
  const auto apply = jit([](const std::vector<Layer<Value>>& layers, Value<float, 2> x) {
    std::vector<Value<float, 2>> outputs;
    for (const auto& [weight, bias, rectified] : layers) {
      x = matmul(x, weight) + bias;
      outputs.push_back(x = rectified ? relu(x) : x);
    }
    return outputs;
  });
  std::vector<Layer<Tensor>> layers = {{{{1, 0}, {0, -1}}, {1, 1}, false}};
  const Vector x = {1, 2};
  EXPECT_TRUE(holds(apply(layers, x).at(0), {2}, {2, -1}));
  layers.push_back(layers[0]);
  layers[0].rectified = true;
  EXPECT_TRUE(holds(apply(layers, x).at(1), {2}, {3, 1}));

  const auto clamp = jit([](auto& network) {
    const auto before = network;
    for (auto& gain : network.gains) gain = clip(gain, network.bounds[0], network.bounds[1]);
    return std::pair{before, extent<0>(network.gains[0])};
  });
  Network<Tensor> network{{{-3, 3}, {1}}, {0, 2}};
  const auto [before, length] = clamp(inout(network));
  EXPECT_TRUE(holds(network.gains[0], {2}, {0, 2}));
  EXPECT_TRUE(holds(before.gains[0], {2}, {-3, 3}));
  EXPECT_EQ(length.item(), 2);
}

TEST(Jit, OnlyInoutArgumentsChange) {
  const auto bump = jit([](Value<float, dyn, dyn>& x) {
    x(whole, 0)(from(1)) += 10;
    Value copy = x(0);
    copy = copy * 0;
    x *= 2;
  });
  Tensor<float, 2, 2> x = {{1, 2}, {3, 4}};
  EXPECT_ERROR(bump(x), "pass the argument as inout");
  EXPECT_TRUE(holds(x, {2, 2}, {1, 2, 3, 4}));
  bump(inout(x));
  EXPECT_TRUE(holds(x, {2, 2}, {2, 4, 26, 8}));
  jit([&](auto& y) { bump(inout(y)); })(inout(x(whole, from(1))));
  EXPECT_TRUE(holds(x, {2, 2}, {2, 8, 26, 36}));
}

TEST(Jit, MisuseIsAnError) {
  Vector x = {1, 2};
  EXPECT_ERROR(jit([](auto y) { y = y + 1; })(inout(x)), "never writes");
  EXPECT_ERROR(jit([](auto& y) { y = concat(y, y); })(inout(x)), "cannot change its shape");
  Value<float, dyn> leaked;
  jit([&](auto y) { return leaked = y; })(x);
  EXPECT_ERROR(std::ignore = leaked + 1, "outside its trace");
  EXPECT_ERROR(jit([&](auto y) { return leaked + y; })(x), "outside its trace");
}

TEST(Program, ChecksWhatItIsGiven) {
  const auto scale = jit([](auto x, auto gain) { return x * gain; });
  const auto gain = constant(Tensor<float>(2));
  const Vector x = {1, 2, 3};
  Context& context = Context::current();
  const Program program = scale.compile(context, x, gain);
  Vector y(3);
  const float* memory = y.data();
  program(into(y), x(every(2)), gain);
  EXPECT_TRUE(holds(y, {2}, {2, 6}));
  EXPECT_EQ(y.data(), memory);

  Tensor<float, 2> fixed;
  Tensor<int, dyn> integers;
  EXPECT_ERROR(program(into(fixed), x, gain), "must have [3]");
  EXPECT_ERROR(program(into(view(y)), x, gain), "must have [3]");
  EXPECT_ERROR(program(into(integers), x, gain), "must be f32");
  EXPECT_ERROR(program(x, gain), "gives 1 results");
  EXPECT_ERROR(program(into(y), x, constant(Tensor<float>(3))), "Constant");
  EXPECT_ERROR(Program()(into(y)), "empty");
  EXPECT_ERROR(scale.specialise(context, x, gain)(into(y), Vector(4), gain), "[3]");
}

TEST(Program, FreesWeightsOnceTheyArePacked) {
  const Matrix x = random_normal<float, dyn, dyn>(1, 0, 64, 256);
  Matrix expected;
  std::weak_ptr<const void> unpacked;
  const Program program = [&] {
    const auto weight = constant(random_normal<float, 256, 256>(1, 1));
    unpacked = weight.owner();
    expected = linear(x, view(weight));
    return jit([weight](auto rows) { return linear(rows, weight); }).compile(Context::current(), x);
  }();
  EXPECT_TRUE(unpacked.expired());
  Matrix y;
  program(into(y), x);
  EXPECT_TRUE(agree(y, expected, 1e-4));
  EXPECT_THAT(program.explain("schedule"), testing::HasSubstr("contraction"));
}

TEST(Jit, NumbersKeepTheirValuesWhenTheCallerFlushesSubnormals) {
  const Vector zero(1);
  Vector traced;
  Vector assigned;
  {
    const FloatMode as_with_fast_math(/*flush_subnormals=*/true);
    traced = jit([](const auto& x) { return x + 0x1p-140; })(zero);
    assigned = zero + 0x1p-140;
  }
  EXPECT_EQ(traced.at(0), 0x1p-140F);
  EXPECT_EQ(assigned.at(0), 0x1p-140F);
}

SINTER_EXPORT(descend, "layer, rate, steps -> total",
              [](Layer<Value>& layer, Value<float> rate, Index steps) {
                layer.bias -= rate * steps;
                return sum(layer.weight);
              });

TEST(Export, NamesItsParameters) {
  const codegen::Graph graph = exports().at(0).trace();
  EXPECT_EQ(graph.name, "descend");
  std::string names;
  for (const auto& input : graph.inputs) names += input.name + (input.updated ? "& " : " ");
  EXPECT_EQ(names + graph.outputs.at(0).name, "layer_0 layer_1& rate steps total");
}

}  // namespace
}  // namespace sinter::test
