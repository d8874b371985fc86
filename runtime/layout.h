#pragma once

#include <cstdint>
#include <optional>

#include "sinter/runtime/abi.h"
#include "sinter/runtime/type.h"

/// Where the elements of a tensor lie.
namespace sinter::layout {

inline std::int64_t element_bytes(const sinter_tensor& tensor) {
  return size_of(static_cast<Type>(tensor.type));
}

/// The bytes from the first that a tensor touches to the last, as offsets from its data.
struct Reach {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  [[nodiscard]] bool empty() const { return begin == end; }
};

/// Nothing if that, or the size of a dense copy, overflows. The functions below assume that neither does.
[[nodiscard]] std::optional<Reach> reach(const sinter_tensor& tensor);
[[nodiscard]] std::int64_t element_count(const sinter_tensor& tensor);
void make_row_major(sinter_tensor& tensor);

/// Whether two elements are at one address.
[[nodiscard]] bool overlaps_itself(const sinter_tensor& tensor);
/// Whether the tensors have a byte in common: two columns of a matrix do not.
///
/// Both say yes when strides are so tangled that a thousand steps of search do not settle it.
[[nodiscard]] bool overlap(const sinter_tensor& a, const sinter_tensor& b);

}  // namespace sinter::layout
