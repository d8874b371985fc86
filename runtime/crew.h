#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "sinter/runtime/context.h"
#include "sinter/runtime/grain_tuner.h"
#include "sinter/runtime/job.h"
#include "sinter/runtime/status.h"
#include "sinter/runtime/thread_pool.h"

namespace sinter {

inline constexpr int kMostThreads = 4096;

/// For kernels written in C++: spends fuel, and says whether to stop.
inline bool must_stop(sinter_worker& worker, std::int64_t cycles) {
  return (worker.fuel -= cycles) < 0 && worker.poll(&worker) != 0;
}

/// The meaning of a `sinter_kernel_status` and the two words of its fault.
Status failure_of(std::int32_t status, std::int64_t first, std::int64_t second);

/// An abort, if the options ask for one now.
Status check_abort(const RunOptions& options) noexcept;

/// Runs jobs on the threads of one context, and stops them all when one fails or the user asks.
///
/// Each thread starts on the same contiguous share of the tasks in every job. In a long job it claims half of
/// what is left at a time, and then takes from the far ends of the others' shares.
class alignas(128) Crew {
 public:
  Crew(const ContextOptions& options, bool shares_pool);

  /// How many threads a request for so many gets.
  [[nodiscard]] int usable(int threads) const;
  /// Replaces the pool, or restores it if null. Until then, the function must stay alive.
  void use(const ParallelFor* parallel_for) { parallel_for_ = parallel_for; }
  /// Options that can abort the jobs from now on, or null.
  void watch(const RunOptions* options) { options_ = options; }
  [[nodiscard]] bool flushes_subnormals() const { return flush_subnormals_; }

  void expect_new_jobs() { tuner_.expect_change(); }

  void start(int threads);
  /// Estimates how many of the threads the job is worth. Measurements may later give it fewer.
  void assign(Job& job, int threads);

  /// After a false result from either, `take_failure` must say why.
  bool run(Job& job) { return job.is_plain && !tuner_.is_in_trial() ? run_alone(job) : run_tuned(job); }
  bool may_go_on() noexcept;
  Status take_failure();

 private:
  /// About 40 microseconds, beside which a poll that reads the clock is nothing.
  static constexpr std::int64_t kFuel = 150'000;

  struct Worker : sinter_worker {
    Worker(Crew& crew, void* scratch) : sinter_worker{scratch, kFuel, refuel, {}, {}}, crew(&crew) {}
    Crew* crew;
  };

  /// The unclaimed pieces of one share.
  struct alignas(128) Remainder {
    struct alignas(8) Range {
      std::uint32_t begin;
      std::uint32_t end;
    };

    Range claim_half(bool from_front);

    std::atomic<Range> range;
  };

  bool call(const Job& job, std::int64_t begin, std::int64_t end, Worker& worker) {
    const std::int32_t status = job.kernel(job.arguments, begin, end, &worker);
    if (status != SINTER_KERNEL_OK) [[unlikely]] {
      report(status, worker);
    }
    return status == SINTER_KERNEL_OK;
  }
  bool run_alone(const Job& job) {
    Worker worker(*this, job.scratch);
    return call(job, 0, job.tasks, worker);
  }
  bool run_tuned(Job& job);
  void split(Job& job, int shares) const;
  static std::int32_t refuel(sinter_worker* worker);
  static void run_share(void* job, int share);
  bool run_together(const Job& job);
  void balance(const Job& job, int share, Worker& worker);
  void report(std::int32_t status, const Worker& worker);
  void fail(const Status& failure);

  std::atomic<bool> failed_ = false;
  bool flush_subnormals_;
  bool force_threads_;
  int cores_;
  const RunOptions* options_ = nullptr;
  const ParallelFor* parallel_for_;
  std::vector<Remainder> remainders_;
  std::unique_ptr<ThreadPool> own_pool_;
  ThreadPool* pool_;
  Status failure_;
  std::atomic<bool> asking_ = false;
  GrainTuner tuner_;  ///< Far from what workers read, since every short job writes to it.
};

}  // namespace sinter
