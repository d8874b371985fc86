#include "sinter/codegen/loops/emit_nest.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "sinter/codegen/loops/accumulators.h"
#include "sinter/codegen/loops/axis_range.h"
#include "sinter/codegen/stage/copier.h"

namespace sinter::codegen {
namespace {

/// Adding this many equal floats one by one is still right to 1e-5.
constexpr std::int64_t kSumBlock = 256;
/// A contraction has too many sums to keep their totals in registers, so it does without for longer.
constexpr std::int64_t kContractionSumBlock = 1024;
/// Beyond this many blocks, their totals need f64.
constexpr std::int64_t kNarrowBlocks = 64;
/// Work up to about 50 microseconds needs no poll of its own.
constexpr double kUnpolledCycles = 200'000;
constexpr double kTypicalTaskCycles = 8'000;
constexpr std::int64_t kPolledBlock = 2048;
/// Peeling a vector to align the stores pays for rows of this many bytes.
constexpr double kAlignedRowBytes = 1024;

using Body = std::function<void(const RegisterTile&)>;

/// Whether the results are too large to be in the cache when they are next read.
Vec results_are_large(Scope& scope, const Member& member) {
  const Stage& stage = member.stage;
  const int axis = member.nest.vector_axis;
  if (axis < 0 || axis >= stage.rank || stage.is_sequential() || Dependence(stage).of(stage.extents) != 0) {
    return scope.builder.literal(Type::boolean, 0);
  }
  IndexExpr bytes = 0;
  for (const Store& store : stage.stores) {
    if (can_stream(store, stage, scope.pipeline)) {
      bytes += product(std::span(stage.extents).first(stage.rank)) *
               size_of(scope.pipeline.buffers[store.access.buffer].type);
    }
  }
  return scope.holds(bytes - scope.builder.target().l3_bytes * 5 / 8);
}

class NestEmitter {
 public:
  NestEmitter(Scope& scope, const Group& group, const Member& member, Vec streams)
      : scope_(scope),
        builder_(scope.builder),
        member_(member),
        stage_(member.stage),
        nest_(member.nest),
        dependence_(member.stage),
        ranges_(ranges_in_tile(group, member)),
        is_alone_(group.members.size() == 1),
        cycles_per_point_(cycles_per_point(stage_) * 64 / builder_.target().vector_bytes),
        streams_(streams) {}

  void run() {
    double points = 1;
    for (const AxisRange& range : ranges_) points *= upper_bound(range.extent);
    // Tiles that cut every axis are sized to be brief, even where their sizes are formulas.
    if (member_.tiled_axes() == bit(stage_.axes()) - 1 && is_alone_) {
      points = std::min(points, kTypicalTaskCycles / cycles_per_point_);
    }
    polls_ = !(points * cycles_per_point_ <= kUnpolledCycles);
    if (!polls_) builder_.poll(builder_.integer(std::llround(points * cycles_per_point_)));
    plan_blocks();
    parallel_loops(0, {.axes = {stage_.extents.size(), RegisterTile::Axis()},
                       .vector_axis = nest_.vector_axis,
                       .lanes = nest_.lanes});
  }

 private:
  static double upper_bound(const IndexExpr& value) {
    const auto bound = constant_upper_bound(value);
    return bound ? static_cast<double>(*bound) : INFINITY;
  }

  /// Finds the serial axis whose loop runs in blocks, so that sums stay accurate and aborts are prompt.
  void plan_blocks() {
    const bool sums = std::ranges::any_of(stage_.accumulators, [&](const Accumulator& accumulator) {
      return accumulator.op == Op::sum && is_float(stage_.exprs[accumulator.value].type);
    });
    const auto terms_along = [&](int axis) {
      return std::ceil(upper_bound(ranges_[axis].extent) /
                       (axis == nest_.vector_axis || axis == nest_.dot_axis ? nest_.step(axis) : 1));
    };
    double terms = 1;
    for (int axis = stage_.rank; axis < stage_.axes(); ++axis) terms *= terms_along(axis);
    const std::int64_t block = sums ? kSumBlock : kPolledBlock;
    if (terms <= static_cast<double>(sums && nest_.is_contraction ? kContractionSumBlock : block) ||
        (!sums && !polls_)) {
      return;
    }

    double inner = 1;
    for (block_axis_ = stage_.axes() - 1; block_axis_ > stage_.rank; --block_axis_) {
      if (inner * terms_along(block_axis_) > static_cast<double>(block) * 1.5) break;
      inner *= terms_along(block_axis_);
    }
    const bool steps_add_up = block_axis_ != nest_.vector_axis && block_axis_ != nest_.dot_axis;
    block_steps_ = std::max<std::int64_t>(
        1, block / std::llround(std::max(inner, 1.0) * (steps_add_up ? nest_.unroll[block_axis_] : 1)));
    if (sums) totals_ = terms <= kSumBlock * kNarrowBlocks ? Type::f32 : Type::f64;
  }

