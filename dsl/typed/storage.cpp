#include "sinter/dsl/typed/storage.h"

#include <cstring>

#include "sinter/dsl/jit/cache.h"
#include "sinter/runtime/memory.h"

namespace sinter::detail {

constinit const Elements BodyReference::moved_from{.tensor = {.rank = -1}};

void BodyReference::release(TensorBody* body) noexcept {
  if (body->references.fetch_sub(1, std::memory_order_acq_rel) == 1) delete body;
}

i64 byte_count(const sinter_tensor& tensor) {
  return element_count(shape_of(tensor)) * size_of(static_cast<Type>(tensor.type));
}

Elements allocate_elements(const sinter_tensor& layout, bool zeroed) {
  Elements elements{.tensor = layout, .capacity = byte_count(layout)};
  if (elements.capacity > 0) elements.memory = allocate_shared(elements.capacity, zeroed);
  elements.tensor.data = elements.memory.get();
  return elements;
}

BodyReference make_body(const sinter_tensor& layout, bool zeroed) {
  Elements elements = allocate_elements(layout, zeroed);
  return BodyReference(new TensorBody{std::move(elements)});
}

BodyReference make_result_body() { return BodyReference(new TensorBody{{.tensor = {.rank = -1}}}); }

void copy_dense(const sinter_tensor& source, Elements& destination) {
  if (source.rank < 0) throw Error("a Tensor was used after it had been moved from");
  const Extents shape = shape_of(source);
  sinter_tensor layout = make_layout(static_cast<Type>(source.type), shape, shape);
  const i64 bytes = byte_count(layout);
  if (bytes > destination.capacity) {
    Elements grown = allocate_elements(layout, false);
    std::memcpy(grown.tensor.data, source.data, bytes);
    destination = std::move(grown);
    return;
  }
  layout.data = destination.memory.get();
  if (bytes > 0) std::memmove(layout.data, source.data, bytes);
  destination.tensor = layout;
}

ConstantBody::ConstantBody(const sinter_tensor& layout, std::shared_ptr<const codegen::ConstantData> elements)
    : tensor(layout), data(std::move(elements)) {
  static std::atomic<i64> last_id;
  id = ++last_id;
}

ConstantBody::~ConstantBody() {
  if (keyed) forget_constant(id);
}

std::shared_ptr<const ConstantBody> freeze(BodyReference body) {
  Elements copy{};
  const Elements* elements = &body.elements();
  if (body.get() == nullptr || body.get()->references != 1 || elements->memory.use_count() > 1) {
    copy_dense(elements->tensor, copy);
    elements = &copy;
  }
  return std::make_shared<ConstantBody>(
      elements->tensor, std::make_shared<codegen::ConstantData>(
                            codegen::ConstantData{elements->memory, byte_count(elements->tensor)}));
}

}  // namespace sinter::detail
