// The library against values from NumPy, published answers, and plain loops.

#include <algorithm>

#include "sinter/tests/graph/fixture.h"

namespace sinter::testing {
namespace {

using namespace ops;

/// Each test runs with static extents and with dynamic ones.
class Library : public Bench, public ::testing::WithParamInterface<bool> {
 protected:
  Library() { dynamic = GetParam(); }

  Array counting(const std::vector<std::int64_t>& extents) {
    Reals numbers(product(Shape(extents.begin(), extents.end())).offset());
    std::ranges::generate(numbers, [next = 0]() mutable { return next++; });
    return input(extents, numbers);
  }
};
INSTANTIATE_TEST_SUITE_P(Dynamic, Library, ::testing::Bool());

TEST_P(Library, SlicesAsPythonDoes) {
  const Array x = counting({6});
  EXPECT_THAT(values(slice(x, {Range{index(1), index(-1)}})), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(values(slice(x, {Range{index(-2), {}, -2}})), ElementsAre(4, 2, 0));
  EXPECT_THAT(values(slice(x, {Range{index(4), index(2)}})), ElementsAre());
  EXPECT_THAT(values(slice(x, {Range{.start = index(-3), .count = 2}})), ElementsAre(3, 4));
  EXPECT_THAT(values(slice(x, {index(-6)})), ElementsAre(0));
  const IndexExpr start = index(-4);
  EXPECT_THAT(values(update_slice(x, {Range{start, start + 2}}, 9)), ElementsAre(0, 1, 9, 9, 4, 5));
  EXPECT_THAT(values(slice(x, {Range{.start = index(-99), .stop = INT64_MAX, .step = 4, .clamp = true}})),
              ElementsAre(0, 4));
  EXPECT_THAT(values(slice(x, {Range{.start = index(99), .stop = index(-99), .step = -4, .clamp = true}})),
              ElementsAre(5, 1));
  EXPECT_ERROR(values(slice(x, {Range{0, index(7)}})), "index 7 is out of range for an axis of length 6");
}

TEST_P(Library, PadsInEachMode) {
  const Array x = list({1, 2, 3});
  const auto padded = [&](PadMode mode) { return values(pad(x, {index(4)}, {1}, mode, 7)); };
  EXPECT_THAT(padded(PadMode::constant), ElementsAre(7, 7, 7, 7, 1, 2, 3, 7));
  EXPECT_THAT(padded(PadMode::edge), ElementsAre(1, 1, 1, 1, 1, 2, 3, 3));
  EXPECT_THAT(padded(PadMode::reflect), ElementsAre(1, 2, 3, 2, 1, 2, 3, 2));
  EXPECT_THAT(padded(PadMode::symmetric), ElementsAre(3, 3, 2, 1, 1, 2, 3, 3));
  EXPECT_THAT(padded(PadMode::wrap), ElementsAre(3, 1, 2, 3, 1, 2, 3, 1));
}

TEST_P(Library, Rearranges) {
  const Array x = counting({2, 3});
  EXPECT_THAT(values(flatten(matrix_transpose(x))), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(values(roll(x, index(-4), 1)), ElementsAre(1, 2, 0, 4, 5, 3));
  EXPECT_THAT(values(tile(x, {2})), ElementsAre(0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5));
  EXPECT_THAT(values(repeat(x, 2, 0)), ElementsAre(0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5));
  EXPECT_THAT(values(triu(x + 1, index(1))), ElementsAre(0, 2, 3, 0, 0, 6));
  EXPECT_THAT(values(diagonal(x)), ElementsAre(0, 4));
  EXPECT_THAT(values(diagonal(matrix_transpose(x))), ElementsAre(0, 4));
  EXPECT_THAT(values(sliding_window(flatten(x), 0, 2, 2, 3)), ElementsAre(0, 3, 2, 5));
  EXPECT_THAT(values(stack(split_evenly(x, 0, 2), -1)), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(values(broadcast_to(slice(x, {Range{0, index(1)}}), {2, 3})), ElementsAre(0, 1, 2, 0, 1, 2));
  EXPECT_THAT(values(array_equal(x, counting({2, 2}))), ElementsAre(0));
  EXPECT_THAT(values(array_equal(x, counting({2, 3}))), ElementsAre(1));
  EXPECT_ERROR(values(x + counting({2, 4})), "add of [2, 3] and [2, 4]: the shapes do not broadcast");
}

TEST_P(Library, Creates) {
  EXPECT_THAT(values(arange(builder, Type::u8, index(7), 0, -3)), ElementsAre(7, 4, 1));
  EXPECT_THAT(values(linspace(builder, Type::f64, 0, 0.3, index(4))),
              ElementsAre(0, 0.3 / 3, 0.3 / 3 * 2, 0.3));
  EXPECT_THAT(values(eye(builder, Type::i32, 2, 3, index(1))), ElementsAre(0, 1, 0, 0, 0, 1));
  EXPECT_THAT(values(one_hot(list({2, 5}, Type::u8), 3, Type::f32)), ElementsAre(0, 0, 1, 0, 0, 0));
}

TEST_P(Library, Reduces) {
  const Array x = input({2, 3}, {3, 9, 9, -1, NAN, 4});
  EXPECT_THAT(values(max(x, {1})), near({9, NAN}));
  EXPECT_THAT(values(argmax(x, {1})), ElementsAre(1, 1));
  EXPECT_THAT(values(argmin(x, {1, 0})), ElementsAre(4));
  EXPECT_THAT(values(var(x + 1e9, {1}, false, 1)), near({12, NAN}));
  EXPECT_THAT(values(sum(list({200, 200}, Type::u8), {0})), ElementsAre(400));
  EXPECT_THAT(values(logsumexp(input({2, 2}, {1000, 1000, -HUGE_VAL, -HUGE_VAL}), {1})),
              near({1000 + std::log(2), -HUGE_VAL}));
  const Array empty = input({0, 2});
  EXPECT_THAT(values(all(empty, {0})), ElementsAre(1, 1));
  EXPECT_THAT(values(prod(empty, {0})), ElementsAre(1, 1));
  EXPECT_THAT(values(softmax(empty, {0})), ElementsAre());
  EXPECT_ERROR(values(min(empty, {0})), "min of [0, 2]: a reduced axis has length 0");
}

TEST_P(Library, Indexes) {
  const Array x = counting({3, 2});
  EXPECT_THAT(values(take(x, input({2, 2}, {2, -3, 9, 1}, Type::i8), 0, 9)),
              ElementsAre(4, 5, 0, 1, 0, 0, 2, 3));
  const Array twice = list({1, 1}, Type::u64);
  EXPECT_THAT(values(index_add(x, twice, counting({2, 2}), 0)), ElementsAre(0, 1, 4, 7, 4, 5));
  EXPECT_THAT(values(index_copy(x, twice, counting({2, 2}) * 10, 0)), ElementsAre(0, 1, 20, 30, 4, 5));
  EXPECT_THAT(values(scatter(x, input({3, 1}, {1, 0, -1}, Type::i32), -1, 1)),
              ElementsAre(0, -1, -1, 3, 4, -1));
  EXPECT_ERROR(values(take(x, list({3}, Type::i64), 0)), "bad index 3");
}

TEST_P(Library, GathersAndScattersOnlyWhatTheIndicesCover) {
  const Array x = counting({3, 2});
  const Array one_row = input({1, 1}, {1}, Type::i64);
  EXPECT_THAT(values(gather(x, one_row, 1)), ElementsAre(1));
  EXPECT_THAT(values(take_along_axis(x, one_row, 1)), ElementsAre(1, 3, 5));
  EXPECT_THAT(values(scatter(x, one_row, input({1, 1}, {9}), 1)), ElementsAre(0, 9, 2, 3, 4, 5));
  const Array two_rows = input({2, 1}, {1, 0}, Type::i64);
  EXPECT_THAT(values(scatter_add(x, two_rows, x + 10, 1)), ElementsAre(0, 11, 14, 3, 4, 5));
  EXPECT_ERROR(values(scatter(x, two_rows, input({1, 1}), 1)), "the indices are longer than the values");
}

TEST_P(Library, StretchesNothingInAGather) {
  EXPECT_ERROR(values(gather(counting({1, 2}), input({2, 1}, {1, 0}, Type::i64), 1)),
               "the indices are longer than the tensor");
}

TEST_P(Library, TakesNoNegativeLabelForAClass) {
  const Array logits = input({1, 200});
  EXPECT_THAT(values(cross_entropy(logits, list({-100}, Type::i8))), ElementsAre(0));
  EXPECT_ERROR(values(cross_entropy(logits, list({-1}, Type::i32))), "bad index -1");
  EXPECT_ERROR(values(cross_entropy(logits, list({-100}, Type::i32), -1, 7)), "bad index -100");
}

TEST_P(Library, GivesOnePowerForALiteralAndAVariable) {
  const Array x = input({40}, {}, Type::f32);
  EXPECT_EQ(values(pow(x, 3)), values(pow(x, Scalar{input({}, {3})})));
  EXPECT_EQ(values(pow(x, 3)), values(pow(x, list({0, 0, 0}).extent(0))));
}

TEST_P(Library, ScansAndSorts) {
  const Array x = list({2, NAN, -0.0, -7, 0, 2}, Type::f16);
  EXPECT_THAT(values(argsort(x, 0)), ElementsAre(3, 2, 4, 0, 5, 1));
  EXPECT_THAT(values(top_k(x, index(3), 0).indices), ElementsAre(1, 0, 5));
  EXPECT_THAT(values(sort(list({5, -128, 0}, Type::i8), 0, true)), ElementsAre(5, 0, -128));
  EXPECT_THAT(values(cumulative_sum(list({0x1p24, 1, 1}, Type::f32), 0, true)),
              ElementsAre(0, 0x1p24, 0x1p24, 0x1p24 + 2));
  const Array decay = list({0.5, 2});
  const auto step = [&](const Arrays& s, const Arrays& e) { return Arrays{s[0] * decay + e[0]}; };
  EXPECT_THAT(values(scan({list({8, 1})}, {counting({2, 2})}, 0, step)[0]), ElementsAre(4, 3, 4, 9));
  EXPECT_ERROR(scan({input({})}, {decay}, 0,
                    [](const Arrays& s, const Arrays&) { return Arrays{expand_dims(s[0], {0})}; }),
               "a step must be elementwise, and reshape is not");
}

TEST_P(Library, Contracts) {
  const Array a = counting({2, 3});
  const Array b = counting({3, 2});
  EXPECT_THAT(values(matmul(a, b)), ElementsAre(10, 13, 28, 40));
  EXPECT_THAT(values(matmul(expand_dims(a, {0, 1, 2, 3, 4, 5}), b)), ElementsAre(10, 13, 28, 40));
  EXPECT_THAT(values(linear(a, a, list({100, 200}))), ElementsAre(105, 214, 114, 250));
  EXPECT_THAT(values(einsum("ij,jk,kl->li", {a, b, a})), ElementsAre(39, 120, 62, 188, 85, 256));
  EXPECT_THAT(values(einsum("ii", {matmul(a, b)})), ElementsAre(50));
  EXPECT_THAT(values(einsum("...j, j", {a, list({1, 0, 1})})), ElementsAre(2, 8));
  EXPECT_THAT(values(matmul(list({255, 255}, Type::u8), list({-128, -128}, Type::i8))), ElementsAre(-65280));
  EXPECT_THAT(values(outer(list({200}, Type::u8), list({-100, 2}, Type::i8))), ElementsAre(-20000, 400));
  EXPECT_ERROR(values(matmul(a, a)), "matmul of [2, 3] and [2, 3]: the inner extents differ");
}

TEST_P(Library, NamesWhatIsWrongWithAnEquation) {
  const Array a = counting({2, 3});
  EXPECT_ERROR(einsum("ij->ii", {a}), "the result's label 'i' is repeated");
  EXPECT_ERROR(einsum("i", {a}), "the term 'i' does not have one label for each axis");
  EXPECT_ERROR(values(einsum("ii", {a})), "the extents of a repeated label differ");
}

TEST_P(Library, ConvolvesLikeLoops) {
  const Array x = input({1, 4, 5, 6});
  const Array w = input({6, 2, 2, 3});
  const Strided image = elements(x);
  const Strided filters = elements(w);
  Reals wanted;
  for_each_position(std::array<std::int64_t, 3>{6, 3, 3}, [&](const codegen::Position& out) {
    double& total = wanted.emplace_back();
    for_each_position(std::array<std::int64_t, 3>{2, 2, 3}, [&](const codegen::Position& tap) {
      const std::int64_t row = out[1] * 2 + tap[1] - 1;
      const std::int64_t column = out[2] + tap[2] * 2;
      if (row < 0 || column >= 6) return;
      total += codegen::to_real(Type::f64, image.get({0, out[0] / 3 * 2 + tap[0], row, column})) *
               codegen::to_real(Type::f64, filters.get({out[0], tap[0], tap[1], tap[2]}));
    });
  });
  WindowOptions options{Layout::channels_first, {2, 1}, {1, 2}, {1, 0}, {0, 1}};
  const Array y = conv(x, w, options, 2);
  EXPECT_THAT(values(y), near(wanted));
  // The transpose satisfies <conv(x), g> = <x, conv_transpose(g)>.
  const Array g = input({1, 6, 3, 3});
  EXPECT_THAT(values(sum(x * conv_transpose(g, w, options, 2), {0, 1, 2, 3})),
              near(values(sum(y * g, {0, 1, 2, 3}))));
  options.layout = Layout::channels_last;
  EXPECT_THAT(values(moveaxis(conv(moveaxis(x, 1, 3), moveaxis(w, 1, 3), options, 2), 3, 1)), near(wanted));
}

TEST_P(Library, TransposesAConvolutionLikeLoops) {
  const Array x = input({1, 3, 1}, {2, HUGE_VAL, -1});
  for (const std::int64_t size : {1, 3, 4, 7}) {
    const Array w = input({1, size, 1});
    const Reals taps = values(w);
    for (const auto& [stride, dilation] : {std::pair{1, 2}, {2, 1}, {3, 1}, {2, 2}, {5, 3}, {4, 6}}) {
      SCOPED_TRACE(::testing::Message() << size << ' ' << stride << ' ' << dilation);
      Reals wanted(2 * stride + (size - 1) * dilation + 3);
      for (std::int64_t tap = 0; tap < size; ++tap) {
        std::int64_t at = tap * dilation - stride;
        for (const double element : {2.0, HUGE_VAL, -1.0}) wanted[at += stride] += element * taps[tap];
      }
      wanted.erase(wanted.begin());
      EXPECT_THAT(values(conv_transpose(x, w, {Layout::channels_last, {stride}, {dilation}, {1}, {-2}})),
                  near(wanted));
    }
  }
}

TEST_P(Library, PoolsWideWindowsAsWholeOnes) {
  const Array x = input({1, 9, 10, 2});
  const PoolOptions options{{.strides = {1, 2}, .pad_before = {3, 2}, .pad_after = {3, 2}}};
  EXPECT_EQ(values(max_pool(x, {7, 8}, options)),
            values(max(pooling_windows(x, {7, 8}, options, -HUGE_VAL), {4, 5})));
  EXPECT_THAT(values(avg_pool(x, {7, 8}, options)),
              near(values(mean(pooling_windows(x, {7, 8}, options, 0), {4, 5}))));
}

TEST_P(Library, Pools) {
  const Array x = input({1, 6, 1}, {-1, -2, -3, -4, -5, -6});
  PoolOptions options{{.strides = {2}, .pad_before = {1}, .pad_after = {1}}};
  EXPECT_THAT(values(max_pool(x, {3}, options)), ElementsAre(-1, -2, -4));
  options.ceil_mode = true;
  EXPECT_THAT(values(avg_pool(x, {3}, options)), ElementsAre(-1, -3, -5, -3));
  options.count_include_pad = false;
  EXPECT_THAT(values(avg_pool(x, {3}, options)), ElementsAre(-1.5, -3, -5, -6));
}

TEST_P(Library, Normalises) {
  const Array x = input({1, 2}, {0, std::log(3)});
  EXPECT_THAT(values(softmax(x + 700, {-1})), near({0.25, 0.75}));
  EXPECT_THAT(values(cross_entropy(x, list({0}, Type::u8))), near({std::log(4)}));
  EXPECT_THAT(values(cross_entropy(x, list({-100}, Type::i64), -1, -100)), ElementsAre(0));
  EXPECT_THAT(values(cross_entropy(input({1, 2}, {5, -HUGE_VAL}), input({1, 2}, {1, 0}))), ElementsAre(0));
  EXPECT_THAT(values(layer_norm(x, {-1}, list({2, 3}), list({10, 20}), 0)), near({8, 23}));
  EXPECT_THAT(values(rms_norm(list({1, -7}), {0}, {}, 0)), near({0.2, -1.4}));
}

TEST_P(Library, AttendsLikeASoftmaxOverTheKeysItSees) {
  const Array q = input({4, 3, 2});
  const Array k = input({2, 4, 2});
  const Array v = input({2, 4, 5});
  const Array mask = list({0, 1, 0, 1}, Type::boolean);
  const Array scores = matmul(q, matrix_transpose(repeat(k, 2, 0))) / std::sqrt(2);
  const Array seen = input({3, 4}, {0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 1}, Type::boolean);
  EXPECT_THAT(values(attention(q, k, v, {.mask = mask, .causal_offset = index(1)})),
              near(values(matmul(softmax(where(seen, scores, -HUGE_VAL), {-1}), repeat(v, 2, 0)))));
  EXPECT_THAT(values(attention(q, k, v * NAN, {.causal_offset = index(-3)})), ::testing::Each(0));
}

using Random = Bench;

// The known answers that come with the Random123 library.
TEST_F(Random, ThreefryGivesThePublishedAnswers) {
  const auto words = [&](const Reals& low, const Reals& high) {
    return Words{list(low, Type::u32), list(high, Type::u32)};
  };
  const Words result = threefry(words({0, 0xffffffff, 0x13198a2e}, {0, 0xffffffff, 0x03707344}),
                                words({0, 0xffffffff, 0x243f6a88}, {0, 0xffffffff, 0x85a308d3}));
  EXPECT_THAT(values(result.low), ElementsAre(0x6b200159, 0x1cb996fc, 0xc4923a9c));
  EXPECT_THAT(values(result.high), ElementsAre(0x99ba4efe, 0xbb002be7, 0x483df7a0));
}

TEST_F(Random, HasTheMomentsOfItsDistribution) {
  const Shape shape = {20000};
  const auto moments = [&](Array x) { return values(stack({mean(x, {0}), var(x, {0})}, 0)); };
  for (const Type type : {Type::f32, Type::f64}) {
    EXPECT_THAT(moments(random_uniform(builder, type, shape, {1})), near({0.5, 1.0 / 12}, 0.008));
    EXPECT_THAT(moments(random_normal(builder, type, shape, {1})), near({0, 1}, 0.04));
  }
  EXPECT_THAT(values(max(random_uniform(builder, Type::bf16, shape, {1}), {0})), ElementsAre(255.0 / 256));
  const Array dice = cast(random_integers(builder, Type::i8, shape, {1, 1}, -3, 3), Type::f64);
  EXPECT_THAT(moments(dice), near({-0.5, 35.0 / 12}, 0.07));
  EXPECT_THAT(values(stack({min(dice, {0}), max(dice, {0})}, 0)), ElementsAre(-3, 2));
  EXPECT_NE(values(random_uniform(builder, Type::f32, {4}, {1, 0})),
            values(random_uniform(builder, Type::f32, {4}, {1, 1})));
}

}  // namespace
}  // namespace sinter::testing
