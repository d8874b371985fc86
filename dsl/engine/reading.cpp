#include "sinter/dsl/engine/reading.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "sinter/runtime/layout.h"
#include "sinter/runtime/memory.h"
#include "sinter/runtime/process.h"

namespace sinter::detail {

struct Readings::Page {
  std::array<Reading, 16> places;
  Page* next;
};

/// What a reading has in place of its tensor. Guarded by `process::lock`.
struct Rescue {
  u64 ticket;  ///< The place may have been given back, and filled again, just as this arrived.
  sinter_tensor tensor;
  std::shared_ptr<const void> owner;
  bool is_copy;
};

namespace {

/// Tables are never freed, because an expression may outlive its thread. A new thread takes a vacant one.
constinit std::atomic<Readings*> all_tables = nullptr;

/// A reading, as it was at one moment.
struct Sighting {
  Reading* reading;
  u64 ticket;
  sinter_tensor tensor;
};

/// Visits the readings that outlast the statement: all of this thread's, and those of the memory on others.
template <class Visit>
void for_each_reading(const Memory* memory, Visit visit) {
  const auto look_at = [&](Reading& reading) {
    Sighting sighting;
    sighting.reading = &reading;
    sighting.ticket = reading.ticket.load(std::memory_order_acquire);
    if (sighting.ticket == 0 || (sighting.ticket & Reading::kConsumed) != 0) return;
    const int rank = __atomic_load_n(&reading.tensor.rank, __ATOMIC_ACQUIRE);
    copy_descriptor(reading.tensor, sighting.tensor, rank);
    if (reading.ticket.load(std::memory_order_acquire) == sighting.ticket) visit(sighting);
  };
  const Readings* own = Readings::of_this_thread;
  for (Reading* reading = own != nullptr ? own->top : nullptr; reading != nullptr; reading = reading->below) look_at(*reading);

  const Readings* named_in = memory != nullptr ? memory->named_in.load() : nullptr;
  if (named_in == nullptr || named_in == own) return;
  for (const Readings* table = all_tables; table != nullptr; table = table->next) {
    if (table == own || (table != named_in && named_in != &Readings::of_several_threads)) continue;
    for (Readings::Page* page = table->pages; page != nullptr; page = page->next) {
      for (Reading& reading : page->places) {
        if (reading.memory.load(std::memory_order_relaxed) == memory) look_at(reading);
      }
    }
  }
}

/// Needs the process lock.
Rescue* rescue_of(const Reading& reading, u64 ticket) {
  Rescue* rescue = reading.rescue;
  return rescue != nullptr && rescue->ticket == (ticket & ~Reading::kConsumed) ? rescue : nullptr;
}

bool has_copy(const Sighting& sighting) {
  if (sighting.reading->rescue == nullptr) return false;
  const auto lock = process::lock();
  const Rescue* rescue = rescue_of(*sighting.reading, sighting.ticket);
  return rescue != nullptr && rescue->is_copy;
}

void deliver(const Sighting& sighting, std::shared_ptr<const void> owner, bool is_copy) {
  auto fresh = std::make_unique<Rescue>(Rescue{sighting.ticket, sighting.tensor, std::move(owner), is_copy});
  const auto lock = process::lock();
  Reading& reading = *sighting.reading;
  if (reading.ticket != sighting.ticket || (!is_copy && rescue_of(reading, sighting.ticket) != nullptr)) return;
  fresh.reset(reading.rescue.exchange(fresh.release()));
}

[[gnu::noinline]] void drop_rescue(Reading& reading) {
  std::unique_ptr<Rescue> dropped;
  const auto lock = process::lock();
  dropped.reset(reading.rescue.exchange(nullptr));
}

std::vector<Sighting> readings_of(const sinter_tensor& written, const Memory* memory) {
  std::vector<Sighting> found;
  const Addresses target = addresses_of(written);
  for_each_reading(memory, [&](const Sighting& sighting) {
    const sinter_tensor& read = sighting.tensor;
    // A run refuses a tensor that has no reach.
    if (addresses_of(read).meets(target) && layout::reach(read) && layout::reach(written) && layout::overlap(read, written) &&
        !has_copy(sighting)) {
      found.push_back(sighting);
    }
  });
  return found;
}

/// Copies the elements from `axis` inwards in row-major order, and moves `out` past them.
void pack(const sinter_tensor& tensor, int axis, const std::byte* from, std::byte*& out) {
  const i64 size = layout::element_bytes(tensor);
  if (axis == tensor.rank || (axis == tensor.rank - 1 && tensor.strides[axis] == 1)) {
    out = std::copy_n(from, axis == tensor.rank ? size : size * tensor.shape[axis], out);
    return;
  }
  for (i64 i = 0; i < tensor.shape[axis]; ++i) {
    pack(tensor, axis + 1, from + i * tensor.strides[axis] * size, out);
  }
}

void rescue_alone(Sighting sighting) {
  std::shared_ptr<std::byte> copy = allocate_shared(byte_count(sighting.tensor));
  std::byte* out = copy.get();
  pack(sighting.tensor, 0, static_cast<const std::byte*>(sighting.tensor.data), out);
  sighting.tensor.data = copy.get();
  layout::make_row_major(sighting.tensor);
  deliver(sighting, std::move(copy), true);
}

OldValues rescue_together(std::vector<Sighting>& sightings, Addresses hull) {
  const i64 bytes = static_cast<i64>(hull.end - hull.begin);
  const std::size_t gap = hull.begin % kAlignment;
  const std::shared_ptr<std::byte> block = allocate_shared(gap + bytes);
  const OldValues old{reinterpret_cast<const void*>(hull.begin), {block, block.get() + gap}, bytes};
  std::memcpy(block.get() + gap, old.from, bytes);
  for (Sighting& sighting : sightings) {
    sighting.tensor.data = block.get() + gap + (reinterpret_cast<std::uintptr_t>(sighting.tensor.data) - hull.begin);
    deliver(sighting, block, true);
  }
  return old;
}

}  // namespace

constinit const Readings Readings::of_several_threads;
constinit thread_local Readings* Readings::of_this_thread = nullptr;

Readings& Readings::adopt() {
  static pthread_key_t key;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  process::keep_loaded(&key);
  pthread_once(&once, [] {
    pthread_key_create(&key, [](void* table) {
      const auto lock = process::lock();
      static_cast<Readings*>(table)->has_thread = false;
      Readings::of_this_thread = nullptr;
    });
  });
  const auto lock = process::lock();
  Readings* table = all_tables;
  while (table != nullptr && table->has_thread) table = table->next;
  if (table == nullptr) all_tables = table = new Readings{.next = all_tables};
  table->has_thread = true;
  pthread_setspecific(key, table);
  return *(Readings::of_this_thread = table);
}

// It leaves at least half of the places free, so that filling them pays for the search.
Reading* Readings::make_room() {
  std::vector<Reading*> places;
  for (Reading* reading = bottom; reading != nullptr; reading = reading->above) places.push_back(reading);
  const std::size_t taken =
      std::ranges::partition(places, [](const Reading* reading) { return reading->ticket != 0; }).begin() - places.begin();
  while (places.size() <= 2 * taken) {
    auto* page = new Page{.next = pages};
    pages = page;
    for (Reading& reading : page->places) places.push_back(&reading);
  }
  for (std::size_t i = 0; i < places.size(); ++i) {
    places[i]->below = i > 0 ? places[i - 1] : nullptr;
    places[i]->above = i + 1 < places.size() ? places[i + 1] : nullptr;
  }
  bottom = places.front();
  return places[taken];
}

void HeldTensor::mark_named(Memory& memory, const Readings& table) {
  const Readings* before = memory.named_in.load(std::memory_order_relaxed);
  if (before == &Readings::of_several_threads) return;
  if (before != nullptr || !memory.named_in.compare_exchange_strong(before, &table)) {
    memory.named_in = &Readings::of_several_threads;
  }
}

void HeldTensor::release(Reading& reading) noexcept {
  if (reading.copies.load(std::memory_order_acquire) != 0) {
    if (reading.copies-- != 0) return;
    reading.copies = 0;
  }
  if (reading.rescue.load(std::memory_order_relaxed) != nullptr) drop_rescue(reading);
  reading.owner.reset();
  reading.ticket.store(0, std::memory_order_release);
}

const sinter_tensor& HeldTensor::rescued_tensor() const {
  const auto lock = process::lock();
  const Rescue* rescue = rescue_of(*reading_, reading_->ticket);
  return rescue != nullptr && rescue->is_copy ? rescue->tensor : reading_->tensor;
}

bool is_named(const sinter_tensor& written, const Memory* memory) {
  return !readings_of(written, memory).empty();
}

OldValues rescue_readings(const sinter_tensor& written, const Memory* memory) {
  std::vector<Sighting> sightings = readings_of(written, memory);
  if (sightings.empty()) return {};
  Addresses hull = addresses_of(sightings.front().tensor);
  u64 apart = 0;
  for (const Sighting& sighting : sightings) {
    const Addresses own = addresses_of(sighting.tensor);
    hull = {std::min(hull.begin, own.begin), std::max(hull.end, own.end)};
    apart += std::min<u64>(byte_count(sighting.tensor), hull.end - hull.begin);
  }
  // The shifted Views of a stencil share one copy, but a column does not take its whole matrix along.
  if (hull.end - hull.begin <= apart) return rescue_together(sightings, hull);
  std::ranges::for_each(sightings, rescue_alone);
  return {};
}

void before_release(const std::shared_ptr<Memory>& memory) noexcept {
  for_each_reading(memory.get(), [&](const Sighting& sighting) {
    if (sighting.reading->memory.load(std::memory_order_relaxed) == memory.get()) deliver(sighting, memory, false);
  });
}

}  // namespace sinter::detail
