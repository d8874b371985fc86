// What a `Tensor` and a `Constant` hold, without their static types.
#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>
#include <utility>

#include "sinter/codegen/graph/constant.h"
#include "sinter/dsl/typed/layout.h"

namespace sinter::detail {

/// Row-major elements. Views share the memory.
struct Elements {
  sinter_tensor tensor;
  std::shared_ptr<std::byte> memory;
  i64 capacity = 0;  ///< In bytes.
};

/// The part of a `Tensor` that expressions share, so that they see it resized and outlast it.
///
/// Counting references atomically would double the time of a small assignment. So the thread that made a body
/// may instead take one of a few leases, with a plain store, and any thread may give it back with another. If
/// the last reference is dropped while leases are out, it is parked until they are back.
struct alignas(16) TensorBody : Elements {
  std::atomic<int> references = 1;
  std::atomic<bool> is_parked = false;
  std::array<std::atomic<bool>, 8> leases{};
  pthread_t maker = pthread_self();

  [[nodiscard]] bool is_leased() const;
};

/// A counted reference or a lease, in one word, which keeps expressions small.
class BodyReference {
 public:
  explicit BodyReference(TensorBody* adopted) : word_(reinterpret_cast<std::uintptr_t>(adopted)) {}
  BodyReference(const BodyReference& other) : BodyReference(other.get()) {
    if (word_ != 0) get()->references.fetch_add(1, std::memory_order_relaxed);
  }
  BodyReference(BodyReference&& other) noexcept : word_(other.word_) { other.word_ = 0; }
  BodyReference& operator=(BodyReference other) noexcept {
    std::swap(word_, other.word_);
    return *this;
  }
  ~BodyReference() {
    if (word_ != 0) release(word_);
  }

  /// A copy of a Tensor's own reference, as a lease if that is possible.
  [[nodiscard]] BodyReference lease() const;

  [[nodiscard]] TensorBody* get() const { return reinterpret_cast<TensorBody*>(word_ & ~kLeaseBits); }
  /// A Tensor that has been moved from reads as one that no plan accepts.
  [[nodiscard]] const Elements& elements() const { return word_ != 0 ? *get() : moved_from; }

 private:
  /// These hold one more than the number of the lease.
  static constexpr std::uintptr_t kLeaseBits = alignof(TensorBody) - 1;

  static void release(std::uintptr_t word) noexcept;

  static const Elements moved_from;
  std::uintptr_t word_;
};

i64 byte_count(const sinter_tensor& tensor);

/// With fresh memory for this row-major layout.
Elements allocate_elements(const sinter_tensor& layout, bool zeroed);
BodyReference make_body(const sinter_tensor& layout, bool zeroed);
/// With no shape or memory until a run gives it them.
BodyReference make_result_body();

/// Gives the destination the shape and elements of a dense source, which may lie inside it.
void copy_dense(const sinter_tensor& source, Elements& destination);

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
std::shared_ptr<const ConstantBody> freeze(BodyReference body);

}  // namespace sinter::detail
