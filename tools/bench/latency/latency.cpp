// Measures what embedding Sinter costs. Name sections to run only those:
//
//   sinter-latency [calls] [threads] [abort] [chain] [memory]
#include <fmt/core.h>
#include <sinter/sinter.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <random>
#include <thread>

#include "sinter/tools/bench/latency/workloads.h"

namespace sinter::latency {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

double nanoseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

double quantile(std::vector<double> samples, double fraction) {
  std::ranges::sort(samples);
  return samples[static_cast<std::size_t>(fraction * static_cast<double>(samples.size() - 1))];
}

template <class Action>
double time_each(int repeats, Action action) {
  const auto start = Clock::now();
  for (int i = 0; i < repeats; ++i) action();
  return nanoseconds_since(start) / repeats;
}

template <class Action>
double median_time(int repeats, Action action) {
  std::vector<double> samples(31);
  for (double& sample : samples) sample = time_each(repeats, action);
  return quantile(samples, 0.5);
}

/// The median of how much longer the second takes, in turns so that both see the same machine.
template <class First, class Second>
double median_ratio(int rounds, First first, Second second) {
  std::vector<double> ratios(rounds);
  for (double& ratio : ratios) {
    const double base = time_each(1, first);
    ratio = time_each(1, second) / base;
  }
  return quantile(ratios, 0.5);
}

/// An update, compiled, with operands to run it on.
class Workload {
 public:
  Workload(const codegen::Graph& graph, std::int64_t rows, std::int64_t columns)
      : plan_(codegen::compile(graph, Context::current())),
        original_(rows * columns),
        y_(rows * columns),
        positions_(rows),
        tensors_{{{nullptr, SINTER_F32, 2, {rows, columns}, {columns, 1}},
                  {positions_.data(), SINTER_I64, 1, {rows}, {1}}}} {
    std::mt19937 random(1);
    std::ranges::generate(original_, [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
    std::ranges::generate(positions_, [&] { return random() % rows; });
    x_ = original_;
    tensors_[0].data = x_.data();
    tensors_[2] = tensors_[0];
    tensors_[2].data = y_.data();
  }

  void reset() { std::ranges::copy(original_, x_.begin()); }

  Status run(Context& context, const RunOptions& options = {}) {
    const std::array<const sinter_tensor*, 3> pointers = {&tensors_[0], &tensors_[1], &tensors_[2]};
    return plan_.run(context, pointers.data(), &options);
  }

 private:
  Plan plan_;
  std::vector<float> original_;
  std::vector<float> x_;
  std::vector<float> y_;  ///< For a graph that has a result.
  std::vector<std::int64_t> positions_;
  std::array<sinter_tensor, 3> tensors_;
};

void calls() {
  Tensor<float, dyn> a(16);
  Tensor<float, dyn> b(16);
  Tensor<float, dyn> y(16);
  fmt::print("y = a * b + a on 16 floats: {:.1f} ns\n", median_time(100'000, [&] { y = a * b + a; }));
  Context context;
  const auto function = jit([](auto p, auto q) { return p * q + p; });
  fmt::print("the same as a jit call: {:.1f} ns\n", median_time(100'000, [&] { y = function(a, b); }));
  const auto program = function.compile(context, a, b);
  fmt::print("the same as a Program: {:.1f} ns\n",
             median_time(100'000, [&] { program.run(context, {}, into(y), a, b).check(); }));

  Tensor<float, dyn, dyn> rows(64, 16);
  int row = 0;
  fmt::print("the same on the next row each time: {:.1f} ns\n", median_time(100'000, [&] {
               row = (row + 1) % 63;
               rows(row + 1) = rows(row) * b + a;
             }));
  fmt::print("the same on a range that changes length each time: {:.1f} ns\n", median_time(100'000, [&] {
               row = (row + 1) % 16;
               y(upto(row + 1)) = a(upto(row + 1)) * 2 + 1;
             }));
}

void threads() {
  Context two({.threads = 2});
  Context eight({.threads = 8});
  Context forced_eight({.threads = 8, .force_threads = true});
  Workload large(kUpdates[0].graph(2048, 512), 2048, 512);
  for (Context* many : {&eight, &forced_eight}) {
    const double ratio = median_ratio(15, [&] { large.run(two).check(); }, [&] { large.run(*many).check(); });
    fmt::print("matmul on 8 threads{}, over 2: {:.2f}\n", many == &eight ? "" : " that all take part", ratio);
  }

  const Update small{"tanh", [](ops::Array x, ops::Array) { return ops::tanh(ops::add(x, 1)); }};
  Context one({.threads = 1});
  for (const int rows : {16, 64, 256}) {
    Workload workload(small.graph(rows, 256), rows, 256);
    fmt::print("tanh of {} floats: {:.0f} ns on 1 thread, {:.0f} ns on 2\n", rows * 256,
               median_time(200, [&] { workload.run(one).check(); }),
               median_time(200, [&] { workload.run(two).check(); }));
  }

  const auto before = std::clock();
  std::this_thread::sleep_for(10ms);
  const auto settled = std::clock();
  std::this_thread::sleep_for(500ms);
  fmt::print("CPU used going idle: {} us; in the next half second: {} us\n", settled - before,
             std::clock() - settled);
}

void aborts() {
  constexpr int kRows = 2048;
  constexpr int kColumns = 256;
  Context context;
  std::mt19937 random(2);
  std::vector<double> all;
  for (const Update& update : kUpdates) {
    Workload workload(update.graph(kRows, kColumns), kRows, kColumns);
    const auto run = [&] { workload.run(context).check(); };
    run();
    const double length = time_each(3, run);
    std::vector<double> delays;
    while (delays.size() < 200) {
      workload.reset();
      const auto moment = static_cast<std::int64_t>(std::uniform_real_distribution<>(0, length)(random));
      const auto deadline = Clock::now() + std::chrono::nanoseconds(moment);
      if (workload.run(context, {.deadline = deadline}).aborted()) {
        delays.push_back(nanoseconds_since(deadline));
      }
    }
    all.insert(all.end(), delays.begin(), delays.end());

    // With a result in place of the update there is nothing to undo, which leaves the cost of polling.
    codegen::Graph pure = update.graph(kRows, kColumns);
    pure.outputs.push_back({"y", *std::exchange(pure.inputs[0].updated, std::nullopt)});
    Workload polled(pure, kRows, kColumns);
    const double ratio = median_ratio(
        101, [&] { polled.run(context).check(); },
        [&] { polled.run(context, {.deadline = Clock::now() + 1h}).check(); });
    fmt::print(
        "abort in {} ({:.2f} ms), undo included: median {:.0f} us, p99 {:.0f} us; polling costs {:.1f}%\n",
        update.name, length / 1e6, quantile(delays, 0.5) / 1e3, quantile(delays, 0.99) / 1e3,
        100 * (ratio - 1));
  }
  fmt::print("all {} aborts: median {:.0f} us, p99 {:.0f} us\n", all.size(), quantile(all, 0.5) / 1e3,
             quantile(all, 0.99) / 1e3);
}

void compile_chain(int operations, int seed = 0) {
  static_cast<void>(codegen::compile(chain(operations, seed), Context::current()));
}

void chains() {
  compile_chain(2);
  for (const int operations : {1000, 10'000}) {
    fmt::print("compiling a chain of {} operations: {:.0f} ms\n", operations,
               time_each(1, [&] { compile_chain(operations); }) / 1e6);
  }
}

void memory() {
  for (int cycle = 1; cycle <= 10'000; ++cycle) {
    compile_chain(2, cycle);
    if (cycle != 100 && cycle % 2500 != 0) continue;
    std::int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    fmt::print("resident after {} compile-and-drop cycles: {} KiB\n", cycle,
               pages * sysconf(_SC_PAGESIZE) / 1024);
  }
}

}  // namespace
}  // namespace sinter::latency

int main(int argc, char** argv) {
  using namespace sinter::latency;
  setenv("SINTER_CACHE_DIR", "", 1);
  const std::map<std::string, void (*)()> sections = {
      {"abort", aborts}, {"calls", calls}, {"chain", chains}, {"memory", memory}, {"threads", threads}};
  if (argc == 1) std::ranges::for_each(sections, [](const auto& section) { section.second(); });
  for (const char* name : std::span(argv + 1, argv + argc)) {
    if (!sections.contains(name)) {
      fmt::print(stderr, "usage: sinter-latency [abort] [calls] [chain] [memory] [threads]\n");
      return 1;
    }
    sections.at(name)();
  }
}
