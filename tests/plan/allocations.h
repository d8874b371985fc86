#pragma once

#include <atomic>
#include <cstdint>

namespace sinter::testing {

/// How often `new` has been called.
extern std::atomic<std::int64_t> allocations;
/// From this count on, it throws on the main thread.
extern std::atomic<std::int64_t> first_failing_allocation;

}  // namespace sinter::testing
