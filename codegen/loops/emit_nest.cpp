#include "sinter/codegen/loops/emit_nest.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "sinter/codegen/loops/accumulators.h"
#include "sinter/codegen/loops/axis_range.h"
#include "sinter/codegen/schedule/plan_loops.h"

namespace sinter::codegen {
namespace {

/// The fuel that a task spends when only its tile sizes know how brief it is.
constexpr double kTypicalTaskCycles = 12'000;
/// For the fuel that an inner loop of unknown length spends.
constexpr std::int64_t kTypicalLength = 1024;
/// Peeling a vector to align the stores pays for rows of this many bytes.
constexpr double kAlignedRowBytes = 1024;

using Body = std::function<void(const RegisterTile&)>;
using RangeBody = std::function<void(const AxisRange&)>;

class NestEmitter {
 public:
  NestEmitter(Scope& scope, const Group& group, const Member& member, Vec streams)
      : scope_(scope),
        builder_(scope.builder),
        group_(group),
        member_(member),
        stage_(member.stage),
        nest_(member.nest),
        loops_(member.loops),
        dependence_(member.stage),
        ranges_(ranges_in_tile(group, member)),
        conditions_(loops_.cut_axes == 0 ? Indices() : conditions_of(stage_)),
        streams_(streams) {}

  void run() {
    if (!loops_.polls) {
      const double cycles = most_points(group_, member_) * member_.workload.cycles_per_point;
      builder_.poll(builder_.integer(std::llround(std::isfinite(cycles) ? cycles : kTypicalTaskCycles)));
    }
    parallel_loops(0, {.axes = {stage_.extents.size(), RegisterTile::Axis()},
                       .vector_axis = nest_.vector_axis,
                       .lanes = nest_.lanes});
  }

 private:
  static Indices starts_of(const RegisterTile& tile) {
    Indices starts;
    for (const RegisterTile::Axis& axis : tile.axes) starts.push_back(axis.start);
    return starts;
  }
  static int lanes_along(int axis, const RegisterTile& tile) { return axis == tile.vector_axis ? tile.lanes : 1; }
  [[nodiscard]] int step_along(int axis, const RegisterTile& tile) const {
    return nest_.unroll[axis] * lanes_along(axis, tile);
  }

  /// The range of an axis, whose extent may depend on whether this is the last chunk.
  [[nodiscard]] AxisRange range_of(int axis, const RegisterTile& tile) const {
    if (dependence_.of(stage_.extents[axis]) == 0) return ranges_[axis];
    const IndexExpr extent = with_known(stage_.extents[axis], tile.known_guards);
    AxisRange range = AxisRange::whole(replace_axes(extent, starts_of(tile)));
    const IndexExpr usual = decide_indicators(extent, [](const IndexExpr&) { return false; });
    const IndexExpr last = decide_indicators(extent, [](const IndexExpr&) { return true; });
    if (usual.constant() && last.constant()) range.lengths = {usual.offset(), last.offset()};
    return range;
  }

  [[nodiscard]] std::vector<AxisRange> parts_of(AxisRange range, int axis, const RegisterTile& tile) const {
    range.known_guards = tile.known_guards;
    if ((loops_.cut_axes & bit(axis)) == 0) return {range};
    return cut_at_conditions(range, axis, stage_.extents[axis], conditions_);
  }

  void parallel_loops(int axis, RegisterTile tile) {
    if (axis == stage_.rank) return register_tile(tile);
    AxisRange range = range_of(axis, tile);
    if (const auto ends = live_ends(stage_, axis, tile)) {
      // Elements that nothing reads may be computed all the same, which saves masks.
      const int step = step_along(axis, tile);
      const int grain = nest_.unroll[axis] % 2 == 0 && nest_.unroll[axis] > 2 ? step / 2 : step;
      range.extent = min(range.extent, scope_.name(ceil_div(max(ends->any_row - range.start, 0), grain)) * grain);
      if (!range.lengths.empty()) range.lengths.insert({0, grain, step});
    }
    const Body inner = [&](const RegisterTile& placed) { parallel_loops(axis + 1, placed); };
    for (const AxisRange& part : parts_of(range, axis, tile)) {
      tile.known_guards = part.known_guards;
      if (axis + 1 < stage_.rank || stage_.reduces()) {
        all_steps(axis, part, tile, inner);
        continue;
      }
      if (loops_.block_axis < 0) poll(tile, axis, part.extent);
      const AxisRange aligned = axis == nest_.vector_axis && streams_ ? align_stores(axis, part, tile, inner) : part;
      in_blocks(axis, aligned, tile, [&](const AxisRange& block) { all_steps(axis, block, tile, inner); });
    }
  }

