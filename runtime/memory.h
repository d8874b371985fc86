#pragma once

#include <cstddef>
#include <memory>

namespace sinter {

inline constexpr std::size_t kAlignment = 64;

/// Memory aligned to a cache line; from 2 MiB on, aligned to huge pages and backed by them. Null when there
/// is not enough. Large zeroed blocks cost nothing until they are touched.
[[nodiscard]] void* try_allocate(std::size_t bytes, bool zeroed = false) noexcept;
/// The same, but throws an `Error` that names the size.
[[nodiscard]] void* allocate(std::size_t bytes, bool zeroed = false);
void deallocate(void* memory) noexcept;

[[nodiscard]] std::shared_ptr<std::byte> allocate_shared(std::size_t bytes, bool zeroed = false);

}  // namespace sinter
