#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cfenv>
#include <filesystem>
#include <fstream>
#include <latch>
#include <limits>
#include <thread>

#include "sinter/runtime/machine.h"
#include "sinter/tests/runtime/tiny_plan.h"

namespace sinter::testing {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;
using Values = std::vector<std::int64_t>;
using Elements = std::span<std::int64_t>;
using namespace std::chrono_literals;

TEST(Threads, EachTaskRunsOnce) {
  TinyPlan tiny(increment);
  for (const int threads : {1, 2, 3, 8}) {
    for (const bool force : {false, true}) {
      Context context({.threads = threads, .force_threads = force});
      for (const std::int64_t cycles : {0, 10'000, 100'000, 100'000'000}) {
        tiny.formulas[TinyPlan::cycles].a = cycles;
        for (const int tasks : {0, 1, 2, 3, 9, 101, 2500}) {
          Values values(tasks);
          for (int run = 0; run < 3; ++run) tiny.run(context, values).check();
          ASSERT_THAT(values, Each(3)) << threads << " threads, " << cycles << " cycles";
        }
      }
    }
  }
}

TEST(Threads, AStalledThreadLosesItsTasksToAnother) {
  Context context({.threads = 2, .force_threads = true});
  std::atomic<int> done = 0;
  const TinyPlan tiny([&](Elements elements, std::int64_t begin, sinter_worker&) {
    done += static_cast<int>(elements.size());
    while (begin == 0 && done < 100) std::this_thread::yield();  // Until all the rest has been done.
    return 0;
  });
  Values values(100);
  EXPECT_TRUE(tiny.run(context, values).ok());
}

TEST(Threads, MemoStartsAtZeroAndDescribesTheScratch) {
  Context context({.threads = 3, .force_threads = true});
  std::atomic<int> fresh = 0;
  const TinyPlan tiny([&](Elements, std::int64_t begin, sinter_worker& worker) {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(worker.scratch) % 64, 0);
    std::int64_t& last_word = static_cast<std::int64_t*>(worker.scratch)[31];
    if (worker.memo[7] == 0) {
      ++fresh;
    } else {
      EXPECT_EQ(last_word, worker.memo[7]);
    }
    last_word = worker.memo[7] = begin + 1;
    return 0;
  });
  Values values(1000);
  for (int run = 0; run < 20; ++run) {
    tiny.run(context, values).check();
    EXPECT_THAT(fresh.exchange(0), ::testing::AnyOf(1, 2, 3));
  }
}

int workers_awake() {
  int awake = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string line;
    std::getline(std::ifstream(task.path() / "stat"), line);
    awake += line.find("(sinter-worker) R") != std::string::npos ? 1 : 0;
  }
  return awake;
}

TEST(Threads, IdleWorkersFallAsleepAndWakeAgain) {
  Context context({.threads = 2, .force_threads = true});
  for (int round = 0; round < 2; ++round) {
    std::latch both(2);
    Values values(2);
    TinyPlan([&](Elements, std::int64_t, sinter_worker&) { return both.arrive_and_wait(), 0; })
        .run(context, values)
        .check();
    for (int wait = 0; wait < 5000 && workers_awake() > 0; ++wait) std::this_thread::sleep_for(1ms);
    EXPECT_EQ(workers_awake(), 0);
  }
}

TEST(Threads, TheUserMaySupplyThePool) {
  int regions = 0;
  const auto one_thread_each = [&](int count, const std::function<void(int)>& task) {
    ++regions;
    std::vector<std::jthread> threads;
    for (int i = 0; i < count; ++i) threads.emplace_back(task, i);
  };
  Context context({.threads = 5, .parallel_for = one_thread_each});
  Values values(99);
  TinyPlan(increment).run(context, values).check();
  EXPECT_THAT(values, Each(1));
  EXPECT_EQ(regions, 1);
}

TEST(Threads, DefaultContextsWorkFromManyAtOnce) {
  const TinyPlan tiny(increment);
  const Plan plan(tiny.source(), Context::current());
  std::vector<std::jthread> threads;
  for (int i = 0; i < 16; ++i) {
    threads.emplace_back([&, i] {
      Values values(50 + i);
      const sinter_tensor tensor = vector_of(values);
      for (int run = 0; run < 200; ++run) {
        plan.run(Context::current(), pointers_to({&tensor, 1}).data()).check();
      }
      EXPECT_THAT(values, Each(200));
    });
  }
}

