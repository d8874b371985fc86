#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace sinter::codegen {

/// Immutable row-major elements, aligned to their size. Its address is its identity: forms that are
/// derived from it, such as packed weights, are shared by every program that holds the same object.
struct ConstantData {
  std::shared_ptr<const std::byte> bytes;  ///< May alias a mapped file.
  std::int64_t size = 0;
  bool mapped = false;  ///< The bytes are a read-only mapping of a file, whose pages may be dropped.
};

}  // namespace sinter::codegen
