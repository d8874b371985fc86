#include "sinter/codegen/llvm/failure.h"

#include <llvm/Support/ErrorHandling.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <new>
#include <stdexcept>
#include <string>

namespace sinter::codegen {
namespace {

/// Generous guesses, which cost nothing: the memory is never touched.
constexpr std::size_t kBytesToSetUp = std::size_t{8} << 20;
constexpr std::size_t kBytesPerInstruction = 4096;

constinit thread_local int depth = 0;

// The handlers are global. Outside Sinter's calls, they do what LLVM does without any.

void on_fatal_error(void* /*data*/, const char* reason, bool /*wants_crash_report*/) {
  if (depth > 0) throw std::logic_error(std::string("LLVM: ") + reason);
  std::fprintf(stderr, "LLVM ERROR: %s\n", reason);
}

void on_failed_allocation(void* /*data*/, const char* reason, bool /*wants_crash_report*/) {
  if (depth > 0) throw std::bad_alloc();
  std::fprintf(stderr, "LLVM ERROR: out of memory\n%s\n", reason);
  std::abort();
}

}  // namespace

void check_headroom(std::size_t instructions) {
  const std::size_t bytes = kBytesToSetUp + instructions * kBytesPerInstruction;
  void* headroom =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (headroom == MAP_FAILED) throw std::bad_alloc();
  munmap(headroom, bytes);
}

LlvmFailuresThrow::LlvmFailuresThrow() {
  static std::once_flag installed;
  std::call_once(installed, [] {
    llvm::install_fatal_error_handler(on_fatal_error);
    llvm::install_bad_alloc_error_handler(on_failed_allocation);
  });
  ++depth;
}

LlvmFailuresThrow::~LlvmFailuresThrow() { --depth; }

}  // namespace sinter::codegen
