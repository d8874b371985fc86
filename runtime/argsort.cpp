#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <utility>

#include "sinter/runtime/routines.h"

namespace sinter {
namespace {

/// Up to here, comparing every pair without a branch beats clearing and summing the radix tables.
constexpr std::int64_t kShortRow = 64;
/// From here on, fewer passes make up for larger tables.
constexpr std::int64_t kLongRow = 4096;
/// The least of a row that is worth a thread, whose keys pass through another core's cache.
constexpr std::int64_t kKeysPerPart = 1 << 16;
constexpr std::int64_t kKeysPerPoll = 2048;

template <class Key>
struct Row {
  Row(const std::int64_t* arguments, std::int64_t row)
      : length(arguments[2]),
        count(arguments[4]),
        keys(reinterpret_cast<const Key*>(arguments[0]) + row * length),
        order(reinterpret_cast<std::int64_t*>(arguments[1]) + row * count) {}

  [[nodiscard]] bool is_selection() const {
    return count <= std::min(length / kKeysPerSelected, kMostSelected);
  }

  std::int64_t length;
  std::int64_t count;
  const Key* keys;
  std::int64_t* order;
};

/// Calls `body(begin, end)` on pieces of a range, and polls between them. False means stop.
template <class Body>
bool in_pieces(std::int64_t begin, std::int64_t end, sinter_worker& worker, Body body) {
  for (; begin < end; begin += kKeysPerPoll) {
    const std::int64_t size = std::min(kKeysPerPoll, end - begin);
    body(begin, begin + size);
    if (must_stop(worker, 16 * size)) return false;
  }
  return true;
}

template <class Body>
bool for_each(std::int64_t begin, std::int64_t end, sinter_worker& worker, Body body) {
  return in_pieces(begin, end, worker, [=](std::int64_t from, std::int64_t to) {
    for (std::int64_t i = from; i < to; ++i) body(i);
  });
}

/// Calls `body(part, begin, end, worker)` for equal parts of a range, each on a thread of its own.
template <class Body>
bool in_parts(Crew& crew, int parts, std::int64_t length, Body body) {
  const auto run = [&](std::int64_t part, sinter_worker& worker) {
    return body(part, length * part / parts, length * (part + 1) / parts, worker);
  };
  const auto kernel = [](const std::int64_t* arguments, std::int64_t begin, std::int64_t end,
                         sinter_worker* worker) -> std::int32_t {
    for (; begin < end; ++begin) {
      if (!(*reinterpret_cast<decltype(&run)>(arguments[0]))(begin, *worker)) return SINTER_KERNEL_STOPPED;
    }
    return SINTER_KERNEL_OK;
  };
  const auto argument = reinterpret_cast<std::int64_t>(&run);
  Job job{kernel, &argument, parts, /*cycles=*/INT64_MAX};
  crew.assign(job, parts);
  return crew.run(job);
}

/// The least keys that it has been offered, which must come in the order of their positions.
template <class Key>
class Selection {
 public:
  struct Item {
    Key key;
    std::int64_t position;

    bool operator<(const Item& other) const {
      return key != other.key ? key < other.key : position < other.position;
    }
  };

  /// Takes room for twice the count.
  Selection(Item* items, std::int64_t count) : items_(items), count_(count) {}

  /// Most keys are no less than the worst that is kept, which vector compares show for a block at a time.
  [[gnu::noinline]] bool scan(const Key* keys, std::int64_t begin, std::int64_t end, sinter_worker& worker) {
    for (; begin < end && size_ < count_; ++begin) add({keys[begin], begin});
    return in_pieces(begin, end, worker, [&](std::int64_t at, std::int64_t to) {
      for (; at < to; at += kBlock) {
        if (at + kBlock <= to && !has_less(keys + at, bound_)) continue;
        for (std::int64_t i = at; i < std::min(at + kBlock, to); ++i) offer({keys[i], i});
      }
    });
  }

  void offer(Item item) {
    if (item.key < bound_ || size_ < count_) add(item);
  }

  [[gnu::noinline]] std::span<const Item> finish() {
    if (count_ > kKeptInOrder) {
      trim();
      std::sort(items_, items_ + count_);
    }
    return {items_, items_ + count_};
  }

 private:
  static constexpr std::int64_t kBlock = 16;
  /// Up to here, inserting each newcomer in its place beats trimming from time to time.
  static constexpr std::int64_t kKeptInOrder = 64;

