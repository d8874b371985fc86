#include "harness.h"

#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <limits>
#include <thread>

// Declared here because clang-tidy cannot use g++'s omp.h.
extern "C" void omp_set_num_threads(int threads);

namespace sinter::broad {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double time_ms(const Action& reset, const Action& run) {
  reset();
  const auto start = Clock::now();
  run();
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double best_ms(const Action& reset, const Action& run) {
  std::this_thread::sleep_for(15ms);  // The other side's threads stop spinning.
  double best = kInfinity;
  const auto end = Clock::now() + 300ms;
  for (int runs = 0; runs < 2 || Clock::now() < end; ++runs) best = std::min(best, time_ms(reset, run));
  return best;
}

double best_sinter_ms_on_one_thread(const Comparison& sides) {
  Context context({.threads = 1});
  const Context::Scope scope(context);
  return best_ms(sides.reset_sinter, sides.sinter);
}

double best_loops_ms(const Comparison& sides, int threads) {
  omp_set_num_threads(threads);
  return best_ms(sides.reset_loops, sides.loops);
}

// Runs the loops, and compares them with Sinter's latest result.
double error_against_loops(const Comparison& sides, int threads) {
  omp_set_num_threads(threads);
  sides.reset_loops();
  sides.loops();
  return sides.error();
}

void print_profile(const Comparison& sides) {
  Profile profile;
  Context context({.threads = 2});
  {
    const Context::Scope warm(context);
    sides.reset_sinter();
    sides.sinter();
    sides.reset_sinter();
  }
  {
    const Context::Scope profiled(context, {.profile = &profile});
    sides.sinter();
  }
  fmt::print("{}\n", to_string(profile));
}

}  // namespace

double relative_gap(const std::vector<double>& actual, const std::vector<double>& expected) {
  if (actual.size() != expected.size()) return kInfinity;
  double worst = 0;
  double scale = std::numeric_limits<double>::min();
  for (size_t i = 0; i < actual.size(); ++i) {
    if (!std::isfinite(actual[i]) || !std::isfinite(expected[i])) return kInfinity;
    worst = std::max(worst, std::abs(actual[i] - expected[i]));
    scale = std::max(scale, std::abs(expected[i]));
  }
  return worst / scale;
}

void Trial::compare(const Comparison& sides) {
  const double first_call = time_ms(sides.reset_sinter, sides.sinter);
  double error = error_against_loops(sides, 1);
  std::string times;
  if (!options_.check_only) {
    const double warm = best_ms(sides.reset_sinter, sides.sinter);
    const double alone = best_sinter_ms_on_one_thread(sides);
    const double one_thread = best_loops_ms(sides, 1);
    const double two_threads = best_loops_ms(sides, 2);
    outcome_.ratio = std::min(one_thread, two_threads) / warm;
    times = fmt::format(
        "sinter {:.3f} ms ({:.3f} on 1 thread), loops {:.3f} (1 thread) {:.3f} (2), first call {:.0f} ms, ",
        warm, alone, one_thread, two_threads, first_call);
  }
  // Warm code may not be the code of the first call.
  sides.reset_sinter();
  sides.sinter();
  error = std::max(error, error_against_loops(sides, 2));
  outcome_.correct = error <= sides.tolerance;
  fmt::print("{:<22} {:>7} {}  # {}error {:.1e}\n", name_,
             outcome_.ratio ? fmt::format("{:.3f}", *outcome_.ratio) : "-", outcome_.correct ? "ok" : "WRONG",
             times, error);
  if (options_.profile) print_profile(sides);
}

}  // namespace sinter::broad
