// Life inside somebody else's process.
#include <dlfcn.h>
#include <execinfo.h>
#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <random>
#include <thread>

#include "sinter/tests/plan/support.h"
#include "sinter/tools/bench/latency/workloads.h"

namespace sinter::testing {
namespace {

using namespace latency;
using namespace std::chrono_literals;

TEST(Abort, AThousandAtRandomMomentsLoseNothing) {
  constexpr int kRows = 600;
  constexpr int kColumns = 96;
  std::mt19937 random(5);
  Floats original(kRows * kColumns);
  std::ranges::generate(original, [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
  std::vector<std::int64_t> positions(kRows);
  std::ranges::generate(positions, [&] { return random() % kRows; });

  Context context({.threads = 2});
  for (const Update& update : kUpdates) {
    SCOPED_TRACE(update.name);
    const Plan plan = codegen::compile(update.graph(kRows, kColumns), context);
    Floats x = original;
    const std::vector tensors = {tensor_of(x.data(), {kRows, kColumns}), tensor_of(positions)};
    const auto holds = [&](const Floats& wanted) {
      return std::memcmp(x.data(), wanted.data(), 4 * x.size()) == 0;
    };
    int polls = 0;
    run(plan, context, tensors, {.should_stop = [&] { return ++polls < 0; }}).check();
    const Floats finished = x;
    std::ranges::copy(original, x.begin());

    for (int aborts = 0; aborts < 200;) {
      int left = static_cast<int>(random() % (polls + 1));
      const Status status = run(plan, context, tensors, {.should_stop = [&] { return left-- <= 0; }});
      ASSERT_TRUE(status.aborted() ? holds(original) : status.ok() && holds(finished));
      aborts += status.aborted() ? 1 : 0;
      if (status.ok()) std::ranges::copy(original, x.begin());
    }
    run(plan, context, tensors).check();
    EXPECT_TRUE(holds(finished));
  }
}

float last_of(const Plan& plan, float x) {
  Floats in(40'000, x);
  Floats out(in.size());
  run(plan, Context::current(), {tensor_of(in), tensor_of(out)}).check();
  return out.back();
}

/// Compiles new code, runs it and drops it.
bool cycle() {
  static std::atomic<int> seeds = 0;
  const int seed = ++seeds;
  return last_of(codegen::compile(chain(2, seed), Context::current()), 1) == static_cast<float>(seed + 2);
}

TEST(Embedding, SixteenThreadsSharePlansOverManyLayouts) {
  const Plan shared = codegen::compile(multiply_add(true), Context::current());
  std::vector<std::jthread> threads;
  for (int id = 0; id < 16; ++id) {
    threads.emplace_back([&, id] {
      const Plan own = codegen::compile(multiply_add(id % 2 == 0), Context::current());
      Floats x(60'000, static_cast<float>(id));
      for (int round = 0; round < 30; ++round) {
        Floats y(round % 2 == 0 ? 20'000 : round);
        const sinter_tensor a = tensor_of(x.data(), {std::ssize(y)}, {round % 3});
        run(round % 5 == 0 ? own : shared, Context::current(), {a, a, tensor_of(y)}).check();
        ASSERT_EQ(y.back(), id * (id + 1));
      }
    });
  }
}

TEST(Embedding, AChildForkedDuringCompilationsCompilesToo) {
  const std::jthread busy([](const std::stop_token& stop) {
    while (!stop.stop_requested()) ASSERT_TRUE(cycle());
  });
  for (int round = 0; round < 5; ++round) {
    std::this_thread::sleep_for(3ms);
    ASSERT_EQ(status_of([] { _exit(cycle() ? 0 : 1); }), 0);
  }
}

TEST(Embedding, ExitDoesNotTripUpOtherThreads) {
  for (int round = 0; round < 5; ++round) {
    const auto child = [round] {
      static std::atomic<int> cycles = 0;
      for (int i = 0; i < 3; ++i) {
        std::thread([] {
          while (cycle()) ++cycles;
          _exit(1);
        }).detach();
      }
      while (cycles <= round) std::this_thread::sleep_for(1ms);
      std::exit(0);
    };
    ASSERT_EQ(status_of(child), 0);
  }
}

TEST(Embedding, ALibraryMayBeClosedWhileItsWorkersSpin) {
  for (int round = 0; round < 3; ++round) {
    std::jthread([] {
      void* library = dlopen(EMBEDDED_MODULE, RTLD_NOW);
      ASSERT_NE(library, nullptr) << dlerror();
      EXPECT_EQ(reinterpret_cast<std::int64_t (*)()>(dlsym(library, "count_on_threads"))(), 1);
      dlclose(library);
      std::this_thread::sleep_for(2ms);
    }).join();
  }
}

TEST(Embedding, ABacktraceGoesThroughAKernel) {
  Context context({.threads = 1});
  const Plan plan = codegen::compile(multiply_add(), context);
  const auto outermost_frame = [] {
    std::array<void*, 200> frames{};
    return frames[backtrace(frames.data(), frames.size()) - 1];
  };
  std::vector<void*> reached;
  square_plus_self(plan, context, 1'000'000,
                   {.should_stop = [&] { return reached.push_back(outermost_frame()), false; }});
  EXPECT_GT(reached.size(), 2);  // Only the first comes before the kernel.
  EXPECT_THAT(reached, Each(outermost_frame()));
}

TEST(Embedding, CompilingAndDroppingHoldsMemoryFlat) {
  const auto code_bytes = [] {
    std::uint64_t total = 0;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
      if (line.find(" r-xp ") == std::string::npos) continue;
      total += std::stoull(line.substr(line.find('-') + 1), nullptr, 16) - std::stoull(line, nullptr, 16);
    }
    return total;
  };
  for (int i = 0; i < 30; ++i) ASSERT_TRUE(cycle());
  const std::size_t heap = mallinfo2().uordblks;
  const std::uint64_t code = code_bytes();
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(cycle());
  EXPECT_LT(mallinfo2().uordblks, heap + 30'000);
  EXPECT_LE(code_bytes(), code);
}

TEST(Embedding, ALongChainOfOperationsCompiles) {
  const Graph graph = chain(10'000);
  Context reference({.backend = "reference"});
  Floats x = {1, -2, 0.3F};
  Floats y(3);
  Floats wanted(3);
  run(codegen::compile(graph, reference), reference, {tensor_of(x), tensor_of(wanted)}).check();
  run(codegen::compile(graph, Context::current()), Context::current(), {tensor_of(x), tensor_of(y)}).check();
  EXPECT_EQ(y, wanted);
}

}  // namespace
}  // namespace sinter::testing