TEST(Threads, AForkedChildHasThreadsAgain) {
  if (machine::default_threads() < 2) GTEST_SKIP();
  const TinyPlan tiny(increment);
  const std::jthread busy([&](const std::stop_token& stop) {
    for (Values values(100); !stop.stop_requested();) tiny.run(Context::current(), values).check();
  });
  for (int round = 0; round < 10; ++round) {
    Values values(2);
    tiny.run(Context::current(), values).check();
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      std::latch both(2);
      const TinyPlan needs_two(
          [&](Elements, std::int64_t, sinter_worker&) { return both.arrive_and_wait(), 0; });
      _exit(needs_two.run(Context::current(), values).ok() ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

TEST(Context, ReportsBusyToASecondRun) {
  Context context({.threads = 1});
  Values outer(1);
  Values inner(1);
  const TinyPlan tiny([&](Elements, std::int64_t, sinter_worker&) {
    std::jthread([&] { EXPECT_TRUE(TinyPlan(increment).run(context, inner).busy()); }).join();
    return 0;
  });
  EXPECT_TRUE(tiny.run(context, outer).ok());
  EXPECT_TRUE(TinyPlan(increment).run(context, inner).ok());
  EXPECT_EQ(inner[0], 1);
}

TEST(Context, ScopesNest) {
  static_assert(!std::is_copy_constructible_v<Context> && !std::is_move_constructible_v<Context>);
  Context first;
  Context second;
  {
    const Context::Scope outer(first, {.should_stop = [] { return false; }});
    {
      const Context::Scope inner(second);
      EXPECT_EQ(&Context::current(), &second);
      EXPECT_EQ(Context::current_options(), nullptr);
    }
    EXPECT_EQ(&Context::current(), &first);
    EXPECT_NE(Context::current_options(), nullptr);
  }
  EXPECT_EQ(&Context::current(), &Context::thread_default());
  EXPECT_EQ(first.compilation_key(), second.compilation_key());
  EXPECT_NE(first.compilation_key(), Context({.backend = "reference"}).compilation_key());
  EXPECT_THROW(Context({.threads = -1}), Error);
  EXPECT_THROW(Context({.device = 1}), Error);
}

struct CountingAllocator : std::pmr::memory_resource {
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    if (bytes > limit) throw std::bad_alloc();
    held += bytes;
    return std::pmr::new_delete_resource()->allocate(bytes, alignment);
  }
  void do_deallocate(void* memory, std::size_t bytes, std::size_t alignment) override {
    held -= bytes;
    std::pmr::new_delete_resource()->deallocate(memory, bytes, alignment);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  std::size_t held = 0;
  std::size_t limit = SIZE_MAX;
};

TEST(Context, TakesScratchFromTheUsersAllocator) {
  CountingAllocator allocator;
  Context context({.threads = 1, .allocator = &allocator});
  const TinyPlan tiny(increment);
  Values values(1000);
  const sinter_tensor tensor = vector_of(values);
  const auto inputs = pointers_to({&tensor, 1});
  const Plan plan(tiny.source(), context);
  EXPECT_EQ(plan.scratch_bytes(context, inputs.data()), 256 + 8000);
  plan.reserve(context, inputs.data()).check();
  EXPECT_EQ(allocator.held, 256 + 8000);
  context.release_memory();
  EXPECT_EQ(allocator.held, 0);

  allocator.limit = 1000;  // Enough, unless the run must be ready to undo.
  EXPECT_TRUE(tiny.run(context, values).ok());
  EXPECT_EQ(tiny.run(context, values, {.should_stop = [] { return false; }}).code(),
            Status::Code::out_of_memory);
  EXPECT_TRUE(plan.run(context, inputs.data()).ok());
  EXPECT_THAT(values, Each(2));
}

TEST(Abort, LeavesAnUpdateUndone) {
  Context context({.threads = 3, .force_threads = true});
  const TinyPlan tiny(increment);
  Values values(10'000, 7);
  for (const int polls : {0, 1, 2, 50, 1000}) {
    int left = polls;
    EXPECT_TRUE(tiny.run(context, values, {.should_stop = [&] { return left-- <= 0; }}).aborted());
    ASSERT_THAT(values, Each(7));
  }
  const Status late = tiny.run(context, values, {.deadline = RunOptions::Clock::now()});
  EXPECT_THAT(late.message(), HasSubstr("deadline"));
  EXPECT_THROW(late.check(), Aborted);
  EXPECT_TRUE(tiny.run(context, values, {.should_stop = []() -> bool { throw 1; }}).aborted());

  std::stop_source source;
  const TinyPlan stops_itself([&](Elements elements, std::int64_t begin, sinter_worker& worker) {
    source.request_stop();
    return increment(elements, begin, worker);
  });
  EXPECT_TRUE(stops_itself.run(context, values, {.stop = source.get_token()}).aborted());
  tiny.run(context, values).check();
  EXPECT_THAT(values, Each(8));
}

TEST(FloatMode, KernelsHaveTheirOwnAndTheCallersIsRestored) {
  for (const bool flush : {false, true}) {
    Context context({.threads = 2, .flush_subnormals = flush, .force_threads = true});
    const auto keeps_subnormals = [] {
      const volatile float smallest = std::numeric_limits<float>::min();
      const volatile float half = smallest / 2;
      return half != 0;
    };
    const TinyPlan tiny([&](Elements elements, std::int64_t, sinter_worker&) {
      const volatile float one = 1;
      EXPECT_EQ(one + 1e-20F, 1);
      std::ranges::fill(elements, keeps_subnormals());
      return 0;
    });
    Values values(64);
    std::fesetround(FE_UPWARD);
    tiny.run(context, values).check();
    const volatile float one = 1;
    const volatile float sum = one + 1e-20F;
    std::fesetround(FE_TONEAREST);
    EXPECT_GT(sum, 1);
    EXPECT_TRUE(keeps_subnormals());
    EXPECT_THAT(values, Each(!flush));
  }
}

/// Reads a constant that a setup makes by doubling another.
struct PackingPlan : TinyPlan {
  static inline int setups = 0;

  static std::int32_t pack(const std::int64_t* arguments, std::int64_t, std::int64_t, sinter_worker*) {
    ++setups;
    *reinterpret_cast<std::int64_t*>(arguments[1]) = 2 * *reinterpret_cast<std::int64_t*>(arguments[0]);
    return 0;
  }
  static std::int32_t read(const std::int64_t* arguments, std::int64_t, std::int64_t, sinter_worker*) {
    *reinterpret_cast<std::int64_t*>(arguments[0]) = *reinterpret_cast<std::int64_t*>(arguments[2]);
    return 0;
  }

  explicit PackingPlan(const char* recipe) : TinyPlan(nullptr) {
    constants[1].recipe = recipe;
    arguments[2] = {SINTER_ARGUMENT_CONSTANT, 1};
    step.kernel = read;
    plan.constants = constants;
    plan.constant_count = 2;
  }

  Plan load(const std::shared_ptr<std::int64_t>& weight) {
    constants[0].data = weight.get();
    return {{source().definition, {{weight}}}, Context::current()};
  }

  sinter_argument ends[2] = {{SINTER_ARGUMENT_CONSTANT, 0}, {SINTER_ARGUMENT_CONSTANT, 1}};
  sinter_step setup{"pack", "", pack, ends, 2, one, zero, zero, zero, zero};
  sinter_constant constants[2] = {{nullptr, 8}, {nullptr, 8, &setup}};
};

std::int64_t result_of(const Plan& plan) {
  Values values(1);
  const sinter_tensor tensor = vector_of(values);
  plan.run(Context::current(), pointers_to({&tensor, 1}).data()).check();
  return values[0];
}

TEST(Constants, ArePackedOnceAndTheirSourceIsLetGo) {
  PackingPlan::setups = 0;
  PackingPlan first("a");
  PackingPlan second("a");
  PackingPlan different("b");
  std::int64_t storage = 21;
  auto weight = std::shared_ptr<std::int64_t>(&storage, [](auto*) {});
  const Plan plans[] = {first.load(weight), second.load(weight), different.load(weight)};
  EXPECT_EQ(PackingPlan::setups, 2);
  EXPECT_EQ(weight.use_count(), 1);

  // Another weight at the same address is not taken for the first.
  weight.reset(&storage, [](auto*) {});
  storage = 5;
  EXPECT_EQ(result_of(first.load(weight)), 10);
  for (const Plan& plan : plans) EXPECT_EQ(result_of(plan), 42);
}

TEST(Constants, ASourceIsFreedBeforeTheNextIsPacked) {
  static std::weak_ptr<const void> first;
  PackingPlan packing("a");
  auto weights = std::array{std::make_shared<std::int64_t>(1), std::make_shared<std::int64_t>(2)};
  first = weights[0];
  const sinter_argument ends[] = {{SINTER_ARGUMENT_CONSTANT, 2}, {SINTER_ARGUMENT_CONSTANT, 3}};
  sinter_step second = packing.setup;
  second.arguments = ends;
  second.kernel = [](const std::int64_t* arguments, std::int64_t, std::int64_t, sinter_worker*) {
    EXPECT_TRUE(first.expired());
    return PackingPlan::pack(arguments, 0, 1, nullptr);
  };
  const sinter_constant constants[] = {
      {weights[0].get(), 8}, packing.constants[1], {weights[1].get(), 8}, {nullptr, 8, &second, "a"}};
  packing.arguments[1] = ends[1];
  packing.plan.constants = constants;
  packing.plan.constant_count = 4;
  PlanSource source = packing.source();
  source.constants = {{std::move(weights[0])}, {}, {std::move(weights[1])}, {}};
  PackingPlan::setups = 0;
  EXPECT_EQ(result_of(Plan(std::move(source), Context::current())), 2);
  EXPECT_EQ(PackingPlan::setups, 2);
}

template <class Base = TinyPlan>
struct Exported : Base {
  using Base::Base;
  ~Exported() {  // As a library does when it is unloaded.
    if (auto* loaded = static_cast<sinter_loaded*>(word)) loaded->release(loaded);
  }

  int call(sinter_call* request, Values& values) const {
    const sinter_tensor tensor = vector_of(values);
    return sinter_run(&function, request, pointers_to({&tensor, 1}).data());
  }

  const sinter_plan* variant = &this->plan;
  mutable void* word = nullptr;
  sinter_function function{SINTER_PLAN_VERSION, 1, "tiny", &variant, &word};
};

TEST(CInterface, UsesTheCallersMemoryThreadsAndStop) {
  std::vector<char> arena;
  const Exported<> exported([&](Elements elements, std::int64_t begin, sinter_worker& worker) {
    EXPECT_TRUE(arena.empty() || (worker.scratch >= arena.data() && worker.scratch < &arena.back()));
    return increment(elements, begin, worker);
  });
  Values values(100);
  EXPECT_EQ(exported.call(nullptr, values), SINTER_OK);

  int shares = 0;
  sinter_call call{.size = sizeof call, .workers = 4, .user = &shares};
  call.parallel_for = [](void* user, std::int32_t count, void (*task)(void*, std::int32_t), void* data) {
    *static_cast<int*>(user) = count;
    while (count-- > 0) task(data, count);
  };
  sinter_tensor tensor = vector_of(values);
  sinter_tensor* pointer = &tensor;
  ASSERT_EQ(sinter_prepare(&exported.function, &call, &pointer), SINTER_OK);
  arena.resize(call.scratch_bytes + 1);
  call.scratch = arena.data() + 1;
  EXPECT_EQ(exported.call(&call, values), SINTER_OK);
  EXPECT_EQ(shares, 4);

  call.should_stop = [](void* user) { return ++*static_cast<int*>(user) > 20 ? 1 : 0; };
  EXPECT_EQ(exported.call(&call, values), SINTER_ABORTED);
  call.scratch_bytes = 100;
  EXPECT_EQ(exported.call(&call, values), SINTER_ERROR);
  EXPECT_THAT(call.error, HasSubstr("scratch is too small"));
  EXPECT_THAT(values, Each(2));
}

TEST(CInterface, RefusesWhatItDoesNotKnow) {
  using Change = void (*)(Exported<>&);
  const std::pair<Change, const char*> cases[] = {
      {[](Exported<>& e) { e.function.abi_version = 99; }, "ABI version 99"},
      {[](Exported<>& e) { e.plan.abi_version = 3; }, "ABI version 3"},
      {[](Exported<>& e) { e.plan.features = "+xop,+avx512f,+sve2,"; }, "no variant suits this CPU"},
      {[](Exported<>& e) { e.plan.features = "+warp-drive,"; }, "warp-drive (unknown"},
      {[](Exported<>& e) { e.plan.capabilities = 1ULL << 40; }, "capabilities"},
      {[](Exported<>& e) { e.plan.sizes = {}; }, "sizes of its records"},
      {[](Exported<>& e) { e.formulas[TinyPlan::one].kind = 9; }, "unknown formula kind 9"},
      {[](Exported<>& e) { e.arguments[2].kind = 4; }, "unknown argument kind 4"},
      {[](Exported<>& e) { e.parameter.type = 13; }, "unknown element type 13"},
      {[](Exported<>& e) { e.parameter.flags |= 4; }, "unknown parameter flags"},
      {[](Exported<>& e) { e.step.kind = 2; }, "unknown step kind 2"},
      {[](Exported<>& e) { e.step.kernel = nullptr; }, "has no code"},
      {[](Exported<>& e) { e.step.kind = SINTER_STEP_CALL, e.step.routine = "fft"; },
       "unknown routine 'fft'"}};
  for (const auto& [change, message] : cases) {
    Exported<> exported(increment);
    change(exported);
    Values values(1);
    sinter_call call{.size = sizeof call};
    EXPECT_EQ(exported.call(&call, values), SINTER_ERROR);
    EXPECT_THAT(call.error, HasSubstr(message));
    EXPECT_EQ(values[0], 0);
  }
}

TEST(CInterface, TakesRecordsThatHaveGrown) {
  Exported<> exported(increment);
  struct {
    sinter_step step;
    std::int64_t hint = 77;
  } const steps[] = {{exported.step}, {exported.step}};
  exported.plan.steps = &steps[0].step;
  exported.plan.step_count = 2;
  exported.plan.sizes.step = sizeof steps[0];
  struct {
    sinter_call call;
    std::int64_t later = 0;
  } grown{{.size = sizeof grown}};
  Values values(3);
  EXPECT_EQ(exported.call(&grown.call, values), SINTER_OK);
  EXPECT_THAT(values, Each(2));
  grown.later = 1;
  EXPECT_EQ(exported.call(&grown.call, values), SINTER_ERROR);
  EXPECT_THAT(grown.call.error, HasSubstr("newer runtime"));
}

TEST(CInterface, RetriesGetThroughPackingThatIsAbortedEachTime) {
  static std::atomic<bool> is_packing = false;
  Exported<PackingPlan> exported("slow");
  const std::int64_t weight = 21;
  exported.constants[0].data = &weight;
  exported.setup.kernel = [](const std::int64_t* arguments, std::int64_t, std::int64_t,
                             sinter_worker* worker) {
    is_packing = true;
    std::this_thread::sleep_for(2ms);
    const bool stops = worker->poll(worker) != 0;
    is_packing = false;
    return stops ? std::int32_t{SINTER_KERNEL_STOPPED} : PackingPlan::pack(arguments, 0, 1, worker);
  };
  sinter_call call{.size = sizeof call, .should_stop = [](void*) { return is_packing ? 1 : 0; }};
  Values values(1);
  ASSERT_EQ(exported.call(&call, values), SINTER_ABORTED);
  for (int tries = 0; tries < 10'000 && exported.call(&call, values) == SINTER_ABORTED; ++tries) {
    std::this_thread::sleep_for(1ms);
  }
  EXPECT_EQ(values[0], 42);
}

TEST(CInterface, AnotherLibraryAtTheSameAddressHasItsOwnConstants) {
  for (std::int64_t weight = 1; weight < 3; ++weight) {
    Exported<PackingPlan> exported("a");
    exported.constants[0].data = &weight;
    Values values(1);
    EXPECT_EQ(exported.call(nullptr, values), SINTER_OK);
    EXPECT_EQ(values[0], 2 * weight);
  }
}

}  // namespace
}  // namespace sinter::testing
