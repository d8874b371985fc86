#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>

#include "sinter/runtime/status.h"

namespace sinter {

/// Aligned memory that grows on demand, and loses its contents when it does.
class Block {
 public:
  /// Null is Sinter's own allocator.
  explicit Block(std::pmr::memory_resource* allocator) : allocator_(allocator) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { release(); }

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::int64_t size() const { return size_; }

  /// Unless `exact`, it grows by half at least, so that slowly rising sizes allocate seldom.
  Status grow(std::int64_t bytes, bool exact);
  void release();

 private:
  bool try_allocate(std::int64_t bytes);

  std::pmr::memory_resource* allocator_;
  std::byte* data_ = nullptr;
  std::int64_t size_ = 0;
};

}  // namespace sinter
