#include <gmock/gmock.h>

#include "sinter/sinter.h"

namespace sinter {
namespace {

using ::testing::ElementsAre;
using Floats = Tensor<float, dyn>;

template <template <class, std::int64_t...> class T>
struct Line {
  T<float, 2> slope;
  std::vector<T<float>> offsets;
};

SINTER_EXPORT(square_slope, "x -> slope", grad([](Value<float, dyn> x) { return sum(x * x); }));

TEST(Grad, IsByTheChosenArguments) {
  const auto f = [](auto a, auto b, auto scale) { return sum(a * a * b) * scale; };
  const Floats a = {1.0F, 2.0F};
  const Floats b = {3.0F, 5.0F};
  EXPECT_THAT(jit(grad(f))(a, b, 2.0), ElementsAre(12, 40));
  const auto [value, slopes] = value_and_grad<1, 2>(f)(a, b, 2.0);
  EXPECT_EQ(value.item(), 46);
  EXPECT_THAT(std::get<0>(slopes), ElementsAre(2, 8));
  EXPECT_EQ(std::get<1>(slopes).item(), 23);
}

TEST(Grad, TellsAnArgumentFromTheSameValueCaptured) {
  const auto f = jit([](auto x) { return grad([&](auto y) { return sum(x * y * stop_gradient(y)); })(x); });
  EXPECT_THAT(f(Floats{2, 3}), ElementsAre(4, 9));
}

TEST(Grad, Nests) {
  const auto quartic = [](auto x) { return x * x * x * x; };
  EXPECT_EQ(grad(grad(grad(quartic)))(Tensor<double>(2.0)).item(), 48);
}

TEST(Grad, UpdatesAStructInPlace) {
  const auto loss = [](const Line<Value>& line, auto x) {
    return square(sum(line.slope * x) + line.offsets[1]);
  };
  const auto step = jit([&](auto& line, auto x) {
    zip_leaves([](auto& weight, const auto& slope) { weight -= 0.5 * slope; }, line, grad(loss)(line, x));
  });
  Line<Tensor> line{{1, 1}, {7.0F, 1.0F}};
  step(inout(line), Floats{1.0F, 2.0F});
  EXPECT_THAT(line.slope, ElementsAre(-3, -7));
  EXPECT_EQ(line.offsets[0].item(), 7);
  EXPECT_EQ(line.offsets[1].item(), -3);
}

TEST(Grad, ABadLabelLeavesTheWeightsAlone) {
  const auto loss = [](auto w, auto x, auto labels) { return mean(cross_entropy(matmul(x, w), labels)); };
  const auto step = jit([&](auto& w, auto x, auto labels) {
    const auto [value, slope] = value_and_grad(loss)(w, x, labels);
    w -= slope;
    return value;
  });
  Tensor<float, 1, 2> w;
  const Tensor<float, dyn, 1> x = {{1}, {3}};
  EXPECT_THROW(step(inout(w), x, Tensor<i32, dyn>{0, 2}), Error);
  EXPECT_THAT(w, ElementsAre(0, 0));
  step(inout(w), x, Tensor<i32, dyn>{0, 1});
  EXPECT_THAT(w, ElementsAre(-0.5, 0.5));
  // With no rows, the gradient is a sum of nothing.
  step(inout(w), Tensor<float, dyn, 1>(), Tensor<i32, dyn>());
  EXPECT_THAT(w, ElementsAre(-0.5, 0.5));
}

TEST(Grad, UsesACustomGradient) {
  const auto rounded =
      custom_gradient([](auto x) { return round(x); }, [](auto slope, auto) { return slope; });
  EXPECT_THAT(grad([&](auto x) { return sum(square(rounded(x))); })(Floats{0.9F, 2.2F}), ElementsAre(2, 4));
  const auto running = [&](auto x) {
    return sum(scan<0>([&](auto total, auto next) { return rounded(total + next); }, 0.0F, x));
  };
  EXPECT_THAT(grad(running)(Floats{0.9F, 2.2F}), ElementsAre(2, 1));
}

TEST(Grad, CanBeExported) {
  const codegen::Graph graph = exports().at(0).trace();
  Floats x = {1.0F, -3.0F};
  Tensor<float, dyn> slope(2);
  const std::array arguments = {x.descriptor(), slope.descriptor()};
  codegen::compile(graph, Context::current()).run(Context::current(), pointers_to(arguments).data()).check();
  EXPECT_THAT(slope, ElementsAre(2, -6));
}

TEST(Grad, OfAConvolutionStoresNoWindows) {
  const auto loss = [](auto x, auto w) { return sum(square(conv2d<nhwc>(x, w, {.padding = 2}))); };
  const Tensor<float, 8, 64, 64, 16> x;
  const Tensor<float, 16, 5, 5, 16> w;
  Context context({.threads = 1});
  static_cast<void>(grad<0, 1>(loss).specialise(context, x, w));
  // The windows are 25 times the size of x.
  EXPECT_LT(context.scratch_bytes(), 5 * x.size() * sizeof(float));
}

}  // namespace
}  // namespace sinter
