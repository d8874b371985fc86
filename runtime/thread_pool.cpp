#include "sinter/runtime/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <optional>
#include <utility>

#include "sinter/runtime/process.h"

namespace sinter {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// A few times what a sleep and a wake-up cost.
constexpr auto kWorkerSpin = 200us;
/// The caller's wake-up adds to the run, so it holds out longer.
constexpr auto kCallerSpin = 1ms;
constexpr auto kYieldInterval = 20us;
constexpr auto kMoveInterval = 1ms;

/// Gives `done` about a microsecond, which makes the clock's cost small beside it.
template <class Done>
bool spin(Done done) {
  for (int i = 0; i < 64; ++i) {
    if (done()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    asm volatile("isb");
#endif
  }
  return false;
}

/// Moves this thread to another of its CPUs, without pinning it there.
void leave_cpu(int cpu) {
  cpu_set_t allowed;
  if (cpu < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(cpu, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace

/// One thread and its mailbox. All that a region exchanges with the thread is on one cache line.
class alignas(128) ThreadPool::Lane {
 public:
  explicit Lane(int share) : share_(share) {
    const process::SignalsBlocked blocked;
    has_thread_ = pthread_create(&thread_, nullptr, serve, this) == 0;
  }
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() {
    if (!has_thread_) return;
    state_.store(quitting, std::memory_order_release);
    wake();
    pthread_join(thread_, nullptr);
  }

  void forget_thread() { has_thread_ = false; }

  /// Fails if the thread is asleep.
  bool offer(Task task, void* data, int caller_cpu) {
    task_ = task;
    data_ = data;
    caller_cpu_.store(caller_cpu, std::memory_order_relaxed);
    return change(spinning, offered);
  }

  void offer_asleep(bool wake_up) {
    state_.store(wake_up ? offered : passed_over, std::memory_order_release);
    if (wake_up) wake();
  }

  /// Takes the offer back, unless the thread has taken it up.
  bool retract() {
    const int state = state_.load(std::memory_order_relaxed);
    if (state == offered) return change(offered, spinning);
    return state == passed_over && change(passed_over, asleep);
  }

  void join(int caller_cpu) {
    const auto done = [this] {
      const int state = state_.load(std::memory_order_acquire);
      return state != running && state != awaited;
    };
    if (spin(done)) return;
    const auto limit = Clock::now() + kCallerSpin;
    while (cpu_.load(std::memory_order_relaxed) != caller_cpu && Clock::now() < limit) {
      if (spin(done)) return;
    }
    change(running, awaited);
    while (!done()) sleep_while(awaited);
  }

 private:
  enum State : int { spinning, offered, running, awaited, asleep, passed_over, quitting };

  bool change(int from, int to) {
    return state_.compare_exchange_strong(from, to, std::memory_order_acq_rel);
  }
  void sleep_while(int state) { syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, state, nullptr); }
  void wake() { syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 2); }

  static void* serve(void* self) {
    pthread_setname_np(pthread_self(), "sinter-worker");
    auto& lane = *static_cast<Lane*>(self);
    Clock::time_point next_move;
    while (lane.take_offer(next_move)) {
      lane.cpu_.store(sched_getcpu(), std::memory_order_relaxed);
      lane.task_(lane.data_, lane.share_);
      if (lane.state_.exchange(spinning, std::memory_order_release) == awaited) lane.wake();
    }
    return nullptr;
  }

  /// The scheduler likes to wake a thread on the CPU of its waker, and can take many milliseconds to part
  /// them.
  void avoid_caller(Clock::time_point& next_move) const {
    const int cpu = sched_getcpu();
    if (cpu != caller_cpu_.load(std::memory_order_relaxed) || Clock::now() < next_move) return;
    leave_cpu(cpu);
    next_move = Clock::now() + kMoveInterval;
  }

  /// False when it is time to quit.
  bool take_offer(Clock::time_point& next_move) {
    bool tempted = false;
    const auto taken = [&] {
      if (state_.load(std::memory_order_relaxed) != offered) return false;
      tempted = true;
      return change(offered, running);
    };
    Clock::time_point bedtime;
    Clock::time_point next_yield;
    for (bool fresh = true;; fresh = std::exchange(tempted, false)) {
      avoid_caller(next_move);
      if (spin(taken)) return true;
      if (state_.load(std::memory_order_acquire) == quitting) return false;
      const auto now = Clock::now();
      if (fresh) {
        bedtime = now + kWorkerSpin;
        next_yield = now + kYieldInterval;
      } else if (now >= bedtime && change(spinning, asleep)) {
        for (int state = asleep; state == asleep || state == passed_over; state = state_.load()) {
          sleep_while(state);
        }
        tempted = true;
      } else if (now >= next_yield) {
        sched_yield();
        next_yield = now + kYieldInterval;
      }
    }
  }

  std::atomic<int> state_ = spinning;
  std::atomic<int> caller_cpu_ = -1;
  std::atomic<int> cpu_ = -1;
  int share_;
  Task task_ = nullptr;
  void* data_ = nullptr;
  pthread_t thread_{};
  bool has_thread_;
};

ThreadPool::ThreadPool() = default;

ThreadPool::~ThreadPool() { forget_lost_threads(); }

ThreadPool& ThreadPool::shared() {
  const auto lock = process::lock();
  return process::shared<ThreadPool>();
}

bool ThreadPool::acquire() {
  const int generation = process::generation.load(std::memory_order_relaxed);
  return held_in_.exchange(generation, std::memory_order_acquire) != generation;
}

void ThreadPool::forget_lost_threads() {
  const int generation = process::generation.load(std::memory_order_relaxed);
  if (std::exchange(started_in_, generation) == generation) return;
  for (const auto& lane : lanes_) lane->forget_thread();
  lanes_.clear();
}

void ThreadPool::grow(int shares) {
  forget_lost_threads();
  if (std::ssize(lanes_) + 1 >= shares) return;
  try {
    const auto lock = process::lock();  // A forked child must not find the list half changed.
    while (std::ssize(lanes_) + 1 < shares) lanes_.push_back(std::make_unique<Lane>(lanes_.size() + 1));
  } catch (const std::bad_alloc&) {
    return;  // The caller runs the shares that have no lane.
  }
}

void ThreadPool::start(int shares) {
  if (!acquire()) return;
  grow(shares);
  release();
}

/// A short region is over before a sleeper arrives, so waking it pays only if more are coming.
bool ThreadPool::regions_are_frequent() {
  const auto now = Clock::now();
  return now - std::exchange(last_missed_, now) < kWorkerSpin;
}

void ThreadPool::run(int shares, Task task, void* data, bool is_long) {
  if (!acquire()) {
    for (int share = 0; share < shares; ++share) task(data, share);
    return;
  }
  grow(shares);
  const int helpers = std::min<int>(shares - 1, std::ssize(lanes_));
  const int cpu = sched_getcpu();
  std::optional<bool> wake_up;
  for (int i = 0; i < helpers; ++i) {
    if (lanes_[i]->offer(task, data, cpu)) continue;
    if (!wake_up) wake_up = is_long || regions_are_frequent();
    lanes_[i]->offer_asleep(*wake_up);
  }
  task(data, 0);
  for (int share = 1; share < shares; ++share) {
    if (share > helpers || lanes_[share - 1]->retract()) task(data, share);
  }
  for (int i = 0; i < helpers; ++i) lanes_[i]->join(cpu);
  release();
}

}  // namespace sinter
