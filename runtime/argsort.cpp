#include "sinter/runtime/argsort.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "sinter/runtime/crew.h"

namespace sinter {
namespace {

/// Up to here, comparing every pair without a branch beats clearing and summing the radix tables.
constexpr std::int64_t kShortRow = 64;
/// From here on, fewer passes make up for larger tables.
constexpr std::int64_t kLongRow = 4096;
constexpr std::int64_t kElementsPerPoll = 2048;

template <class Key>
void sort_by_rank(const Key* keys, std::int64_t* order, int length) {
  for (int i = 0; i < length; ++i) {
    int rank = 0;
    for (int j = 0; j < i; ++j) rank += keys[j] <= keys[i];
    for (int j = i + 1; j < length; ++j) rank += keys[j] < keys[i];
    order[rank] = i;
  }
}

/// Least significant digit first, skipping the digits on which all keys agree.
template <class Key, class Position, int Bits>
bool sort_by_digits(const Key* keys, std::int64_t* order, std::int64_t length, sinter_worker& worker) {
  constexpr int kDigits = (8 * sizeof(Key) + Bits - 1) / Bits;
  struct [[gnu::packed]] Item {
    Key key;
    Position position;
  };
  const auto digit = [](Key key, int place) { return (key >> (place * Bits)) & ((1 << Bits) - 1); };
  const auto for_each = [&](auto body) {
    for (std::int64_t start = 0; start < length; start += kElementsPerPoll) {
      const std::int64_t end = std::min(start + kElementsPerPoll, length);
      for (std::int64_t i = start; i < end; ++i) body(i);
      if (must_stop(worker, 16 * (end - start))) return false;
    }
    return true;
  };

  auto* from = static_cast<Item*>(worker.scratch);
  Item* to = from + length;
  Position counts[kDigits][1 << Bits] = {};
  const bool counted = for_each([&](std::int64_t i) {
    const Key key = keys[i];
    from[i] = {key, static_cast<Position>(i)};
#pragma GCC unroll 8
    for (int place = 0; place < kDigits; ++place) ++counts[place][digit(key, place)];
  });
  if (!counted) return false;

  for (int place = 0; place < kDigits; ++place) {
    Position* next = counts[place];
    if (std::cmp_equal(next[digit(keys[0], place)], length)) continue;
    std::exclusive_scan(next, next + (1 << Bits), next, Position{0});
    const bool moved = for_each([=](std::int64_t i) {
      const Item item = from[i];
      to[next[digit(item.key, place)]++] = item;
    });
    if (!moved) return false;
    std::swap(from, to);
  }
  return for_each([=](std::int64_t i) { order[i] = static_cast<std::int64_t>(from[i].position); });
}

template <class Key>
bool sort_row(const std::int64_t* arguments, std::int64_t row, sinter_worker& worker) {
  const std::int64_t length = arguments[2];
  const Key* keys = reinterpret_cast<const Key*>(arguments[0]) + row * length;
  std::int64_t* order = reinterpret_cast<std::int64_t*>(arguments[1]) + row * length;
  if (length <= kShortRow) {
    sort_by_rank(keys, order, static_cast<int>(length));
    return !must_stop(worker, length * length + 1);
  }
  if (length < kLongRow) return sort_by_digits<Key, std::uint32_t, 8>(keys, order, length, worker);
  if (length <= UINT32_MAX) return sort_by_digits<Key, std::uint32_t, 11>(keys, order, length, worker);
  return sort_by_digits<Key, std::uint64_t, 8>(keys, order, length, worker);
}

}  // namespace

std::int32_t argsort_kernel(const std::int64_t* arguments, std::int64_t begin, std::int64_t end,
                            sinter_worker* worker) {
  const auto sort = arguments[3] == 4 ? sort_row<std::uint32_t> : sort_row<std::uint64_t>;
  for (std::int64_t row = begin; row < end; ++row) {
    if (!sort(arguments, row, *worker)) return SINTER_KERNEL_STOPPED;
  }
  return SINTER_KERNEL_OK;
}

}  // namespace sinter
