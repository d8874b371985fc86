// What a run promises, on both built-in backends.
#include <cstdlib>
#include <filesystem>
#include <random>

#include "sinter/codegen/llvm/jit.h"
#include "sinter/codegen/plan/explain.h"
#include "sinter/codegen/plan/image.h"
#include "sinter/runtime/process.h"
#include "sinter/tests/plan/allocations.h"
#include "sinter/tests/plan/support.h"

namespace sinter::testing {
namespace {

struct Runs : ::testing::TestWithParam<const char*> {
  Plan compile(const Graph& graph) { return codegen::compile(graph, context); }
  Status run(const Plan& plan, const std::vector<sinter_tensor>& tensors, const RunOptions& options = {}) {
    return testing::run(plan, context, tensors, options);
  }

  Context context{{.backend = GetParam(), .threads = 2, .force_threads = true}};
};

INSTANTIATE_TEST_SUITE_P(, Runs, ::testing::Values("cpu", "reference"),
                         [](const auto& backend) { return backend.param; });

TEST_P(Runs, FollowChangingSizesAndAddresses) {
  const Plan plan = compile(multiply_add());
  const std::int64_t compilations = counters().compilations;
  for (const int length : {3, 0, 1000, 3, 3, 17}) {
    const Floats y = square_plus_self(plan, context, length);
    for (int i = 0; i < length; ++i) ASSERT_EQ(y[i], (i + 1) * (i + 2));
  }
  EXPECT_EQ(counters().compilations, compilations);
}

TEST_P(Runs, NameWhatIsWrongWithTheArguments) {
  const Plan plan = compile(multiply_add());
  Floats x(8, 1);
  Floats y(8);
  std::vector<std::int64_t> integers(8);
  const auto problem = [&](sinter_tensor b, sinter_tensor out) {
    return std::string(run(plan, {tensor_of(x), b, out}).message());
  };
  EXPECT_THAT(problem(tensor_of(integers), tensor_of(y)),
              HasSubstr("argument b must be f32 of rank 1, but is i64"));
  EXPECT_THAT(problem(tensor_of(x.data(), {5}), tensor_of(y)), AllOf(HasSubstr("[8]"), HasSubstr("[5]")));
  EXPECT_THAT(problem(tensor_of(x.data(), {-1}), tensor_of(y)), HasSubstr("negative extent"));
  EXPECT_THAT(problem(tensor_of<float>(nullptr, {8}), tensor_of(y)), HasSubstr("has no data"));
  EXPECT_THAT(problem(tensor_of(x.data(), {8}, {INT64_MAX}), tensor_of(y)), HasSubstr("overflows"));
  EXPECT_THAT(problem(tensor_of(x), tensor_of(y.data(), {8}, {0})), HasSubstr("overlaps itself"));
  EXPECT_EQ(run(plan, {tensor_of(x), tensor_of(x), tensor_of(y.data(), {7})}).code(),
            Status::Code::wrong_output_shape);
  EXPECT_THAT(y, Each(0));
  EXPECT_EQ(problem(tensor_of(x), tensor_of(y)), "");
  EXPECT_THAT(Plan().run(context, nullptr).message(), HasSubstr("empty"));
}

TEST_P(Runs, ReadBeforeTheyWriteWhateverOverlapsAndWhateverTheStrides) {
  std::mt19937 random(3);
  for (const bool strided : {false, true}) {
    const Plan plan = compile(multiply_add(strided));
    for (int round = 0; round < 300; ++round) {
      Floats memory(400);
      std::iota(memory.begin(), memory.end(), 0);
      const std::int64_t length = random() % 40;
      std::vector<sinter_tensor> tensors;
      for (int i = 0; i < 3; ++i) {
        const std::int64_t stride = std::array{1, 1, 2, -1, 3}[random() % 5];
        tensors.push_back(tensor_of(&memory[100 + random() % 60], {length}, {stride}));
      }
      const auto at = [&](int tensor, std::int64_t i) {
        return static_cast<float*>(tensors[tensor].data) - memory.data() + i * tensors[tensor].strides[0];
      };
      Floats wanted = memory;
      for (int i = 0; i < length; ++i) {
        wanted[at(2, i)] = memory[at(0, i)] * memory[at(1, i)] + memory[at(0, i)];
      }
      run(plan, tensors).check();
      ASSERT_EQ(memory, wanted) << round;
    }
  }
}

/// cache[position : position + n] = rows * 2
Graph append() {
  return graph_of([](GraphBuilder& g) {
    const Array cache = g.input("cache", Type::f32, {g.symbol("capacity")});
    const Array rows = g.input("rows", Type::f32, {g.symbol("n")});
    const Range place{.start = g.index_input("position", false), .count = rows.extent(0)};
    g.update(cache, update_slice(cache, {place}, rows * 2));
  });
}

TEST_P(Runs, UpdateASliceFromAnotherOfTheSameTensor) {
  const Plan plan = compile(append());
  Floats cache = {1, 2, 3, 4, 5, 6};
  std::int64_t position = 1;
  const std::vector tensors = {tensor_of(cache), tensor_of(cache.data(), {3}), tensor_of(&position, {})};
  run(plan, tensors).check();
  EXPECT_THAT(cache, ElementsAre(1, 2, 4, 6, 5, 6));
  position = 3;
  run(plan, tensors).check();
  EXPECT_THAT(cache, ElementsAre(1, 2, 4, 2, 4, 8));
  position = 4;
  EXPECT_EQ(run(plan, tensors).code(), Status::Code::error);
  EXPECT_THAT(cache, ElementsAre(1, 2, 4, 2, 4, 8));
}

TEST_P(Runs, ThatFailLeaveTheirInoutsAlone) {
  const Plan plan = compile(graph_of([](GraphBuilder& g) {
    const Array x = g.input("x", Type::f32, {100});
    g.update(x, index_add(x + 1, g.input("at", Type::i64, {50}), 1, 0));
  }));
  Floats x(100, 7);
  std::vector<std::int64_t> at(50, 0);
  at.back() = 100;
  EXPECT_STREQ(run(plan, {tensor_of(x), tensor_of(at)}).message(),
               "index 100 is out of range for an axis of length 100");
  EXPECT_THAT(x, Each(7));
  at.back() = -1;
  run(plan, {tensor_of(x), tensor_of(at)}).check();
  EXPECT_THAT((Floats{x[0], x[1], x[99]}), ElementsAre(57, 8, 9));
}

TEST_P(Runs, ShowNamedValuesToAnObserver) {
  Floats seen;
  const auto receive = [&](std::string_view name, const sinter_tensor& value) {
    EXPECT_EQ(name, "product");
    EXPECT_EQ(&Context::current(), &Context::thread_default());
    seen.assign(static_cast<float*>(value.data), static_cast<float*>(value.data) + value.shape[0]);
  };
  for (const std::vector<std::string>& names : {std::vector<std::string>{"product"}, {}}) {
    Context observing({.backend = GetParam(), .observer = {names, receive}});
    EXPECT_NE(observing.compilation_key(), context.compilation_key());
    EXPECT_THAT(square_plus_self(codegen::compile(multiply_add(), observing), observing),
                ElementsAre(2, 6, 12));
    EXPECT_THAT(std::exchange(seen, {}), ElementsAre(1, 4, 9));
  }
  Context mistaken({.backend = GetParam(), .observer = {{"prodcut"}, receive}});
  EXPECT_THAT(error_of([&] { return codegen::compile(multiply_add(), mistaken); }),
              AllOf(HasSubstr("'prodcut'"), HasSubstr("product")));
  EXPECT_THAT(error_of([&] { return square_plus_self(compile(multiply_add()), mistaken); }),
              HasSubstr("not compiled to show"));
}

TEST(Scratch, AnAppendSetsAsideOnlyTheRowsAppended) {
  Context context({.threads = 1});
  std::int64_t position = 0;
  const std::vector inputs = {tensor_of<float>(nullptr, {1'000'000}), tensor_of<float>(nullptr, {1000}),
                              tensor_of(&position, {})};
  const std::size_t bytes =
      codegen::compile(append(), context).scratch_bytes(context, pointers_to(inputs).data());
  EXPECT_GE(bytes, 4000);
  EXPECT_LT(bytes, 10'000);
}

TEST(Scratch, APreparedRunNeitherAllocatesNorLocks) {
  Context context({.threads = 2, .force_threads = true});
  const Plan plan = codegen::compile(graph_of([](GraphBuilder& g) {
                                       const Array x = g.input("x", Type::f32, {g.symbol("n"), 64});
                                       g.update(x, softmax(matmul(x, matmul(matrix_transpose(x), x)), {1}));
                                     }),
                                     context);
  Floats x(300 * 64, 0.1F);
  sinter_tensor tensor = tensor_of(x.data(), {300, 64});
  const sinter_tensor* pointer = &tensor;
  plan.reserve(context, &pointer).check();
  const std::size_t reserved = context.scratch_bytes();
  const RunOptions options{.stop = std::stop_source().get_token(), .should_stop = [] { return false; }};

  const std::int64_t before = allocations;
  const auto only_lock_of_the_runtime = process::lock();
  for (tensor.shape[0] = 0; tensor.shape[0] <= 300; ++tensor.shape[0]) {
    ASSERT_TRUE(plan.run(context, &pointer, &options).ok());
  }
  EXPECT_EQ(allocations, before);
  EXPECT_EQ(context.scratch_bytes(), reserved);
}

TEST(Scratch, ReservedForSomeSizesCoversSmallerOnesThatTakeOtherSchedules) {
  constexpr int kDepth = 2048;
  Context context({.threads = 2});
  const Plan plan = codegen::compile(
      graph_of([](GraphBuilder& g) {
        const Array x = g.input("x", Type::f32, {g.symbol("n"), kDepth});
        g.output("y", matmul(x, matrix_transpose(g.input("w", Type::f32, {g.symbol("m"), kDepth}))));
      }),
      context);
  Floats x(48 * kDepth);
  Floats y(48 * 48);
  const auto tensors = [&](int n, int m) {
    return std::vector{tensor_of(x.data(), {n, kDepth}), tensor_of(x.data(), {m, kDepth}),
                       tensor_of(y.data(), {n, m})};
  };
  for (const int rows : {1, 5, 8, 17}) {
    context.release_memory();
    plan.reserve(context, pointers_to(tensors(rows, 48)).data()).check();
    const std::size_t reserved = context.scratch_bytes();
    for (int n = 0; n <= rows; ++n) {
      for (const int m : {1, 4, 16, 17, 48}) run(plan, context, tensors(n, m)).check();
    }
    EXPECT_EQ(context.scratch_bytes(), reserved) << rows;
  }
}

TEST_P(Runs, SelectTheBestFewWithoutRoomToSortThemAll) {
  constexpr std::int64_t kLength = 140'000;
  const Plan plan = compile(graph_of([](GraphBuilder& g) {
    const Array x = g.input("x", Type::f32, {g.symbol("n")});
    g.output("best", top_k(x, g.index_input("k", false), 0).indices);
  }));
  Floats x(kLength);
  x[100'000] = 2;
  x[70'000] = x[5] = 1;
  std::int64_t k = 5;
  std::vector<std::int64_t> best(k);
  const std::vector tensors = {tensor_of(x), tensor_of(&k, {}), tensor_of(best)};
  run(plan, tensors).check();
  EXPECT_THAT(best, ElementsAre(100'000, 5, 70'000, 0, 1));
  EXPECT_LT(plan.scratch_bytes(context, pointers_to(tensors).data()), 5 * kLength);
}

TEST(Constants, GraphsThatDifferOnlyInThemAreGeneratedOnce) {
  constexpr int kSide = 64;
  const auto filled = [](float value) {
    const auto elements = std::make_shared<Floats>(kSide * kSide, value);
    return std::make_shared<const codegen::ConstantData>(
        std::shared_ptr<const std::byte>(elements, reinterpret_cast<std::byte*>(elements->data())),
        4 * kSide * kSide);
  };
  Context context;
  const auto layer = [&](const auto& weight, const auto& bias) {
    const Shape shape = {kSide, kSide};
    return codegen::compile(graph_of([&](GraphBuilder& g) {
                              const Array product = matmul(g.input("x", Type::f32, shape),
                                                           g.constant(Type::f32, shape, weight));
                              g.output("y", product + g.constant(Type::f32, shape, bias));
                            }),
                            context);
  };
  const auto result = [&](const Plan& plan) {
    Floats x(kSide * kSide, 1);
    Floats y(x.size());
    run(plan, context, {tensor_of(x.data(), {kSide, kSide}), tensor_of(y.data(), {kSide, kSide})}).check();
    return y.back();
  };
  const auto kernels_asked_for = [] {
    const auto counts = codegen::code_counters();
    return counts.compiled + counts.from_disk + counts.from_memory;
  };

  auto one = filled(1);
  const auto two = filled(2);
  Plan first = layer(one, two);
  const std::int64_t before = kernels_asked_for();
  const Plan second = layer(two, filled(3));
  EXPECT_EQ(kernels_asked_for(), before);
  EXPECT_EQ(result(first), 66);
  EXPECT_EQ(result(second), 131);
  EXPECT_EQ(result(layer(two, two)), 130);
  first = {};
  EXPECT_EQ(one.use_count(), 1);
}

TEST(Formulas, AgreeWithTheAlgebra) {
  std::mt19937 random(4);
  Context context;
  Graph graph = graph_of([](GraphBuilder& g) {
    g.index_input("s");
    g.input("x", Type::f32, {g.symbol("n")});
  });
  const IndexExpr s = IndexExpr::symbol(0, true);
  const IndexExpr n = IndexExpr::symbol(1);
  for (const IndexExpr& expr : {s * n * 3 - 7, floor_div(s, n), floor_mod(s, n), floor_mod(s * s + n, 5) * n,
                                codegen::min(s, n * 2) + codegen::max(-s, 3), round_up(n, 16) - s}) {
    graph.requirements = {{codegen::Requirement::Kind::zero, 1, "{}", {expr}}};
    const codegen::Blueprint nothing;
    const Plan plan(link(make_image(graph, nothing, {}), {}, {}, nullptr), context);
    for (int round = 0; round < 200; ++round) {
      std::int64_t values[] = {static_cast<int>(random() % 41) - 20, static_cast<int>(random() % 9)};
      ASSERT_EQ(run(plan, context, {tensor_of(values, {}), tensor_of<float>(nullptr, {values[1]})}).message(),
                std::to_string(evaluate(expr, values)));
    }
  }
}

TEST(Profile, ListsEachKernel) {
  Context context({.threads = 1});
  Profile profile;
  square_plus_self(codegen::compile(multiply_add(), context), context, 1000, {.profile = &profile});
  ASSERT_EQ(profile.events.size(), 1);
  EXPECT_EQ(profile.events[0].bytes, 12'000);
  EXPECT_THAT(profile.events[0].operations, HasSubstr("multiply"));

  using std::chrono::microseconds;
  profile.events = {{"k", "a \"quoted\" name", microseconds(5), microseconds(2), 6000, 9000, 1}};
  EXPECT_THAT(to_string(profile), ::testing::ContainsRegex("k +2.00 +100.0 +3.0 +4.5 +1  a"));
  EXPECT_THAT(chrome_trace(profile), AllOf(HasSubstr(R"("dur": 2.0)"), HasSubstr(R"(a \"quoted\" name)")));
}

TEST(Explain, TheEnvironmentDumpsEveryPassAndForcesATarget) {
  const std::filesystem::path folder = ::testing::TempDir() + "sinter-dump-" + std::to_string(getpid());
  setenv("SINTER_DUMP", folder.c_str(), 1);
  setenv("SINTER_TARGET", "x86-64", 1);
  Context context;
  const Plan plan = codegen::compile(multiply_add(), context, nullptr, "a test");
  unsetenv("SINTER_DUMP");
  unsetenv("SINTER_TARGET");
  EXPECT_STREQ(plan.definition().target, "x86-64");
  EXPECT_EQ(counters().reasons["a test"], 1);
  std::size_t files = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    files += entry.is_regular_file() && entry.file_size() > 0 ? 1 : 0;
  }
  EXPECT_EQ(files, codegen::kDumpStages.size());
  std::filesystem::remove_all(folder);

  EXPECT_THAT(codegen::explain(multiply_add(), "asm", "x86-64-v4"), HasSubstr("zmm"));
  EXPECT_THAT(error_of([] { return codegen::explain(multiply_add(), "ast"); }), HasSubstr("graph, fused"));
}

}  // namespace
}  // namespace sinter::testing
