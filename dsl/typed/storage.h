// What a `Tensor` and a `Constant` hold, without their static types.
#pragma once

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
struct TensorBody : Elements {
  std::atomic<int> references = 1;
};

/// A counted reference of one word, which keeps expressions small.
class BodyReference {
 public:
  explicit BodyReference(TensorBody* adopted) : body_(adopted) {}
  BodyReference(const BodyReference& other) : body_(other.body_) {
    if (body_ != nullptr) body_->references.fetch_add(1, std::memory_order_relaxed);
  }
  BodyReference(BodyReference&& other) noexcept : body_(other.body_) { other.body_ = nullptr; }
  BodyReference& operator=(BodyReference other) noexcept {
    std::swap(body_, other.body_);
    return *this;
  }
  ~BodyReference() {
    if (body_ != nullptr) release(body_);
  }

  [[nodiscard]] TensorBody* get() const { return body_; }
  /// A Tensor that has been moved from reads as one that no plan accepts.
  [[nodiscard]] const Elements& elements() const { return body_ != nullptr ? *body_ : moved_from; }

 private:
  static void release(TensorBody* body) noexcept;

  static const Elements moved_from;
  TensorBody* body_;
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
