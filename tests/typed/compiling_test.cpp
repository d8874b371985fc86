// When calls trace and compile, and for what.

#include <sys/wait.h>

#include <barrier>
#include <thread>

#include "support.h"

namespace sinter::test {
namespace {

using Vector = Tensor<float, dyn>;
using Matrix = Tensor<float, dyn, dyn>;
using detail::Job;

i64 hot_compilations() {
  Job::wait_for_spare();
  return counters().reasons["hot sizes or numbers"];
}

/// Repeats a call until it has been found hot, and its new code is in use.
void heat(const std::function<void()>& call) {
  for (const i64 before = hot_compilations(); hot_compilations() == before;) call();
}

int count_in(const std::string& text, const std::string& word) {
  int count = 0;
  for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

TEST(FirstCall, ThreadsShareOneTraceAndOneCompilation) {
  std::atomic<int> traces = 0;
  const auto f = jit([&](auto x) { return ++traces, softmax(matmul(x, x)); });
  const Compilations compilations;
  std::barrier start(8);
  std::vector<std::jthread> threads(8);
  for (auto& thread : threads) {
    thread = std::jthread([&] {
      start.arrive_and_wait();
      EXPECT_EQ(f(Matrix(4, 4)).at(3, 3), 0.25);
    });
  }
  threads.clear();
  EXPECT_EQ(traces, 1);
  EXPECT_EQ(compilations.count(), 1);
}

TEST(FirstCall, GoesOnWhenItsCallerGivesUp) {
  int traces = 0;
  const auto f = jit([&](auto x) { return ++traces, exp(x); });
  const Vector x(3);
  const Compilations compilations;
  const RunOptions too_late{.deadline = RunOptions::Clock::now()};
  Context context;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const Context::Scope scope(context, too_late);
    EXPECT_THROW(f(x), Aborted);
  }
  EXPECT_TRUE(holds(f(x), {3}, {1, 1, 1}));
  while (!error_of([&] { std::ignore = f.specialise(context, too_late, x); }).empty())
    std::this_thread::yield();
  EXPECT_EQ(traces, 1);
  EXPECT_EQ(compilations.count(), 2);
}

struct Options {
  bool rectifies;
  double gain;
};
template <template <class, i64...> class T>
struct Layer {
  T<float, dyn> weight;
  Options options;
  std::optional<i64> limit;
};

TEST(FirstCall, PaddingIsNoPartOfAKey) {
  const auto f = jit([](const auto& layer) { return layer.weight * layer.options.gain; });
  const Compilations compilations;
  for (const int junk : {0, 1, 2}) {
    Layer<Tensor> layer{{3}, {}, junk};
    std::memset(&layer.options, junk, sizeof layer.options);
    layer.options.rectifies = true;
    layer.options.gain = junk == 2 ? 5 : 2;
    layer.limit.reset();
    EXPECT_EQ(f(layer).item(), 3 * layer.options.gain);
  }
  EXPECT_EQ(compilations.count(), 2);
}

TEST(FirstCall, SchedulesForTheSizesThatItSees) {
  const codegen::Graph graph = jit([](auto x, Index n) { return x(upto(n)); }).graph(Matrix(7, 300), 5);
  EXPECT_EQ(graph.expected, (std::map<int, i64>{{0, 7}, {1, 300}, {2, 5}}));
}

TEST(FirstCall, AGuessAtShortAxesFallsBackAndKeepsItsErrors) {
  const auto add = jit([](auto x, auto row) { return x + row; });
  const std::string large = error_of([&] { add(Matrix(10'000, 3), Matrix(10'000, 4)); });
  EXPECT_THAT(large, testing::HasSubstr("[10000, 3] and [10000, 4]"));
  EXPECT_EQ(large, error_of([&] { add(Matrix(10'000, 3), Matrix(10'000, 4)); }));

  const auto total = jit([](auto x) { return sum<1>(x + 1); });
  const i64 before = counters().compilations - hot_compilations();
  for (int columns = 3; columns < 16; ++columns) EXPECT_EQ(total(Matrix(200'000, columns)).at(-1), columns);
  EXPECT_LE(-hot_compilations() + counters().compilations - before, 4);
}

TEST(Named, IsComputedOnce) {
  const Matrix a = counting<float, dyn, dyn>(2, 2);
  const auto k = matmul(0.5 * a, a)(range(0, 2));
  const auto copy = k;  // NOLINT(performance-unnecessary-copy-initialization)
  EXPECT_EQ(count_in(explain(k * k + copy, "graph"), "sum("), 1);
  EXPECT_TRUE(holds(k * k + copy, {2, 2}, {2, 3.75, 12, 35.75}));
}

TEST(Named, OnesOfOneTypeAreToldApart) {
  const Vector x = {1};
  const auto twice = x * 2;
  const auto thrice = x * 3;
  const auto subtract = [](const auto& a, const auto& b) { return (a - b).item(); };
  EXPECT_EQ(subtract(twice, twice), 0);
  EXPECT_EQ(subtract(twice, thrice), -1);
  const auto shifted = x + 2;
  EXPECT_EQ(subtract(shifted, twice), 1);
}

/// As a tree, this has 3^Depth leaves.
template <int Depth>
auto smoothed(const auto& x) {
  if constexpr (Depth == 0) {
    return x + 0;
  } else {
    const auto inner = smoothed<Depth - 1>(x);
    return 0.25 * inner(upto(-2)) + 0.5 * inner(range(1, -1)) + 0.25 * inner(from(2));
  }
}

TEST(Named, ExpressionsGrowWithTheirText) {
  const Vector x = counting<float, dyn>(26);
  static_assert(sizeof(smoothed<12>(x)) == sizeof(smoothed<1>(x)));
  Context reference({.backend = "reference"});
  const Context::Scope scope(reference);
  EXPECT_TRUE(holds(smoothed<12>(x), {2}, {12, 13}));
}

TEST(Named, TheBoundsOfAStencilMayStillMove) {
  const Vector x = counting<float, dyn>(12);
  const auto stencil = [&](int reach) {
    const auto y = x + 0;
    const auto part = [&](int shift) { return y(range(reach + shift, 12 - reach + shift)); };
    return Vector(part(-reach) + part(0) + part(0) + part(reach));
  };
  EXPECT_TRUE(holds(stencil(5), {2}, {20, 24}));
  EXPECT_TRUE(holds(stencil(4), {4}, {16, 20, 24, 28}));
  EXPECT_ERROR(stencil(13), "out of range for an axis of length 12");
}

TEST(Hot, CodeGivesTheSameBitsAndYieldsToOtherValues) {
  Matrix x = random_normal<float, dyn, dyn>(1, 0, 40, 6);
  const Tensor<int, dyn> codes = {7, -9, 100};
  const auto compute = [&](int shift, int divisor, double scale) {
    return Vector(concat(flatten(roll<1>(x(whole, every(2)), shift) * scale), cast<float>(codes / divisor)));
  };
  const auto check = [&](int shift, int divisor, double scale) {
    const Vector got = compute(shift, divisor, scale);
    const Compilations only_general_code;
    EXPECT_TRUE(agree(got, compute(shift, divisor, scale)));
  };
  heat([&] { compute(1, 3, 0.1); });
  check(1, 3, 0.1);
  check(2, 3, 0.1);
  check(1, -4, 0.1);
  check(1, 3, 0.7);
  EXPECT_ERROR(compute(1, 0, 0.1), "zero");
  x = random_normal<float, dyn, dyn>(1, 0, 41, 8);
  check(1, 3, 0.1);
}

TEST(Hot, NumbersThatChangeTogetherMayPart) {
  const auto f = jit([](auto x, auto a, auto b, Index i, Index j) { return x(i) * a - x(j) * b; });
  const Vector x = counting<float, dyn>(1000);
  int step = 0;
  heat([&] {
    ++step;
    ASSERT_EQ(f(x, 0.5 * step, 0.5 * step, step % 1000, step % 1000).item(), 0);
  });
  EXPECT_EQ(f(x, 2.0, 2.0, 5, 5).item(), 0);
  EXPECT_EQ(f(x, 2.0, 1.0, 5, 5).item(), 5);
  EXPECT_EQ(f(x, 2.0, 2.0, 5, 4).item(), 2);
}

TEST(Hot, AFunctionAndItsConstantsMayGoWhileItCompiles) {
  std::weak_ptr<const void> weights;
  {
    const auto weight = constant(counting<float, 64, 64>());
    weights = weight.owner();
    const auto f = jit([weight](auto x) { return matmul(x, weight); });
    const Matrix x(8, 64);
    const i64 before = hot_compilations();
    while (counters().reasons["hot sizes or numbers"] == before) f(x);

    const pid_t child = fork();
    if (child == 0) std::_Exit(f(Matrix(3, 64)).size() == 3L * 64 ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  Job::wait_for_spare();
  EXPECT_TRUE(weights.expired());
}

TEST(Hot, TheProcessMayExitWhileItCompiles) {
  const auto exit_when_hot = [] {
    const Matrix x(8, 64);
    const i64 before = hot_compilations();
    while (counters().reasons["hot sizes or numbers"] == before) Matrix y = softmax(x);
    std::exit(7);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_when_hot(), testing::ExitedWithCode(7), "");
}

/// The choice of what to fix, apart from any clock. The probes are two extents, an index and a real.
class Stability : public testing::Test {
 protected:
  using Kind = detail::Probe::Kind;

  /// Which values a version would fix after these calls.
  std::string fixed_after(int calls, const std::function<detail::Values(i64)>& values, bool is_last = false) {
    detail::Samples samples;
    for (int i = 0; i < calls; ++i) {
      history_.note_call(values(i));
      samples.add(values(i), 1);
    }
    const detail::Assumptions assumptions = history_.propose(samples, {true, is_last});
    history_.note_version(assumptions);
    std::string text;
    for (const auto& each : assumptions) text += each.is_fixed ? std::to_string(each.value) + " " : "_ ";
    return text;
  }

 private:
  detail::History history_{{{Kind::outer_extent}, {Kind::inner_extent}, {Kind::index}, {Kind::real}}};
};

TEST_F(Stability, WhatMovesLeavesTheRestFixed) {
  EXPECT_EQ(fixed_after(2, [](i64 i) { return detail::Values{9, 3, i, 1}; }), "9 3 _ 1 ");
  EXPECT_EQ(fixed_after(50, [](i64 i) { return detail::Values{i, 3, 0, i}; }), "_ 3 0 _ ");
}

TEST_F(Stability, ShapesThatTakeTurnsAreEachFixed) {
  EXPECT_EQ(fixed_after(30, [](i64 i) { return detail::Values{10 + i % 3, 20 + i % 3, i, 1}; }),
            "12 22 _ 1 ");
}

TEST_F(Stability, WhatChangesNowAndThenIsGivenUp) {
  const auto with_rate = [](i64 rate) { return [rate](i64) { return detail::Values{9, 3, 0, rate}; }; };
  EXPECT_EQ(fixed_after(9, with_rate(1)), "9 3 0 1 ");
  EXPECT_EQ(fixed_after(9, with_rate(2)), "9 3 0 2 ");
  EXPECT_EQ(fixed_after(9, with_rate(3)), "9 3 0 _ ");
  EXPECT_EQ(fixed_after(9, [](i64) { return detail::Values{8, 3, 0, 1}; }, /*is_last=*/true), "_ 3 0 _ ");
}

}  // namespace
}  // namespace sinter::test
