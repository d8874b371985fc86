#include "sinter/dsl/engine/storage.h"

#include <cstring>

#include "sinter/dsl/engine/cache.h"
#include "sinter/runtime/memory.h"

namespace sinter::detail {
namespace {

/// Up to here the elements lie behind the reference count, which saves a small result half of its time. A weak
/// pointer keeps such a block allocated, so larger ones lie apart.
constexpr i64 kMostJoinedBytes = 4096;

/// Allocates more than it is asked for, and says where the rest starts.
template <class T>
struct TrailingAllocator {
  using value_type = T;

  TrailingAllocator(std::size_t bytes, void** start) : extra(bytes), rest(start) {}
  template <class U>
  explicit TrailingAllocator(const TrailingAllocator<U>& other) : extra(other.extra), rest(other.rest) {}

  T* allocate(std::size_t count) {
    T* block = static_cast<T*>(::operator new(count * sizeof(T) + extra));
    *rest = block + count;
    return block;
  }
  void deallocate(T* block, std::size_t /*count*/) { ::operator delete(block); }
  friend bool operator==(const TrailingAllocator& /*a*/, const TrailingAllocator& /*b*/) { return true; }

  std::size_t extra;
  void** rest;
};

struct LargeMemory : Memory {
  LargeMemory(i64 bytes, bool zeroed) : Memory{static_cast<std::byte*>(sinter::allocate(bytes, zeroed))} {}
  ~LargeMemory() { deallocate(data); }
};

std::shared_ptr<Memory> small_memory(i64 bytes, bool zeroed) {
  std::size_t room = bytes + kAlignment;
  void* start = nullptr;
  auto memory = std::allocate_shared<Memory>(TrailingAllocator<Memory>(room, &start));
  memory->data = static_cast<std::byte*>(std::align(kAlignment, bytes, start, room));
  if (zeroed) std::memset(memory->data, 0, bytes);
  return memory;
}

}  // namespace

void Elements::allocate(bool zeroed) {
  tensor.data = nullptr;
  const i64 bytes = byte_count(tensor);
  if (bytes == 0) return;
  if (bytes <= kMostJoinedBytes) {
    memory = small_memory(bytes, zeroed);
  } else {
    memory = std::make_shared<LargeMemory>(bytes, zeroed);
  }
  memory->used = memory->capacity = bytes;
  tensor.data = memory->data;
}

void Elements::reshape(const sinter_tensor& layout) {
  copy_layout(layout, tensor);
  tensor.data = memory ? memory->data : nullptr;
  if (memory) memory->used = byte_count(layout);
}

void Elements::replace(Elements fresh) noexcept {
  if (memory) memory->used = 0;
  swap(fresh);
}

sinter_tensor all_bytes(const Memory& memory) {
  sinter_tensor bytes;
  bytes.data = memory.data;
  bytes.type = SINTER_U8;
  bytes.rank = 1;
  bytes.shape[0] = memory.capacity;
  bytes.strides[0] = 1;
  return bytes;
}

void check_still_owned(const sinter_tensor& view, const Memory& memory) {
  if (addresses_of(view).end <= reinterpret_cast<std::uintptr_t>(memory.data + memory.used)) return;
  throw Error(
      "a write through this View would be lost, because its Tensor has changed size since the View was taken; "
      "take the View again");
}

void copy_dense(const sinter_tensor& source, Elements& destination) {
  if (source.rank < 0) throw Error("a Tensor was used after it had been moved from");
  const Extents shape = shape_of(source);
  const sinter_tensor layout = make_layout(static_cast<Type>(source.type), shape, shape);
  const i64 bytes = byte_count(layout);
  if (bytes > destination.capacity()) {
    Elements grown(layout, false);
    std::memcpy(grown.tensor.data, source.data, bytes);
    return destination.replace(std::move(grown));
  }
  before_write(destination);
  if (bytes > 0) std::memmove(destination.memory->data, source.data, bytes);
  destination.reshape(layout);
}

void move_elements(Elements& source, Elements& destination) {
  if (!destination.is_shared() || &source == &destination) return destination.swap(source);
  if (source.tensor.rank >= 0 && std::ranges::equal(shape_of(source.tensor), shape_of(destination.tensor))) {
    return copy_dense(source.tensor, destination);
  }
  destination.replace(std::move(source));
}

ConstantBody::ConstantBody(const sinter_tensor& layout, std::shared_ptr<const codegen::ConstantData> elements)
    : tensor(layout), data(std::move(elements)) {
  static std::atomic<i64> last_id;
  id = ++last_id;
}

ConstantBody::~ConstantBody() {
  if (keyed) forget_constant(id);
}

std::shared_ptr<const ConstantBody> freeze(Elements elements) {
  if (elements.tensor.rank < 0 || elements.is_shared()) {
    Elements copy;
    copy_dense(elements.tensor, copy);
    elements.replace(std::move(copy));
  }
  const sinter_tensor& tensor = elements.tensor;
  const std::shared_ptr<std::byte> bytes(elements.memory, static_cast<std::byte*>(tensor.data));
  return std::make_shared<ConstantBody>(
      tensor, std::make_shared<codegen::ConstantData>(codegen::ConstantData{bytes, byte_count(tensor)}));
}

}  // namespace sinter::detail