  /// The range of an axis whose extent may depend on the loops around it.
  AxisRange range_of(int axis, const RegisterTile& tile) const {
    AxisRange range = ranges_[axis];
    if (dependence_.of(stage_.extents[axis]) == 0) return range;
    Indices starts;
    for (const RegisterTile::Axis& outer : tile.axes) starts.push_back(outer.start);
    range.extent = replace_axes(range.extent, starts);
    return range;
  }

  /// Parts multiply from axis to axis, so only two axes get them.
  std::vector<AxisRange> parts_of(const AxisRange& range, int axis) {
    if (std::popcount(split_axes_ & ~bit(axis)) >= 2) return {range};
    std::vector<AxisRange> parts = split_at_guards(range, axis, member_);
    if (parts.size() > 1) split_axes_ |= bit(axis);
    return parts;
  }

  void parallel_loops(int axis, RegisterTile tile) {
    if (axis == stage_.rank) return register_tile(tile);
    AxisRange range = range_of(axis, tile);
    if (const auto ends = live_ends(stage_, axis, tile)) {
      // Elements that nothing reads may be computed all the same, which saves masks.
      const int grain =
          nest_.unroll[axis] % 2 == 0 && nest_.unroll[axis] > 2 ? nest_.step(axis) / 2 : nest_.step(axis);
      range.extent =
          min(range.extent, scope_.name(ceil_div(max(ends->any_row - range.start, 0), grain)) * grain);
      if (!range.lengths.empty()) range.lengths.insert({0, grain, nest_.step(axis)});
    }
    const Body inner = [&](const RegisterTile& placed) { parallel_loops(axis + 1, placed); };
    for (AxisRange& part : parts_of(range, axis)) {
      RegisterTile in_part = tile;
      in_part.known_guards.merge(part.known_guards);
      if (axis + 1 == stage_.rank && axis == nest_.vector_axis && streams_ && !stage_.reduces()) {
        align_stores(axis, part, in_part, inner);
      }
      const IndexExpr extent = scope_.name(part.extent);
      const IndexExpr done = whole_steps(axis, part.start, extent, in_part, inner);
      remainder(axis, {part.start + done, extent - done, part.lengths}, in_part, inner);
    }
  }

  /// Peels the places before the first aligned vector off a long row.
  void align_stores(int axis, AxisRange& range, RegisterTile tile, const Body& body) {
    const Pipeline& pipeline = scope_.pipeline;
    const Access& streamed = std::ranges::find_if(stage_.stores, [&](const Store& store) {
                               return can_stream(store, stage_, pipeline);
                             })->access;
    const int bytes = size_of(pipeline.buffers[streamed.buffer].type);
    const IndexExpr offset = pipeline.offset(streamed);
    if (slope(offset, axis) != 1 || pipeline.estimate(range.extent) * bytes < kAlignedRowBytes) return;
    Indices starts;
    tile.axes[axis] = {range.start};
    for (const RegisterTile::Axis& outer : tile.axes) starts.push_back(outer.start);
    const Vec address =
        scope_.address_of(streamed.buffer) + scope_.lower(replace_axes(offset, starts) * bytes);
    const Vec gap = (-address >> std::countr_zero(static_cast<unsigned>(bytes))) & (nest_.lanes - 1);
    const Vec head = select(streams_, compute(Op::minimum, {gap, scope_.lower(range.extent)}), 0);
    tile.active = scope_.name(head, nest_.lanes);
    builder_.branch(0 < head, [&] { body(tile); });
    range = {range.start + *tile.active, range.extent - *tile.active};
  }

