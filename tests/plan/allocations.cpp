#include "sinter/tests/plan/allocations.h"

#include <execinfo.h>

#include <array>
#include <cstdlib>
#include <new>

constinit std::atomic<std::int64_t> sinter::testing::allocations = 0;
constinit std::atomic<std::int64_t> sinter::testing::first_failing_allocation = INT64_MAX;

namespace {

void* outermost_frame() {
  std::array<void*, 200> frames{};
  return frames[backtrace(frames.data(), frames.size()) - 1];
}

void* const start_of_program = outermost_frame();

}  // namespace

void* operator new(std::size_t bytes) {
  using namespace sinter::testing;
  // A few places in libLLVM cannot be unwound. Only the check for headroom protects those.
  const bool fails = ++allocations >= first_failing_allocation && outermost_frame() == start_of_program;
  if (void* memory = fails ? nullptr : std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept { return std::malloc(bytes); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
