#include "sinter/runtime/grain_tuner.h"

#include <algorithm>
#include <bit>

namespace sinter {
namespace {

using namespace std::chrono_literals;

/// Long enough to wake a worker, and to move a cache's worth of data to another core.
constexpr auto kShortestPhase = 300us;
constexpr int kFewestJobs = 4;
/// By then the program has moved on, and the round will not end.
constexpr auto kLongestPhase = 20ms;
constexpr int kMostJobs = 4096;
/// A rest of this many trials keeps the time lost to the worst rival near 1 percent.
constexpr int kMostPatience = 64;
/// A rival that loses narrowly costs little to try again, and may have lost to noise.
constexpr float kLeastLoss = 0.125F;
constexpr float kWinningRatio = 0.95F;

/// Whether so much work gets all its threads at any grain.
bool is_long(const Job& job) { return job.most_shares > 1 && job.shares_at(kGrains - 1) == job.most_shares; }

}  // namespace

void GrainTuner::expect_change() {
  patience_ = 1;
  rest_cycles_ = std::min(rest_cycles_, kFirstRestCycles);
}

Grain GrainTuner::grain_for(const Job& job) {
  if (phase_ == Phase::resting && job.most_shares > 1 && !is_long(job) && (rest_cycles_ -= job.cycles) < 0) {
    phase_ = Phase::timing_own;
    marker_ = job.kernel;
    trial_cycles_ = 0;
    shares_ = {};
    differs_ = {};
    own_ = rivals_ = {};
  }
  if (phase_ == Phase::adopting) *job.grain = rival_;
  return phase_ > Phase::timing_own ? rival_ : *job.grain;
}

void GrainTuner::record(const Job& job, std::chrono::nanoseconds time) {
  // A long job takes the same time either way, and would only add its noise.
  if (!is_long(job) && job.cycles > 0 && job.cycles < INT32_MAX) {
    const std::size_t kind =
        reinterpret_cast<std::uintptr_t>(job.kernel) + std::bit_width<std::uint64_t>(job.cycles);
    if (phase_ == Phase::timing_own || phase_ == Phase::timing_rival) {
      Tally& tally = (phase_ == Phase::timing_own ? own_ : rivals_)[kind % own_.size()];
      tally.cycles += static_cast<float>(job.cycles);
      tally.nanoseconds += static_cast<float>(time.count());
    }
    for (int grain = 0; grain < kGrains && phase_ == Phase::timing_own; ++grain) {
      shares_[grain] += job.shares_at(grain);
      differs_[grain] |= job.shares_at(grain) != job.shares;
    }
    if (job.most_shares > 1) trial_cycles_ += job.cycles;
    phase_time_ += time;
  }
  ++phase_jobs_;
  const bool has_enough = phase_time_ >= kShortestPhase && phase_jobs_ >= kFewestJobs;
  if ((has_enough && job.kernel == marker_) || phase_time_ >= kLongestPhase || phase_jobs_ >= kMostJobs)
    end_phase();
}

void GrainTuner::end_phase() {
  phase_time_ = {};
  phase_jobs_ = 0;
  switch (phase_) {
    case Phase::timing_own:
      phase_ = Phase::settling;
      if (!has_won_ && !choose_rival()) rest(1);
      break;
    case Phase::settling:
      phase_ = Phase::timing_rival;
      break;
    case Phase::timing_rival: {
      const float ratio = rival_over_own();
      const bool wins = ratio < kWinningRatio;
      if (wins && has_won_) {
        phase_ = Phase::adopting;
        patience_ = 1;
      } else {
        rest(wins ? 0 : 1 - 1 / ratio);
        if (wins) rest_cycles_ = trial_cycles_ / 2;
      }
      has_won_ = wins && !has_won_;
      break;
    }
    default:
      rest(0);
  }
}

/// The next in turn that would change something, and that does not act like a finer one.
bool GrainTuner::choose_rival() {
  for (int tried = 0; tried < kGrains; ++tried) {
    rival_ = (rival_ + kGrains - 1) % kGrains;
    if (differs_[rival_] && (rival_ == 0 || shares_[rival_] != shares_[rival_ - 1])) return true;
  }
  return false;
}

/// Compares like with like, since the two phases need not have seen the same jobs.
float GrainTuner::rival_over_own() const {
  float own = 0;
  float rival = 0;
  for (std::size_t kind = 0; kind < own_.size(); ++kind) {
    const float cycles = std::min(own_[kind].cycles, rivals_[kind].cycles);
    if (cycles == 0) continue;
    own += cycles * own_[kind].nanoseconds / own_[kind].cycles;
    rival += cycles * rivals_[kind].nanoseconds / rivals_[kind].cycles;
  }
  return own > 0 ? rival / own : 1;
}

/// `loss` is the share of the rival's time that was wasted.
void GrainTuner::rest(float loss) {
  phase_ = Phase::resting;
  rest_cycles_ =
      trial_cycles_ * std::min(patience_, static_cast<int>(kMostPatience * std::max(loss, kLeastLoss)));
  patience_ = std::min(2 * patience_, kMostPatience);
}

}  // namespace sinter
