#include "sinter/dsl/typed/storage.h"

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "sinter/dsl/jit/cache.h"
#include "sinter/runtime/memory.h"
#include "sinter/runtime/process.h"

namespace sinter::detail {
namespace {

/// The bodies whose last reference is parked. Guarded by `process::lock`.
std::unordered_set<TensorBody*>& parked_bodies() {
  static auto* const bodies = new std::unordered_set<TensorBody*>;
  return *bodies;
}

/// For a reference that no lease depends on.
void drop(TensorBody* body) {
  if (body->references.fetch_sub(1, std::memory_order_acq_rel) == 1) delete body;
}

/// A lease that comes back at this very moment misses the flag, so now and then this looks for such bodies.
void park(TensorBody* body) {
  static std::size_t next_sweep = 0;
  std::vector<TensorBody*> returned;
  {
    const auto lock = process::lock();
    body->is_parked = true;
    parked_bodies().insert(body);
    if (parked_bodies().size() < next_sweep) return;
    std::erase_if(parked_bodies(),
                  [&](TensorBody* each) { return !each->is_leased() && returned.emplace_back(each); });
    next_sweep = 2 * parked_bodies().size();
  }
  std::ranges::for_each(returned, drop);
}

[[gnu::noinline]] void release_counted(TensorBody* body) {
  for (int count = body->references; count > 1;) {
    if (body->references.compare_exchange_weak(count, count - 1)) return;
  }
  // The Tensor has gone, so there will be no new leases.
  (body->is_leased() ? park : drop)(body);
}

[[gnu::noinline]] void return_parked_lease(TensorBody* body, std::atomic<bool>& lease) {
  {
    const auto lock = process::lock();
    lease = false;
    if (body->is_leased()) return;
    parked_bodies().erase(body);
  }
  drop(body);
}

}  // namespace

constinit const Elements BodyReference::moved_from{.tensor = {.rank = -1}};

bool TensorBody::is_leased() const {
  return std::ranges::any_of(leases, [](const auto& lease) { return lease.load(std::memory_order_acquire); });
}

BodyReference BodyReference::lease() const {
  TensorBody* body = get();
  if (body == nullptr || body->maker != pthread_self()) return *this;
  for (std::size_t i = 0; i < body->leases.size(); ++i) {
    if (body->leases[i].load(std::memory_order_acquire)) continue;
    body->leases[i].store(true, std::memory_order_release);
    BodyReference leased(body);
    leased.word_ += i + 1;
    return leased;
  }
  return *this;
}

void BodyReference::release(std::uintptr_t word) noexcept {
  auto* body = reinterpret_cast<TensorBody*>(word & ~kLeaseBits);
  if ((word & kLeaseBits) == 0) return release_counted(body);
  std::atomic<bool>& lease = body->leases[(word & kLeaseBits) - 1];
  if (body->is_parked.load(std::memory_order_relaxed)) return return_parked_lease(body, lease);
  lease.store(false, std::memory_order_release);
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
  if (body.get() == nullptr || body.get()->references != 1 || body.get()->is_leased() ||
      elements->memory.use_count() > 1) {
    copy_dense(elements->tensor, copy);
    elements = &copy;
  }
  return std::make_shared<ConstantBody>(
      elements->tensor, std::make_shared<codegen::ConstantData>(
                            codegen::ConstantData{elements->memory, byte_count(elements->tensor)}));
}

}  // namespace sinter::detail
