#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/codegen/graph/constant.h"
#include "sinter/runtime/abi.h"
#include "sinter/runtime/type.h"

namespace sinter::io {

/// Immutable row-major elements whose type and shape are known only at run time. Copies share them.
struct Array {
  Type type = Type::f32;
  std::vector<std::int64_t> shape;
  std::shared_ptr<const codegen::ConstantData> data;

  /// Borrows the elements, which must only be read.
  [[nodiscard]] sinter_tensor view() const;
};

/// Throws for a rank over the limit, a negative extent or a size that overflows.
std::int64_t byte_size(Type type, std::span<const std::int64_t> shape);

/// Describes row-major elements at `data`.
sinter_tensor row_major(Type type, std::span<const std::int64_t> shape, void* data);

/// A new array, aligned for any vector, whose bytes `fill` writes.
Array make_array(Type type, std::vector<std::int64_t> shape,
                 const std::function<void(std::span<std::byte>)>& fill);

/// The array that `bytes` spell. It shares them, unless they are misaligned or hold a bool above 1.
Array share_array(Type type, std::vector<std::int64_t> shape, const codegen::ConstantData& bytes);

/// Gives `sink` the elements in row-major order: at once if they are contiguous, else in bounded pieces.
void stream_elements(const sinter_tensor& tensor,
                     const std::function<void(std::span<const std::byte>)>& sink);

/// Returns `array` if it has this type and shape, where a negative extent matches any, and u16 matches
/// bf16, which .npy lacks. Otherwise the error starts with `what`.
Array expect(Array array, Type type, std::span<const std::int64_t> shape, std::string_view what);

/// For example `f32[8, 64]`. A negative extent prints as `dyn`.
std::string describe(Type type, std::span<const std::int64_t> shape);

}  // namespace sinter::io
