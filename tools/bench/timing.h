#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <vector>

namespace sinter::bench {

using Clock = std::chrono::steady_clock;
/// Makes this many calls.
using Batch = std::function<void(std::int64_t calls)>;

/// The median time of a call, over batches of at least 0.5 ms. The first fifth of the duration is warm-up.
inline double median_nanoseconds(const Batch& batch, Clock::duration duration) {
  using namespace std::chrono_literals;
  const auto begin = Clock::now();
  std::vector<double> samples;
  for (std::int64_t calls = 1; samples.size() < 3 || Clock::now() < begin + duration;) {
    const auto start = Clock::now();
    batch(calls);
    const std::chrono::duration<double, std::nano> taken = Clock::now() - start;
    if (taken < 500us) {
      calls *= 2;
    } else if (start >= begin + duration / 5) {
      samples.push_back(taken.count() / static_cast<double>(calls));
    }
  }
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

}  // namespace sinter::bench
