#pragma once

#include <atomic>
#include <mutex>

/// What it takes to live through fork, exit and dlclose. Shared state is never destroyed, so that threads may
/// still use it while the process exits.
namespace sinter::process {

/// Guards the runtime's tables. No other lock is taken under it, and fork waits for it.
[[nodiscard]] std::unique_lock<std::mutex> lock();

/// Positive, and greater in a forked child than in its parent, once anything has called `lock`.
extern std::atomic<int> generation;

/// Keeps the library that holds an address loaded for good, because threads or tables point into it.
void keep_loaded(const void* address);

}  // namespace sinter::process
