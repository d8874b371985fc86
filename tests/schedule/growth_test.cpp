// Cost must grow no faster than the graph and the data. These count instructions and bytes, and time nothing.

#include "sinter/codegen/gradient/gradient.h"
#include "sinter/tests/schedule/support.h"

namespace sinter::testing {
namespace {

std::int64_t instructions_of(const Blueprint& blueprint) {
  std::int64_t total = 0;
  for (const codegen::Step& step : blueprint.steps) total += step.kernel ? std::ssize(step.kernel->instructions) : 0;
  return total;
}

/// Ten times the size may cost ten times as much, and a little for the ends.
void expect_linear(int size, const std::function<void(GraphBuilder&, int)>& build) {
  const auto cost = [&](int n) { return instructions_of(blueprint_of([&](GraphBuilder& g) { build(g, n); })); };
  EXPECT_LE(cost(10 * size), 13 * cost(size));
}

TEST(Growth, ChainsOfTransposesAndReshapes) {
  for (const bool is_static : {false, true}) {
    expect_linear(6, [&](GraphBuilder& g, int length) {
      Array x = g.input("x", Type::f32, is_static ? Shape{35, 22} : Shape{g.symbol("n"), g.symbol("m")});
      for (int k = 0; k < length; ++k) x = reshape(matrix_transpose(x), x.shape());
      g.output("y", x);
    });
  }
}

TEST(Growth, ChainsOfRolls) {
  expect_linear(6, [](GraphBuilder& g, int length) {
    Array x = g.input("x", Type::f32, {g.symbol("n"), g.symbol("m")});
    for (int k = 0; k < length; ++k) x = x + roll(x, k + 1, k % 2);
    g.output("y", x);
  });
}

TEST(Growth, Concatenations) {
  for (const std::int64_t width : {1, 40}) {
    expect_linear(48, [&](GraphBuilder& g, int count) {
      const Array x = g.input("x", Type::f32, {g.symbol("rows"), width});
      Arrays pieces;
      for (int k = 0; k < count; ++k) pieces.push_back(x * (k + 2));
      g.output("y", concat(pieces, 1));
    });
  }
}

TEST(Growth, TheGradientOfAProductOverManyShortRowsNeedsNoTableForEachRow) {
  for (const std::map<int, std::int64_t>& expected : {std::map<int, std::int64_t>{}, {{0, 256}, {1, 17}}}) {
    Graph graph = graph_of([](GraphBuilder& g) {
      const Array w = g.input("w", Type::f32, {768, 3072});
      const Array x = g.input("x", Type::f32, {g.symbol("batch"), g.symbol("rows"), 768});
      const Array y = square(matmul(slice_axis(x, 1, Range{.stop = -1}), w));
      g.output("slope", codegen::backpropagate({y}, {full_like(y, 1)}, {w})[0]);
    });
    graph.expected = expected;
    const Blueprint blueprint = blueprint_of(graph);
    for (const std::int64_t batch : {256, 2560}) {
      const std::int64_t products = batch * 16 * 3072 * 4;
      EXPECT_LT(memory_of(blueprint, {batch, 17}), 2 * products) << blueprint.fusion_report;
    }
  }
}

TEST(Growth, AScatterInPlaceNeitherCopiesItsTableNorNeedsToUndoIt) {
  for (const auto write : {index_copy, index_add}) {
    const Blueprint blueprint = blueprint_of([&](GraphBuilder& g) {
      const Array table = g.input("table", Type::f32, {g.symbol("rows"), 64});
      const Array ids = g.input("ids", Type::i64, {g.symbol("count")});
      g.update(table, write(table, ids, g.input("v", Type::f32, {ids.extent(0), 64}), 0, std::nullopt));
    });
    EXPECT_FALSE(blueprint.can_fail);
    EXPECT_LT(memory_of(blueprint, {400'000, 2}), 1 << 16) << blueprint.fusion_report;
  }
}

TEST(Growth, FewLongRowsStillHaveWorkForManyThreads) {
  const Blueprint blueprint =
      blueprint_of([](GraphBuilder& g) { g.output("y", sum(g.input("x", Type::f32, {8, 1 << 24}), {1})); });
  EXPECT_GE(blueprint.steps[0].tasks.offset(), 64) << blueprint.schedule_report;
}

}  // namespace
}  // namespace sinter::testing
