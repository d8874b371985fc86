#include "sinter/codegen/loops/axis_range.h"

#include <algorithm>

#include "sinter/codegen/stage/copier.h"

namespace sinter::codegen {
namespace {

/// Masks are cheaper than more loops for an outer axis whose guards fail only this near its ends.
constexpr int kNarrowBorder = 16;

/// The first place where a guard on one axis alone differs from what it was before.
std::optional<IndexExpr> turning_point(const IndexExpr& guard, int axis, const Stage& stage) {
  const IndexExpr step = slope(guard, axis).value_or(0);
  const IndexExpr rest = guard - step * stage.variable(axis);
  if ((step != 1 && step != -1) || any_leaf(rest, &Atom::is_variable)) return std::nullopt;
  return step == 1 ? -rest : rest + 1;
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
  return {0, extent, extent.constant() ? std::set{extent.offset()} : std::set<std::int64_t>()};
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

std::vector<AxisRange> split_at_guards(const AxisRange& range, int axis, const Member& member) {
  const Stage& stage = member.stage;
  const IndexExpr& extent = stage.extents[axis];
  if (member.nest.is_contraction || (axis != member.nest.vector_axis && extent == member.nest.unroll[axis])) {
    return {range};
  }

  std::map<IndexExpr, IndexExpr> turns;  // By guard.
  std::vector<IndexExpr> cuts;
  bool is_deep = axis == member.nest.vector_axis;
  for (const Expr& expr : stage.exprs) {
    for (const IndexExpr& guard : expr.guards) {
      const auto turn = turning_point(guard, axis, stage);
      if (!turn) continue;
      const auto later = std::ranges::partition_point(
          cuts, [&](const IndexExpr& cut) { return provably_at_most(cut, *turn); });
      if (later != cuts.end() && !provably_at_most(*turn, *later)) continue;
      if (later == cuts.begin() || *std::prev(later) != *turn) cuts.insert(later, *turn);
      turns[guard] = *turn;
      is_deep = is_deep ||
                !(provably_at_most(*turn, kNarrowBorder) || provably_at_most(extent - *turn, kNarrowBorder));
    }
  }
  if (!is_deep && cuts.size() <= 2) return {range};

  std::vector<AxisRange> parts;
  const IndexExpr end = range.start + range.extent;
  for (std::size_t k = 0; k <= cuts.size(); ++k) {
    const IndexExpr start = k == 0 ? range.start : max(cuts[k - 1], range.start);
    AxisRange part =
        cuts.empty() ? range : AxisRange::whole(max((k == cuts.size() ? end : min(cuts[k], end)) - start, 0));
    part.start = start;
    for (const auto& [guard, turn] : turns) {
      const bool has_turned = static_cast<std::size_t>(std::ranges::find(cuts, turn) - cuts.begin()) < k;
      part.known_guards[guard] = has_turned == (slope(guard, axis) == 1);
    }
    parts.push_back(std::move(part));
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
