#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <vector>

namespace sinter {

/// Workers that spin for a moment after each region, and then sleep.
///
/// Share i of a region always goes to the same thread, which keeps its data in one cache. But the caller,
/// after share 0, runs every share whose thread has not turned up. So a region never waits for a thread that
/// is asleep, descheduled, lost in a fork or impossible to start.
class ThreadPool {
 public:
  using Task = void (*)(void* data, int share);

  ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// The one that default contexts and C calls use.
  static ThreadPool& shared();

  /// Starts the threads for regions of so many shares. `run` does it otherwise.
  void start(int shares);
  /// Calls the task once for each share. While another region has the pool, the caller runs them all.
  /// `is_long` says that the region outlasts waking a thread.
  void run(int shares, Task task, void* data, bool is_long);

 private:
  class Lane;

  bool acquire();
  void release() { held_in_.store(0, std::memory_order_release); }
  void grow(int shares);
  void forget_lost_threads();
  bool regions_are_frequent();

  std::atomic<int> held_in_ = 0;  ///< A process generation, so that a lock held across a fork lapses.
  int started_in_ = 0;
  std::vector<std::unique_ptr<Lane>> lanes_;  ///< For share 1 and up.
  std::chrono::steady_clock::time_point last_missed_;
};

}  // namespace sinter
