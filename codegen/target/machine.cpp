#include "sinter/codegen/target/machine.h"

#include <algorithm>
#include <cmath>

namespace sinter::codegen {
namespace {

constexpr std::int64_t kKiB = 1024;
constexpr std::int64_t kMiB = 1024 * kKiB;

// Zen 1 is fitted, but that its arithmetic allows for additions, which have pipes of their own. Zen 5 has the
// rates that `sinter-bench limits` gives there. The other rows are estimates from their makers' optimisation
// guides. A named target is tuned for 8 threads, and `host` for those that it has.
// clang-format off
constexpr Machine kMachines[] = {
    // family      bytes arith load  store shuffle latency L1         L2          L3         L2     L3     memory threads fork
    {"znver1",     32,   0.8,  1,    2,    1,      5,      32 * kKiB, 512 * kKiB, 16 * kMiB, 0.045, 0.052, 0.2,   8,      4200},
    {"znver2",     32,   0.5,  0.5,  1,    0.5,    5,      32 * kKiB, 512 * kKiB, 16 * kMiB, 0.035, 0.05,  0.25,  8,      3000},
    {"znver3",     32,   0.5,  0.5,  1,    0.5,    4,      32 * kKiB, 512 * kKiB, 32 * kMiB, 0.035, 0.05,  0.25,  8,      3000},
    {"znver4",     64,   0.8,  1,    2,    1,      4,      32 * kKiB, 1 * kMiB,   32 * kMiB, 0.035, 0.05,  0.22,  8,      3000},
    {"znver5",     64,   0.5,  0.5,  1,    0.5,    4,      48 * kKiB, 1 * kMiB,   32 * kMiB, 0.026, 0.043, 0.22,  8,      3000},
    {"x86-64-v4",  64,   0.5,  0.5,  1,    1,      4,      32 * kKiB, 1 * kMiB,   32 * kMiB, 0.03,  0.1,   0.25,  8,      3000},
    {"x86-64-v3",  32,   0.5,  0.5,  1,    1,      4,      32 * kKiB, 512 * kKiB, 32 * kMiB, 0.035, 0.07,  0.25,  8,      3000},
    {"x86-64",     16,   0.5,  0.5,  1,    1,      4,      32 * kKiB, 512 * kKiB, 32 * kMiB, 0.05,  0.09,  0.25,  8,      3000},
    {"aarch64",    16,   0.5,  0.5,  1,    0.5,    4,      64 * kKiB, 1 * kMiB,   32 * kMiB, 0.05,  0.1,   0.25,  8,      3000},
};
// clang-format on

/// A plan may run in any context, so the time on this many threads counts a little too.
constexpr double kMostThreads = 64;
constexpr double kWeightOfMostThreads = 0.125;

}  // namespace

double Machine::cycles_per_byte(double footprint) const {
  // Other data and conflicts push lines out well before a cache is full, and some stay well after.
  const auto misses = [&](std::int64_t cache) {
    return std::clamp(footprint / static_cast<double>(cache) - 0.5, 0.0, 1.0);
  };
  return misses(l1_bytes) * l2_byte + misses(l2_bytes) * (l3_byte - l2_byte) +
         misses(l3_bytes) * (memory_byte - l3_byte);
}

double Machine::elapsed(double cycles, double tasks) const {
  tasks = std::max(tasks, 1.0);
  const auto on = [&](double count) {
    const double helpers = std::min(count, tasks);
    return std::min(cycles, cycles * std::ceil(tasks / count) / tasks + fork * std::log2(helpers));
  };
  return (1 - kWeightOfMostThreads) * on(threads) + kWeightOfMostThreads * on(kMostThreads);
}

Machine find_machine(std::string_view cpu, int vector_bytes, bool is_x86) {
  const std::string_view commonest = !is_x86              ? "aarch64"
                                     : vector_bytes == 64 ? "x86-64-v4"
                                     : vector_bytes == 32 ? "x86-64-v3"
                                                          : "x86-64";
  const Machine* row = std::ranges::find(kMachines, cpu, &Machine::family);
  const bool fits = row != std::end(kMachines) && row->vector_bytes == vector_bytes;
  return fits ? *row : *std::ranges::find(kMachines, commonest, &Machine::family);
}

}  // namespace sinter::codegen