  /// Peels the places before the first aligned vector off a long row, and returns the rest.
  AxisRange align_stores(int axis, const AxisRange& range, RegisterTile tile, const Body& body) {
    const Pipeline& pipeline = scope_.pipeline;
    const Access& streamed = std::ranges::find_if(stage_.stores, [&](const Store& store) {
                               return can_stream(store, stage_, pipeline);
                             })->access;
    const int bytes = size_of(pipeline.buffers[streamed.buffer].type);
    const IndexExpr offset = pipeline.offset(streamed);
    const double length = std::min(member_.workload.extents[axis], static_cast<double>(range.longest));
    if (slope(offset, axis) != 1 || length * bytes < kAlignedRowBytes) return range;
    tile.axes[axis] = {range.start};
    const Vec address =
        scope_.address_of(streamed.buffer) + scope_.lower(replace_axes(offset, starts_of(tile)) * bytes);
    const Vec gap = (-address >> std::countr_zero(static_cast<unsigned>(bytes))) & (nest_.lanes - 1);
    const IndexExpr head =
        scope_.name(select(streams_, compute(Op::minimum, {gap, scope_.lower(range.extent)}), 0), nest_.lanes);
    single_steps(axis, {range.start, head}, range, tile, body);
    return {.start = range.start + head, .extent = scope_.name(range.extent - head), .longest = range.longest};
  }

  /// Hands on the range whole, unless it is that of the block axis. Then each block is paid for and numbered.
  void in_blocks(int axis, const AxisRange& range, const RegisterTile& tile, const RangeBody& body) {
    if (axis != loops_.block_axis) return body(range);
    const std::int64_t places = loops_.block_places;
    // The blocks of an order start at fixed places, and others wherever the range does.
    const IndexExpr lead = scope_.name(stage_.ordered() != nullptr ? floor_mod(range.start, places) : 0);
    const IndexExpr length = lead + scope_.name(range.extent);
    const IndexExpr count = ceil_div(length, places);
    builder_.loop(scope_.lower(count), [&](Vec index) {
      const IndexExpr from = scope_.name(index, constant_upper_bound(count)) * places;
      const IndexExpr skipped = lead == 0 ? from : scope_.name(max(from, lead));
      AxisRange block{.start = range.start - lead + skipped,
                      .extent = scope_.name(min(from + places, length) - skipped),
                      .longest = std::min(places, range.longest)};
      for (const std::int64_t whole : lead == 0 ? range.lengths : std::set<std::int64_t>()) {
        if (whole % places != 0) block.lengths.insert(whole % places);
        if (whole >= places) block.lengths.insert(places);
      }
      if (block.lengths.size() == 1) block.extent = *block.lengths.begin();
      if (stage_.ordered() != nullptr) accumulators_->enter_block(block_number(block.start, tile));
      poll(tile, axis, block.extent);
      body(block);
    });
  }

  /// Of a place on the block axis, with each serial extent rounded up to a power of two.
  Vec block_number(const IndexExpr& place, const RegisterTile& tile) {
    Vec number = builder_.integer(0);
    for (int axis = stage_.rank; axis <= loops_.block_axis; ++axis) {
      if (axis > stage_.rank) {
        number = number << (64 - compute(Op::leading_zeros, {scope_.lower(max(stage_.extents[axis], 1) - 1)}));
      }
      number = number + scope_.lower(axis == loops_.block_axis ? place : tile.axes[axis].start);
    }
    return number >> std::countr_zero(static_cast<std::uint64_t>(loops_.block_places));
  }

  /// Pays for `places` along an axis, and the loops inside it.
  void poll(const RegisterTile& tile, int axis, const IndexExpr& places) {
    if (!loops_.polls) return;
    double cycles = member_.workload.cycles_per_point;
    for (int other = 0; other < stage_.axes(); ++other) {
      const std::int64_t inner = std::min(ranges_[other].longest, kTypicalLength);
      if (other != axis) cycles *= static_cast<double>(other < axis ? tile.span(other) : inner);
    }
    constexpr int kScale = 16;
    const Vec scaled = scope_.lower(places * static_cast<std::int64_t>(std::ceil(cycles * kScale)));
    builder_.poll((scaled >> std::countr_zero<unsigned>(kScale)) + 1);
  }

