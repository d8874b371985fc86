#include "sinter/codegen/loops/buffer_access.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "sinter/codegen/loops/shuffles.h"

namespace sinter::codegen {
namespace {

constexpr int kLongestRun = 16;
constexpr int kPrefetchBytes = 2048;

/// Whether `count` neighbours fill the gap between lanes, and are few enough to sort by shuffles.
bool is_dense(const IndexExpr& stride, int count) {
  return stride == count && (count <= 8 || std::has_single_bit(static_cast<unsigned>(count)));
}

/// The stride, if whole vectors can cover records of that length and leave out some fields.
std::optional<int> short_record(const std::optional<IndexExpr>& stride, const Place& place) {
  const std::int64_t length = stride.value_or(0).constant().value_or(0);
  return !place.active && length > 1 && length <= kMaxShuffledRecord ? std::optional<int>(length) : std::nullopt;
}

/// The whole vectors that cover lanes a short stride apart.
struct Spread {
  int stride;
  int lanes;

  [[nodiscard]] int vectors() const { return std::abs(stride); }
  /// From lane 0 to the lowest address.
  [[nodiscard]] int start() const { return stride < 0 ? stride * (lanes - 1) : 0; }
  [[nodiscard]] int element_of(int lane) const { return lane * stride - start(); }
  /// Negative for the elements in between and beyond.
  [[nodiscard]] int lane_of(int element) const {
    const int lane = (element + start()) / stride;
    return (element + start()) % stride == 0 && lane >= 0 && lane < lanes ? lane : -1;
  }
};

std::optional<Spread> as_spread(const std::optional<IndexExpr>& stride, int lanes) {
  const std::int64_t step = stride.value_or(0).constant().value_or(0);
  return step != 0 && std::abs(step) <= kMaxShuffledStride
             ? std::optional(Spread{static_cast<int>(step), lanes})
             : std::nullopt;
}

/// The mask of one of the vectors, from the mask of the lanes.
Vec spread_mask(Builder& builder, const Spread& spread, int vector, Vec mask) {
  const std::array sources = {builder.splat(mask ? mask : builder.literal(Type::boolean, 1), spread.lanes),
                              builder.literal(Type::boolean, 0, spread.lanes)};
  return pick_lanes(sources, spread.lanes, [&](int k) {
    const int lane = spread.lane_of(vector * spread.lanes + k);
    return lane < 0 ? spread.lanes : lane;
  });
}

}  // namespace

Vec both(Vec a, Vec b) { return a && b ? a & b : a ? a : b; }

BufferAccess::BufferAccess(Scope& scope, BufferId buffer, int lanes, bool fetches_when_masked)
    : scope_(scope),
      builder_(scope.builder),
      base_(scope.address_of(buffer)),
      type_(scope.pipeline.buffers[buffer].type),
      lanes_(lanes),
      fetches_when_masked_(fetches_when_masked) {}

Address BufferAccess::address(const IndexExpr& offset) { return {base_, scope_.lower(offset)}; }

Address BufferAccess::stretch(const IndexExpr& offset, Vec mask) {
  if (fetches_when_masked_ && mask && mask.lanes() > 1 && !builder_.known(mask)) {
    builder_.prefetch(address(offset + kPrefetchBytes / size_of(type_)), size_of(type_), /*level=*/1);
  }
  return address(offset);
}

Vec BufferAccess::first_lanes(const std::optional<IndexExpr>& count, int lanes) {
  return count ? scope_.holds(*count - 1 - lane_variable(lanes)) : Vec();
}

Vec BufferAccess::mask_of(const Place& place) { return both(first_lanes(place.active, lanes_), place.mask); }

bool BufferAccess::is_strided(const Place& place) const {
  const IndexExpr stride = scope_.lane_stride(place.offset).value_or(0);
  return stride != 0 && stride != 1 && !place.mask;
}

Vec BufferAccess::load(const Place& place) {
  const auto stride = scope_.lane_stride(place.offset);
  if (stride == 0) {
    const bool varies = place.mask && place.mask.lanes() > 1;
    return builder_.load(type_, 1, address(place.offset), varies ? builder_.any(mask_of(place)) : place.mask);
  }
  const Vec mask = mask_of(place);
  if (stride == 1) return builder_.load(type_, lanes_, stretch(at_lane(place.offset, 0), mask), mask);
  const auto spread = as_spread(stride, lanes_);
  if (!spread) return builder_.load(type_, lanes_, address(place.offset), mask);

  if (!mask && spread->stride > 0) return load_fields(at_lane(place.offset, 0), spread->stride, 1)[0];

  std::vector<Vec> vectors;
  for (int k = 0; k < spread->vectors(); ++k) {
    const bool is_inside = !mask && (k + 1) * lanes_ <= std::abs(spread->stride) * (lanes_ - 1) + 1;
    vectors.push_back(builder_.load(type_, lanes_,
                                    address(at_lane(place.offset, 0) + spread->start() + k * lanes_),
                                    is_inside ? Vec() : spread_mask(builder_, *spread, k, mask)));
  }
  return pick_lanes(vectors, lanes_, [&](int lane) { return spread->element_of(lane); });
}

/// The first `count` fields of each lane's record. The last vector moves back, to end at the last field.
std::vector<Vec> BufferAccess::load_fields(const IndexExpr& first, int stride, int count) {
  const int length = stride * (lanes_ - 1) + count;
  std::vector<Vec> records;
  for (int start = 0; start < stride * lanes_; start += lanes_) {
    const int excess = std::max(start + lanes_ - length, 0);
    const std::array loaded = {builder_.load(type_, lanes_, address(first + start - excess))};
    records.push_back(pick_lanes(loaded, lanes_, [&](int lane) { return lane + excess < lanes_ ? lane + excess : -1; }));
  }
  return deinterleave(records);
}

void BufferAccess::store(const Place& place, Vec value) {
  const auto stride = scope_.lane_stride(place.offset);
  // An output without elements may have strides of zero.
  if (stride == 0) {
    return builder_.store(builder_.shuffle(value, {}, std::array{0}), address(place.offset), place.mask);
  }
  const std::array values = {builder_.splat(value, lanes_)};
  const Vec mask = mask_of(place);
  if (stride == 1) return builder_.store(values[0], stretch(at_lane(place.offset, 0), mask), mask);
  const auto spread = as_spread(stride, lanes_);
  if (!spread || !builder_.target().has_masks) return builder_.store(values[0], address(place.offset), mask);

  for (int k = 0; k < spread->vectors(); ++k) {
    builder_.store(
        pick_lanes(values, lanes_, [&](int element) { return spread->lane_of(k * lanes_ + element); }),
        address(at_lane(place.offset, 0) + spread->start() + k * lanes_),
        spread_mask(builder_, *spread, k, mask));
  }
}

std::vector<BufferAccess::Run> BufferAccess::find_runs(std::span<const Place> places, bool loads) const {
  Run order(places.size());
  std::iota(order.begin(), order.end(), 0);
  if (is_strided(places[0])) std::ranges::stable_sort(order, {}, [&](int k) { return places[k].offset; });

  std::vector<Run> runs;
  for (const int k : order) {
    const Place* last = runs.empty() ? nullptr : &places[runs.back().back()];
    const bool continues = last != nullptr && places[k].offset == last->offset + 1 && is_strided(*last) &&
                           !places[k].mask && places[k].active == last->active &&
                           std::ssize(runs.back()) < kLongestRun &&
                           scope_.lane_stride(last->offset) != std::ssize(runs.back());
    if (!continues) runs.emplace_back();
    runs.back().push_back(k);
  }

  // Runs too short to transpose go one by one.
  std::vector<Run> kept;
  for (const Run& run : runs) {
    const auto count = static_cast<int>(run.size());
    const Place& first = places[run[0]];
    if (count >= 3 || (count == 2 && (is_dense(*scope_.lane_stride(first.offset), count) ||
                                      (loads && short_record(scope_.lane_stride(first.offset), first))))) {
      kept.push_back(run);
    } else {
      for (const int k : run) kept.push_back({k});
    }
  }
  return kept;
}

std::vector<Vec> BufferAccess::load_run(const Place& first, int count) {
  if (count == 1) return {load(first)};
  if (const auto stride = short_record(scope_.lane_stride(first.offset), first)) {
    return load_fields(at_lane(first.offset, 0), *stride, count);
  }
  std::vector<Vec> records;
  if (is_dense(*scope_.lane_stride(first.offset), count)) {
    for (int k = 0; k < count; ++k) {
      const auto active = first.active ? std::optional(*first.active * count - k * lanes_) : std::nullopt;
      records.push_back(builder_.load(type_, lanes_, address(at_lane(first.offset, 0) + k * lanes_),
                                      first_lanes(active, lanes_)));
    }
    return deinterleave(records);
  }

  const auto width = static_cast<int>(std::bit_ceil(static_cast<unsigned>(count)));
  std::vector<Vec> rows;
  for (int row = 0; row < lanes_; ++row) {
    const Vec exists = first.active ? scope_.holds(*first.active - 1 - row) : Vec();
    const Vec mask = both(first_lanes(count, width), exists);
    rows.push_back(builder_.load(type_, width, stretch(at_lane(first.offset, row), mask), mask));
  }
  for (int k = 0; k < width; ++k) {
    const auto sources = std::span(rows).subspan(k * lanes_ / width, std::max(1, lanes_ / width));
    records.push_back(pick_lanes(sources, lanes_, [&](int lane) { return k * lanes_ % width + lane; }));
  }
  return deinterleave(records);
}

void BufferAccess::store_run(const Place& first, std::vector<Vec> values) {
  const auto count = static_cast<int>(values.size());
  if (count == 1) return store(first, values[0]);
  for (Vec& value : values) value = builder_.splat(value, lanes_);
  if (is_dense(*scope_.lane_stride(first.offset), count)) {
    const std::vector<Vec> records = interleave(values);
    for (int k = 0; k < count; ++k) {
      const auto active = first.active ? std::optional(*first.active * count - k * lanes_) : std::nullopt;
      builder_.store(records[k], address(at_lane(first.offset, 0) + k * lanes_), first_lanes(active, lanes_));
    }
    return;
  }

  const auto width = static_cast<int>(std::bit_ceil(static_cast<unsigned>(count)));
  values.resize(width, Vec(values[0]));
  const std::vector<Vec> records = interleave(values);
  for (int row = 0; row < lanes_; ++row) {
    const auto sources = std::span(records).subspan(row * width / lanes_, std::max(1, width / lanes_));
    const Vec exists = first.active ? scope_.holds(*first.active - 1 - row) : Vec();
    const Vec mask = both(first_lanes(count, width), exists);
    builder_.store(pick_lanes(sources, width, [&](int lane) { return row * width % lanes_ + lane; }),
                   stretch(at_lane(first.offset, row), mask), mask);
  }
}

std::vector<Vec> BufferAccess::load(std::span<const Place> places) {
  // Different loads may meet at one place, as the taps of a stencil do.
  std::map<std::pair<IndexExpr, std::optional<IndexExpr>>, Vec> loaded;
  std::vector<Place> distinct;
  for (const Place& place : places) {
    if (loaded.try_emplace({place.offset, place.active}).second) distinct.push_back(place);
  }
  for (const Run& run : find_runs(distinct, /*loads=*/true)) {
    const std::vector<Vec> fields = load_run(distinct[run[0]], static_cast<int>(run.size()));
    for (std::size_t k = 0; k < run.size(); ++k) loaded[{distinct[run[k]].offset, distinct[run[k]].active}] = fields[k];
  }
  std::vector<Vec> values;
  for (const Place& place : places) values.push_back(loaded.at({place.offset, place.active}));
  return values;
}

void BufferAccess::store(std::span<const Place> places, std::span<const Vec> values) {
  for (const Run& run : find_runs(places, /*loads=*/false)) {
    std::vector<Vec> stored;
    for (const int k : run) stored.push_back(values[k]);
    store_run(places[run[0]], stored);
  }
}

void BufferAccess::add(const Place& place, Vec value) {
  const std::int64_t count = place.active.value_or(0).constant().value_or(0);
  if (count == 0 || scope_.lane_stride(place.offset) != 1 || (place.mask && place.mask.lanes() > 1)) {
    return store(place, load(place) + value);
  }
  // The next step may read this again, which stalls after a masked store but not after exact pieces.
  for (int done = 0; done < count;) {
    const auto lanes = static_cast<int>(std::bit_floor(static_cast<unsigned>(count - done)));
    const Address piece = address(at_lane(place.offset, done));
    const Vec term = builder_.slice(builder_.splat(value, lanes_), done, lanes);
    builder_.store(builder_.load(type_, lanes, piece, place.mask) + term, piece, place.mask);
    done += lanes;
  }
}

void BufferAccess::stream(std::span<const Place> places, std::span<const Vec> values, Vec wanted) {
  const int bytes = lanes_ * size_of(type_);
  const auto is_whole = [&](const Place& place) {
    return !place.active && !place.mask && scope_.lane_stride(place.offset) == 1;
  };
  if (bytes < 16 || !std::ranges::all_of(places, is_whole)) return store(places, values);

  Vec misalignment = builder_.integer(0);
  for (const Place& place : places) {
    const IndexExpr offset = at_lane(place.offset, 0);
    if (&place != places.data() && floor_mod(offset - at_lane(places[0].offset, 0), lanes_) == 0) continue;
    misalignment = misalignment | (base_ + scope_.lower(offset * size_of(type_)));
  }
  builder_.branch(
      wanted & equal(misalignment & (bytes - 1), 0),
      [&] {
        for (std::size_t k = 0; k < places.size(); ++k) {
          builder_.stream(builder_.splat(values[k], lanes_), address(at_lane(places[k].offset, 0)));
        }
      },
      [&] { store(places, values); });
}

Vec BufferAccess::load_groups(const Place& place, int group) {
  const Address start = address(at_lane(place.offset, 0));
  if (scope_.lane_stride(place.offset) == 0) {
    const Vec word = builder_.reinterpret(builder_.load(type_, group, start), Type::u32);
    return builder_.reinterpret(builder_.splat(word, lanes_), type_);
  }
  // A packed panel is allocated whole, and what its idle lanes hold reaches no result.
  return builder_.load(type_, lanes_ * group, start);
}

}  // namespace sinter::codegen
