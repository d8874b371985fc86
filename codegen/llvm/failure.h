#pragma once

#include <cstddef>
#include <memory>

namespace sinter::codegen {

/// Throws `std::bad_alloc` unless there is room for LLVM to work on so many instructions. Running out inside
/// it is worse: a few of its functions cannot be unwound, and it sets itself up under locks that would stay
/// locked.
void check_headroom(std::size_t instructions = 0);

/// While one lives, what would make LLVM end the process on this thread is an exception: `std::bad_alloc` or
/// `std::logic_error`.
class LlvmFailuresThrow {
 public:
  LlvmFailuresThrow();
  LlvmFailuresThrow(const LlvmFailuresThrow&) = delete;
  LlvmFailuresThrow& operator=(const LlvmFailuresThrow&) = delete;
  ~LlvmFailuresThrow();
};

/// Calls `work` on LLVM's objects. LLVM does not tidy up when an exception passes through it, so they are
/// then abandoned: not even their destructors can be trusted.
template <class Objects, class Work>
auto call_llvm(std::unique_ptr<Objects>& objects, const Work& work) {
  check_headroom();
  const LlvmFailuresThrow failures_throw;
  try {
    return work();
  } catch (...) {
    static_cast<void>(objects.release());
    throw;
  }
}

}  // namespace sinter::codegen
