#include <latch>
#include <stdexcept>
#include <thread>

#include "sinter/runtime/registry.h"
#include "sinter/tests/plan/support.h"

namespace sinter::testing {
namespace {

using namespace std::chrono_literals;

/// The cpu backend under another id, with whatever quirks a test gives it.
struct Quirky : Backend {
  explicit Quirky(std::string name = "static") : name(std::move(name)) {}

  static Quirky& add(const std::string& name, Capabilities capabilities = {}) {
    auto backend = std::make_unique<Quirky>(name);
    Quirky& added = *backend;
    added.abilities = capabilities;
    registry::add_backend(std::move(backend));
    return added;
  }

  [[nodiscard]] std::string id() const override { return name; }
  Status initialize() override { return start; }
  [[nodiscard]] Capabilities capabilities() const override { return abilities; }
  [[nodiscard]] std::vector<Device> devices() const override {
    return {{.name = "first"}, {.name = "second"}};
  }
  Status can_run(const Graph&) const override { return verdict; }
  PlanSource compile(const Graph& graph, const Toolchain& toolchain) override {
    graphs.push_back(graph);
    if (before_compiling) before_compiling();
    return toolchain.generate(graph);
  }
  void synchronize(int device) override { clock += std::chrono::seconds(device); }
  [[nodiscard]] std::chrono::nanoseconds now() const override { return clock; }

