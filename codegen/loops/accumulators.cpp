#include "sinter/codegen/loops/accumulators.h"

#include <algorithm>
#include <bit>

#include "sinter/codegen/loops/shuffles.h"

namespace sinter::codegen {
namespace {

/// Whether `value` takes over from `best`. A NaN beats any number and is then never beaten.
Vec beats(Op op, Vec value, Vec best) {
  const Vec no_better = op == Op::argmax ? value <= best : best <= value;
  return is_float(best.type()) ? ~no_better & equal(best, best) : ~no_better;
}

}  // namespace

Accumulators::Accumulators(Scope& scope, const Member& member, const Dependence& dependence,
                           const RegisterTile& tile, std::optional<Type> totals)
    : scope_(scope),
      builder_(scope.builder),
      member_(member),
      stage_(member.stage),
      dependence_(dependence),
      tile_(tile),
      is_horizontal_(tile.vector_axis >= member.stage.rank),
      total_type_(totals) {
  if (totals) has_totals_ = builder_.variable(builder_.literal(Type::boolean, 0));
  if (is_horizontal_) tile_.axes[tile_.vector_axis].copies = member.nest.unroll[tile_.vector_axis];
  const auto is_narrow = [&](const Accumulator& accumulator) {
    if (!finds_position(accumulator.op)) return true;
    const Expr& position = stage_.exprs[accumulator.extra];
    return position.kind == Expr::Kind::index && size_of(stage_.exprs[accumulator.value].type) < 8 &&
           provably_less(position.index, std::numeric_limits<std::int32_t>::max());
  };
  if (std::ranges::all_of(stage_.accumulators, is_narrow)) winner_type_ = Type::i32;

  TileValues first_states(scope, member, dependence, tile);
  for (int k = 0; k < std::ssize(stage_.accumulators); ++k) {
    const Accumulator& accumulator = stage_.accumulators[k];
    for (const Point& point :
         points_of(tile_, dependence.accumulators[k] | (is_horizontal_ ? bit(tile.vector_axis) : 0))) {
      const Vec initial =
          accumulator.op == Op::scan ? first_states.get(accumulator.extra, point) : identity(k);
      Registers& registers = registers_[{k, point}];
      registers.value = builder_.variable(builder_.splat(initial, tile.lanes));
      if (finds_position(accumulator.op)) {
        registers.winner = builder_.variable(builder_.integer(0, winner_type_, tile.lanes));
      }
      if (totals && accumulator.op == Op::sum && is_float(initial.type())) {
        registers.total = total_bytes_;
        total_bytes_ += std::int64_t{tile.lanes} * size_of(std::max(*totals, initial.type()));
      }
    }
  }
}

Accumulators::Key Accumulators::key_of(int accumulator, const Point& point) const {
  return {accumulator, project(point, dependence_.accumulators[accumulator] |
                                          (is_horizontal_ ? bit(tile_.vector_axis) : 0))};
}

Vec Accumulators::identity(int accumulator) {
  const Type type = stage_.exprs[stage_.accumulators[accumulator].value].type;
  return builder_.literal(type, identity_bits(stage_.accumulators[accumulator].op, type), tile_.lanes);
}

Accumulators::Partial Accumulators::advance(int k, TileValues& values, const Point& point) {
  const Accumulator& accumulator = stage_.accumulators[k];
  if (accumulator.op == Op::scan) return {values.get(accumulator.value, point)};
  const Registers& registers = registers_.at(key_of(k, point));
  const Vec old = builder_.get(registers.value);
  Vec counts =
      both(values.holds(accumulator.guards, point), is_horizontal_ ? values.live_lanes(point) : Vec());
  if (accumulator.condition >= 0) counts = both(counts, values.get(accumulator.condition, point));

  if (finds_position(accumulator.op)) {
    const Vec value = values.get(accumulator.value, point);
    const Vec wins = both(counts, beats(accumulator.op, value, old));
    // The best value does not wait for the comparison, which would make a long chain from step to step.
    const Vec best = combine(accumulator.op == Op::argmax ? Op::max : Op::min, old, value);
    return {
        counts ? select(counts, best, old) : best,
        select(wins, values.get_as(winner_type_, accumulator.extra, point), builder_.get(registers.winner))};
  }
  const int dot_axis = member_.nest.dot_axis;
  const bool by_dot = dot_axis >= 0 && dot_axis != kFoldVariable &&
                      values.tile().axes[dot_axis].copies == member_.nest.dot_group;
  if (by_dot && point[dot_axis] > 0) return {old};
  const Vec next = values.accumulate(accumulator.op, old, accumulator.value, point, by_dot);
  return {counts ? select(counts, next, old) : next};
}

void Accumulators::step(const RegisterTile& tile) {
  TileValues values(scope_, member_, dependence_, tile, [&](const Expr& state, const Point& point) {
    return builder_.get(registers_.at(key_of(state.accumulator, point)).value);
  });
  // Lanes and vectors along a serial vector axis have registers of their own; other steps follow one another.
  const VariableSet in_turn = stage_.serial_axes() & ~(is_horizontal_ ? bit(tile.vector_axis) : 0);
  for (const Point& turn : points_of(tile, in_turn)) {
    for (Point point : points_of(tile, (bit(stage_.axes()) - 1) & ~in_turn)) {
      std::ranges::transform(point, turn, point.begin(), std::plus<>());
      // A scan's states all change at once.
      std::vector<std::pair<const Registers*, Partial>> changes;
      for (int k = 0; k < std::ssize(stage_.accumulators); ++k) {
        const Key key = key_of(k, point);
        if (key.second == project(point, ~in_turn)) {
          changes.emplace_back(&registers_.at(key), advance(k, values, point));
        }
      }
      for (const auto& [registers, next] : changes) {
        builder_.set(registers->value, builder_.splat(next.value, tile.lanes));
        if (next.winner) builder_.set(registers->winner, builder_.splat(next.winner, tile.lanes));
      }
    }
  }
  values.store(/*each_step=*/true);
}

void Accumulators::for_each_total(const std::function<void(const Key&, Variable, Type, Address)>& visit) {
  builder_.forget_loads();
  for (const auto& [key, registers] : registers_) {
    if (!registers.total) continue;
    const Type type = std::max(total_type_.value(), identity(key.first).type());
    visit(key, registers.value, type,
          {scope_.spare_scratch(total_bytes_), builder_.integer(*registers.total / size_of(type))});
  }
}

void Accumulators::end_block() {
  if (total_bytes_ == 0) return;
  const Vec has_totals = builder_.get(has_totals_);
  for_each_total([&](const Key& key, Variable sum, Type type, Address total) {
    const Vec before = select(has_totals, builder_.load(type, tile_.lanes, total), 0);
    builder_.store(before + builder_.cast(builder_.get(sum), type), total);
    builder_.set(sum, identity(key.first));
  });
  builder_.set(has_totals_, builder_.literal(Type::boolean, 1));
}

Accumulators::Partial Accumulators::merge(int accumulator, const Partial& a, const Partial& b) const {
  const Op op = stage_.accumulators[accumulator].op;
  if (!finds_position(op)) return {combine(op, a.value, b.value)};
  const Vec takes_b = beats(op, b.value, a.value) | (~beats(op, a.value, b.value) & (b.winner < a.winner));
  return {select(takes_b, b.value, a.value), select(takes_b, b.winner, a.winner)};
}

/// One vector for a point of the parallel axes.
Accumulators::Partial Accumulators::result(int accumulator, Point point) {
  std::vector<Partial> partials;
  for (int copy = 0; copy < (is_horizontal_ ? tile_.axes[tile_.vector_axis].copies : 1); ++copy) {
    if (is_horizontal_) point[tile_.vector_axis] = static_cast<std::uint8_t>(copy);
    const Registers& registers = registers_.at(key_of(accumulator, point));
    partials.push_back(
        {builder_.get(registers.value), registers.winner.id < 0 ? Vec() : builder_.get(registers.winner)});
  }
  for (std::size_t k = 0; k + 1 < partials.size(); k += 2) {
    partials.push_back(merge(accumulator, partials[k], partials[k + 1]));
  }
  return partials.back();
}

/// Reduces the lanes of several rows together: each round pairs the vectors and halves each row's lanes.
Accumulators::Partial Accumulators::across_lanes(int accumulator, const Point& point, int rows) {
  const int result_axis = member_.nest.result_axis;
  std::vector<Partial> vectors;
  for (int row = 0; row < rows; ++row) {
    Point at = point;
    if (result_axis >= 0) {
      at[result_axis] = static_cast<std::uint8_t>(std::min(row, tile_.axes[result_axis].copies - 1));
    }
    vectors.push_back(result(accumulator, at));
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

void Accumulators::finish(Vec streams) {
  if (total_bytes_ > 0) {
    builder_.branch(builder_.get(has_totals_), [&] {
      for_each_total([&](const Key&, Variable sum, Type type, Address total) {
        const Vec last = builder_.get(sum);
        builder_.set(sum, builder_.cast(builder_.load(type, tile_.lanes, total), last.type()) + last);
      });
    });
  }
  RegisterTile results = tile_;
  if (is_horizontal_) {
    const int axis = member_.nest.result_axis;
    const int rows = axis < 0 ? 1 : std::exchange(results.axes[axis].copies, 1);
    results.vector_axis = rows > 1 ? axis : -1;
    results.lanes = static_cast<int>(std::bit_ceil(static_cast<unsigned>(rows)));
    results.active = rows < results.lanes ? std::optional<IndexExpr>(rows) : std::nullopt;
  }
  TileValues(scope_, member_, dependence_, results, [&](const Expr& state, const Point& point) {
    const Partial partial = is_horizontal_ ? across_lanes(state.accumulator, point, results.lanes)
                                           : result(state.accumulator, point);
    return state.kind == Expr::Kind::state ? partial.value : builder_.cast(partial.winner, Type::i64);
  }).store(/*each_step=*/false, streams);
}

}  // namespace sinter::codegen