  static bool has_less(const Key* keys, Key bound) {
    Key found = 0;
#pragma GCC unroll 1  // Once it is unrolled, it is no longer vectorised.
    for (int i = 0; i < kBlock; ++i) found |= keys[i] < bound ? ~Key{0} : 0;
    return found != 0;
  }

  [[gnu::noinline]] void add(Item item) {
    if (count_ > kKeptInOrder) {
      items_[size_++] = item;
      if (size_ == count_ || size_ == 2 * count_) trim();
      return;
    }
    size_ = std::min(size_ + 1, count_);
    Item* place = items_ + size_ - 1;
    for (; place > items_ && item.key < place[-1].key; --place) *place = place[-1];
    *place = item;
    bound_ = items_[size_ - 1].key;
  }

  [[gnu::noinline]] void trim() {
    std::nth_element(items_, items_ + count_ - 1, items_ + size_);
    size_ = count_;
    bound_ = items_[count_ - 1].key;
  }

  Item* items_;
  std::int64_t count_;
  std::int64_t size_ = 0;
  Key bound_ = 0;
};

template <class Key>
bool select(const Row<Key>& row, sinter_worker& worker) {
  using Item = typename Selection<Key>::Item;
  Selection<Key> selection(static_cast<Item*>(worker.scratch), row.count);
  if (!selection.scan(row.keys, 0, row.length, worker)) return false;
  std::ranges::transform(selection.finish(), row.order, &Item::position);
  return true;
}

/// Each thread selects from its part, and the caller selects from what they found.
template <class Key>
bool select_together(const Row<Key>& row, Crew& crew, int threads, std::byte* scratch) {
  using Item = typename Selection<Key>::Item;
  const std::int64_t stride = 2 * row.count + 128 / sizeof(Item);  // Parts share no cache line.
  const std::int64_t room = std::min(row.length, kKeysPerSelected * row.count + kSpareKeys);
  const auto parts = static_cast<int>(std::clamp<std::int64_t>(room / stride - 1, 1, threads));
  auto* const items = reinterpret_cast<Item*>(scratch);
  const auto scan = [&](std::int64_t part, std::int64_t begin, std::int64_t end, sinter_worker& worker) {
    Selection<Key> selection(items + part * stride, row.count);
    return selection.scan(row.keys, begin, end, worker) && !selection.finish().empty();
  };
  if (!in_parts(crew, parts, row.length, scan)) return false;
  Selection<Key> selection(items + parts * stride, row.count);
  for (int part = 0; part < parts; ++part) {
    for (const Item item : std::span(items + part * stride, row.count)) selection.offer(item);
  }
  std::ranges::transform(selection.finish(), row.order, &Item::position);
  return true;
}

template <class Key>
void sort_by_rank(const Row<Key>& row) {
  const auto length = static_cast<int>(row.length);
  for (int i = 0; i < length; ++i) {
    int rank = 0;
    for (int j = 0; j < i; ++j) rank += row.keys[j] <= row.keys[i];
    for (int j = i + 1; j < length; ++j) rank += row.keys[j] < row.keys[i];
    if (rank < row.count) row.order[rank] = i;
  }
}

/// Sorts by the least significant digit first, and skips the digits on which all keys agree.
template <class Key, class Position, int Bits>
struct Radix {
  static constexpr int kDigits = (8 * sizeof(Key) + Bits - 1) / Bits;
  using Counts = std::array<Position, 1 << Bits>;
  struct [[gnu::packed]] Item {
    Key key;
    Position position;
  };

  static std::size_t digit(Key key, int place) { return (key >> (place * Bits)) & ((1 << Bits) - 1); }

  static bool move(const Item* from, Item* to, int place, Position* next, std::int64_t begin,
                   std::int64_t end, sinter_worker& worker) {
    return for_each(begin, end, worker, [=](std::int64_t i) {
      const Item item = from[i];
      to[next[digit(item.key, place)]++] = item;
    });
  }

  static bool write(const Item* from, std::int64_t* order, std::int64_t begin, std::int64_t end,
                    sinter_worker& worker) {
    return for_each(begin, end, worker,
                    [=](std::int64_t i) { order[i] = static_cast<std::int64_t>(from[i].position); });
  }

  static bool sort(const Row<Key>& row, sinter_worker& worker) {
    auto* from = static_cast<Item*>(worker.scratch);
    Item* to = from + row.length;
    Counts counts[kDigits] = {};
    const bool counted = for_each(0, row.length, worker, [&counts, from, keys = row.keys](std::int64_t i) {
      const Key key = keys[i];
      from[i] = {key, static_cast<Position>(i)};
#pragma GCC unroll 8
      for (int place = 0; place < kDigits; ++place) ++counts[place][digit(key, place)];
    });
    if (!counted) return false;
    for (int place = 0; place < kDigits; ++place) {
      Counts& next = counts[place];
      if (std::cmp_equal(next[digit(row.keys[0], place)], row.length)) continue;
      std::exclusive_scan(next.begin(), next.end(), next.begin(), Position{0});
      if (!move(from, to, place, next.data(), 0, row.length, worker)) return false;
      std::swap(from, to);
    }
    return write(from, row.order, 0, row.count, worker);
  }