  /// Runs the whole register tiles of an axis, and returns the places that they cover.
  IndexExpr whole_steps(int axis, const IndexExpr& start, const IndexExpr& extent, RegisterTile tile,
                        const Body& body) {
    const int step = nest_.step(axis);
    const IndexExpr count = scope_.name(floor_div(extent, step));
    const auto steps_from = [&](const IndexExpr& first, const IndexExpr& how_many) {
      builder_.loop(scope_.lower(how_many), [&](Vec index) {
        tile.axes[axis] = {start + (first + scope_.name(index, constant_upper_bound(how_many))) * step,
                           nest_.unroll[axis]};
        body(tile);
      });
    };
    const bool is_innermost_map = polls_ && !stage_.reduces() && axis + 1 == stage_.rank;
    if (axis != block_axis_ && !is_innermost_map) {
      steps_from(0, count);
      return count * step;
    }

    const std::int64_t block = is_innermost_map ? kPolledBlock : block_steps_;
    const IndexExpr blocks = max(ceil_div(count, block), 1);
    builder_.loop(scope_.lower(blocks), [&](Vec index) {
      const IndexExpr first = scope_.name(index, constant_upper_bound(blocks)) * block;
      const IndexExpr how_many = scope_.name(min(block, count - first));
      steps_from(first, how_many);
      const auto between_blocks = [&] {
        if (accumulators_ != nullptr) accumulators_->end_block();
        poll(tile, axis, how_many * step);
      };
      // After the last block of the only serial loop, the sums are finished instead.
      if (axis != stage_.rank || split_axes_ != 0) return between_blocks();
      builder_.branch(scope_.holds(count - first - block - 1), between_blocks);
    });
    return count * step;
  }

  /// Pays for `places` along an axis, and the loops inside it.
  void poll(const RegisterTile& tile, int axis, const IndexExpr& places) {
    if (!polls_ || places == 0) return;
    double cycles = cycles_per_point_;
    for (int other = 0; other < stage_.axes(); ++other) {
      if (other != axis) {
        cycles *= other < axis ? tile.span(other) : std::min(upper_bound(ranges_[other].extent), 1024.0);
      }
    }
    // Even a loop without whole steps has a remainder to pay for.
    const int extra = axis < stage_.axes() ? nest_.step(axis) : 0;
    builder_.poll(scope_.lower((places + extra) * static_cast<std::int64_t>(std::ceil(cycles))));
  }

  /// The places after the whole steps, fewer than one step's.
  void remainder(int axis, const AxisRange& rest, RegisterTile tile, const Body& body) {
    const int step = nest_.step(axis);
    const int unit = axis == nest_.vector_axis ? nest_.lanes : 1;
    if (step == 1) return;
    const Vec left = scope_.lower(rest.extent);
    const auto exactly = [&](const IndexExpr& start, std::int64_t places) {
      tile.axes[axis] = {start, static_cast<int>((places + unit - 1) / unit)};
      if (axis == nest_.vector_axis) {
        tile.active = places % unit != 0 ? std::optional<IndexExpr>(places) : std::nullopt;
      }
      body(tile);
    };

    if (!rest.lengths.empty()) {
      std::set<std::int64_t> remainders;
      for (const std::int64_t length : rest.lengths) remainders.insert(length % step);
      for (const std::int64_t places : remainders) {
        if (places > 0) builder_.branch(equal(left, places), [&] { exactly(rest.start, places); });
      }
    } else if (nest_.is_contraction && unit == 1 && axis < stage_.rank) {
      // Each pass rereads the shared operand, so rows go in pairs.
      const IndexExpr pairs = scope_.name(floor_div(scope_.name(rest.extent), 2));
      if (step > 2) {
        builder_.loop(scope_.lower(pairs), [&](Vec pair) { exactly(rest.start + scope_.name(pair) * 2, 2); });
      }
      builder_.branch(not_equal(left & 1, 0), [&] { exactly(rest.start + pairs * 2, 1); });
    } else {
      single_steps(axis, rest, tile, body);
    }
  }

