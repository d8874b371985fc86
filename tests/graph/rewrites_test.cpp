// Formulations that save work: each must give the values of the plain one, and must really save it.

#include <algorithm>
#include <random>

#include "sinter/codegen/gradient/gradient.h"
#include "sinter/codegen/graph/simplify.h"
#include "sinter/tests/graph/fixture.h"

namespace sinter::testing {
namespace {

using namespace ops;
using codegen::gradients;
using codegen::Op;

class Formulation : public Bench {
 protected:
  Graph simplified(Array y) {
    Graph graph = builder.snapshot();
    graph.outputs = {{.node = y.id()}};
    return simplify(graph);
  }

  /// The elements that all the reductions behind an array read.
  std::int64_t terms(Array y) {
    const Graph graph = simplified(y);
    std::int64_t count = 0;
    for (const codegen::Node& node : graph.nodes) {
      if (is_reduction(node.op)) count += product(graph.nodes[node.operands[0]].shape).offset();
    }
    return count;
  }

  Array pull_back(Array y, Array x) { return codegen::backpropagate({y}, {input(extents_of(y))}, {x})[0]; }

  static std::vector<std::int64_t> extents_of(Array x) {
    std::vector<std::int64_t> extents;
    for (const IndexExpr& extent : x.shape()) extents.push_back(extent.offset());
    return extents;
  }
};

TEST_F(Formulation, TheGradientOfAStridedConvolutionCostsWhatItDoes) {
  const Array x = input({1, 96, 96, 4});
  for (const auto& [size, stride] : {std::pair{3, 2}, {1, 2}, {7, 3}, {8, 8}}) {
    const Array y = conv(x, input({4, size, size, 4}), {.strides = {stride, stride}});
    EXPECT_LE(terms(pull_back(y, x)), terms(y) * 5 / 4) << size << ' ' << stride;
  }
}

TEST_F(Formulation, ALargeStrideAddsNeitherNodesNorTerms) {
  const Array x = input({1, 100, 2});
  const auto spread = [&](std::int64_t stride) {
    return conv_transpose(x, input({2, 4 * stride + 2, 1}), {.strides = {stride}});
  };
  EXPECT_EQ(simplified(spread(256)).nodes.size(),
            simplified(spread(8)).nodes.size() + 1);  // For the input before.
  EXPECT_LE(terms(spread(256)), 105 * 2 * 1026);
  const Array signal = input({4000});
  EXPECT_LE(terms(pull_back(sliding_window(signal, 0, 400, 100), signal)), 4 * 4000);
}

TEST_F(Formulation, WidePoolingCostsItsSidesAndStillSharesTies) {
  const Array x = round(input({1, 26, 26, 1}));
  const PoolOptions options{{.strides = {1, 1}, .pad_before = {6, 6}, .pad_after = {6, 6}}};
  const Array y = max_pool(x, {13, 13}, options);
  EXPECT_LE(terms(y), 26 * 26 * 2 * 13);
  EXPECT_LE(terms(pull_back(y, x)), 26 * 26 * 6 * 13 * 5 / 4);
  EXPECT_LE(terms(pull_back(avg_pool(x, {13, 13}, options), x)), 26 * 26 * 2 * 13 * 3 / 2);

  const Array whole = max(pooling_windows(x, {13, 13}, options, -HUGE_VAL), {4, 5});
  const Arrays seed = {input({1, 26, 26, 1})};
  EXPECT_THAT(values(codegen::backpropagate({y}, seed, {x})[0]),
              near(values(codegen::backpropagate({whole}, seed, {x})[0])));
}

TEST_F(Formulation, TheGradientOfAWindowHasTheSameBitsAtADynamicSize) {
  const Array x = input({60}, {}, Type::f32);
  for (const auto& [step, dilation] : {std::pair{1, 1}, {2, 1}, {3, 2}, {4, 2}}) {
    const auto slope = [&](bool is_dynamic) {
      dynamic = is_dynamic;
      return values(gradients(sum(exp(sliding_window(x, 0, index(11), step, dilation)), {0, 1}), {x})[0]);
    };
    EXPECT_EQ(slope(false), slope(true));
  }
}

/// Sorts rows with ties, signed zeros, infinities and NaN, and compares a network with the primitive.
void check_network(Type type, std::int64_t length, int axis, bool descending) {
  SCOPED_TRACE(::testing::Message() << name_of(type) << ' ' << length << ' ' << axis << ' ' << descending);
  const Reals pool = {0, -0.0, 1, -1, 2, 7, -100, 100, HUGE_VAL, -HUGE_VAL, NAN};
  std::mt19937 generator(length);
  const std::vector<std::int64_t> extents =
      axis == 0 ? std::vector<std::int64_t>{length, 20} : std::vector<std::int64_t>{20, length};
  const std::array data = {Strided::allocate(type, extents)};
  for_each_position(extents, [&](const codegen::Position& at) {
    data[0].set(at, codegen::from_real(type, pool[generator() % pool.size()]));
  });

  GraphBuilder builder;
  Shape shape(2, 20);
  shape[axis] = builder.symbol();
  const Array x = builder.input("", type, shape);
  builder.output("", sort(x, axis, descending));
  if (length <= 16) {
    const TopK best = top_k(x, (length + 1) / 2, axis, descending);
    for (const Array y : {argsort(x, axis, descending), best.values, best.indices}) builder.output("", y);
  }
  const Graph general = std::move(builder).finish();
  const Graph fixed = specialise(general, {{0, length}});
  EXPECT_EQ(std::ranges::count(fixed.nodes, Op::argsort, &codegen::Node::op), 0);

  const std::vector<Strided> wanted = evaluate_results(general, data);
  const std::vector<Strided> got = evaluate_results(fixed, data);
  for (std::size_t k = 0; k < wanted.size(); ++k) {
    for_each_position(wanted[k].shape(), [&](const codegen::Position& at) {
      ASSERT_EQ(got[k].get(at), wanted[k].get(at)) << k;
    });
  }
}

TEST(ShortSorts, BecomeNetworksThatGiveTheSameBits) {
  for (int length = 1; length <= 32; ++length) {
    check_network(Type::i8, length, length % 2, length % 3 == 0);
    check_network(Type::f32, length, length % 2, length % 3 == 1);
  }
  for (const Type type :
       {Type::boolean, Type::u8, Type::u32, Type::i64, Type::u64, Type::f16, Type::bf16, Type::f64}) {
    check_network(type, 9, 1, false);
    check_network(type, 6, 0, true);
  }
}

TEST_F(Formulation, AMedianNeedsNoPositionsButASortByKeyDoes) {
  const Array x = input({5, 9});
  const auto gathers = [&](Array y) {
    return std::ranges::count(simplified(y).nodes, Op::gather, &codegen::Node::op);
  };
  EXPECT_EQ(gathers(slice_axis(sort(x, 1), 1, IndexExpr(4))), 0);
  EXPECT_EQ(gathers(top_k(cast(cast(x, Type::u8), Type::i32), 2, 0).values), 0);
  EXPECT_EQ(gathers(take_along_axis(x, argsort(abs(x), 1), 1)), 1);
  EXPECT_EQ(gathers(take_along_axis(x, argsort(x, 1), 0)), 1);
}

}  // namespace
}  // namespace sinter::testing
