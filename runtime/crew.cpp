#include "sinter/runtime/crew.h"

#include <algorithm>
#include <exception>

#include "sinter/runtime/float_mode.h"
#include "sinter/runtime/machine.h"

namespace sinter {
namespace {

/// n threads are worth it from this times n squared: each one adds to the cost of a region, and saves less.
constexpr std::int64_t kCyclesPerThreadSquared = 1'800;
/// Work worth a claim, which may cost two cache misses.
constexpr std::int64_t kCyclesPerPiece = 8'000;
constexpr std::int64_t kFewestPieces = 4;
constexpr std::int64_t kMostPieces = 256;
/// Waking a thread costs the caller microseconds, and the thread takes tens more to arrive.
constexpr std::int64_t kCyclesToWake = 200'000;

/// Where part `i` of `parts` starts.
std::int64_t boundary(std::int64_t total, std::int64_t i, std::int64_t parts) {
  return total / parts * i + total % parts * i / parts;
}

}  // namespace

Crew::Crew(const ContextOptions& options, bool shares_pool)
    : flush_subnormals_(options.flush_subnormals),
      force_threads_(options.force_threads),
      cores_(machine::affinity()),
      parallel_for_(options.parallel_for ? &options.parallel_for : nullptr),
      own_pool_(shares_pool ? nullptr : std::make_unique<ThreadPool>()),
      pool_(shares_pool ? &ThreadPool::shared() : own_pool_.get()) {}

int Crew::usable(int threads) const {
  // Threads that must take turns on a core only slow each other down.
  return force_threads_ || parallel_for_ != nullptr ? threads : std::min(threads, cores_);
}

void Crew::start(int threads) {
  if (std::ssize(remainders_) < threads) remainders_ = std::vector<Remainder>(threads);
  if (parallel_for_ == nullptr) pool_->start(threads);
}

void Crew::assign(Job& job, int threads) {
  const std::int64_t cycles = force_threads_ ? INT64_MAX : job.cycles;
  const std::int64_t most = std::min<std::int64_t>(threads, job.tasks);
  std::int64_t shares = 1;
  while (shares < most && (shares + 1) * (shares + 1) * kCyclesPerThreadSquared <= cycles) ++shares;
  job.crew = this;
  job.threads = threads;
  job.most_shares = static_cast<int>(shares);
  job.is_plain = shares == 1 && job.routine == nullptr;
  if (force_threads_) job.grain = nullptr;
  split(job, job.most_shares);
  if (std::ssize(remainders_) < shares && shares > 1) remainders_ = std::vector<Remainder>(threads);
}

void Crew::split(Job& job, int shares) const {
  job.shares = shares;
  job.pieces = 0;
  if (shares == 1) return;
  const std::int64_t pieces_each =
      force_threads_ ? kMostPieces : std::min(job.cycles / kCyclesPerPiece / shares, kMostPieces);
  if (pieces_each >= kFewestPieces && job.tasks > shares) {
    job.pieces = std::min(pieces_each * shares, job.tasks);
  }
}

bool Crew::run_tuned(Job& job) {
  if (job.routine != nullptr) return job.routine(*this, job);
  const auto run_shares = [&] { return job.shares > 1 ? run_together(job) : run_alone(job); };
  if (job.grain == nullptr) return run_shares();
  if (const int shares = job.shares_at(tuner_.grain_for(job)); shares != job.shares) split(job, shares);
  if (!tuner_.is_in_trial()) return run_shares();
  const auto start = RunOptions::Clock::now();
  const bool succeeded = run_shares();
  tuner_.record(job, RunOptions::Clock::now() - start);
  return succeeded;
}

bool Crew::run_together(const Job& job) {
  if (job.pieces != 0) {
    for (int share = 0; share < job.shares; ++share) {
      const auto start = [&](int i) {
        return static_cast<std::uint32_t>(boundary(job.pieces, i, job.shares));
      };
      remainders_[share].range.store({start(share), start(share + 1)}, std::memory_order_relaxed);
    }
  }
  void* data = const_cast<Job*>(&job);
  if (parallel_for_ == nullptr) {
    pool_->run(job.shares, run_share, data, force_threads_ || job.cycles >= kCyclesToWake);
  } else {
    try {
      (*parallel_for_)(job.shares, [data](int share) { run_share(data, share); });
    } catch (...) {
      fail(Status(Status::Code::error, "the thread pool threw an exception"));
    }
  }
  return !failed_.load(std::memory_order_relaxed);
}

void Crew::run_share(void* data, int share) {
  const Job& job = *static_cast<const Job*>(data);
  Crew& crew = *job.crew;
  const FloatMode mode(crew.flush_subnormals_);
  Worker worker(crew, job.scratch + share * job.scratch_stride);
  if (job.pieces != 0) {
    crew.balance(job, share, worker);
  } else if (!crew.failed_.load(std::memory_order_relaxed)) {
    crew.call(job, boundary(job.tasks, share, job.shares), boundary(job.tasks, share + 1, job.shares),
              worker);
  }
}

Crew::Remainder::Range Crew::Remainder::claim_half(bool from_front) {
  Range left = range.load(std::memory_order_relaxed);
  while (left.begin != left.end) {
    const std::uint32_t half = (left.end - left.begin + 1) / 2;
    const std::uint32_t cut = from_front ? left.begin + half : left.end - half;
    const Range front{left.begin, cut};
    const Range back{cut, left.end};
    if (range.compare_exchange_weak(left, from_front ? back : front, std::memory_order_relaxed)) {
      return from_front ? front : back;
    }
  }
  return left;
}

void Crew::balance(const Job& job, int share, Worker& worker) {
  for (int distance = 0; distance < job.shares; ++distance) {
    Remainder& remainder = remainders_[(share + distance) % job.shares];
    while (!failed_.load(std::memory_order_relaxed)) {
      const auto [begin, end] = remainder.claim_half(distance == 0);
      if (begin == end) break;
      call(job, boundary(job.tasks, begin, job.pieces), boundary(job.tasks, end, job.pieces), worker);
    }
  }
}

std::int32_t Crew::refuel(sinter_worker* worker) {
  worker->fuel = kFuel;
  return static_cast<Worker*>(worker)->crew->may_go_on() ? 0 : 1;
}

bool Crew::may_go_on() noexcept {
  // Only one thread at a time may call should_stop.
  if (options_ != nullptr && !(options_->should_stop && asking_.exchange(true, std::memory_order_acquire))) {
    if (const Status status = check_abort(*options_); !status.ok()) fail(status);
    if (options_->should_stop) asking_.store(false, std::memory_order_release);
  }
  return !failed_.load(std::memory_order_relaxed);
}

Status check_abort(const RunOptions& options) noexcept {
  using Clock = RunOptions::Clock;
  if (options.stop.stop_requested()) return {Status::Code::aborted, "aborted: a stop was requested"};
  if (options.deadline != Clock::time_point::max() && Clock::now() >= options.deadline) {
    return {Status::Code::aborted, "aborted: the deadline has passed"};
  }
  try {
    if (options.should_stop && options.should_stop())
      return {Status::Code::aborted, "aborted: a stop was requested"};
  } catch (...) {
    return {Status::Code::aborted, "aborted: should_stop threw an exception"};
  }
  return {};
}

Status failure_of(std::int32_t status, std::int64_t first, std::int64_t second) {
  switch (status) {
    case SINTER_KERNEL_BAD_INDEX:
      return Status(Status::Code::error, "index ")
             << first << " is out of range for an axis of length " << second;
    case SINTER_KERNEL_ZERO_DIVISOR:
      return {Status::Code::error, "integer division by zero: a divisor is 0"};
    case SINTER_KERNEL_FAILED:
      return {Status::Code::error, reinterpret_cast<const char*>(first)};
    default:
      return {Status::Code::aborted, "aborted: a kernel stopped"};
  }
}

void Crew::report(std::int32_t status, const Worker& worker) {
  fail(failure_of(status, worker.fault[0], worker.fault[1]));
}

/// The first failure is the one that counts. The caller reads it only after the threads have joined.
void Crew::fail(const Status& failure) {
  if (!failed_.exchange(true, std::memory_order_relaxed)) failure_ = failure;
}

Status Crew::take_failure() {
  failed_.store(false, std::memory_order_relaxed);
  return failure_;
}

}  // namespace sinter