  /// One place at a time, or one masked vector.
  void single_steps(int axis, const AxisRange& range, RegisterTile tile, const Body& body) {
    const int unit = axis == nest_.vector_axis ? nest_.lanes : 1;
    builder_.loop(scope_.lower(ceil_div(scope_.name(range.extent), unit)), [&](Vec index) {
      const IndexExpr done = scope_.name(index) * unit;
      tile.axes[axis] = {range.start + done};
      if (axis == nest_.vector_axis) tile.active = scope_.name(min(range.extent - done, unit));
      body(tile);
    });
  }

  void register_tile(const RegisterTile& tile) {
    if (!stage_.reduces()) {
      return TileValues(scope_, member_, dependence_, tile).store(/*each_step=*/false, streams_);
    }
    const IndexExpr steps = stage_.rank < stage_.axes() ? range_of(stage_.rank, tile).extent : 1;
    poll(tile, stage_.rank,
         block_axis_ < 0             ? steps
         : block_axis_ > stage_.rank ? 0
                                     : min(steps, block_steps_ * nest_.step(block_axis_)));
    Accumulators accumulators(scope_, member_, dependence_, tile, totals_);
    accumulators_ = &accumulators;
    serial_loops(stage_.rank, tile);
    accumulators_ = nullptr;
    accumulators.finish(streams_);
  }

  void serial_loops(int axis, const RegisterTile& tile) {
    if (axis == stage_.axes()) return accumulators_->step(tile);
    const Body inner = [&](const RegisterTile& placed) { serial_loops(axis + 1, placed); };
    const auto ends = live_ends(stage_, axis, tile);
    for (AxisRange& part : parts_of(range_of(axis, tile), axis)) {
      RegisterTile in_part = tile;
      in_part.known_guards.merge(part.known_guards);
      const auto up_to = [&](const IndexExpr& end) {
        return scope_.name(min(part.extent, max(end - part.start, 0)));
      };
      if (ends) {
        RegisterTile inside = in_part;
        for (const IndexExpr& guard : ends->guards) inside.known_guards[guard] = true;
        const IndexExpr done = whole_steps(axis, part.start, up_to(ends->all_rows), inside, inner);
        single_steps(axis, {part.start + done, up_to(ends->any_row) - done}, in_part, inner);
      } else {
        const IndexExpr extent = scope_.name(part.extent);
        const IndexExpr done = whole_steps(axis, part.start, extent, in_part, inner);
        remainder(axis, {part.start + done, extent - done, part.lengths}, in_part, inner);
      }
    }
  }

  Scope& scope_;
  Builder& builder_;
  const Member& member_;
  const Stage& stage_;
  const Nest& nest_;
  const Dependence dependence_;
  const std::vector<AxisRange> ranges_;
  const bool is_alone_;
  const double cycles_per_point_;
  const Vec streams_;  ///< Whether results bypass the caches. Absent if they never do.

  bool polls_ = false;
  int block_axis_ = -1;
  std::int64_t block_steps_ = 0;
  std::optional<Type> totals_;
  VariableSet split_axes_ = 0;
  Accumulators* accumulators_ = nullptr;
};

}  // namespace

void emit_nest(Scope& scope, const Group& group, const Member& member) {
  Builder& builder = scope.builder;
  const auto emit = [&](const Member& version, Vec streams) {
    NestEmitter(scope, group, version, streams).run();
  };
  const Vec streams = results_are_large(scope, member);
  // A reduction has too many stores to emit them twice on the chance.
  if (builder.known(streams).value_or(member.stage.reduces() ? 0 : 1) == 0) return emit(member, {});
  const auto unrolled_axes = std::ranges::count_if(member.nest.unroll, [](int copies) { return copies > 1; });
  if (builder.known(streams) || member.stage.rank == 1 || unrolled_axes > 1) return emit(member, streams);

  // Short rows would pay for asking in each of them. The second version waits for memory, so it can be small.
  Member small = member;
  small.nest.unroll[small.nest.vector_axis] = 1;
  builder.branch(streams, [&] { emit(small, builder.literal(Type::boolean, 1)); }, [&] { emit(member, {}); });
}

}  // namespace sinter::codegen
