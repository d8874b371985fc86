#include "sinter/codegen/loops/shuffles.h"

#include <algorithm>
#include <bit>

namespace sinter::codegen {

Vec pick_lanes(std::span<const Vec> sources, int lanes, const std::function<int(int)>& pick) {
  Builder& builder = *sources[0].builder;
  const int width = sources[0].lanes();
  std::vector<int> picks(lanes);
  for (int lane = 0; lane < lanes; ++lane) picks[lane] = pick(lane);
  if (sources.size() <= 2) {
    return builder.shuffle(sources[0], sources.size() == 2 ? sources[1] : Vec(), picks);
  }

  const auto half = static_cast<int>(sources.size() + 1) / 2;
  const int boundary = half * width;
  const auto front = [&](int lane) { return picks[lane] < boundary ? picks[lane] : -1; };
  const auto back = [&](int lane) { return picks[lane] - boundary; };
  if (std::ranges::max(picks) < boundary) return pick_lanes(sources.first(half), lanes, front);
  const auto negative_as_any = [&](int lane) { return std::max(back(lane), -1); };
  const std::array halves = {pick_lanes(sources.first(half), lanes, front),
                             pick_lanes(sources.subspan(half), lanes, negative_as_any)};
  return pick_lanes(halves, lanes, [&](int lane) { return picks[lane] < boundary ? lane : lanes + lane; });
}

Vec concatenate(std::span<const Vec> parts) {
  if (parts.size() == 1) return parts[0];
  const std::array halves = {concatenate(parts.first(parts.size() / 2)),
                             concatenate(parts.last(parts.size() / 2))};
  return pick_lanes(halves, 2 * halves[0].lanes(), std::identity());
}

std::vector<Vec> deinterleave(std::vector<Vec> records) {
  const auto count = static_cast<int>(records.size());
  const int lanes = records[0].lanes();
  std::vector<Vec> fields(count);
  if (!std::has_single_bit(records.size())) {
    for (int k = 0; k < count; ++k) {
      fields[k] = pick_lanes(records, lanes, [&](int lane) { return lane * count + k; });
    }
    return fields;
  }
  // Each round moves the even elements in front of the odd ones.
  for (int round = 1; round < count; round *= 2) {
    for (int k = 0; k < count; ++k) {
      const auto pair = std::span(records).subspan(std::size_t{2} * (k % (count / 2)), 2);
      fields[k] = pick_lanes(pair, lanes, [&](int lane) { return 2 * lane + k / (count / 2); });
    }
    records = fields;
  }
  return records;
}

std::vector<Vec> interleave(std::vector<Vec> fields) {
  const auto count = static_cast<int>(fields.size());
  const int lanes = fields[0].lanes();
  std::vector<Vec> records(count);
  if (!std::has_single_bit(fields.size())) {
    for (int k = 0; k < count; ++k) {
      records[k] = pick_lanes(fields, lanes, [&](int lane) {
        const int element = k * lanes + lane;
        return element % count * lanes + element / count;
      });
    }
    return records;
  }
  for (int round = 1; round < count; round *= 2) {
    for (int k = 0; k < count; ++k) {
      const std::array pair = {fields[k / 2], fields[k / 2 + count / 2]};
      records[k] =
          pick_lanes(pair, lanes, [&](int lane) { return lane % 2 * lanes + (k % 2 * lanes + lane) / 2; });
    }
    fields = records;
  }
  return fields;
}

}  // namespace sinter::codegen
