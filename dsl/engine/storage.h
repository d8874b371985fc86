// What a `Tensor` and a `Constant` hold, without their static types.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "sinter/codegen/graph/constant.h"
#include "sinter/dsl/engine/reading.h"

namespace sinter::detail {

/// Row-major elements. Without a shape, as after a move, the rank is negative, and no plan accepts them.
struct Elements {
  Elements() { forget_shape(); }
  /// With fresh memory for this row-major layout.
  Elements(const sinter_tensor& layout, bool zeroed) : tensor(layout) { allocate(zeroed); }
  Elements(Elements&& other) noexcept : memory(std::move(other.memory)) {
    copy_layout(other.tensor, tensor);
    other.forget_shape();
  }
  Elements& operator=(Elements&&) = delete;
  ~Elements() {
    if (memory && memory->named_in.load(std::memory_order_relaxed) != nullptr && may_be_named(memory.get())) {
      before_release(memory);
    }
  }

  [[nodiscard]] i64 capacity() const { return memory ? memory->capacity : 0; }
  /// Whether a View, or anything else that was given the owner, has the memory too.
  [[nodiscard]] bool is_shared() const { return memory.use_count() > 1; }

  /// Gives memory to elements that have a shape but none yet.
  void allocate(bool zeroed);
  /// Takes a row-major layout that fits the capacity.
  void reshape(const sinter_tensor& layout);
  /// Exchanges all, and any Views go with the memory.
  void swap(Elements& other) noexcept {
    sinter_tensor mine;
    copy_layout(tensor, mine);
    copy_layout(other.tensor, tensor);
    copy_layout(mine, other.tensor);
    memory.swap(other.memory);
  }
  /// Takes other elements, with their memory. Views of the old one can no longer be written through.
  void replace(Elements fresh) noexcept;

  sinter_tensor tensor;
  std::shared_ptr<Memory> memory;  ///< Null if there are no bytes.

 private:
  void forget_shape() {
    tensor.data = nullptr;
    tensor.type = 0;
    tensor.rank = -1;
  }
};

/// All the memory, which a write that changes the shape may cover.
sinter_tensor all_bytes(const Memory& memory);

/// Throws if a View's elements are no longer its Tensor's.
void check_still_owned(const sinter_tensor& view, const Memory& memory);

/// Every write by Sinter to a View, or to a Tensor that keeps its shape, comes after this.
inline void before_write(const sinter_tensor& written, const Memory* memory) {
  if (memory != nullptr && memory->used < memory->capacity) [[unlikely]] {
    check_still_owned(written, *memory);
  }
  if (may_be_named(memory)) [[unlikely]] {
    rescue_readings(written, memory);
  }
}
/// And every other write to a Tensor after this.
inline void before_write(const Elements& elements) {
  if (elements.memory && may_be_named(elements.memory.get())) [[unlikely]] {
    rescue_readings(all_bytes(*elements.memory), elements.memory.get());
  }
}

/// Gives the destination the shape and elements of a dense source, which may lie inside it.
void copy_dense(const sinter_tensor& source, Elements& destination);
/// The same from a Tensor that is not needed any more. It copies only for the sake of the destination's Views.
void move_elements(Elements& source, Elements& destination);

struct ConstantBody {
  ConstantBody(const sinter_tensor& layout, std::shared_ptr<const codegen::ConstantData> elements);
  ConstantBody(const ConstantBody&) = delete;
  ConstantBody& operator=(const ConstantBody&) = delete;
  /// Drops the programs that were compiled for it.
  ~ConstantBody();

  sinter_tensor tensor;
  std::shared_ptr<const codegen::ConstantData> data;
  i64 id;                                   ///< Never used again, unlike an address.
  mutable std::atomic<bool> keyed = false;  ///< Whether any program has been cached under the id.
};

/// Takes the memory if nothing else can reach it, and otherwise copies it.
std::shared_ptr<const ConstantBody> freeze(Elements elements);

}  // namespace sinter::detail
