#include "sinter/runtime/memory.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <string>

#include "sinter/runtime/error.h"

namespace sinter {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;

void*& start_of_block(void* memory) { return static_cast<void**>(memory)[-1]; }

}  // namespace

// Aligning by hand keeps malloc's per-thread cache and calloc's untouched pages; aligned_alloc has neither.
void* try_allocate(std::size_t bytes, bool zeroed) noexcept {
  const std::size_t alignment = bytes >= kHugePage ? kHugePage : kAlignment;
  if (bytes > PTRDIFF_MAX - alignment) return nullptr;
  void* block = zeroed ? std::calloc(bytes + alignment, 1) : std::malloc(bytes + alignment);
  if (block == nullptr) return nullptr;
  const std::size_t gap = alignment - (reinterpret_cast<std::uintptr_t>(block) & (alignment - 1));
  void* memory = static_cast<std::byte*>(block) + gap;
  start_of_block(memory) = block;
  if (alignment == kHugePage) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return memory;
}

void* allocate(std::size_t bytes, bool zeroed) {
  void* memory = try_allocate(bytes, zeroed);
  if (memory == nullptr) throw Error("out of memory: cannot allocate " + std::to_string(bytes) + " bytes");
  return memory;
}

void deallocate(void* memory) noexcept {
  if (memory != nullptr) std::free(start_of_block(memory));
}

std::shared_ptr<std::byte> allocate_shared(std::size_t bytes, bool zeroed) {
  return {static_cast<std::byte*>(allocate(bytes, zeroed)), deallocate};
}

}  // namespace sinter
