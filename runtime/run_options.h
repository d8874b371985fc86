#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>
#include <vector>

namespace sinter {

/// The kernels of one or more runs, in the order in which they ran.
struct Profile {
  struct Event {
    std::string kernel;
    std::string operations;
    std::chrono::nanoseconds start;  ///< By the backend's timer.
    std::chrono::nanoseconds duration;
    std::int64_t bytes;
    std::int64_t flops;
    int threads;
  };

  std::vector<Event> events;
};

struct RunOptions {
  using Clock = std::chrono::steady_clock;

  std::stop_token stop;
  Clock::time_point deadline = Clock::time_point::max();
  /// True aborts the run. Any of its threads may ask, but only one at a time.
  std::function<bool()> should_stop;
  /// Gains an event for each kernel.
  Profile* profile = nullptr;

  [[nodiscard]] bool can_abort() const {
    return stop.stop_possible() || deadline != Clock::time_point::max() || should_stop;
  }
};

}  // namespace sinter
