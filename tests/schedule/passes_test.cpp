// Single passes, each by what it leaves behind.

#include "sinter/codegen/schedule/choose_nest.h"
#include "sinter/codegen/schedule/verify.h"
#include "sinter/codegen/stage/axes.h"
#include "sinter/codegen/stage/build_stages.h"
#include "sinter/codegen/stage/merge_stages.h"
#include "sinter/codegen/stage/remove_copies.h"
#include "sinter/codegen/stage/verify.h"
#include "sinter/codegen/text/text.h"
#include "sinter/tests/schedule/support.h"

namespace sinter::testing {
namespace {

using codegen::Op;
using codegen::Stage;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::ThrowsMessage;

/// The stages of a graph with static extents, before any are merged.
struct Stages {
  explicit Stages(const std::function<void(GraphBuilder&)>& build) {
    const Graph graph = codegen::simplify(graph_of(build));
    build_stages(graph, choose_stored(graph, pipeline), pipeline);
    remove_copies(pipeline);
  }

  codegen::Target target = codegen::find_target("x86-64-v4");
  codegen::Choices choices;
  codegen::Pipeline pipeline{.target = target, .choices = choices};
};

Array matrix(GraphBuilder& g, std::int64_t rows, std::int64_t columns, Type type = Type::f32) {
  return g.input("", type, {rows, columns});
}

void product_of_matrices(GraphBuilder& g) {
  g.output("y", matmul(matrix(g, 96, 1024), matrix(g, 1024, 256)));
}

TEST(ChooseStored, RepeatsWhatIsCheapAndStoresWhatIsCostly) {
  const auto stencil_over = [](Array (*function)(Array)) {
    return Stages([&](GraphBuilder& g) {
             const Array x = function(matrix(g, 500, 500));
             g.output("y", slice_axis(x, 1, Range{1}) - slice_axis(x, 1, Range{0, -1}));
           })
        .pipeline.stages;
  };
  EXPECT_THAT(stencil_over(square), SizeIs(1));
  EXPECT_THAT(stencil_over(gelu), SizeIs(2));
}

TEST(ChooseStored, RollsAndEdgesAreOneLoad) {
  const Stages stages([](GraphBuilder& g) {
    g.output("y", pad(roll(matrix(g, 50, 500), 3, 1), {1, 0}, {1, 0}, PadMode::edge));
  });
  ASSERT_THAT(stages.pipeline.stages, SizeIs(1));
  EXPECT_THAT(stages.pipeline.stages[0].exprs, SizeIs(1));
}

TEST(MergeStages, JoinsSumsOnlyIfTheirOrdersAgree) {
  for (const Type other : {Type::f32, Type::f64}) {
    Stages stages([&](GraphBuilder& g) {
      const Array x = matrix(g, 50, 500);
      g.output("a", sum(x, {1}));
      g.output("b", sum(abs(cast(x, other)), {1}));
    });
    merge_stages(stages.pipeline);
    EXPECT_THAT(stages.pipeline.stages, SizeIs(other == Type::f32 ? 1 : 2));
  }
}

TEST(CollapseAxes, RunsThroughChannelsAndPastTheEdges) {
  const Stages stages(
      [](GraphBuilder& g) { g.output("y", roll(g.input("x", Type::u8, {40, 500, 3}), 1, 1)); });
  EXPECT_THAT(collapse_axes(stages.pipeline.stages[0], stages.pipeline, 0).extents, ElementsAre(40, 1500));
}

TEST(ChooseNest, GivesAProductARegisterTileAndShortRowsTheirOwnLanes) {
  const Stages product(product_of_matrices);
  EXPECT_EQ(to_string(choose_nest(product.pipeline.stages[0], {}, product.pipeline)),
            "16 lanes along i1, unrolled 6 4 1");
  const Stages norms([](GraphBuilder& g) { g.output("y", sum(square(matrix(g, 30000, 3)), {1})); });
  EXPECT_EQ(choose_nest(norms.pipeline.stages[0], {}, norms.pipeline).vector_axis, 0);
}

TEST(Verify, NoticesBrokenStagesAndSchedules) {
  Stages stages(product_of_matrices);
  Stage unfused = stages.pipeline.stages[0];
  unfused.accumulators[0].value = 0;
  EXPECT_THAT([&] { verify(unfused, stages.pipeline); },
              ThrowsMessage<std::logic_error>(HasSubstr("fused product")));

  codegen::Schedule schedule = make_schedule(stages.pipeline);
  verify(schedule, stages.pipeline);
  schedule.groups[0].members.back().loops.block_places *= 2;
  EXPECT_THAT([&] { verify(schedule, stages.pipeline); },
              ThrowsMessage<std::logic_error>(HasSubstr("blocks")));
}

TEST(Choices, ReadBackToTheSameSchedule) {
  Graph graph = graph_of([](GraphBuilder& g) {
    g.output("y", softmax(matmul(gelu(matrix(g, 96, 1024)), matrix(g, 1024, 256)), {1}));
  });
  const std::string usual = blueprint_of(graph).schedule_report;
  graph.choices = "random 5";
  const Blueprint drawn = blueprint_of(graph);
  EXPECT_NE(drawn.schedule_report, usual);
  graph.choices = drawn.choices;
  EXPECT_EQ(blueprint_of(graph).schedule_report, drawn.schedule_report);
}

TEST(Choices, ThatAreNotLegalAreRefusedByName) {
  Graph graph = graph_of(product_of_matrices);
  const auto error_for = [&](const std::string& choices) {
    graph.choices = choices;
    return error_of([&] { return blueprint_of(graph); });
  };
  EXPECT_THAT(error_for("nest %5: 16 lanes along i2, unrolled 1 1 1"),
              HasSubstr("no legal choice for nest %5"));
  EXPECT_THAT(error_for("nest %99: scalar"), HasSubstr("no decision 'nest %99'"));
  EXPECT_THAT(error_for("faster"), HasSubstr("'faster'"));
  EXPECT_EQ(error_for("\xEF\xBB\xBF# nothing\r\n\r\nchunks %5: none\r\n"), "no error");
}

TEST(Variants, AFinalGraphHasCodeForItsShortExtentsAndForAnyOthers) {
  Graph graph = graph_of([](GraphBuilder& g) {
    g.output("y", sum(square(g.input("x", Type::f32, {g.symbol("n"), g.symbol("m")})), {1}));
  });
  graph.expected = {{0, 30000}, {1, 3}};
  EXPECT_THAT(blueprint_of(graph).schedule_report,
              AllOf(HasSubstr("when m = 3"), HasSubstr("when not (m = 3)")));
  graph.is_final = false;
  EXPECT_THAT(blueprint_of(graph).schedule_report, Not(HasSubstr("when")));
}

TEST(Variants, AShortShareOfALongExtentCountsAsShort) {
  Graph graph = graph_of([](GraphBuilder& g) {
    const IndexExpr n = g.symbol("n");
    g.output("y", sum(reshape(g.input("x", Type::f32, {n}), {512, floor_div(n, 512)}), {1}));
  });
  graph.expected = {{0, 1024}};
  EXPECT_THAT(blueprint_of(graph).schedule_report, HasSubstr("when n = 1024"));
}

TEST(Simplify, KeepsIntegersAsNarrowAsTheirRanges) {
  const Graph graph = codegen::simplify(graph_of([](GraphBuilder& g) {
    const Array a = cast(matrix(g, 9, 25, Type::u8), Type::i64);
    g.output("y", sum(abs(a - cast(matrix(g, 9, 25, Type::u8), Type::i64)), {1}));
  }));
  EXPECT_EQ(std::ranges::count(graph.nodes, Type::i64, &codegen::Node::type), 1) << codegen::to_text(graph);
  EXPECT_EQ(std::ranges::find(graph.nodes, Op::sum, &codegen::Node::op)->type, Type::i16);
}

TEST(Simplify, RecognisesABitCountMadeOfFields) {
  for (const int last_mask : {0x0f0f0f0f, 0x0f0f0f0e}) {
    const Graph graph = codegen::simplify(graph_of([&](GraphBuilder& g) {
      const auto shifted = [](Array x, int count) { return apply(Op::shift_right, {x, count}); };
      Array x = matrix(g, 3, 3, Type::u32);
      x = x - (shifted(x, 1) & 0x55555555);
      x = (x & 0x33333333) + (shifted(x, 2) & 0x33333333);
      g.output("y", shifted(((x + shifted(x, 4)) & last_mask) * 0x01010101, 24));
    }));
    EXPECT_EQ(graph.nodes.back().op == Op::popcount, last_mask == 0x0f0f0f0f);
  }
}

}  // namespace
}  // namespace sinter::testing