  void all_steps(int axis, const AxisRange& range, const RegisterTile& tile, const Body& body) {
    const bool can_drop_lanes = axis == tile.vector_axis && axis < stage_.rank && nest_.packed.empty();
    if (can_drop_lanes && range.longest <= 1) return scalar_steps(axis, range, tile, body);
    const IndexExpr extent = scope_.name(range.extent);
    const IndexExpr done = range.longest < step_along(axis, tile) ? 0 : whole_steps(axis, range.start, extent, tile, body);
    remainder(axis, {range.start + done, extent - done}, range, tile, body);
  }

  /// Runs the whole register tiles of an axis, and returns the places that they cover.
  IndexExpr whole_steps(int axis, const IndexExpr& start, const IndexExpr& extent, RegisterTile tile,
                        const Body& body) {
    const int step = step_along(axis, tile);
    const IndexExpr count = scope_.name(floor_div(extent, step));
    builder_.loop(scope_.lower(count), [&](Vec index) {
      tile.axes[axis] = {start + scope_.name(index, constant_upper_bound(count)) * step, nest_.unroll[axis]};
      body(tile);
    });
    return count * step;
  }

  /// The `rest` of a range after its whole steps, fewer places than one step's.
  void remainder(int axis, const AxisRange& rest, const AxisRange& range, RegisterTile tile, const Body& body) {
    const int step = step_along(axis, tile);
    const int unit = lanes_along(axis, tile);
    if (step == 1) return;
    const Vec left = scope_.lower(rest.extent);
    const auto exactly = [&](const IndexExpr& start, std::int64_t places) {
      tile.axes[axis] = {start, static_cast<int>((places + unit - 1) / unit)};
      if (unit > 1) tile.active = places % unit != 0 ? std::optional<IndexExpr>(places) : std::nullopt;
      body(tile);
    };
    const auto is_ragged = [&](std::int64_t length) { return length % unit != 0 && length > unit; };
    const bool overlaps = loops_.tail == Loops::Tail::overlapping && std::ranges::any_of(range.lengths, is_ragged);

    if (!range.lengths.empty() && !overlaps) {
      std::set<std::int64_t> remainders;
      for (const std::int64_t length : range.lengths) remainders.insert(length % step);
      for (const std::int64_t places : remainders) {
        if (places > 0) builder_.branch(equal(left, places), [&] { exactly(rest.start, places); });
      }
    } else if (loops_.pairs_rows && unit == 1 && axis < stage_.rank && step > 2) {
      const IndexExpr pairs = scope_.name(floor_div(scope_.name(rest.extent), 2));
      builder_.loop(scope_.lower(pairs), [&](Vec pair) { exactly(rest.start + scope_.name(pair) * 2, 2); });
      builder_.branch(not_equal(left & 1, 0), [&] { exactly(rest.start + pairs * 2, 1); });
    } else {
      single_steps(axis, rest, range, tile, body);
    }
  }

  /// One place or one vector at a time, over `some` of a range.
  void single_steps(int axis, const AxisRange& some, const AxisRange& range, RegisterTile tile, const Body& body) {
    const int unit = lanes_along(axis, tile);
    const Loops::Tail tail = unit > 1 ? loops_.tail : Loops::Tail::masked;
    const IndexExpr length = scope_.name(some.extent);
    const auto vectors = [&](const IndexExpr& count, const auto& place) {
      builder_.loop(scope_.lower(count), [&](Vec index) {
        place(scope_.name(index, constant_upper_bound(count)) * unit);
        body(tile);
      });
    };
    if (tail == Loops::Tail::masked) {
      vectors(ceil_div(length, unit), [&](const IndexExpr& done) {
        tile.axes[axis] = {some.start + done};
        if (unit > 1) tile.active = scope_.name(min(length - done, unit));
      });
    } else if (tail == Loops::Tail::scalar) {
      const IndexExpr count = nest_.unroll[axis] == 1 ? 0 : floor_div(length, unit);
      vectors(count, [&](const IndexExpr& done) { tile.axes[axis] = {some.start + done}; });
      scalar_steps(axis, {some.start + count * unit, length - count * unit}, tile, body);
    } else {
      const IndexExpr last = range.start + range.extent - unit;
      const bool is_long = !range.lengths.empty() && *range.lengths.begin() >= unit;
      builder_.branch(
          is_long ? builder_.literal(Type::boolean, 1) : scope_.holds(range.longest < unit ? -1 : range.extent - unit),
          [&] {
            vectors(ceil_div(length, unit),
                    [&](const IndexExpr& done) { tile.axes[axis] = {scope_.name(min(some.start + done, last))}; });
          },
          [&] { scalar_steps(axis, some, tile, body); });
    }
  }

