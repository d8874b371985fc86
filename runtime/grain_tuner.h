#pragma once

#include <array>
#include <chrono>
#include <cstdint>

#include "sinter/runtime/job.h"

namespace sinter {

/// Finds by measurement how many threads short steps should get.
///
/// What a second thread costs depends on how far apart the cores are, and on where the steps before have left
/// the data. So no step can be judged alone: the last one on two threads may be slower on one, though all
/// would gain from it together. Now and then a trial therefore times some rounds of whatever the program is
/// doing, tries one rival grain on all steps at once, and keeps it for those steps if it wins twice running.
class GrainTuner {
 public:
  [[nodiscard]] bool is_in_trial() const { return phase_ != Phase::resting; }
  /// The program is about to do something new, so the next trials come soon.
  void expect_change();
  /// The grain to run a job with.
  [[nodiscard]] Grain grain_for(const Job& job);
  /// For each job that ran during a trial.
  void record(const Job& job, std::chrono::nanoseconds time);

 private:
  enum class Phase : std::uint8_t { resting, timing_own, settling, timing_rival, adopting };

  /// Of the jobs that have about the same kernel and size.
  struct Tally {
    float cycles;
    float nanoseconds;
  };
  using Tallies = std::array<Tally, 61>;

  /// Estimated. A program that ends sooner has no trial.
  static constexpr std::int64_t kFirstRestCycles = 2'000'000;

  void end_phase();
  bool choose_rival();
  [[nodiscard]] float rival_over_own() const;
  void rest(float loss);

  Phase phase_ = Phase::resting;
  std::int64_t rest_cycles_ = kFirstRestCycles;  ///< Until the next trial.
  int patience_ = 1;  ///< The next rest is at most this many times as long as a trial.
  Grain rival_ = 0;
  bool has_won_ = false;

  sinter_kernel marker_ = nullptr;  ///< A round of the program is over when this kernel comes again.
  std::int64_t trial_cycles_ = 0;
  std::chrono::nanoseconds phase_time_{};
  int phase_jobs_ = 0;
  std::array<int, kGrains> shares_{};    ///< That the timed jobs would have had in all, at each grain.
  std::array<bool, kGrains> differs_{};  ///< Whether any would have had other shares than it did.
  Tallies own_{};
  Tallies rivals_{};
};

}  // namespace sinter
