#include "sinter/codegen/loops/accumulators.h"

#include <algorithm>
#include <bit>

#include "sinter/codegen/loops/shuffles.h"
#include "sinter/codegen/stage/blocking.h"

namespace sinter::codegen {
namespace {

/// The spare scratch starts with room to turn a ring in: its vectors and one more.
constexpr std::int64_t kRingBytes = 512;
/// No sum has more than 2^48 blocks.
constexpr int kDeepestTree = 48;

/// Whether `value` takes over from `best`. A NaN beats any number and is then never beaten.
Vec beats(Op op, Vec value, Vec best) {
  const Vec no_better = op == Op::argmax ? value <= best : best <= value;
  return is_float(best.type()) ? ~no_better & equal(best, best) : ~no_better;
}

RegisterTile tile_of_results(RegisterTile tile, const Stage& stage, const Nest& nest) {
  if (tile.vector_axis < stage.rank) return tile;
  const int rows = nest.result_axis < 0 ? 1 : std::exchange(tile.axes[nest.result_axis].copies, 1);
  tile.vector_axis = rows > 1 ? nest.result_axis : -1;
  tile.lanes = static_cast<int>(std::bit_ceil(static_cast<unsigned>(rows)));
  tile.active = rows < tile.lanes ? std::optional<IndexExpr>(rows) : std::nullopt;
  return tile;
}

/// The narrowest type that holds every position, and is no narrower than the values, whose masks it shares.
Type winner_type_of(const Stage& stage) {
  int bytes = 1;
  for (const Accumulator& accumulator : stage.accumulators) {
    if (!finds_position(accumulator.op)) continue;
    const Expr& position = stage.exprs[accumulator.extra];
    const std::int64_t last =
        position.kind == Expr::Kind::index ? constant_upper_bound(position.index).value_or(INT64_MAX) : INT64_MAX;
    bytes = std::max(bytes, size_of(stage.exprs[accumulator.value].type));
    while (bytes < 8 && last >> (8 * bytes - 1) != 0) bytes *= 2;
  }
  return std::array{Type::i8, Type::i16, Type::i32, Type::i64}[std::countr_zero(static_cast<unsigned>(bytes))];
}

}  // namespace

Accumulators::Accumulators(Scope& scope, const Member& member, const Dependence& dependence,
                           const RegisterTile& tile)
    : scope_(scope),
      builder_(scope.builder),
      member_(member),
      stage_(member.stage),
      dependence_(dependence),
      tile_(tile),
      is_horizontal_(tile.vector_axis >= member.stage.rank),
      results_(tile_of_results(tile, member.stage, member.nest)),
      winner_type_(winner_type_of(member.stage)) {
  TileValues first_states(scope, member, dependence, tile);
  for (int k = 0; k < std::ssize(stage_.accumulators); ++k) {
    const Accumulator& accumulator = stage_.accumulators[k];
    for (const Point& point : points_of(tile, dependence.accumulators[k])) {
      const Vec initial = accumulator.op == Op::scan ? first_states.get(accumulator.extra, point) : identity(k);
      for (Registers& registers : rings_[{k, point}] = Ring(member.nest.partial_sums)) {
        registers.value = builder_.variable(builder_.splat(initial, tile.lanes));
        if (finds_position(accumulator.op)) {
          registers.winner = builder_.variable(builder_.integer(0, winner_type_, tile.lanes));
        }
      }
    }
    for (const Point& point : points_of(results_, dependence.accumulators[k])) {
      if (is_ordered(k)) ordered_results_.emplace_back(k, point);
    }
  }
  if (member.loops.block_axis < 0 || ordered_results_.empty()) return;
  const Shape extents = stage_.usual_extents();
  const auto terms = padded_terms(std::span(extents).subspan(stage_.rank));
  const auto blocks = static_cast<std::uint64_t>(terms.value_or(0) / blocking_of(stage_, builder_.target()).block);
  blocks_.emplace(scope, terms ? static_cast<int>(std::bit_width(blocks)) : kDeepestTree, kRingBytes);
}

bool Accumulators::is_ordered(int accumulator) const {
  return stage_.accumulators[accumulator].order.kind != Order::Kind::any;
}

bool Accumulators::is_in_lanes(int accumulator) const {
  return stage_.accumulators[accumulator].order.kind == Order::Kind::in_lanes;
}

Accumulators::Ring& Accumulators::ring_of(int accumulator, const Point& point) {
  return rings_.at({accumulator, project(point, dependence_.accumulators[accumulator])});
}

Vec Accumulators::identity(int accumulator) {
  const Type type = stage_.exprs[stage_.accumulators[accumulator].value].type;
  return builder_.literal(type, identity_bits(stage_.accumulators[accumulator].op, type), tile_.lanes);
}

Vec Accumulators::read(int accumulator, const Registers& registers) {
  const Vec value = builder_.get(registers.value);
  return is_in_lanes(accumulator) && value == identity(accumulator) ? Vec() : value;
}

Accumulators::Partial Accumulators::advance(int k, const Registers& registers, TileValues& values,
                                            const Point& point) {
  const Accumulator& accumulator = stage_.accumulators[k];
  if (accumulator.op == Op::scan) return {values.get(accumulator.value, point)};
  const Vec old = builder_.get(registers.value);
  Vec counts =
      both(values.holds(accumulator.guards, point), is_horizontal_ ? values.live_lanes(point) : Vec());
  if (accumulator.condition >= 0) counts = both(counts, values.get(accumulator.condition, point));

  if (finds_position(accumulator.op)) {
    const Vec value = values.get(accumulator.value, point);
    const Vec wins = both(counts, beats(accumulator.op, value, old));
    // The best value does not wait for the comparison, which would make a long chain from step to step.
    const Vec best = combine(accumulator.op, old, value);
    return {
        counts ? select(counts, best, old) : best,
        select(wins, values.get_as(winner_type_, accumulator.extra, point), builder_.get(registers.winner))};
  }
  const int dot_axis = member_.nest.dot_axis;
  const bool by_dot = dot_axis >= 0 && dot_axis != kFoldVariable &&
                      values.tile().axes[dot_axis].copies == member_.nest.dot_group;
  if (by_dot) return {point[dot_axis] > 0 ? old : values.accumulate_dot(old, accumulator.value, point)};
  const Vec next = values.accumulate(accumulator.op, accumulator.order, read(k, registers), accumulator.value, point);
  return {counts ? select(counts, next, old) : next};
}

void Accumulators::step(const RegisterTile& tile) {
  TileValues values(scope_, member_, dependence_, tile, [&](const Expr& state, const Point& point) {
    return builder_.get(ring_of(state.accumulator, point)[0].value);
  });
  const int last = stage_.axes() - 1;
  const int slots = member_.nest.partial_sums;
  for (const Point& turn : points_of(tile, stage_.serial_axes())) {
    for (Point point : points_of(tile, stage_.parallel_axes())) {
      const Point result = point;
      std::ranges::transform(point, turn, point.begin(), std::plus<>());
      // A scan's states all change at once.
      std::vector<std::pair<const Registers*, Partial>> changes;
      for (int k = 0; k < std::ssize(stage_.accumulators); ++k) {
        if (project(result, dependence_.accumulators[k]) != result) continue;
        const Registers& registers = ring_of(k, result)[slots > 1 ? turn[last] % slots : 0];
        changes.emplace_back(&registers, advance(k, registers, values, point));
      }
      for (const auto& [registers, next] : changes) {
        builder_.set(registers->value, builder_.splat(next.value, tile.lanes));
        if (next.winner) builder_.set(registers->winner, builder_.splat(next.winner, tile.lanes));
      }
    }
  }
  if (slots > 1) turn(tile.axes[last].copies % slots);
  values.store(/*each_step=*/true);
}

void Accumulators::turn(int registers) {
  for (const auto& [key, ring] : rings_) {
    if (registers == 0 || !is_in_lanes(key.first)) continue;
    std::vector<Vec> values;
    for (const Registers& each : ring) values.push_back(builder_.get(each.value));
    for (std::size_t k = 0; k < ring.size(); ++k) builder_.set(ring[k].value, values[(k + registers) % ring.size()]);
  }
}

void Accumulators::reclaim_lanes(const IndexExpr& idle) {
  for (const auto& [key, ring] : rings_) {
    if (idle == 0 || !is_in_lanes(key.first)) continue;
    const Vec line = scope_.spare_scratch(kRingBytes);
    const auto at = [&](std::size_t k, const IndexExpr& back = 0) {
      return Address{line, scope_.lower(static_cast<int>(k) * tile_.lanes - back)};
    };
    builder_.store(builder_.get(ring.back().value), at(0));
    for (std::size_t k = 0; k < ring.size(); ++k) builder_.store(builder_.get(ring[k].value), at(k + 1));
    builder_.forget_loads();
    for (std::size_t k = 0; k < ring.size(); ++k) {
      builder_.set(ring[k].value, builder_.load(identity(key.first).type(), tile_.lanes, at(k + 1, idle)));
    }
  }
}

Accumulators::Partial Accumulators::merge(int accumulator, const Partial& a, const Partial& b) const {
  const Op op = stage_.accumulators[accumulator].op;
  if (!finds_position(op)) return {combine(op, a.value, b.value)};
  const Vec takes_b = beats(op, b.value, a.value) | (~beats(op, a.value, b.value) & (b.winner < a.winner));
  return {select(takes_b, b.value, a.value), select(takes_b, b.winner, a.winner)};
}

/// One vector for a point of the parallel axes.
Accumulators::Partial Accumulators::around_ring(int accumulator, const Point& point) {
  std::vector<Partial> partials;
  for (const Registers& registers : ring_of(accumulator, point)) {
    partials.push_back({read(accumulator, registers), registers.winner.id < 0 ? Vec() : builder_.get(registers.winner)});
  }
  while (partials.size() > 1) {
    const std::size_t half = (partials.size() + 1) / 2;
    for (std::size_t k = half; k < partials.size(); ++k) {
      partials[k - half] = merge(accumulator, partials[k - half], partials[k]);
    }
    partials.resize(half);
  }
  return partials[0].value ? partials[0] : Partial{identity(accumulator)};
}

/// Reduces the lanes of several rows together: each round pairs the vectors and halves each row's lanes.
Accumulators::Partial Accumulators::across_lanes(int accumulator, const Point& point) {
  const int result_axis = member_.nest.result_axis;
  std::vector<Partial> vectors;
  for (int row = 0; row < results_.lanes; ++row) {
    Point at = point;
    if (result_axis >= 0) {
      at[result_axis] = static_cast<std::uint8_t>(std::min(row, tile_.axes[result_axis].copies - 1));
    }
    vectors.push_back(around_ring(accumulator, at));
  }
  for (int width = tile_.lanes / 2; width >= 1; width /= 2) {
    const std::size_t sources = std::min<std::size_t>(vectors.size(), 2);
    std::vector<Partial> halved;
    for (std::size_t k = 0; k < vectors.size(); k += sources) {
      const auto half = [&](Vec Partial::* part, int offset) {
        const std::array pair = {vectors[k].*part, vectors[k + sources - 1].*part};
        if (!pair[0]) return Vec();
        return pick_lanes(std::span(pair).first(sources), pair[0].lanes() * static_cast<int>(sources) / 2,
                          [&](int lane) { return lane / width * 2 * width + lane % width + offset; });
      };
      halved.push_back(merge(accumulator, {half(&Partial::value, 0), half(&Partial::winner, 0)},
                             {half(&Partial::value, width), half(&Partial::winner, width)}));
    }
    vectors = std::move(halved);
  }
  return vectors[0];
}

Accumulators::Partial Accumulators::result(int accumulator, const Point& point) {
  Partial total = is_horizontal_ ? across_lanes(accumulator, point) : around_ring(accumulator, point);
  if (is_in_lanes(accumulator)) total.value = without_negative_zero(stage_.accumulators[accumulator].op, total.value);
  return total;
}

BlockTotals::Totals Accumulators::block_totals() {
  BlockTotals::Totals totals;
  for (const auto& [k, point] : ordered_results_) totals.push_back({stage_.accumulators[k].op, result(k, point).value});
  return totals;
}

void Accumulators::enter_block(Vec block) {
  if (!blocks_) return;
  blocks_->enter(block, [&] {
    BlockTotals::Totals totals = block_totals();
    for (const auto& [key, ring] : rings_) {
      for (const Registers& registers : is_ordered(key.first) ? ring : Ring()) {
        builder_.set(registers.value, identity(key.first));
      }
    }
    return totals;
  });
}

void Accumulators::finish(Vec streams) {
  const BlockTotals::Totals totals = blocks_ ? blocks_->finish(block_totals()) : BlockTotals::Totals();
  TileValues(scope_, member_, dependence_, results_, [&](const Expr& state, const Point& point) {
    if (blocks_ && is_ordered(state.accumulator)) {
      return totals[std::ranges::find(ordered_results_, Key(state.accumulator, point)) - ordered_results_.begin()].value;
    }
    const Partial partial = result(state.accumulator, point);
    return state.kind == Expr::Kind::state ? partial.value : builder_.cast(partial.winner, Type::i64);
  }).store(/*each_step=*/false, streams);
}

}  // namespace sinter::codegen
