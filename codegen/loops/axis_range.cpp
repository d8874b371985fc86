#include "sinter/codegen/loops/axis_range.h"

#include <algorithm>

#include "sinter/codegen/schedule/plan_loops.h"

namespace sinter::codegen {
namespace {

/// Each part is a copy of the loops inside it. Conditions beyond these are evaluated as they come.
constexpr std::size_t kMostParts = 40;

/// The places at or after all of `lows`, and before all of `highs`.
struct Interval {
  Indices lows;
  Indices highs;
  std::map<IndexExpr, bool> known;

  [[nodiscard]] bool is_after(const IndexExpr& place) const {
    return std::ranges::any_of(lows, [&](const IndexExpr& low) { return provably_at_most(place, low); });
  }
  [[nodiscard]] bool is_before(const IndexExpr& place) const {
    return std::ranges::any_of(highs, [&](const IndexExpr& high) { return provably_at_most(high, place); });
  }
  [[nodiscard]] std::int64_t longest() const {
    std::int64_t longest = INT64_MAX;
    for (const IndexExpr& low : lows) {
      for (const IndexExpr& high : highs) longest = std::min(longest, constant_upper_bound(high - low).value_or(longest));
    }
    return longest;
  }
};

/// Learns the conditions that do not change within the interval, and finds where another does.
std::optional<IndexExpr> next_cut(Interval& interval, int axis, const Indices& conditions) {
  for (std::size_t known = SIZE_MAX; known != interval.known.size();) {
    known = interval.known.size();
    for (const IndexExpr& original : conditions) {
      const IndexExpr condition = with_known(original, interval.known);
      const auto turn = interval.known.contains(condition) ? std::nullopt : turn_of(condition, axis);
      if (!turn) continue;
      const bool is_after = interval.is_after(turn->place);
      if (is_after || interval.is_before(turn->place)) {
        interval.known[condition] = is_after == turn->holds_after;
      } else if (interval.longest() > 1) {
        return turn->place;
      }
    }
  }
  return std::nullopt;
}

/// The guards outside of which the loops of an axis have no effect.
Guards common_guards(const Stage& stage, bool in_step) {
  std::vector<Guards> lists;
  for (const Store& store : stage.stores) {
    if (store.each_step || !in_step) lists.push_back(store.needed);
  }
  for (const Accumulator& accumulator : in_step ? stage.accumulators : std::vector<Accumulator>()) {
    lists.push_back(accumulator.guards);
  }
  Guards common = lists.empty() ? Guards() : lists[0];
  for (const Guards& list : lists) {
    std::erase_if(common, [&](const IndexExpr& guard) { return std::ranges::count(list, guard) == 0; });
  }
  return common;
}

}  // namespace

AxisRange AxisRange::whole(const IndexExpr& extent) {
  return {.extent = extent,
          .lengths = extent.constant() ? std::set{extent.offset()} : std::set<std::int64_t>(),
          .longest = constant_upper_bound(extent).value_or(INT64_MAX)};
}

std::vector<AxisRange> ranges_in_tile(const Group& group, const Member& member) {
  std::vector<AxisRange> ranges;
  std::ranges::transform(member.stage.extents, std::back_inserter(ranges), AxisRange::whole);
  for (int axis = 0; axis < std::ssize(group.axes); ++axis) {
    if (!member.links[axis]) continue;
    const Link& link = *member.links[axis];
    const TileAxis& tiled = group.axes[axis];
    const IndexExpr& extent = member.stage.extents[link.axis];
    const IndexExpr first = group.tile_index(axis) * tiled.size;
    AxisRange range = AxisRange::whole(link.length(min(tiled.size, tiled.extent - first)));
    range.start = first * link.scale + link.low;
    if (tiled.size.constant() && tiled.extent.constant()) {
      const IndexExpr last = tiled.extent - (tiled.count() - 1) * tiled.size;
      range.lengths = {link.length(tiled.size).offset(), link.length(last).offset()};
    }
    // Padding lets a tile ask for more than there is.
    if (link.low < 0 || !provably_at_most(link.length(tiled.extent) + link.low, extent)) {
      const IndexExpr start = max(range.start, 0);
      range = AxisRange::whole(max(min(range.start + range.extent, extent) - start, 0));
      range.start = start;
    }
    ranges[link.axis] = range;
  }
  return ranges;
}

std::vector<AxisRange> cut_at_conditions(const AxisRange& range, int axis, const IndexExpr& whole,
                                         const Indices& conditions) {
  std::vector<Interval> intervals = {{{0}, {whole}, range.known_guards}};
  for (std::size_t k = 0; k < intervals.size();) {
    const auto cut = next_cut(intervals[k], axis, conditions);
    if (!cut || intervals.size() == kMostParts) {
      ++k;
      continue;
    }
    Interval after = intervals[k];
    intervals[k].highs.push_back(*cut);
    after.lows.push_back(*cut);
    intervals.insert(intervals.begin() + static_cast<int>(k) + 1, std::move(after));
  }

  std::vector<AxisRange> parts;
  for (Interval& interval : intervals) {
    IndexExpr start = range.start;
    IndexExpr end = range.start + range.extent;
    for (const IndexExpr& low : std::span(interval.lows).subspan(1)) start = max(start, low);
    for (const IndexExpr& high : std::span(interval.highs).subspan(1)) end = min(end, high);
    AxisRange part = intervals.size() == 1 ? range : AxisRange::whole(max(end - start, 0));
    part.start = start;
    part.longest = std::min({part.longest, range.longest, interval.longest()});
    part.known_guards = std::move(interval.known);
    if (part.longest > 0) parts.push_back(std::move(part));
  }
  return parts;
}

std::optional<LiveEnds> live_ends(const Stage& stage, int axis, const RegisterTile& tile) {
  std::optional<LiveEnds> ends;
  for (const IndexExpr& guard : common_guards(stage, axis >= stage.rank)) {
    const auto is_inner = [&](const Atom& leaf) { return leaf.is_variable() && leaf.id > axis; };
    if (slope(guard, axis) != -1 || any_leaf(guard, is_inner)) continue;
    // The rows in which the guard gives way first and last.
    Indices tightest(axis + 1);
    Indices loosest(axis + 1);
    bool is_linear = true;
    for (int row = 0; row < axis; ++row) {
      const auto step = slope(guard, row).value_or(guard).constant();
      is_linear = is_linear && step;
      tightest[row] = loosest[row] = tile.axes[row].start;
      (step.value_or(0) > 0 ? loosest : tightest)[row] += tile.span(row) - 1;
    }
    if (!is_linear) continue;
    const IndexExpr all_rows = replace_axes(guard, tightest) + 1;
    const IndexExpr any_row = replace_axes(guard, loosest) + 1;
    if (!ends) ends = {all_rows, any_row};
    ends->all_rows = min(ends->all_rows, all_rows);
    ends->any_row = min(ends->any_row, any_row);
    ends->guards.push_back(guard);
  }
  return ends;
}

}  // namespace sinter::codegen
