// How an expression keeps the values that it named, without copying or counting anything beforehand.
//
// Each tensor in an expression is noted in a table that belongs to the thread. Whoever is about to overwrite
// or free memory looks there first, and rescues the readings of it.
#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include "sinter/dsl/shape/layout.h"
#include "sinter/dsl/shape/memory.h"

namespace sinter::detail {

struct Rescue;

/// A place in a thread's table. Only that thread fills it, but any may look at it or give it back.
struct Reading {
  static constexpr u64 kConsumed = 1;

  [[nodiscard]] bool outlasts_statement() const {
    const u64 now = ticket.load(std::memory_order_relaxed);
    return now != 0 && (now & kConsumed) == 0;
  }

  /// Zero while the place is free. Otherwise it tells this use from earlier ones, and may have `kConsumed`.
  std::atomic<u64> ticket = 0;
  std::atomic<int> copies = 0;  ///< Its holders, but for one.
  std::atomic<Rescue*> rescue = nullptr;
  std::atomic<const Memory*> memory = nullptr;
  Reading* below = nullptr;
  Reading* above = nullptr;
  std::shared_ptr<const void> owner;
  sinter_tensor tensor;
};

/// Another thread may look at a place while it is filled. It then finds that the ticket has changed.
[[gnu::always_inline]] inline void copy_descriptor(const sinter_tensor& from, sinter_tensor& to,
                                                   int most_rank) {
  const auto copy = []<class T>(const T& source, T& target) {
    __atomic_store_n(&target, __atomic_load_n(&source, __ATOMIC_ACQUIRE), __ATOMIC_RELEASE);
  };
  copy(from.data, to.data);
  copy(from.type, to.type);
  copy(from.rank, to.rank);
  for (int axis = 0; axis < most_rank; ++axis) {
    copy(from.shape[axis], to.shape[axis]);
    copy(from.strides[axis], to.strides[axis]);
  }
}

struct Readings {
  struct Page;

  /// What `Memory::named_in` points at once a second thread has named the memory.
  static const Readings of_several_threads;
  /// Null until the thread makes an expression.
  static constinit thread_local Readings* of_this_thread;

  /// Whether any may be read after the statement that is running.
  [[nodiscard]] bool outlast_statement() const {
    for (const Reading* reading = top; reading != nullptr; reading = reading->below) {
      if (reading->outlasts_statement()) return true;
    }
    return false;
  }

  /// Lifetimes mostly nest, so the places form a stack, from whose top those that were given back are taken
  /// off.
  Reading& take_place() {
    Reading* below = top;
    while (below != nullptr && below->ticket.load(std::memory_order_acquire) == 0) below = below->below;
    Reading* place = below != nullptr ? below->above : bottom;
    return *(top = place != nullptr ? place : make_room());
  }
  /// Moves the places that are taken to the bottom, and gives the first that is free.
  Reading* make_room();
  static Readings& adopt();

  Reading* top = nullptr;  ///< Those above it are free.
  Reading* bottom = nullptr;
  u64 last_ticket = 0;
  std::atomic<Page*> pages = nullptr;  ///< The same places, as other threads find them.
  Readings* next = nullptr;
  bool has_thread = false;
};

/// A tensor as it was when an expression named it.
class HeldTensor {
 public:
  template <int Rank>
  [[gnu::always_inline]] HeldTensor(const sinter_tensor& tensor, std::integral_constant<int, Rank> /*rank*/,
                                    Memory* memory) {
    Readings& table = Readings::of_this_thread != nullptr ? *Readings::of_this_thread : Readings::adopt();
    Reading& reading = table.take_place();
    reading_ = &reading;
    copy_descriptor(tensor, reading.tensor, Rank);
    reading.memory.store(memory, std::memory_order_relaxed);
    reading.ticket.store(table.last_ticket += 2 * Reading::kConsumed, std::memory_order_release);
    if (memory != nullptr && memory->named_in.load(std::memory_order_relaxed) != &table)
      mark_named(*memory, table);
  }
  HeldTensor(const HeldTensor& other) : reading_(other.reading_) { ++reading_->copies; }
  HeldTensor(HeldTensor&& other) noexcept : reading_(std::exchange(other.reading_, nullptr)) {}
  HeldTensor& operator=(const HeldTensor&) = delete;
  ~HeldTensor() {
    Reading* reading = reading_;
    if (reading == nullptr) return;
    if (reading->copies.load(std::memory_order_acquire) != 0 || reading->owner ||
        reading->rescue.load(std::memory_order_relaxed) != nullptr) {
      release(*reading);
    } else {
      reading->ticket.store(0, std::memory_order_release);
    }
  }

  /// Without this, whoever frees the memory must call `before_release` first.
  void own(std::shared_ptr<const void> owner) { reading_->owner = std::move(owner); }

  [[nodiscard]] const sinter_tensor& tensor() const {
    if (reading_->rescue.load(std::memory_order_relaxed) == nullptr) [[likely]] {
      return reading_->tensor;
    }
    return rescued_tensor();
  }

  /// Says that this holder reads it for the last time, in a statement that reads before it writes.
  void consume() const {
    if (reading_->copies.load(std::memory_order_relaxed) != 0) return;
    reading_->ticket.store(reading_->ticket.load(std::memory_order_relaxed) | Reading::kConsumed,
                           std::memory_order_relaxed);
  }

 private:
  static void mark_named(Memory& memory, const Readings& table);
  static void release(Reading& reading) noexcept;
  [[nodiscard]] const sinter_tensor& rescued_tensor() const;

  Reading* reading_;
};

/// No means that a write to the memory, which may be null, needs no `rescue_readings`.
inline bool may_be_named(const Memory* memory) {
  const Readings* own = Readings::of_this_thread;
  const Readings* named_in = memory != nullptr ? memory->named_in.load(std::memory_order_relaxed) : nullptr;
  return (named_in != nullptr && named_in != own) || (own != nullptr && own->outlast_statement());
}

/// Whether an expression would see a write to these elements.
bool is_named(const sinter_tensor& written, const Memory* memory);

/// Elements that were copied before they were overwritten.
struct OldValues {
  const void* from = nullptr;
  std::shared_ptr<const std::byte> copy;
  i64 bytes = 0;
};

/// Gives a copy of their elements to the expressions that would see a write to these. If one copy serves them
/// all, this returns it.
OldValues rescue_readings(const sinter_tensor& written, const Memory* memory);

/// Makes owners of the expressions that still read the memory.
void before_release(const std::shared_ptr<Memory>& memory) noexcept;

}  // namespace sinter::detail
