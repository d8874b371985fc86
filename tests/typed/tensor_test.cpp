#include <fmt/ranges.h>

#include <filesystem>
#include <list>
#include <sstream>

#include "support.h"

namespace sinter::test {
namespace {

using Vector = Tensor<float, dyn>;
using Matrix = Tensor<float, dyn, dyn>;

TEST(Tensor, StartsZeroedAndAligned) {
  const Tensor<float, dyn, 2> x(2);
  EXPECT_TRUE(holds(x, {2, 2}, {0, 0, 0, 0}));
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(x.data()) % 64, 0U);
  EXPECT_TRUE(holds(Tensor<bf16, 2>(), {2}, {0, 0}));
  EXPECT_TRUE(holds(Tensor<i8, 3, dyn>(), {3, 0}, {}));
  EXPECT_EQ(Tensor<double>(2.5).item(), 2.5);
}

TEST(Tensor, RefusesImpossibleShapes) {
  EXPECT_ERROR(Vector(-3), "-3 is negative");
  EXPECT_ERROR(Matrix(i64{1} << 40, i64{1} << 40), "overflows");
  EXPECT_ERROR(Vector(i64{1} << 58), "bytes");
  EXPECT_ERROR((Tensor<float, 2>{1, 2, 3}), "[3] does not match [2]");
  EXPECT_ERROR((Matrix{{1, 2}, {3}}), "differ in length");
  EXPECT_ERROR((Tensor<float, dyn, 2>(std::vector<float>(5))), "5 elements do not fill");
}

TEST(Tensor, ComesFromBracesContainersAndBytes) {
  EXPECT_TRUE(holds(Matrix{{1, 2, 3}, {4, 5, 6}}, {2, 3}, {1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(holds(Tensor<int, dyn, 2>(std::list{1, 2, 3, 4}), {2, 2}, {1, 2, 3, 4}));
  EXPECT_TRUE(holds(Tensor<bool, dyn>(std::vector{true, false}), {2}, {1, 0}));
  EXPECT_TYPE(Tensor(std::array{1.0, 2.0}), double, 2);
  EXPECT_TYPE((Tensor{1.0F, 2.0F}), float, dyn);

  const Matrix x = counting<float, dyn, dyn>(2, 2);
  EXPECT_EQ(static_cast<const void*>(to_bytes(x).data()), x.data());
  EXPECT_EQ(contiguous(x(1)).data(), &x.at(1, 0));
  EXPECT_EQ(to_vector(x(whole, 1)), (std::vector<float>{1, 3}));
  EXPECT_TRUE(holds(from_bytes<float, dyn>(to_bytes(matrix_transpose(x))), {4}, {0, 2, 1, 3}));
  EXPECT_ERROR(std::ignore = (from_bytes<double, dyn>(to_bytes(x).first(9))), "9 bytes");
}

TEST(Tensor, IsAValue) {
  Vector a = {1, 2};
  Vector b = a;
  b.at(-1) = 5;
  EXPECT_TRUE(holds(a, {2}, {1, 2}));
  a = Vector{7, 8, 9};
  b = a;
  EXPECT_TRUE(holds(b, {3}, {7, 8, 9}));
  b = b(from(1));
  EXPECT_TRUE(holds(b, {2}, {8, 9}));
  b = 4;
  EXPECT_TRUE(holds(b, {2}, {4, 4}));
  EXPECT_ERROR(b.at(2), "index 2 is out of range for an axis of length 2");
  EXPECT_ERROR(std::ignore = b.item(), "one element");
  EXPECT_ERROR((Tensor<float, 3>(b)), "[2] does not match [3]");
}

TEST(Tensor, SlicesAreViews) {
  Matrix x = counting<float, dyn, dyn>(3, 4);
  EXPECT_TRUE(holds(x(range(1, -1), every(-2)), {1, 2}, {7, 5}));
  EXPECT_TRUE(holds(x(ellipsis, newaxis, -1), {3, 1}, {3, 7, 11}));
  EXPECT_TRUE(holds(x(range(2, 1)), {0, 4}, {}));
  EXPECT_TYPE(x(range<2>(1), newaxis), float, 2, 1, dyn);
  EXPECT_ERROR(x(range(0, 4)), "index 4 is out of range for an axis of length 3");
  EXPECT_ERROR(x(range<2>(2)), "pass the end");
  x(1, 1) = -1;
  x(whole, 0) = 9;
  x(2) = x(0);
  EXPECT_TRUE(holds(x, {3, 4}, {9, 1, 2, 3, 9, -1, 6, 7, 9, 1, 2, 3}));

  const auto kept = counting<float, dyn>(3)(from(1));
  EXPECT_TRUE(holds(kept, {2}, {1, 2}));
}

// One is arithmetic on a pointer and the other a graph, so they could disagree.
TEST(Tensor, SlicesOfViewsAndOfExpressionsAgree) {
  const Vector x = counting<float, dyn>(3);
  for (const int step : {1, 2, -1, -2}) {
    for (int start = -5; start <= 5; ++start) {
      for (int stop = -5; stop <= 5; ++stop) {
        Vector eager;
        Vector lazy;
        const bool refused = !error_of([&] { eager = x(range(start, stop, step)); }).empty();
        EXPECT_EQ(refused, !error_of([&] { lazy = (+x)(range(start, stop, step)); }).empty())
            << start << ":" << stop << ":" << step;
        EXPECT_TRUE(agree(lazy, eager)) << start << ":" << stop << ":" << step;
      }
    }
  }
}

TEST(View, BorrowsContainersAndPointers) {
  std::vector<float> elements = {0, 1, 2, 3, 4, 5};
  const View<const float, dyn> all = view(std::as_const(elements));
  EXPECT_EQ(all.data(), elements.data());
  EXPECT_TRUE(holds(view<dyn, 3>(elements)(1), {3}, {3, 4, 5}));
  EXPECT_TRUE(holds(view<2, dyn>(elements.data(), 3, Strides(1, 2)), {2, 3}, {0, 2, 4, 1, 3, 5}));
  EXPECT_TRUE(holds(view(elements.data(), 1, 2), {1, 2}, {0, 1}));
  EXPECT_TYPE(view(std::span(elements).first<2>()), float, 2);
  EXPECT_ERROR((view<dyn, 4>(elements)), "6 elements do not fill");
  EXPECT_ERROR(view<3>(elements, Strides(3)), "reaches outside");
  static_assert(!std::is_swappable_v<View<float, dyn>>);
}

TEST(View, WritesThroughAndNeverResizes) {
  std::array<float, 4> elements{};
  const auto target = view<dyn, 2>(elements);
  target = Vector{1, 2};
  target(1) *= 3;
  EXPECT_EQ(elements, (std::array<float, 4>{1, 2, 3, 6}));
  EXPECT_ERROR(target = Matrix(3, 2), "[3, 2]");
  EXPECT_ERROR(view<2>(elements.data(), Strides(0)) = Vector(2), "overlaps itself");
  EXPECT_EQ(elements, (std::array<float, 4>{1, 2, 3, 6}));
}

/// As much of `std::mdspan` as a view asks for.
struct ColumnMajor {
  static constexpr std::size_t rank() { return 2; }
  static constexpr std::size_t static_extent(std::size_t axis) { return axis == 0 ? 2 : std::dynamic_extent; }
  [[nodiscard]] int extent(std::size_t axis) const { return axis == 0 ? 2 : columns; }
  [[nodiscard]] static int stride(std::size_t axis) { return axis == 0 ? 1 : 2; }
  [[nodiscard]] float* const& data_handle() const { return elements; }

  float* elements;
  int columns;
};

TEST(View, BorrowsMdspans) {
  Vector elements = counting<float, dyn>(6);
  const auto matrix = view(ColumnMajor{elements.data(), 3});
  EXPECT_TYPE(matrix, float, 2, dyn);
  EXPECT_TRUE(holds(matrix, {2, 3}, {0, 2, 4, 1, 3, 5}));
}

TEST(Constant, IsASnapshot) {
  Vector x = {1, 2};
  const Constant frozen = constant(x);
  x.at(0) = 5;
  EXPECT_TRUE(holds(frozen, {2}, {1, 2}));
  const float* memory = x.data();
  EXPECT_EQ(constant(std::move(x)).data(), memory);

  Vector y = {1, 2};
  const auto writer = view(y);
  const Constant still = constant(std::move(y));
  writer.at(0) = 5;
  EXPECT_TRUE(holds(still, {2}, {1, 2}));
}

// The texts are NumPy's.
TEST(Print, LooksLikeNumPy) {
  EXPECT_EQ(to_string(Matrix{{1, -2.5}, {0.125, NAN}}), "[[ 1.    -2.5  ]\n [ 0.125    nan]]");
  EXPECT_EQ(to_string(Vector{1e-5F, 1.5F, -INFINITY}), "[1.0e-05 1.5e+00    -inf]");
  EXPECT_EQ(to_string(counting<int, dyn>(2000)), "[   0    1    2 ... 1997 1998 1999]");
  EXPECT_EQ(to_string(counting<i8, dyn, 1, 2>(2)), "[[[0 1]]\n\n [[2 3]]]");
  EXPECT_EQ(to_string(counting<int, dyn>(26)),
            "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n 24 25]");
  EXPECT_EQ(fmt::format("{} {} {}", Tensor<bool, 2>{true, false}, Tensor<float>(3), Vector()),
            "[ True False] 3.0 []");
  std::ostringstream stream;
  stream << Vector{0.1F, 2} * 2;
  EXPECT_EQ(stream.str(), "[0.2 4. ]");
}

TEST(Files, RoundTripWithTheirTypes) {
  const std::string path = testing::TempDir() + "typed_" + std::to_string(getpid());
  const Matrix x = counting<float, dyn, dyn>(2, 2);
  save_npy(path, x(whole, 1));
  EXPECT_TRUE(holds(load_npy<float, 2>(path), {2}, {1, 3}));
  EXPECT_ERROR(std::ignore = (load_npy<double, dyn>(path)), "f64");

  save_safetensors(path, {{"x", x}, {"half", cast<bf16>(x(1))}});
  const auto half = Safetensors(path).get<bf16, 2>("half");
  EXPECT_TRUE(holds(half, {2}, {2, 3}));
  EXPECT_EQ(Safetensors(path).shape("x"), (std::vector<i64>{2, 2}));
  EXPECT_ERROR(std::ignore = (Safetensors(path).get<float, 3, dyn>("x")), "f32[3, dyn]");
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace sinter::test