  /// Each thread counts the digits of its part, and moves it to the places after those of the earlier parts.
  /// The counts lie in the scratch that narrow positions leave free.
  static bool sort_together(const Row<Key>& row, Crew& crew, int parts, std::byte* scratch) {
    static_assert(sizeof(Counts) <= kKeysPerPart * 2 * (8 - sizeof(Position)));
    const std::span counts(reinterpret_cast<Counts*>(scratch), parts);
    auto* from = reinterpret_cast<Item*>(counts.data() + parts);
    Item* to = from + row.length;
    for (int place = 0; place < kDigits; ++place) {
      const auto count = [&](std::int64_t part, std::int64_t begin, std::int64_t end, sinter_worker& worker) {
        counts[part] = {};
        return for_each(begin, end, worker,
                        [from, place, keys = row.keys, own = counts[part].data()](std::int64_t i) {
                          if (place == 0) from[i] = {keys[i], static_cast<Position>(i)};
                          ++own[digit(from[i].key, place)];
                        });
      };
      if (!in_parts(crew, parts, row.length, count)) return false;
      Position start = 0;
      bool all_agree = false;
      for (int value = 0; value < 1 << Bits; ++value) {
        const Position before = start;
        for (Counts& own : counts) start += std::exchange(own[value], start);
        all_agree |= std::cmp_equal(start - before, row.length);
      }
      if (all_agree) continue;
      const auto move_part = [&](std::int64_t part, std::int64_t begin, std::int64_t end,
                                 sinter_worker& worker) {
        return move(from, to, place, counts[part].data(), begin, end, worker);
      };
      if (!in_parts(crew, parts, row.length, move_part)) return false;
      std::swap(from, to);
    }
    return in_parts(crew, parts, row.count,
                    [&](std::int64_t, std::int64_t begin, std::int64_t end, sinter_worker& worker) {
                      return write(from, row.order, begin, end, worker);
                    });
  }
};

template <class Key>
bool sort_alone(const Row<Key>& row, sinter_worker& worker) {
  if (row.is_selection()) return select(row, worker);
  if (row.length <= kShortRow) {
    sort_by_rank(row);
    return !must_stop(worker, row.length * row.length + 1);
  }
  if (row.length < kLongRow) return Radix<Key, std::uint32_t, 8>::sort(row, worker);
  if (row.length <= UINT32_MAX) return Radix<Key, std::uint32_t, 11>::sort(row, worker);
  return Radix<Key, std::uint64_t, 8>::sort(row, worker);
}

template <class Key>
std::int32_t sort_rows(const std::int64_t* arguments, std::int64_t begin, std::int64_t end,
                       sinter_worker* worker) {
  for (std::int64_t row = begin; row < end; ++row) {
    if (!sort_alone(Row<Key>(arguments, row), *worker)) return SINTER_KERNEL_STOPPED;
  }
  return SINTER_KERNEL_OK;
}

/// Threads take whole rows, unless the parts of one row would keep more of them at work.
template <class Key>
bool sort_all(Crew& crew, Job& job) {
  const Row<Key> first(job.arguments, 0);
  if (first.count == 0) return true;
  const auto parts = static_cast<int>(std::min<std::int64_t>(job.threads, first.length / kKeysPerPart));
  if (parts <= job.tasks || (first.length > UINT32_MAX && !first.is_selection())) {
    job.kernel = sort_rows<Key>;
    job.routine = nullptr;
    crew.assign(job, job.threads);
    return crew.run(job);
  }
  job.shares = parts;
  const auto sort =
      first.is_selection() ? select_together<Key> : Radix<Key, std::uint32_t, 11>::sort_together;
  for (std::int64_t row = 0; row < job.tasks; ++row) {
    if (!sort(Row<Key>(job.arguments, row), crew, parts, job.scratch)) return false;
  }
  return true;
}

}  // namespace

bool argsort(Crew& crew, Job& job) {
  return job.arguments[3] == 4 ? sort_all<std::uint32_t>(crew, job) : sort_all<std::uint64_t>(crew, job);
}

}  // namespace sinter
