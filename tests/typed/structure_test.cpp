// Speed comes from a computation's structure, whatever the user calls it.

#include "support.h"

namespace sinter::test {
namespace {

using Matrix = Tensor<float, dyn, dyn>;

Matrix random_matrix(i64 rows, i64 columns, int stream) {
  return random_normal<float, dyn, dyn>(3, stream, rows, columns);
}

/// Checks the values on the first rows of the first argument, and the nest and the scratch on all of them.
template <class F, class... Rest>
void expect_contraction(const F& formula, std::size_t most_scratch, const Matrix& x, const Rest&... rest) {
  const auto function = jit(formula);
  Context context({.threads = 1});
  const Program program = function.compile(context, x, rest...);
  EXPECT_THAT(program.explain("schedule"), testing::HasSubstr("as a contraction"));
  EXPECT_LT(program.scratch_bytes(), most_scratch) << program.explain("schedule");

  Matrix y;
  program.run(context, into(y), x(upto(3)), rest...).check();
  Context reference({.backend = "reference"});
  const Context::Scope scope(reference);
  EXPECT_TRUE(agree(y, function(x(upto(3)), rest...), 1e-4));
}

constexpr std::size_t kMegabyte = 1 << 20;

TEST(Structure, ABroadcastProductIsAMatmul) {
  expect_contraction([](auto a, auto b) { return sum<1>(a(whole, whole, newaxis) * b); }, 2 * kMegabyte,
                     random_matrix(509, 131, 0), random_matrix(131, 257, 1));
}

TEST(Structure, PairwiseDistancesAreAContraction) {
  expect_contraction([](auto a, auto b) { return sum<-1>(square(a(whole, newaxis) - b)); }, 2 * kMegabyte,
                     random_matrix(509, 131, 0), random_matrix(257, 131, 1));
}

TEST(Structure, AUsersOwnAttentionStoresNoScoreMatrix) {
  const auto attend = [](auto q, auto k, auto v) {
    const auto distance = arange<float>(extent<0>(q))(whole, newaxis) - arange<float>(extent<0>(k));
    const auto scores = 30 * tanh(matmul(q, matrix_transpose(k)) / 120) - 0.01 * abs(distance);
    return matmul(softmax(scores), v);
  };
  // All the scores would be 64 MB.
  expect_contraction(attend, 4 * kMegabyte, random_matrix(4093, 16, 0), random_matrix(4093, 16, 1),
                     random_matrix(4093, 16, 2));
}

TEST(Structure, LongAttentionNeedsLittleScratch) {
  const Tensor<float, dyn, dyn, 64> x(1, 16384);
  Context context({.threads = 1});
  const auto attend = jit([](auto q, auto k, auto v) { return attention(q, k, v, causal); });
  EXPECT_LT(attend.compile(context, x, x, x).scratch_bytes(), 16 * kMegabyte);
}

TEST(Structure, AnUpdateByAProductNeedsNoTemporary) {
  Matrix c(2048, 2048);
  const Matrix a(2048, 16);
  Context context({.threads = 1});
  const Context::Scope scope(context);
  c += matmul(a, matrix_transpose(a));
  EXPECT_LT(context.scratch_bytes(), 2 * kMegabyte);
}

TEST(Quantised, BlocksAreThoseOfGgml) {
  Matrix weight(1, 64);
  weight(0, upto(4)) = Tensor<float, 4>{127, -254, 1, 3};
  weight.at(0, 17) = 254;
  const Q8Weight q8 = quantise_q8(weight);
  EXPECT_TRUE(holds(q8.scales, {1, 2}, {2, 0}));
  EXPECT_TRUE(holds(view(q8.quants)(0, whole, upto(4)), {2, 4}, {64, -127, 1, 2, 0, 0, 0, 0}));
  // The first of the largest magnitudes becomes nibble 0, and its opposite saturates at 15.
  const Q4Weight q4 = quantise_q4(weight);
  EXPECT_TRUE(holds(q4.scales, {1, 2}, {31.75, 0}));
  EXPECT_TRUE(holds(view(q4.nibbles)(0, whole, upto(2)), {2, 2}, {0x8c, 0xf0, 0x88, 0x88}));
  EXPECT_ERROR(std::ignore = quantise_q8(Matrix(1, 33)), "blocks of 32");
}

/// The same sums in f32, from the decoded operands.
Value<float, dyn, dyn> decoded_product(const Q8Rows& x, const Value<float, dyn, dyn>& weight) {
  return linear(reshape(cast<float>(x.quants) * x.scales(ellipsis, newaxis), -1, extent<1>(weight)), weight);
}

TEST(Quantised, ProductsAreThoseOfTheDecodedValues) {
  const Matrix weight = random_matrix(37, 96, 0);
  const auto products = jit([q8 = quantise_q8(weight), q4 = quantise_q4(weight)](Value<float, dyn, dyn> x) {
    const Q8Rows rows = quantise_rows(x);
    return std::array{linear(rows, q8), decoded_product(rows, dequantise(q8)), linear(rows, q4),
                      decoded_product(rows, dequantise(q4))};
  });
  for (const int rows : {1, 19}) {
    const Matrix x = random_matrix(rows, 96, 1);
    const auto y = products(x);
    EXPECT_TRUE(agree(y[0], y[1], 1e-4));
    EXPECT_TRUE(agree(y[2], y[3], 1e-4));
    EXPECT_TRUE(agree(y[0], linear(x, weight), 0.3));
  }
}

// A second 4-bit format, like ggml's Q4_1 but with neighbours sharing a byte: weight = nibble * scale + low.
TEST(Quantised, AUsersOwnFormatIsAContractionToo) {
  const Tensor blocks = random_normal<float, 512, 8, 32>(3, 0);
  const auto lows = constant(min<-1>(blocks));
  const auto scales = constant((max<-1>(blocks) - lows) / 15);
  const Tensor codes = cast<u8>(round((blocks - lows(ellipsis, newaxis)) / scales(ellipsis, newaxis)));
  const auto bytes = constant(codes(ellipsis, every(2)) | (codes(ellipsis, from(1, 2)) << 4));

  const auto project = [=](Value<float, dyn, dyn> x) {
    const Q8Rows rows = quantise_rows(x);
    const auto quants = rows.quants(whole, newaxis);
    const auto dots =
        vecdot(quants(ellipsis, every(2)), bytes & 15) + vecdot(quants(ellipsis, from(1, 2)), bytes >> 4);
    return sum<-1>((cast<float>(dots) * scales + cast<float>(sum<-1>(quants)) * lows) *
                   rows.scales(whole, newaxis));
  };
  const Matrix x = random_matrix(64, 256, 1);
  // The sums of all blocks would be 1 MB, and the decoded weights half that.
  expect_contraction(project, kMegabyte / 4, x);
  const Matrix exact = linear(x, reshape<512, 256>(blocks));
  EXPECT_LT((stddev(jit(project)(x) - exact) / stddev(exact)).item(), 0.1);
}

}  // namespace
}  // namespace sinter::test