  std::string name;
  Status start;
  Status verdict;
  Capabilities abilities;
  std::function<void()> before_compiling;
  std::vector<Graph> graphs;
  std::chrono::nanoseconds clock{};
};

const BackendRegistrar<Quirky> registrar;

registry::BackendInfo listed(const std::string& id) {
  const auto all = registry::backends();
  const auto found = std::ranges::find(all, id, &registry::BackendInfo::id);
  return found != all.end() ? *found : registry::BackendInfo{};
}

Floats result_on(const std::string& backend) {
  Context context({.backend = backend});
  return square_plus_self(codegen::compile(multiply_add(), context), context);
}

TEST(Registry, HasTheBuiltInBackendsAndTheStaticOnes) {
  for (const char* id : {"cpu", "reference", "static"}) EXPECT_THAT(result_on(id), ElementsAre(2, 6, 12));
  const Device cpu = listed("cpu").devices.at(0);
  EXPECT_GE(cpu.cores, 1);
  EXPECT_GT(cpu.memory_bytes, 0);
  EXPECT_FALSE(cpu.name.empty() || cpu.features.empty());
  EXPECT_THAT(error_of([] { return result_on("gpu"); }), HasSubstr("cpu, reference, static"));
}

TEST(Registry, RefusesADuplicateId) {
  EXPECT_THAT(error_of([] { Quirky::add("cpu"); }), HasSubstr("registered already"));
  for (int i = 0; i < 2; ++i) registry::add_static_backend(std::make_unique<Quirky>("twin"));
  EXPECT_THAT(error_of([] { return result_on("twin"); }), HasSubstr("two backends"));
}

TEST(Registry, KeepsTheReasonWhyABackendIsUnusable) {
  Quirky::add("broken").start = Status(Status::Code::error, "no driver");
  EXPECT_EQ(listed("broken").problem, "no driver");
  EXPECT_THAT(error_of([] { return result_on("broken"); }), HasSubstr("unusable: no driver"));
}

TEST(Registry, LoadsOnlyLibrariesOfItsOwnVersion) {
  registry::load_plugin(PLUGIN_MODULE);
  EXPECT_THAT(result_on("plugged-in"), ElementsAre(2, 6, 12));
  EXPECT_THAT(error_of([] { registry::load_plugin(FUTURE_MODULE); }), HasSubstr("version 999"));
  EXPECT_THAT(error_of([] { registry::load_library(FUTURE_MODULE); }), HasSubstr("version 999"));
  EXPECT_THAT(error_of([] { registry::load_plugin(EMBEDDED_MODULE); }), HasSubstr("not a Sinter plug-in"));
  EXPECT_THAT(error_of([] { registry::load_plugin("libm.so.6"); }), HasSubstr("cannot load ./libm.so.6"));
}

TEST(Registry, DispatchesProgramsByName) {
  Context context;
  const Plan plan = codegen::compile(multiply_add(), context);
  registry::add_plan("mad", plan);
  EXPECT_THROW(registry::add_plan("mad", plan), Error);
  Floats x = {3};
  Floats y = {0};
  const std::vector tensors = {tensor_of(x), tensor_of(x), tensor_of(y)};
  registry::run("mad", context, tensors).check();
  EXPECT_THAT(y, ElementsAre(12));
  EXPECT_THAT(registry::run("mad", context, std::span(tensors).first(2)).message(), HasSubstr("takes 3"));
  registry::remove_plan("mad");
  EXPECT_THAT(registry::run("mad", context, tensors).message(), HasSubstr("no program named 'mad'"));
}

TEST(Backend, TimesAProfileOnItsOwnDevice) {
  Quirky::add("timed");
  const auto context = listed("timed").devices.at(1).make_context();
  EXPECT_EQ(context->device_id(), 1);
  Profile profile;
  square_plus_self(codegen::compile(multiply_add(), *context), *context, 3, {.profile = &profile});
  EXPECT_EQ(profile.events.at(0).duration, 1s);
  context->synchronize();
  EXPECT_EQ(context->backend().now(), 3s);
}

TEST(Backend, WithoutPermutedLayoutsGetsCopies) {
  const Quirky& backend = Quirky::add("dense", {.permuted_layouts = false});
  Context context({.backend = "dense"});
  const Plan plan = codegen::compile(multiply_add(true), context);
  EXPECT_TRUE(backend.graphs.at(0).inputs[0].strides.empty());
  Floats x = {1, 2, 3, 4};
  Floats y(4);
  run(plan, context, {tensor_of(&x[3], {2}, {-1}), tensor_of(x.data(), {2}), tensor_of(y.data(), {2}, {2})})
      .check();
  EXPECT_THAT(y, ElementsAre(8, 0, 9, 0));
}

TEST(Backend, WithoutDynamicShapesGetsEachSizeOnce) {
  const Quirky& backend = Quirky::add("fixed", {.dynamic_shapes = false});
  Context context({.backend = "fixed"});
  const Plan plan = codegen::compile(multiply_add(true), context);
  for (const int length : {3, 5, 3}) {
    EXPECT_EQ(square_plus_self(plan, context, length).back(), length * (length + 1));
  }
  ASSERT_EQ(backend.graphs.size(), 2);
  const Graph& second = backend.graphs[1];
  EXPECT_EQ(second.nodes[second.outputs[0].node].shape, Shape{5});
}

TEST(Backend, RefusesWithTheCause) {
  Quirky& backend = Quirky::add("picky", {.f16 = false});
  Context context({.backend = "picky"});
  const Graph halves = graph_of([](GraphBuilder& g) { g.output("y", -g.input("x", Type::f16, {4})); });
  EXPECT_THAT(error_of([&] { return codegen::compile(halves, context); }), HasSubstr("does not support f16"));
  backend.verdict = Status(Status::Code::error, "too large");
  EXPECT_EQ(error_of([] { return result_on("picky"); }), "backend 'picky' cannot run this graph: too large");
  EXPECT_TRUE(backend.graphs.empty());
}

TEST(Backend, AFaultInTheCompilerIsAnErrorThatSaysSo) {
  Quirky::add("faulty").before_compiling = [] { throw std::logic_error("a broken invariant"); };
  Context context({.backend = "faulty"});
  for (const RunOptions& options : {RunOptions(), RunOptions{.should_stop = [] { return false; }}}) {
    EXPECT_THAT(error_of([&] { return codegen::compile(multiply_add(), context, &options); }),
                AllOf(HasSubstr("internal error in the compiler"), HasSubstr("a broken invariant")));
  }
}

TEST(Abort, RetriesThatAreAlwaysLateGetThroughCompilingAndPacking) {
  const Graph graph = graph_of([](GraphBuilder& g) {
    const Floats ones(64 * 64, 1);
    const Array weight = g.constant(Type::f32, {64, 64}, std::as_bytes(std::span(ones)));
    g.output("y", matmul(g.input("x", Type::f32, {64, 64}), weight));
  });
  Context context;
  const RunOptions late{.deadline = RunOptions::Clock::now()};
  Plan plan;
  for (int tries = 0; tries < 60'000 && !plan; ++tries) {
    try {
      plan = codegen::compile(graph, context, &late);
    } catch (const Aborted&) {
      std::this_thread::sleep_for(1ms);
    }
  }
  ASSERT_TRUE(plan);
  EXPECT_GT(plan.definition().constant_count, 1);
  Floats x(64 * 64, 2);
  Floats y(x.size());
  run(plan, context, {tensor_of(x.data(), {64, 64}), tensor_of(y.data(), {64, 64})}).check();
  EXPECT_THAT(y, Each(128));
}

TEST(Abort, EndsTheWaitForACompilationWhichARetryTakesUp) {
  Quirky& backend = Quirky::add("slow");
  std::stop_source source;
  std::latch may_finish(1);
  backend.before_compiling = [&] {
    source.request_stop();
    may_finish.wait();
  };
  Context context({.backend = "slow"});
  const RunOptions stoppable{.stop = source.get_token()};
  EXPECT_THROW(static_cast<void>(codegen::compile(multiply_add(), context, &stoppable)), Aborted);
  const RunOptions hurried{.deadline = RunOptions::Clock::now() + 1ms};
  EXPECT_THROW(static_cast<void>(codegen::compile(multiply_add(), context, &hurried)), Aborted);
  may_finish.count_down();
  EXPECT_THAT(square_plus_self(codegen::compile(multiply_add(), context), context), ElementsAre(2, 6, 12));
  EXPECT_EQ(backend.graphs.size(), 1);
}

}  // namespace
}  // namespace sinter::testing
