#include <thread>

#include "support.h"

namespace sinter::test {
namespace {

using Vector = Tensor<float, dyn>;
using Matrix = Tensor<float, dyn, dyn>;

TEST(Assignment, NewExtentsAndScalarsCompileNothing) {
  Vector y;
  const Compilations compilations;
  for (const int n : {3, 0, 1, 100, 2}) {
    const Vector x = counting<float, dyn>(n);
    y = x * n + 0.5;
    ASSERT_EQ(y.size(), n);
    for (int i = 0; i < n; ++i) EXPECT_EQ(y.at(i), i * n + 0.5);
  }
  EXPECT_EQ(compilations.count(), 1);
}

TEST(Assignment, ExpressionsOutliveTheirTensors) {
  const auto orphan = [] {
    const Vector local = {1, 2};
    return local + Vector{10, 20};
  }();
  EXPECT_TRUE(holds(orphan, {2}, {11, 22}));
}

TEST(Assignment, TheLastExpressionFreesATensorOnAnyThread) {
  for (const int count : {1, 20}) {
    auto x = std::make_unique<Vector>(Vector{1, 2});
    const std::weak_ptr<const void> memory = x->owner();
    std::vector<decltype(-*x)> expressions;
    while (std::ssize(expressions) < count) expressions.push_back(-*x);
    x.reset();
    std::jthread([&] {
      const auto copy = expressions.front();
      expressions.clear();
      EXPECT_TRUE(holds(copy, {2}, {-1, -2}));
    }).join();
    EXPECT_TRUE(memory.expired());
  }
}

TEST(Assignment, ReadsBeforeItWrites) {
  Vector x = counting<float, dyn>(4);
  const float* memory = x.data();
  x(from(1)) = x(upto(-1)) + 1;
  EXPECT_TRUE(holds(x, {4}, {0, 1, 2, 3}));
  x = flip(x);
  x -= mean(x);
  EXPECT_TRUE(holds(x, {4}, {1.5, 0.5, -0.5, -1.5}));
  EXPECT_EQ(x.data(), memory);
  x = concat(x, x(upto(1)));
  EXPECT_TRUE(holds(x, {5}, {1.5, 0.5, -0.5, -1.5, 1.5}));

  Matrix m = {{1, 2}, {3, 4}};
  m += matmul(m, m);
  EXPECT_TRUE(holds(m, {2, 2}, {8, 12, 18, 26}));
  m = matmul(m, Matrix{{1}, {1}});
  EXPECT_TRUE(holds(m, {2, 1}, {20, 44}));
}

TEST(Assignment, OneStatementServesEveryAliasing) {
  const auto subtract = [](Vector& y, const Vector& a, const Vector& b) { y = a - flip(b); };
  Vector a = {1, 2};
  Vector b = {10, 20};
  Vector y;
  subtract(y, a, a);
  EXPECT_TRUE(holds(y, {2}, {-1, 1}));
  subtract(y, a, b);
  EXPECT_TRUE(holds(y, {2}, {-19, -8}));
  subtract(b, a, b);
  EXPECT_TRUE(holds(b, {2}, {-19, -8}));
  subtract(a, a, a);
  EXPECT_TRUE(holds(a, {2}, {-1, 1}));
}

TEST(Assignment, LayoutsShareAFewPrograms) {
  const Vector elements = counting<float, dyn>(100);
  const Compilations compilations;
  for (const int down : {0, 1, 2, 3, 7, -1}) {
    for (const int across : {0, 1, 2, 5, -3}) {
      const auto x = view<2, 2>(elements.data() + 50, Strides(down, across));
      EXPECT_TRUE(holds(x - 50, {2, 2}, {0, 1.0 * across, 1.0 * down, 1.0 * (down + across)}));
    }
  }
  EXPECT_LE(compilations.count(), 6);
}

TEST(Assignment, AFailedUpdateChangesNothing) {
  Tensor<int, dyn> x = {8, 6, 4};
  const Tensor<int, dyn> divisors = {2, 0, 2};
  EXPECT_ERROR(x /= divisors, "zero");
  EXPECT_ERROR(x(from(1)) = take(divisors, Tensor<int, 2>{0, 3}), "3");
  EXPECT_TRUE(holds(x, {3}, {8, 6, 4}));
}

TEST(Assignment, ErrorsNameTheOperationAndBothShapes) {
  const std::string message = error_of([] { const Vector y = Vector(1) + Vector(4); });
  for (const char* part : {"add", "[1]", "[4]", "broadcast_to"}) {
    EXPECT_THAT(message, testing::HasSubstr(part));
  }
  EXPECT_TRUE(holds(broadcast_to<dyn>(Vector{2}, 2) + Vector{1, 2}, {2}, {3, 4}));
  EXPECT_ERROR((Tensor<float, 3>(Vector(2) * 2)), "[2] and [3]");
}

TEST(Assignment, ScalarsTakeTheTensorsType) {
  const Tensor<u8, 1> byte = {200};
  EXPECT_TRUE(holds(byte + 100, {1}, {44}));
  EXPECT_ERROR(std::ignore = byte + 256, "256 does not fit u8");
  EXPECT_ERROR(std::ignore = byte > -1, "-1 does not fit u8");
  // In bf16 the scalar would be 256, and the sum 256 too.
  EXPECT_TRUE(holds(Tensor<bf16, 1>{0.5} + 256.75, {1}, {258}));
  EXPECT_EQ((Tensor<u64>(1) + (UINT64_MAX - 1)).item(), UINT64_MAX);
}

TEST(Assignment, ProgramsGoWithTheirConstants) {
  const Vector x = {1, 1};
  std::weak_ptr<const void> elements;
  for (const float scale : {1.0F, 2.0F}) {
    const auto weight = constant(Matrix{{scale, 0}, {0, scale}});
    elements = weight.owner();
    const Compilations compilations;
    for (int run = 0; run < 2; ++run) EXPECT_TRUE(holds(matmul(x, weight), {2}, {scale, scale}));
    EXPECT_EQ(compilations.count(), 1);
  }
  EXPECT_TRUE(elements.expired());
}

TEST(Assignment, ExplainsItself) {
  const Matrix x(2, 3);
  EXPECT_THAT(explain(named(exp(x), "growth") + 1, "graph"), testing::HasSubstr("growth"));
  EXPECT_THAT(explain(x + x, "asm", "x86-64-v3"), testing::HasSubstr("ymm"));
}

}  // namespace
}  // namespace sinter::test
