#include "sinter/dsl/io/array.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "sinter/runtime/error.h"
#include "sinter/runtime/memory.h"

namespace sinter::io {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are used as they are stored");

constexpr std::int64_t kPieceElements = 1 << 15;

bool is_row_major(const sinter_tensor& tensor) {
  std::int64_t stride = 1;
  for (int axis = tensor.rank - 1; axis >= 0; --axis) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != stride) return false;
    stride *= tensor.shape[axis];
  }
  return true;
}

}  // namespace

sinter_tensor Array::view() const {
  return row_major(type, shape, const_cast<std::byte*>(data->bytes.get()));
}

std::int64_t byte_size(Type type, std::span<const std::int64_t> shape) {
  if (shape.size() > SINTER_MAX_RANK) {
    throw Error(fmt::format("rank {} is over the limit of {}", shape.size(), int{SINTER_MAX_RANK}));
  }
  // An empty array still has strides, so its other extents must not overflow either.
  std::int64_t size = size_of(type);
  for (const std::int64_t extent : shape) {
    if (extent < 0) throw Error(fmt::format("the extent {} is negative", extent));
    if (extent != 0 && __builtin_mul_overflow(size, extent, &size)) {
      throw Error(fmt::format("the size of {} overflows", describe(type, shape)));
    }
  }
  return std::ranges::count(shape, 0) != 0 ? 0 : size;
}

sinter_tensor row_major(Type type, std::span<const std::int64_t> shape, void* data) {
  byte_size(type, shape);
  sinter_tensor tensor = {
      .data = data, .type = static_cast<int>(type), .rank = static_cast<int>(shape.size())};
  std::int64_t stride = 1;
  for (int axis = tensor.rank - 1; axis >= 0; --axis) {
    tensor.shape[axis] = shape[axis];
    tensor.strides[axis] = stride;
    stride *= shape[axis];
  }
  return tensor;
}

Array make_array(Type type, std::vector<std::int64_t> shape,
                 const std::function<void(std::span<std::byte>)>& fill) {
  const std::int64_t size = byte_size(type, shape);
  const std::shared_ptr<std::byte> bytes = allocate_shared(size);
  fill({bytes.get(), static_cast<std::size_t>(size)});
  return {type, std::move(shape),
          std::make_shared<codegen::ConstantData>(codegen::ConstantData{bytes, size})};
}

Array share_array(Type type, std::vector<std::int64_t> shape, const codegen::ConstantData& bytes) {
  if (const std::int64_t size = byte_size(type, shape); size != bytes.size) {
    throw Error(fmt::format("{} takes {} bytes, but there are {}", describe(type, shape), size, bytes.size));
  }
  const std::span stored(bytes.bytes.get(), bytes.size);
  if (type == Type::boolean && std::ranges::any_of(stored, [](std::byte b) { return b > std::byte{1}; })) {
    return make_array(type, std::move(shape), [&](std::span<std::byte> copy) {
      std::ranges::transform(stored, copy.begin(), [](std::byte b) { return std::min(b, std::byte{1}); });
    });
  }
  if (reinterpret_cast<std::uintptr_t>(stored.data()) % size_of(type) != 0) {
    return make_array(type, std::move(shape),
                      [&](std::span<std::byte> copy) { std::ranges::copy(stored, copy.begin()); });
  }
  return {type, std::move(shape), std::make_shared<codegen::ConstantData>(bytes)};
}

void stream_elements(const sinter_tensor& tensor,
                     const std::function<void(std::span<const std::byte>)>& sink) {
  const auto type = static_cast<Type>(tensor.type);
  const std::int64_t width = size_of(type);
  std::int64_t left = byte_size(type, std::span(tensor.shape, tensor.rank));
  const auto* const origin = static_cast<const std::byte*>(tensor.data);
  if (left == 0) return;
  if (is_row_major(tensor)) {
    sink(std::span(origin, left));
    return;
  }

  std::vector<std::byte> piece;
  std::array<std::int64_t, SINTER_MAX_RANK> position{};
  std::int64_t offset = 0;
  for (; left > 0; left -= std::ssize(piece)) {
    piece.resize(std::min(left, kPieceElements * width));
    for (std::int64_t at = 0; at < std::ssize(piece); at += width) {
      std::memcpy(&piece[at], origin + offset * width, width);
      for (int axis = tensor.rank - 1; axis >= 0; --axis) {
        offset += tensor.strides[axis];
        if (++position[axis] < tensor.shape[axis]) break;
        offset -= tensor.strides[axis] * tensor.shape[axis];
        position[axis] = 0;
      }
    }
    sink(piece);
  }
}

Array expect(Array array, Type type, std::span<const std::int64_t> shape, std::string_view what) {
  const bool type_fits = array.type == type || (array.type == Type::u16 && type == Type::bf16);
  const auto fits = [](std::int64_t wanted, std::int64_t extent) { return wanted < 0 || wanted == extent; };
  if (!type_fits || !std::ranges::equal(shape, array.shape, fits)) {
    throw Error(fmt::format("{}: expected {}, found {}", what, describe(type, shape),
                            describe(array.type, array.shape)));
  }
  array.type = type;
  return array;
}

std::string describe(Type type, std::span<const std::int64_t> shape) {
  std::vector<std::string> extents;
  for (const std::int64_t extent : shape) extents.push_back(extent < 0 ? "dyn" : std::to_string(extent));
  return fmt::format("{}[{}]", name_of(type), fmt::join(extents, ", "));
}

}  // namespace sinter::io
