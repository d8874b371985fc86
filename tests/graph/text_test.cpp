// The text form and the simplifier.

#include "sinter/codegen/text/text.h"

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "sinter/codegen/graph/simplify.h"
#include "sinter/codegen/graph/verify.h"
#include "sinter/tests/differential/generator.h"
#include "sinter/tests/graph/fixture.h"

namespace sinter::testing {
namespace {

using namespace codegen;

Graph parse(const std::string& statements) { return parse_graph("sir 1\n" + statements, "f.sir"); }

/// The results as text, or that the run fails.
std::string outcome(const Graph& graph, const Case& test) {
  std::string text;
  try {
    for (const Strided& x : evaluate_results(graph, test.inputs)) {
      for_each_position(x.shape(), [&](const Position& at) {
        text += std::isnan(to_real(x.type(), x.get(at))) ? "nan " : std::to_string(x.get(at)) + ' ';
      });
    }
  } catch (const Error&) {
    return "error";
  }
  return text;
}

TEST(Text, RandomGraphsKeepTheirValuesThroughTextAndSimplify) {
  std::set<Op> used;
  int appended = 0;
  for (std::uint64_t seed = 0; seed < 700; ++seed) {
    SCOPED_TRACE(seed);
    const Case test = random_case(seed, {.max_elements = 60});
    const std::string wanted = outcome(test.graph, test);
    for (const Node& node : test.graph.nodes) used.insert(node.op);
    const Graph simple = simplify(test.graph);
    verify(simple);
    ASSERT_EQ(to_text(simplify(simple)), to_text(simple));
    for (const Graph* graph : {&test.graph, &simple}) {
      const std::string text = to_text(*graph);
      Graph read = parse_graph(text);
      ASSERT_EQ(outcome(read, test), wanted);
      // The reader trusts nothing, so it appends a requirement for any condition that it cannot prove again.
      if (read.requirements.size() > graph->requirements.size()) {
        read.requirements.resize(graph->requirements.size());
        ++appended;
      }
      ASSERT_EQ(to_text(graph == &simple ? simplify(read) : read), text);
    }
  }
  EXPECT_LT(appended, 10);
  EXPECT_EQ(used.size(), op_table().size());
}

TEST(Text, TheExamplesParse) {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator(SINTER_EXAMPLES)) {
    std::stringstream text;
    text << std::ifstream(file.path()).rdbuf();
    EXPECT_FALSE(parse_graph(text.str(), file.path().string()).outputs.empty());
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(Text, ReadsFilesAsWindowsSavesThem) {
  EXPECT_EQ(to_text(parse_graph("\xEF\xBB\xBFsir 1 # \xC3\xA9\r\n\r\n\tinput x: f32[n,\r\n 2]\r\noutput x")),
            to_text(parse("input x: f32[n, 2]\noutput x\n")));
}

TEST(Text, NamesStayText) {
  const std::vector<std::string> names = {"a\"\n}\\", "inf", "output", "%0", "output", "i0", "\xC3\xA9 &lt;"};
  GraphBuilder builder("a graph");
  for (const std::string& name : names) {
    builder.output(name,
                   builder.name(ops::exp(builder.input(name, Type::f32, {builder.symbol(name)})), name));
  }
  const Graph graph = parse_graph(to_text(builder.snapshot()));
  for (std::size_t k = 0; k < names.size(); ++k) {
    EXPECT_EQ(graph.inputs[k].name, names[k]);
    EXPECT_EQ(graph.outputs[k].name, names[k]);
    EXPECT_EQ(graph.nodes[graph.outputs[k].node].name, names[k]);
  }
  EXPECT_THAT(to_dot(graph), HasSubstr(R"(label="output\na\" }\\")"));
}

TEST(Text, ErrorsSayWhere) {
  EXPECT_ERROR(parse_graph("sir 2\n", "f.sir"), "f.sir:1:5: the text has version 2");
  EXPECT_ERROR(parse_graph("", "f.sir"), "f.sir:1:1: expected the version line");
  EXPECT_ERROR(parse("input x: f33[2]"), "f.sir:2:10: unknown type 'f33'");
  EXPECT_ERROR(parse("input x: f32[2]\r\ny = add(x, z)"), "f.sir:3:12: 'z' is not defined");
  EXPECT_ERROR(parse("input x: i32[2]\ny = exp(x)"), "f.sir:3:5: exp: expected a floating-point operand");
  EXPECT_ERROR(parse("input x: u8[2]\ny = add(x, 256)"), "f.sir:3:12: 256 does not fit u8");
  EXPECT_ERROR(parse("input x: u8[2]\ny: u8[2] = slice(x, starts=[1], steps=[1])"),
               "position 2 is outside an axis of length 2");
  EXPECT_ERROR(parse("c: f32[1000000000000] = constant(1)"), "must be static and match the data");
  EXPECT_ERROR(parse("input x: f32[2*n]"), "no input gives a value to the symbol n");
  EXPECT_ERROR(parse("input x: f32[2] ?"), "f.sir:2:17: unexpected character '?'");
}

TEST(Text, LimitsAreRefusedByName) {
  const auto nested = [](int depth) {
    return "input x: f32[" + std::string(depth - 1, '(') + "1" + std::string(depth - 1, ')') + "]";
  };
  EXPECT_EQ(parse(nested(256)).inputs.size(), 1);
  EXPECT_ERROR(parse(nested(257)), "nested over the limit of 256");
  EXPECT_ERROR(parse("input x: f32[1, 1, 1, 1, 1, 1, 1, 1, 1]"), "the rank is over the limit of 8");
  EXPECT_ERROR(parse("input x: f32[4294967296, 4294967296]"), "overflows");
  std::string many = "input x: f32[]\n";
  for (int k = 0; k < kMaxNodes; ++k) many += "y=abs(x)\n";
  EXPECT_ERROR(parse(many), "f.sir:1000002:2: the graph is over the limit of 1000000 nodes");
  std::string product = "1";
  for (int k = 0; k < 40; ++k) product += "*(a" + std::to_string(k) + " + 1)";
  EXPECT_ERROR(parse("input x: f32[" + product + "]"), "over the limit");
}

TEST(Simplify, ALongChainNeedsNoDeepStack) {
  GraphBuilder builder;
  Array x = builder.input("x", Type::i32, {});
  for (int k = 0; k < 30'000; ++k) x = ops::add(x, 1);
  builder.output("y", x);
  const Graph graph = simplify(parse_graph(to_text(std::move(builder).finish())));
  EXPECT_EQ(graph.nodes.size(), 30'002);
  EXPECT_THAT(to_reals(evaluate_results(graph, std::array{Strided::allocate(Type::i32, {})})[0]),
              ElementsAre(30'000));
}

TEST(Simplify, FoldsOnlyWhatKeepsItsValue) {
  const Graph graph = simplify(parse(R"(input x: f32[n]
    %two: f32[] = add(1, 1)
    %held = stop_gradient(x)
    %dead = exp(x)
    %a = multiply(%held, %two)
    %b = multiply(x, 2)
    %c = subtract(%a, %b)
    %d = multiply(%c, 0)
    output %d)"));
  EXPECT_THAT(
      to_text(graph),
      HasSubstr("%0: f32[] = literal(2)\n%1: f32[n] = multiply(x, %0)\n%2: f32[n] = subtract(%1, %1)\n"
                "%3: f32[] = literal(0)\n%4: f32[n] = multiply(%2, %3)\n"));
}

TEST(Simplify, UnifiesExtentsAndStillChecksThem) {
  const Graph graph = simplify(parse("input a: f32[n]\ninput b: f32[m]\nc = add(a, b)\noutput c"));
  EXPECT_EQ(graph.nodes[0].shape, graph.nodes[1].shape);
  const auto zeros = [](std::int64_t count) { return Strided::allocate(Type::f32, std::array{count}); };
  EXPECT_ERROR(evaluate_results(graph, std::array{zeros(3), zeros(1)}),
               "add of [3] and [1]: the shapes do not broadcast");
  EXPECT_EQ(specialise(graph, {{0, 5}, {1, 5}}).nodes[2].shape, Shape{5});
  EXPECT_ERROR(specialise(graph, {{0, 5}, {1, 1}}), "add of [5] and [1]");
}

}  // namespace
}  // namespace sinter::testing
