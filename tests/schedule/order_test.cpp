// The bits of a sum follow from the graph alone.

#include <bit>
#include <cmath>
#include <random>

#include "sinter/codegen/graph/simplify.h"
#include "sinter/codegen/llvm/cpu.h"
#include "sinter/tests/plan/support.h"

namespace sinter::testing {
namespace {

using codegen::Order;
using Extents = std::vector<std::int64_t>;

Floats noise(std::int64_t count, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  Floats values(count);
  for (float& value : values) value = normal(random);
  return values;
}

std::int64_t count_of(const Extents& shape) {
  return std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

Floats run_on(const Graph& graph, Floats x, const Extents& x_shape, const Extents& y_shape) {
  Context context;
  Floats y(count_of(y_shape));
  run(codegen::compile(graph, context), context, {tensor_of(x.data(), x_shape), tensor_of(y.data(), y_shape)})
      .check();
  return y;
}

/// Of a power of two of values.
float tree(std::span<const float> values) {
  return values.size() == 1 ? values[0] : tree(values.first(values.size() / 2)) + tree(values.last(values.size() / 2));
}

/// The manual's definition of the order, in plain loops.
float sum_in_order(const Floats& terms, std::size_t lanes, std::size_t block) {
  Floats totals;
  for (std::size_t first = 0; first < terms.size(); first += block) {
    Floats partials(lanes);
    for (std::size_t k = first; k < std::min(first + block, terms.size()); ++k) partials[k % lanes] += terms[k];
    for (std::size_t half = lanes / 2; half > 0; half /= 2) {
      for (std::size_t k = 0; k < half; ++k) partials[k] += partials[k + half];
    }
    totals.push_back(partials[0]);
  }
  totals.resize(std::bit_ceil(totals.size()));
  return tree(totals);
}

TEST(Order, SumsHaveTheBitsThatTheManualDefines) {
  const std::size_t lanes = codegen::find_target("host").vector_bytes;
  for (const std::int64_t length : {3, 37, 1000, 100'003}) {
    const Floats x = noise(length);
    const auto total = [&](const Extents& shape, int axis) {
      return run_on(graph_of([&](GraphBuilder& g) {
                      g.output("y", sum(g.input("x", Type::f32, {shape.begin(), shape.end()}), {axis}));
                    }),
                    x, shape, {1})[0];
    };
    EXPECT_EQ(total({1, length}, 1), sum_in_order(x, lanes, 128 * lanes)) << length;
    EXPECT_EQ(total({length, 1}, 0), sum_in_order(x, 1, 128)) << length;
  }
}

/// Checks that the first rows have the same bits in any batch, with static or dynamic extents.
void expect_independent_rows(std::int64_t width, std::int64_t results, const std::function<Array(Array)>& function) {
  const Floats x = noise(70 * width);
  const auto graph = [&](std::int64_t rows) {
    return graph_of([&](GraphBuilder& g) {
      g.output("y", function(g.input("x", Type::f32, {rows > 0 ? rows : g.symbol("rows"), width})));
    });
  };
  const Floats all = run_on(graph(0), x, {70, width}, {70, results});
  for (const std::int64_t rows : {1, 5}) {
    const Floats wanted(all.begin(), all.begin() + rows * results);
    EXPECT_EQ(run_on(graph(0), x, {rows, width}, {rows, results}), wanted) << rows;
    EXPECT_EQ(run_on(graph(rows), x, {rows, width}, {rows, results}), wanted) << rows;
  }
}

TEST(Order, ARowDoesNotDependOnItsBatch) {
  expect_independent_rows(9001, 1, [](Array x) { return sum(square(x), {-1}, true); });
  expect_independent_rows(10, 10, [](Array x) { return softmax(x, {-1}); });
  expect_independent_rows(771, 771, [](Array x) { return layer_norm(x, {-1}); });
  const Floats weights = noise(48 * 1100, 2);
  expect_independent_rows(1100, 48, [&](Array x) {
    return linear(x, x.builder().constant(Type::f32, {48, 1100}, std::as_bytes(std::span(weights))));
  });
}

TEST(Order, LongSumsOverSeveralAxesHaveOneResultInEverySchedule) {
  const Extents shape = {5, 130, 67, 3};
  const Floats x = noise(count_of(shape));
  for (const bool is_rolled : {false, true}) {
    Graph graph = graph_of([&](GraphBuilder& g) {
      const Array input = g.input("x", Type::f32, {g.symbol("a"), g.symbol("b"), g.symbol("c"), 3});
      g.output("y", is_rolled ? sum(roll(reshape(permute_dims(input, {3, 0, 1, 2}), {3, -1}), 11, 1), {1})
                              : sum(input, {0, 1, 2}));
    });
    const Floats wanted = run_on(graph, x, shape, {3});
    const std::map<int, std::int64_t> sizes = {{0, shape[0]}, {1, shape[1]}, {2, shape[2]}};
    for (int seed = 0; seed < 6; ++seed) {
      graph.choices = "random " + std::to_string(seed);
      graph.expected = sizes;
      EXPECT_EQ(run_on(seed % 2 == 0 ? graph : codegen::specialise(graph, sizes), x, shape, {3}), wanted) << seed;
    }
  }
}

TEST(Order, FollowsFromHowTheOperandsMeet) {
  const auto order_of = [](const std::function<Array(Array, Array)>& function) {
    const Graph graph = codegen::simplify(graph_of([&](GraphBuilder& g) {
      g.output("y", function(g.input("a", Type::f32, {1, 64}), g.input("b", Type::f32, {32, 64})));
    }));
    return std::ranges::find(graph.nodes, codegen::Op::sum, &codegen::Node::op)->order;
  };
  EXPECT_EQ(order_of([](Array, Array b) { return sum(b, {1}); }), (Order{Order::Kind::in_lanes, false}));
  EXPECT_EQ(order_of([](Array, Array b) { return sum(b, {0}); }), (Order{Order::Kind::in_turn, false}));
  EXPECT_EQ(order_of([](Array a, Array b) { return vecdot(a, b, -1); }), (Order{Order::Kind::in_lanes, true}));
  EXPECT_EQ(order_of([](Array a, Array b) { return linear(a, b); }), (Order{Order::Kind::contraction, true}));
}

}  // namespace
}  // namespace sinter::testing