  /// Along the vector axis, without lanes.
  void scalar_steps(int axis, const AxisRange& range, RegisterTile tile, const Body& body) {
    tile.vector_axis = -1;
    tile.lanes = 1;
    builder_.loop(scope_.lower(range.extent), [&](Vec index) {
      tile.axes[axis] = {range.start + scope_.name(index)};
      body(tile);
    });
  }

  void register_tile(const RegisterTile& tile) {
    if (!stage_.reduces()) {
      return TileValues(scope_, member_, dependence_, tile).store(/*each_step=*/false, streams_);
    }
    if (loops_.block_axis < 0) {
      poll(tile, stage_.rank, stage_.rank < stage_.axes() ? range_of(stage_.rank, tile).extent : 1);
    }
    Accumulators accumulators(scope_, member_, dependence_, tile);
    accumulators_ = &accumulators;
    serial_loops(stage_.rank, tile);
    accumulators_ = nullptr;
    accumulators.finish(streams_);
  }

  void serial_loops(int axis, RegisterTile tile) {
    if (axis == stage_.axes()) return accumulators_->step(tile);
    const Body inner = [&](const RegisterTile& placed) { serial_loops(axis + 1, placed); };
    const auto ends = live_ends(stage_, axis, tile);
    const std::vector<AxisRange> parts = parts_of(range_of(axis, tile), axis, tile);
    for (AxisRange part : parts) {
      tile.known_guards = part.known_guards;
      if (ends) part = {part.start, scope_.name(min(part.extent, max(ends->any_row - part.start, 0)))};
      in_blocks(axis, part, tile, [&](const AxisRange& range) {
        ends ? steps_until(axis, range, *ends, tile, inner) : all_steps(axis, range, tile, inner);
        const int unit = lanes_along(axis, tile);
        if (unit > 1 && part.start != parts.back().start) accumulators_->reclaim_lanes(floor_mod(-range.extent, unit));
      });
    }
  }

  /// Whole steps while the guards hold in every row, and then single ones that ask.
  void steps_until(int axis, const AxisRange& range, const LiveEnds& ends, const RegisterTile& tile, const Body& body) {
    RegisterTile inside = tile;
    for (const IndexExpr& guard : ends.guards) inside.known_guards[guard] = true;
    const IndexExpr sure = scope_.name(min(range.extent, max(ends.all_rows - range.start, 0)));
    const IndexExpr done = whole_steps(axis, range.start, sure, inside, body);
    single_steps(axis, {range.start + done, range.extent - done}, range, tile, body);
  }

  Scope& scope_;
  Builder& builder_;
  const Group& group_;
  const Member& member_;
  const Stage& stage_;
  const Nest& nest_;
  const Loops& loops_;
  const Dependence dependence_;
  const std::vector<AxisRange> ranges_;
  const Indices conditions_;
  const Vec streams_;  ///< Whether results bypass the caches. Absent if they never do.
  Accumulators* accumulators_ = nullptr;
};

}  // namespace

void emit_nest(Scope& scope, const Group& group, const Member& member) {
  Builder& builder = scope.builder;
  const auto emit = [&](const Member& version, Vec streams) { NestEmitter(scope, group, version, streams).run(); };
  const Vec streams = scope.holds(member.loops.streams);
  if (builder.known(streams) == 0) return emit(member, {});
  if (!member.loops.has_streaming_version) return emit(member, streams);

  // That version waits for memory, so it can be small.
  Member small = member;
  small.nest.unroll[small.nest.vector_axis] = 1;
  builder.branch(streams, [&] { emit(small, builder.literal(Type::boolean, 1)); }, [&] { emit(member, {}); });
}

}  // namespace sinter::codegen
