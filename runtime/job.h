#pragma once

#include <cstddef>
#include <cstdint>

#include "sinter/runtime/abi.h"

namespace sinter {

class Crew;
struct Job;

/// Does a job by running others on the crew, or by giving it a kernel. After a false result, the crew has the
/// failure.
using Routine = bool (*)(Crew& crew, Job& job);

/// How much work a step must have for each thread that it gets. Each grain is four times the one before.
using Grain = std::uint8_t;
inline constexpr int kGrains = 5;

/// A step with numbers for all its formulas. Workers only read it, so it stays in their caches between runs.
struct Job {
  sinter_kernel kernel;
  const std::int64_t* arguments;
  std::int64_t tasks;
  std::int64_t cycles;
  Routine routine = nullptr;  ///< In place of the kernel.
  std::byte* scratch = nullptr;
  std::int64_t scratch_stride = 0;
  Grain* grain = nullptr;  ///< Where measurements note what suits the step. Null to go by the estimate.

  // `Crew::assign` fills these in.
  Crew* crew = nullptr;
  int threads = 1;           ///< That the run may use.
  int most_shares = 1;       ///< That its estimated cycles are worth.
  int shares = 1;            ///< That it gets: each is a range of the tasks, for one thread.
  std::uint32_t pieces = 0;  ///< How finely the shares can be rebalanced; zero for not at all.
  bool is_plain = true;      ///< One call of the kernel is all there is to it.

  [[nodiscard]] int shares_at(int coarseness) const {
    constexpr std::int64_t kFinestGrainCycles = 3'600;
    const std::int64_t worth = cycles / kFinestGrainCycles >> 2 * coarseness;
    return worth >= most_shares ? most_shares : worth < 1 ? 1 : static_cast<int>(worth);
  }
};

}  // namespace sinter
