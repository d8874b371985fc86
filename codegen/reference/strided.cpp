#include "sinter/codegen/reference/strided.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "sinter/codegen/index/index.h"
#include "sinter/runtime/error.h"

namespace sinter::codegen {

Strided Strided::allocate(Type type, std::span<const std::int64_t> shape) {
  Strided result = over(nullptr, type, shape);
  result.owner.reset(std::calloc(std::max<std::int64_t>(result.size(), 1), size_of(type)), std::free);
  if (!result.owner) {
    throw Error(fmt::format("out of memory for a tensor of shape [{}]", fmt::join(shape, ", ")));
  }
  result.tensor.data = result.owner.get();
  return result;
}

Strided Strided::over(const void* data, Type type, std::span<const std::int64_t> shape) {
  Strided result{{.data = const_cast<void*>(data),
                  .type = static_cast<int>(type),
                  .rank = static_cast<int>(shape.size())}};
  std::ranges::copy(shape, result.tensor.shape);
  std::int64_t stride = std::min<std::int64_t>(result.size(), 1);
  for (int k = result.rank() - 1; k >= 0; --k) {
    result.tensor.strides[k] = stride;
    stride *= shape[k];
  }
  return result;
}

std::int64_t Strided::size() const { return product(Shape(tensor.shape, tensor.shape + rank())).offset(); }

Strided Strided::broadcast(std::span<const std::int64_t> shape) const {
  Strided result = *this;
  result.tensor.rank = static_cast<int>(shape.size());
  for (int k = 0, source = rank() - result.rank(); k < result.rank(); ++k, ++source) {
    result.tensor.shape[k] = shape[k];
    result.tensor.strides[k] = source < 0 || tensor.shape[source] == 1 ? 0 : tensor.strides[source];
  }
  return result;
}

Strided Strided::slice(const Position& starts, std::span<const std::int64_t> steps,
                       std::span<const std::int64_t> shape) const {
  Strided result = *this;
  std::ranges::copy(shape, result.tensor.shape);
  if (result.size() == 0) return result;
  result.tensor.data = address(offset(starts));
  for (std::size_t k = 0; k < steps.size(); ++k) result.tensor.strides[k] *= shape[k] == 1 ? 0 : steps[k];
  return result;
}

Strided Strided::insert_axis(int axis, std::int64_t extent) const {
  Strided result = *this;
  std::copy(tensor.shape + axis, tensor.shape + rank(), result.tensor.shape + axis + 1);
  std::copy(tensor.strides + axis, tensor.strides + rank(), result.tensor.strides + axis + 1);
  result.tensor.shape[axis] = extent;
  result.tensor.strides[axis] = 0;
  ++result.tensor.rank;
  return result;
}

}  // namespace sinter::codegen
