#pragma once

#include <atomic>
#include <cstddef>

#include "sinter/dsl/shape/tensor_type.h"

namespace sinter::detail {

struct Readings;

/// The block that holds a Tensor's elements. Its Views share it.
struct Memory {
  std::byte* data = nullptr;
  i64 capacity = 0;  ///< In bytes.
  i64 used = 0;      ///< The bytes that are still the Tensor's. A View may not write to the rest.
  /// Those of the thread whose expressions have named it. See `Readings::of_several_threads`.
  std::atomic<const Readings*> named_in = nullptr;
  /// Whether the user has had a pointer into it. Such a pointer must stay good, so the elements cannot move.
  std::atomic<bool> is_exposed = false;
};

inline void expose(Memory* memory) {
  if (memory != nullptr && !memory->is_exposed.load(std::memory_order_relaxed)) [[unlikely]] {
    memory->is_exposed.store(true, std::memory_order_relaxed);
  }
}

}  // namespace sinter::detail
