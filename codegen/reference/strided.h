#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "sinter/codegen/graph/element.h"
#include "sinter/runtime/abi.h"

namespace sinter::codegen {

using Position = std::array<std::int64_t, SINTER_MAX_RANK>;

/// Elements in memory, as the evaluator sees them.
struct Strided {
  sinter_tensor tensor{};
  std::shared_ptr<void> owner;  ///< Null for an argument, a constant, or a view of one.

  /// Zeroed and row-major.
  static Strided allocate(Type type, std::span<const std::int64_t> shape);
  /// Row-major.
  static Strided over(const void* data, Type type, std::span<const std::int64_t> shape);

  [[nodiscard]] Type type() const { return static_cast<Type>(tensor.type); }
  [[nodiscard]] int rank() const { return tensor.rank; }
  [[nodiscard]] std::span<const std::int64_t> shape() const {
    return {tensor.shape, tensor.shape + tensor.rank};
  }
  [[nodiscard]] std::int64_t size() const;

  [[nodiscard]] std::int64_t offset(const Position& position) const {
    std::int64_t total = 0;
    for (int k = 0; k < rank(); ++k) total += position[k] * tensor.strides[k];
    return total;
  }
  [[nodiscard]] std::byte* address(std::int64_t offset) const {
    return static_cast<std::byte*>(tensor.data) + offset * size_of(type());
  }
  [[nodiscard]] Bits get(const Position& position) const {
    return load_element(type(), address(offset(position)));
  }
  void set(const Position& position, Bits bits) const {
    store_element(type(), address(offset(position)), bits);
  }

  [[nodiscard]] Strided broadcast(std::span<const std::int64_t> shape) const;
  /// Empty `steps` are all 1.
  [[nodiscard]] Strided slice(const Position& starts, std::span<const std::int64_t> steps,
                              std::span<const std::int64_t> shape) const;
  /// Adds an axis along which nothing changes.
  [[nodiscard]] Strided insert_axis(int axis, std::int64_t extent) const;
};

/// Visits the positions of a shape in row-major order, in runs of at most `limit` along the last axis.
template <class Visit>
void for_each_run(std::span<const std::int64_t> shape, std::int64_t limit, const Visit& visit) {
  Position position{};
  if (shape.empty()) return visit(position, std::int64_t{1});
  for (const std::int64_t extent : shape) {
    if (extent == 0) return;
  }
  const auto last = std::ssize(shape) - 1;
  while (position[0] < shape[0]) {
    const std::int64_t count = std::min(limit, shape[last] - position[last]);
    visit(position, count);
    position[last] += count;
    for (auto k = last; k > 0 && position[k] == shape[k]; --k) {
      position[k] = 0;
      ++position[k - 1];
    }
  }
}

}  // namespace sinter::codegen
