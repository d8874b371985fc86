// That each operation's typed face reaches the right function, with the right static type. The expected
// values are NumPy's and PyTorch's.

#include <cmath>

#include "support.h"

namespace sinter::test {
namespace {

class Operations : public testing::Test {
 protected:
  // No machine code is at stake here, and this way none is compiled.
  Context context{{.backend = "reference"}};
  Context::Scope scope{context};
  const Tensor<float, 2, 3> m = {{1, 2, 3}, {4, 5, 6}};
  const Tensor<float, dyn> v = {3, 1, 2};
  const Tensor<int, dyn> ids = {2, 0, -1};
};

TEST_F(Operations, Creation) {
  EXPECT_TRUE(holds(zeros<int, dyn, 2>(1) + ones<int>(1, 2) + full<int, 2>(7), {1, 2}, {8, 8}));
  EXPECT_TRUE(holds(arange(5, 0, -2), {3}, {5, 3, 1}));
  EXPECT_TRUE(holds(arange(0, 1, 0.375), {3}, {0, 0.375, 0.75}));
  EXPECT_TRUE(holds(linspace(0, 1, 3) + ones_like(v), {3}, {1, 1.5, 2}));
  EXPECT_TRUE(holds(eye<int>(2, 3, 1), {2, 3}, {0, 1, 0, 0, 0, 1}));
  EXPECT_TYPE((arange<float, 3>() * eye<float, 3>() * linspace<float, 3>(0, 1)), float, 3, 3);
  const Tensor dice = random_integers<u8, dyn>(7, 0, 250, 256, 200);
  EXPECT_TRUE(holds(stack(min(dice), max(dice)), {2}, {250, 255}));
  EXPECT_NEAR(stddev(random_normal<double, 4000>(7, 1)).item(), 1, 0.05);
}

TEST_F(Operations, Elementwise) {
  EXPECT_TRUE(
      holds(where(v > 1 && !(v == 3), 1, 0) + (ids << 1) % 3 + floor_divide(ids, 2), {3}, {2, 0, -2}));
  EXPECT_TRUE(holds(fma(2, pow(2, v), -clip(v, 2, 2.5)), {3}, {13.5, 2, 6}));
  EXPECT_TRUE(holds(leaky_relu(2 - v, 0.5), {3}, {-0.5, 1, 0}));
  EXPECT_TRUE(holds(bit_cast<u32>(v) >> 23, {3}, {128, 127, 128}));
  EXPECT_TYPE(bitwise_count(ids), u8, dyn);
  EXPECT_TRUE(holds(bitwise_count(cast<u32>(ids)), {3}, {1, 0, 32}));
  EXPECT_TRUE(holds(count_leading_zeros(ids), {3}, {30, 32, 0}));
  EXPECT_TRUE(holds(count_trailing_zeros(ids), {3}, {1, 32, 0}));
  EXPECT_TRUE(allclose(v, v + 0.01, 0, 0.02));
  EXPECT_FALSE(all(isclose(v, v + 0.01)));
  EXPECT_FALSE(array_equal(v, v(from(1))));
}

TEST_F(Operations, Reductions) {
  EXPECT_TYPE(sum<-1>(m, keepdims), float, 2, 1);
  EXPECT_TYPE(sum(ids), i64);
  EXPECT_TRUE(holds(prod<0>(m), {3}, {4, 10, 18}));
  EXPECT_TRUE(holds(var<1>(m, 1), {2}, {1, 1}));
  EXPECT_TRUE(holds(argmin(v) + count_nonzero<0, 1>(m), {}, {7}));
  EXPECT_TRUE(holds(logsumexp(v), {}, {3.4076059}, 1e-6));
}

TEST_F(Operations, Views) {
  EXPECT_TRUE(holds(reshape(m, -1, 2)(whole, 1), {3}, {2, 4, 6}));
  EXPECT_TYPE((permute_dims<2, 0, 1>(expand_dims<1>(m))), float, 3, 2, 1);
  EXPECT_TYPE((squeeze<0>(moveaxis<-1, 0>(reshape<3, 2, 1>(flatten(m))))), float, 3, 2);
  EXPECT_TRUE(holds(sliding_window(v, known<2>), {2, 2}, {3, 1, 1, 2}));
  EXPECT_TRUE(holds(sliding_window<1>(m, 2, 1, 2), {2, 1, 2}, {1, 3, 4, 6}));
  EXPECT_TRUE(holds(flip<1>(diagonal(m(whole, range<2>(1)))(newaxis)), {1, 2}, {6, 2}));
}

TEST_F(Operations, Pieces) {
  const auto [head, tail] = split<1>(m, known<1>, 2);
  EXPECT_TYPE(head, float, 2, 1);
  EXPECT_TRUE(holds(concat<1>(tail, head), {2, 3}, {2, 3, 1, 5, 6, 4}));
  EXPECT_TRUE(holds(stack<1>(split<0, 2>(m)), {1, 2, 3}, {1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(holds(jit([](auto x) { return stack(std::vector{x, x * 2}); })(v), {2, 3}, {3, 1, 2, 6, 2, 4}));
  EXPECT_TRUE(holds(pad<-1>(m, 1, 0, 9), {2, 4}, {9, 1, 2, 3, 9, 4, 5, 6}));
  EXPECT_TRUE(holds(pad(v, 2, 1, PadMode::reflect), {6}, {2, 1, 3, 1, 2, 1}));
  EXPECT_TRUE(holds(tile(roll(v, 1), 2) - repeat(v, 2), {6}, {-1, 0, 0, 1, 1, -1}));
  EXPECT_TRUE(holds(tril(m) - triu(m, 2), {2, 3}, {1, 0, -3, 4, 5, 0}));
}

TEST_F(Operations, Indexing) {
  EXPECT_TRUE(holds(take<1>(m, ids, -1), {2, 3}, {3, 1, 0, 6, 4, 0}));
  EXPECT_TRUE(holds(take_along_axis(m, Tensor<u8, 2, 1>{{2}, {0}}), {2, 1}, {3, 4}));
  EXPECT_TRUE(holds(index_add<1>(m, ids, 10), {2, 3}, {11, 2, 23, 14, 5, 26}));
  const Tensor<i64, 1, 1> one_row = {{1}};
  static_assert(std::same_as<TypeOf<decltype(gather<1>(m, one_row))>, TensorType<float, 1, 1>>);
  EXPECT_TRUE(holds(scatter<1>(Tensor<float, 3, 2>(), one_row, Tensor<float, 1, 1>{{5}}), {3, 2},
                    {0, 5, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(scatter(v, ids, v), {3}, {1, 1, 2}));
  EXPECT_TRUE(holds(scatter_add(v, ids, v, 0), {3}, {3, 1, 7}));
  EXPECT_TRUE(holds(one_hot<float>(ids(upto(2)), 3), {2, 3}, {0, 0, 1, 1, 0, 0}));
}

TEST_F(Operations, ScansAndOrder) {
  EXPECT_TRUE(holds(cumulative_sum(v, include_initial), {4}, {0, 3, 4, 6}));
  EXPECT_TRUE(holds(cumulative_prod<0>(m), {2, 3}, {1, 2, 3, 4, 10, 18}));
  EXPECT_TRUE(holds(sort(v, descending) + cast<float>(argsort(v)), {3}, {4, 4, 1}));
  const auto [values, indices] = top_k(v, 2);
  EXPECT_TRUE(holds(values, {2}, {3, 2}));
  EXPECT_TRUE(holds(indices, {2}, {0, 2}));

  const auto [total, peak] = scan(
      [](auto state, auto x, auto i) {
        return std::tuple{std::get<0>(state) + x * cast<float>(i), maximum(std::get<1>(state), x)};
      },
      std::tuple{1, 2.5}, flip(v), ids);
  EXPECT_TRUE(holds(total, {3}, {5, 5, 2}));
  EXPECT_TRUE(holds(peak, {3}, {2.5, 2.5, 3}));
}

TEST_F(Operations, AScanSeesItsCapturesChange) {
  float decay = 0;
  const auto step = [&decay](auto state, auto x) { return decay * state + x; };
  for (decay = 1; decay < 3; ++decay) {
    EXPECT_TRUE(holds(scan(step, 0, v), {3}, {3, 3 * decay + 1, (3 * decay + 1) * decay + 2}));
  }
}

TEST_F(Operations, Contractions) {
  EXPECT_TRUE(holds(linear(v, m, Tensor<float>(1)) + matmul(m, v) - vecdot(m, v), {2}, {12, 30}));
  EXPECT_TRUE(holds(einsum<"ij, kj -> ik">(m, m), {2, 2}, {14, 32, 32, 77}));
  EXPECT_TYPE(einsum<"...j,j">(m, v), float, 2);
  EXPECT_TYPE(einsum<"ji">(m), float, 3, 2);
  EXPECT_TYPE(matmul(cast<u8>(m), cast<i8>(outer(v, v))), i32, 2, dyn);
}

TEST_F(Operations, Layers) {
  EXPECT_TRUE(holds(softmax<0>(m)(0, 0) + log_softmax(m)(1, 2), {}, {0.04742587 - 0.40760596}, 1e-6));
  EXPECT_TRUE(holds(layer_norm(m(0), v, v, 1.0 / 3), {3}, {0, 1, 4}, 1e-6));
  EXPECT_TRUE(holds(rms_norm(v, 13.0 / 3), {3}, {1, 1.0 / 3, 2.0 / 3}, 1e-6));
  EXPECT_TRUE(holds(cross_entropy(m, Tensor<i64, 2>{2, -100}), {2}, {0.40760596, 0}, 1e-6));
  EXPECT_TRUE(holds(cross_entropy(m, ids(upto(2)), 0), {2}, {0.40760596, 0}, 1e-6));
  EXPECT_TRUE(holds(attention(m, m, m, causal, 0), {2, 3}, {1, 2, 3, 2.5, 3.5, 4.5}, 1e-6));
  EXPECT_TRUE(
      holds(attention(m, m, m, Tensor<bool, 2>{true, false}, causal(1)), {2, 3}, {1, 2, 3, 1, 2, 3}, 1e-6));
}

TEST_F(Operations, Windows) {
  const Tensor<float, 1, 1, 2, 3> image = m(newaxis, newaxis);
  EXPECT_TRUE(holds(conv2d(image, ones<float, 1, 1, 2, 2>(), {.stride = {1, 2}, .padding = {0, 1}}),
                    {1, 1, 1, 2}, {5, 16}));
  EXPECT_TRUE(
      holds(conv1d<nhwc>(m(newaxis), ones<float, 3, 2, 1>(), v, {.groups = 3}), {1, 1, 3}, {8, 8, 11}));
  EXPECT_TRUE(holds(max_pool2d(image, 2, {.ceil_mode = true}), {1, 1, 1, 2}, {5, 6}));
  EXPECT_TRUE(holds(avg_pool1d(m(newaxis), 2, {.stride = 1}), {1, 2, 2}, {1.5, 2.5, 4.5, 5.5}));
}

}  // namespace
}  // namespace sinter::test
