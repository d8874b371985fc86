// Unfused code gives right values too, so these tests also look at kernels and memory.

#include <cmath>

#include "sinter/codegen/graph/simplify.h"
#include "sinter/codegen/llvm/cpu.h"
#include "sinter/codegen/plan/blueprint.h"
#include "sinter/codegen/text/text.h"
#include "support.h"

namespace sinter::testing {
namespace {

using codegen::Blueprint;

Blueprint blueprint_of(const Graph& graph) {
  return codegen::make_blueprint(codegen::simplify(graph), codegen::find_target("x86-64-v4"),
                                 /*explain=*/true);
}

/// The arena, and the largest scratch of a step that has tasks.
std::int64_t memory_of(const Blueprint& blueprint, const std::vector<std::int64_t>& symbols) {
  std::int64_t scratch = 0;
  for (const codegen::Step& step : blueprint.steps) {
    if (evaluate(step.tasks, symbols) > 0) scratch = std::max(scratch, evaluate(step.scratch_bytes, symbols));
  }
  return evaluate(blueprint.arena_bytes, symbols) + scratch;
}

TEST(Fusion, ARowSoftmaxOrNormIsOneKernelWithoutATemporary) {
  for (const bool is_softmax : {true, false}) {
    const Blueprint blueprint = blueprint_of(graph_of([&](GraphBuilder& g) {
      const Array x = g.input("x", Type::f32, {g.symbol("rows"), g.symbol("columns")});
      g.output("y", is_softmax ? softmax(x, {-1}) : layer_norm(x, {-1}));
    }));
    EXPECT_EQ(blueprint.steps.size(), 1) << blueprint.fusion_report;
    EXPECT_LT(memory_of(blueprint, {4096, 4096}), 1 << 20);
  }
}

TEST(Fusion, AChainOfSmallLayersSharesOneRowLoop) {
  const Blueprint blueprint = blueprint_of(graph_of([](GraphBuilder& g) {
    Array x = g.input("x", Type::f32, {65536, 64});
    for (const char* name : {"w1", "w2", "w3"}) x = relu(linear(x, g.input(name, Type::f32, {64, 64})));
    g.output("y", x);
  }));
  EXPECT_EQ(blueprint.steps.size(), 1) << blueprint.fusion_report;
  EXPECT_EQ(blueprint.arena_bytes, 0);
}

TEST(Fusion, AStencilChainHasHalosInsteadOfTemporaries) {
  const Blueprint blueprint = blueprint_of(graph_of([](GraphBuilder& g) {
    Array x = g.input("x", Type::f32, {2000, 2000});
    for (const int axis : {0, 1, 0, 1}) {
      x = tanh(slice_axis(x, axis, Range{2}) - slice_axis(x, axis, Range{0, -2}));
    }
    g.output("y", x);
  }));
  EXPECT_EQ(blueprint.arena_bytes, 0) << blueprint.fusion_report;
  EXPECT_THAT(blueprint.schedule_report, HasSubstr("halo"));
}

TEST(Fusion, AConvolutionStoresNoWindows) {
  const Blueprint blueprint = blueprint_of(graph_of([](GraphBuilder& g) {
    const Array x = g.input("x", Type::f32, {8, 56, 56, 32});
    g.output("y",
             conv(x, g.input("w", Type::f32, {32, 3, 3, 32}), {.pad_before = {1, 1}, .pad_after = {1, 1}}));
  }));
  EXPECT_LT(memory_of(blueprint, {}), 8 * 56 * 56 * 32 * 4 / 4) << blueprint.fusion_report;
}

TEST(Fusion, AttentionWithDynamicHeadsStoresNoScores) {
  const Blueprint blueprint = blueprint_of(graph_of([](GraphBuilder& g) {
    const IndexExpr length = g.symbol("length");
    const Array q = g.input("q", Type::f32, {g.symbol("heads"), length, 64});
    const Array kv = g.input("kv", Type::f32, {g.symbol("shared_heads"), length, 64});
    g.output("y", attention(q, kv, kv, {.causal_offset = 0}));
  }));
  // The scores of one head would be 64 MB.
  EXPECT_LT(memory_of(blueprint, {4096, 4, 2}), 16 << 20) << blueprint.fusion_report;
}

TEST(Fusion, AppendingWritesOnlyTheNewRows) {
  const Blueprint blueprint = blueprint_of(graph_of([](GraphBuilder& g) {
    const Array cache = g.input("cache", Type::f32, {4096, 64});
    const IndexExpr at = g.index_input("at", /*may_be_negative=*/false);
    g.update(cache, update_slice(cache, {Range{at, at + 2}}, exp(g.input("rows", Type::f32, {2, 64}))));
  }));
  ASSERT_EQ(blueprint.overwrites.size(), 1);
  EXPECT_THAT(blueprint.overwrites[0].shape, ElementsAre(2, 64));
  EXPECT_EQ(blueprint.arena_bytes, 0);
}

TEST(Schedule, OneDynamicRowStillHasTasksForSeveralThreads) {
  const Blueprint blueprint = blueprint_of(graph_of([](GraphBuilder& g) {
    const Array x = g.input("x", Type::f32, {g.symbol("rows"), 256});
    const Array w = g.input("w", Type::f32, {256, 256});
    g.output("y", linear(relu(linear(x, w)), w));
  }));
  std::int64_t tasks = 0;
  for (const codegen::Step& step : blueprint.steps) {
    tasks = std::max(tasks, evaluate(step.tasks, std::array<std::int64_t, 1>{1}));
  }
  EXPECT_GE(tasks, 2) << blueprint.schedule_report;
}

TEST(Schedule, SmallerExtentsFitTheMemoryOfLargerOnes) {
  for (const bool multiplies : {false, true}) {
    const Graph graph = graph_of([&](GraphBuilder& g) {
      const Array x = g.input("x", Type::f32, {g.symbol("batch"), g.symbol("rows"), g.symbol("columns")});
      g.output("y", softmax(multiplies ? matmul(x, matrix_transpose(x)) : x * x, {-1}));
    });
    Context context({.threads = 2});
    const Plan plan = codegen::compile(graph, context);
    const auto scratch_for = [&](const std::vector<std::int64_t>& shape) {
      const std::vector tensors = {tensor_of<float>(nullptr, shape)};
      return plan.scratch_bytes(context, pointers_to(tensors).data());
    };
    const std::size_t reserved = scratch_for({500, 300, 300});
    for (const std::int64_t rows : {1, 3, 5, 17, 100, 300}) {
      for (std::int64_t columns = 1; columns < 300; columns *= 2) {
        EXPECT_LE(scratch_for({500, rows, columns}), reserved) << rows << " x " << columns;
      }
    }
  }
}

Floats run_text(const std::string& text, Floats& x, const std::vector<std::int64_t>& x_shape,
                const std::vector<std::int64_t>& y_shape) {
  Context context;
  Floats y(std::reduce(y_shape.begin(), y_shape.end(), std::int64_t{1}, std::multiplies<>()));
  run(codegen::compile(codegen::parse_graph("sir 1\n" + text), context), context,
      {tensor_of(x.data(), x_shape), tensor_of(y.data(), y_shape)})
      .check();
  return y;
}

TEST(Kernels, LongSumsAreRightAlongEveryAxisAndInProducts) {
  constexpr std::int64_t kTerms = 1 << 24;
  Floats x(kTerms, 0.3F);
  const auto near = [](double value) {
    return Each(::testing::FloatNear(static_cast<float>(value), static_cast<float>(value * 1e-5)));
  };
  for (const std::string input : {"input x: f32[n, m]\n", "input x: f32[8388608, 2]\n"}) {
    EXPECT_THAT(run_text(input + "y = sum(x, axes=[0])\noutput y", x, {kTerms / 2, 2}, {2}),
                near(0.3F * (kTerms / 2.0)));
  }
  EXPECT_THAT(run_text("input x: f32[n, m]\ny = sum(x, axes=[1])\noutput y", x, {1, kTerms}, {1}),
              near(0.3F * double{kTerms}));
  EXPECT_THAT(run_text("input x: f32[n, m]\nt: f32[n, 1, m] = reshape(x)\np = multiply(x, t)\ny = sum(p, "
                       "axes=[2])\noutput y",
                       x, {2, kTerms / 2}, {2, 2}),
              near(double{0.3F} * 0.3F * (kTerms / 2.0)));
}

TEST(Kernels, ResultsThatBypassTheCacheAreRightInUnalignedRows) {
  constexpr std::int64_t kRows = 6007;
  constexpr std::int64_t kColumns = 1021;
  Floats x(kRows * kColumns);
  std::iota(x.begin(), x.end(), 0);
  const Floats y = run_text(
      "input x: f32[n, m]\nfirst: f32[n, 1] = slice(x, starts=[0, 0], steps=[1, 1])\ny = subtract(x, "
      "first)\noutput y",
      x, {kRows, kColumns}, {kRows, kColumns});
  std::int64_t wrong = 0;
  for (std::int64_t k = 0; k < std::ssize(y); ++k) wrong += y[k] != static_cast<float>(k % kColumns) ? 1 : 0;
  EXPECT_EQ(wrong, 0);
}

TEST(Kernels, ANarrowingStoreWritesNothingPastItsEnd) {
  Context context;
  for (const Type narrow : {Type::u8, Type::u16, Type::i32}) {
    for (const std::int64_t length : {9, 17, 65}) {
      const Graph graph =
          graph_of([&](GraphBuilder& g) { g.output("y", cast(g.input("x", Type::i64, {length}), narrow)); });
      std::vector<std::int64_t> x(length, -1);
      std::vector<std::uint8_t> bytes(length * size_of(narrow) + 8, 7);
      sinter_tensor y = tensor_of(bytes.data(), {length});
      y.type = static_cast<int>(narrow);
      run(codegen::compile(graph, context), context, {tensor_of(x), y}).check();
      EXPECT_THAT(std::vector(bytes.begin(), bytes.end() - 8), Each(0xFF));
      EXPECT_THAT(std::vector(bytes.end() - 8, bytes.end()), Each(7));
    }
  }
}

TEST(Kernels, AnExtentThatFallsAsASymbolGrowsIsStillCovered) {
  Floats x(2 * 40, 1);
  const std::string text =
      "input x: f32[k, m]\nrequire k <= 3\none: f32[] = literal(1)\nw: f32[4 - k, m, 1, k] = broadcast(one)\n"
      "t = permute(x, axes=[1, 0])\nc: f32[m, 1, k] = reshape(t)\ns = multiply(w, c)\np = multiply(s, t)\n"
      "y = sum(p, axes=[3])\noutput y";
  EXPECT_THAT(run_text(text, x, {2, 40}, {2, 40, 40}), Each(2));
}

TEST(Kernels, AScatterOfOneIndexHappens) {
  Floats x = {1, 2, 3, 4, 5, 6};
  EXPECT_THAT(run_text("input x: f32[2, 3]\ni: i64[2, 1] = constant(2, 0)\nv: f32[2, 1] = constant(10, 20)\n"
                       "y = scatter_add(x, i, v, axes=[1])\noutput y",
                       x, {2, 3}, {2, 3}),
              ElementsAre(1, 2, 13, 24, 5, 6));
}

}  // namespace
}  // namespace sinter::testing
