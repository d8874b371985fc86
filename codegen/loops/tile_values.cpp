#include "sinter/codegen/loops/tile_values.h"

#include <algorithm>
#include <bit>

#include "sinter/codegen/graph/op_table.h"
#include "sinter/codegen/loops/shuffles.h"
#include "sinter/codegen/schedule/plan_loops.h"
#include "sinter/codegen/stage/blocking.h"
#include "sinter/codegen/stage/cost.h"

namespace sinter::codegen {
namespace {

using Kind = Expr::Kind;

std::vector<Point> with_copies(const std::vector<Point>& points, int axis, int copies) {
  std::vector<Point> result;
  for (Point point : points) {
    for (point[axis] = 0; point[axis] < copies; ++point[axis]) result.push_back(point);
  }
  return result;
}

/// The points at each step of the fold that some of the indices are in, if any is.
std::vector<Point> with_fold_steps(const std::vector<Point>& points, const Indices& indices) {
  std::int64_t steps = 1;
  for (const IndexExpr& index : indices) {
    any_leaf(index, [&](const Atom& leaf) {
      if (is(leaf, VariableKind::fold)) steps = leaf.a.offset();
      return false;
    });
  }
  return with_copies(points, kFoldVariable, static_cast<int>(steps));
}

/// The value in the first lane that the mask sets.
Vec first_where(Vec mask, Vec value) {
  Builder& builder = *mask.builder;
  const int lanes = std::max(mask.lanes(), value.lanes());
  const auto lane = [&](Vec vector, int k) {
    return builder.shuffle(builder.splat(vector, lanes), {}, std::array{k});
  };
  Vec first = lane(value, lanes - 1);
  for (int k = lanes - 2; k >= 0; --k) first = select(lane(mask, k), lane(value, k), first);
  return first;
}

}  // namespace

std::vector<Point> points_of(const RegisterTile& tile, VariableSet axes) {
  std::vector<Point> points(1);
  const auto spread = [&](int axis) {
    if ((axes & bit(axis)) != 0) points = with_copies(points, axis, tile.axes[axis].copies);
  };
  for (int axis = 0; axis < std::ssize(tile.axes); ++axis) {
    if (axis != tile.vector_axis) spread(axis);
  }
  if (tile.vector_axis >= 0) spread(tile.vector_axis);
  return points;
}

Point project(Point point, VariableSet axes) {
  for (int axis = 0; axis <= kFoldVariable; ++axis) point[axis] = (axes & bit(axis)) != 0 ? point[axis] : 0;
  return point;
}

IndexExpr with_known(const IndexExpr& index, const std::map<IndexExpr, bool>& conditions) {
  if (conditions.empty()) return index;
  return decide_indicators(index, [&](const IndexExpr& condition) {
    const auto known = conditions.find(condition);
    return known == conditions.end() ? std::nullopt : std::optional(known->second);
  });
}

Vec combine(Op reduction, Vec accumulated, Vec value) {
  if (!accumulated || !value) return accumulated ? accumulated : value;
  return compute(info(reduction).combiner.value(), {accumulated, value});
}

Vec combine_halves(Op reduction, std::vector<Vec> partials) {
  for (std::size_t half = partials.size() / 2; half > 0; half /= 2) {
    for (std::size_t k = 0; k < half; ++k) partials[k] = combine(reduction, partials[k], partials[k + half]);
  }
  return partials[0];
}

Vec without_negative_zero(Op reduction, Vec total) { return reduction == Op::sum ? total + 0 : total; }

TileValues::TileValues(Scope& scope, const Member& member, const Dependence& dependence, RegisterTile tile,
                       StateLookup states)
    : scope_(scope),
      builder_(scope.builder),
      member_(member),
      stage_(member.stage),
      nest_(member.nest),
      dependence_(dependence),
      tile_(std::move(tile)),
      states_(std::move(states)) {}

IndexExpr TileValues::index_at(const IndexExpr& index, const Point& point) {
  return substitute(with_known(index, tile_.known_guards), [&](const Atom& leaf) -> std::optional<IndexExpr> {
    if (is(leaf, VariableKind::fold)) return point[kFoldVariable];
    if (is(leaf, VariableKind::axis)) {
      const int lanes = leaf.id == tile_.vector_axis ? tile_.lanes : 1;
      return tile_.axes[leaf.id].start + point[leaf.id] * lanes + lane_variable(lanes);
    }
    if (!is(leaf, VariableKind::position)) return std::nullopt;
    const Vec place = get(expr_of(leaf), point);
    if (!positions_.contains(place.id)) positions_[place.id] = scope_.name(place);
    return positions_[place.id];
  });
}

std::optional<IndexExpr> TileValues::active_at(const Point& point) const {
  if (!tile_.active) return std::nullopt;
  const IndexExpr left = *tile_.active - point[tile_.vector_axis] * tile_.lanes;
  return provably_at_most(tile_.lanes, left) ? std::nullopt : std::optional(left);
}

Vec TileValues::live_lanes(const Point& point) {
  const auto active = active_at(point);
  return active ? scope_.holds(*active - 1 - lane_variable(tile_.lanes)) : Vec();
}

Vec TileValues::holds(const Guards& guards, const Point& point) {
  Vec all;
  for (const IndexExpr& guard : guards) {
    const auto known = tile_.known_guards.find(with_known(guard, tile_.known_guards));
    const Vec one = known != tile_.known_guards.end() ? builder_.literal(Type::boolean, known->second ? 1 : 0)
                                                      : scope_.holds(index_at(guard, point));
    if (builder_.known(one) == 0) return one;
    if (!builder_.known(one)) all = both(all, one);
  }
  return all;
}

Place TileValues::place_of(const Access& access, const Guards& guards, const Point& point) {
  Indices indices;
  for (const IndexExpr& index : access.indices) indices.push_back(index_at(index, point));
  return {scope_.pipeline.buffers[access.buffer].offset(std::move(indices)), active_at(point),
          holds(guards, point)};
}

Vec TileValues::get(ExprId id, const Point& point) {
  const std::pair key(id, project(point, dependence_.exprs[id]));
  if (const auto found = values_.find(key); found != values_.end()) return found->second;
  const Vec value = evaluate(id, key.second);
  return values_[key] = value;
}

Vec TileValues::get_as(Type type, ExprId id, const Point& point) {
  const Expr& expr = stage_.exprs[id];
  return expr.kind == Kind::index ? scope_.lower(index_at(expr.index, point), type)
                                  : builder_.cast(get(id, point), type);
}

Vec TileValues::evaluate(ExprId id, const Point& point) {
  const Expr& expr = stage_.exprs[id];
  switch (expr.kind) {
    case Kind::literal:
      return builder_.literal(expr.type, expr.bits);
    case Kind::index:
      return get_as(Type::i64, id, point);
    case Kind::guard:
      return both(builder_.literal(Type::boolean, 1), holds(expr.guards, point));
    case Kind::load:
      return load(id, point);
    case Kind::map:
      return map(id, point);
    case Kind::position:
      return position(id, point);
    case Kind::fold:
      return fold(id, point);
    default:
      return states_(expr, point);
  }
}

Vec TileValues::checked_lanes(ExprId id, const Point& point) {
  const bool is_vector = tile_.vector_axis >= 0 && (dependence_.exprs[id] & bit(tile_.vector_axis)) != 0;
  const Vec lanes = both(builder_.literal(Type::boolean, 1), is_vector ? live_lanes(point) : Vec());
  return both(lanes, holds(stage_.exprs[id].guards, point));
}

Vec TileValues::map(ExprId id, const Point& point) {
  const Expr& expr = stage_.exprs[id];
  const auto operand = [&](int k) { return get(expr.operands[k], point); };
  if (expr.op == Op::cast) {
    const Expr& source = stage_.exprs[expr.operands[0]];
    if (is_integer(expr.type)) return get_as(expr.type, expr.operands[0], point);
    const bool is_small = source.kind == Kind::index && provably_nonnegative(source.index) &&
                          provably_less(source.index, std::numeric_limits<std::int32_t>::max());
    return builder_.cast(is_small ? get_as(Type::i32, expr.operands[0], point) : operand(0), expr.type);
  }
  if (expr.op == Op::bit_cast) return builder_.reinterpret(operand(0), expr.type);
  if (expr.op == Op::gather) {
    operand(1);  // For its check.
    return operand(0);
  }
  if (expr.op == Op::where && stage_.exprs[expr.operands[0]].kind == Kind::guard) {
    if (const auto known = builder_.known(operand(0))) return operand(*known != 0 ? 1 : 2);
  }

  if (is_long_function(expr.op) && can_interleave(id)) return interleaved(id, point);

  std::vector<Vec> operands;
  for (int k = 0; k < std::ssize(expr.operands); ++k) operands.push_back(operand(k));
  if (is_checked(expr)) {
    builder_.rarely(builder_.any(checked_lanes(id, point) & equal(operands[1], 0)), [&] {
      builder_.fail(SINTER_KERNEL_ZERO_DIVISOR, builder_.integer(0), builder_.integer(0));
    });
  }
  return builder_.apply(expr.op, operands);
}

bool TileValues::can_interleave(ExprId id) const {
  const VariableSet axes = dependence_.exprs[id];
  return tile_.vector_axis >= 0 && (axes & bit(tile_.vector_axis)) != 0 && (axes & bit(kFoldVariable)) == 0 &&
         tile_.lanes * size_of(stage_.exprs[id].type) == builder_.target().vector_bytes &&
         member_.loops.interleaves;
}

/// Evaluates a function at up to four points as one long vector, whose registers then take turns
/// instruction by instruction and hide each other's latency.
Vec TileValues::interleaved(ExprId id, const Point& point) {
  const Expr& expr = stage_.exprs[id];
  std::vector<Point> points = points_of(tile_, dependence_.exprs[id]);
  points.erase(points.begin(), std::ranges::find(points, point));
  points.resize(std::bit_floor(std::min<std::size_t>(points.size(), 4)));
  std::vector<Vec> operands;
  for (const ExprId operand : expr.operands) {
    std::vector<Vec> parts;
    for (const Point& other : points) parts.push_back(builder_.splat(get(operand, other), tile_.lanes));
    operands.push_back(concatenate(parts));
  }
  const Vec results = builder_.apply(expr.op, operands);
  for (int k = 0; k < std::ssize(points); ++k) {
    values_[{id, points[k]}] = builder_.slice(results, k * tile_.lanes, tile_.lanes);
  }
  return values_.at({id, point});
}

/// A stencil's load that lies across two vectors of an earlier column is a shuffle of them, which is cheaper
/// than a load across two cache lines.
Vec TileValues::shifted_load(ExprId id, const Point& point, const Place& place) {
  const int axis = tile_.vector_axis;
  if (axis < 0 || !builder_.target().has_masks || point[axis] + 1 >= tile_.axes[axis].copies || place.mask) {
    return {};
  }
  Point next = point;
  ++next[axis];
  const auto [leftmost, distance] = leftmost_neighbour(stage_, id, axis);
  if (distance == 0 || distance >= tile_.lanes || active_at(next) || scope_.lane_stride(place.offset) != 1) {
    return {};
  }
  const std::array pair = {get(leftmost, point), get(leftmost, next)};
  return pick_lanes(pair, tile_.lanes, [shift = distance](int lane) { return lane + shift; });
}

BufferAccess TileValues::memory_of(BufferId buffer) {
  return {scope_, buffer, tile_.lanes, member_.fetched_when_masked.contains(buffer)};
}

Vec TileValues::load(ExprId id, const Point& point) {
  const Expr& expr = stage_.exprs[id];
  BufferAccess memory = memory_of(expr.access.buffer);
  const Place place = place_of(expr.access, expr.guards, point);
  if (const Vec shifted = shifted_load(id, point, place)) return shifted;
  if (!memory.is_strided(place) || uses_position(expr.access.indices) || uses_position(expr.guards)) {
    return memory.load(place);
  }
  load_records(expr.access.buffer, dependence_.exprs[id] & stage_.serial_axes());
  return values_.at({id, point});
}

/// Does all the strided loads of a buffer together, so that the fields of a record share their vectors.
void TileValues::load_records(BufferId buffer, VariableSet serial_axes) {
  BufferAccess memory = memory_of(buffer);
  std::vector<std::pair<ExprId, Point>> keys;
  std::vector<Place> places;
  for (ExprId id = 0; id < std::ssize(stage_.exprs); ++id) {
    const Expr& expr = stage_.exprs[id];
    Indices indices = expr.access.indices;
    indices.insert(indices.end(), expr.guards.begin(), expr.guards.end());
    if (expr.access.buffer != buffer || uses_position(indices)) continue;
    // Outside the serial loops, their variables have no values.
    if ((dependence_.exprs[id] & stage_.serial_axes()) != serial_axes) continue;
    for (const Point& point : with_fold_steps(points_of(tile_, dependence_.exprs[id]), indices)) {
      Place place = place_of(expr.access, expr.guards, point);
      if (!memory.is_strided(place)) continue;
      keys.emplace_back(id, point);
      places.push_back(std::move(place));
    }
  }
  const std::vector<Vec> loaded = memory.load(places);
  for (std::size_t k = 0; k < keys.size(); ++k) values_[keys[k]] = loaded[k];
}

Vec TileValues::position(ExprId id, const Point& point) {
  const Expr& expr = stage_.exprs[id];
  const Vec given = get(expr.operands[0], point);
  const Vec wide = builder_.cast(given, Type::i64);
  const Vec length = scope_.lower(expr.index);
  const Vec place = is_signed(given.type()) ? select(wide < 0, wide + length, wide) : wide;
  const bool can_pad = expr.padding && (is_signed(given.type()) || *expr.padding >= 0);
  const Vec is_padding = can_pad ? equal(wide, *expr.padding) : builder_.literal(Type::boolean, 0);
  const Vec matters = expr.is_trusted ? builder_.literal(Type::boolean, 0) : checked_lanes(id, point);
  const Vec is_bad = matters & ~is_padding &
                     (builder_.reinterpret(length, Type::u64) <= builder_.reinterpret(place, Type::u64));
  builder_.rarely(builder_.any(is_bad),
                  [&] { builder_.fail(SINTER_KERNEL_BAD_INDEX, first_where(is_bad, wide), length); });
  // Lanes that do not matter are masked wherever the position is used.
  return select(is_padding, length, place);
}

Vec TileValues::groups(ExprId id, const Point& point) {
  const Expr& expr = stage_.exprs[id];
  const std::pair key(id, project(point, dependence_.exprs[id]));
  if (const auto found = groups_.find(key); found != groups_.end()) return found->second;
  if (expr.kind == Kind::literal) {
    return builder_.literal(expr.type, expr.bits, tile_.lanes * nest_.dot_group);
  }
  if (expr.kind == Kind::load) {
    return groups_[key] = memory_of(expr.access.buffer).load_groups(place_of(expr.access, {}, point), nest_.dot_group);
  }
  std::vector<Vec> operands;
  for (const ExprId operand : expr.operands) operands.push_back(groups(operand, point));
  return groups_[key] = expr.op == Op::cast       ? builder_.cast(operands[0], expr.type)
                        : expr.op == Op::bit_cast ? builder_.reinterpret(operands[0], expr.type)
                                                  : builder_.apply(expr.op, operands);
}

Vec TileValues::accumulate_dot(Vec accumulated, ExprId term, const Point& point) {
  const NarrowProduct product = as_narrow_product(stage_, term).value();
  const Vec first = groups(product.first, point);
  return builder_.dot(builder_.splat(accumulated, tile_.lanes), first, groups(product.second, point));
}

Vec TileValues::accumulate(Op op, Order order, Vec accumulated, ExprId term, const Point& point) {
  const Expr& expr = stage_.exprs[term];
  if (!order.fuses || !accumulated) return combine(op, accumulated, get(term, point));
  const Vec first = get(expr.operands[0], point);
  if (expr.op == Op::where) {
    return select(first, accumulate(op, order, accumulated, expr.operands[1], point), accumulated);
  }
  return builder_.multiply_add(first, get(expr.operands[1], point), accumulated);
}

/// Folds at all points together, one step at a time, so that each step's shared operands die young.
Vec TileValues::fold(ExprId id, const Point& point) {
  const Expr& expr = stage_.exprs[id];
  const bool by_dot = nest_.dot_axis == kFoldVariable;
  const auto steps = static_cast<unsigned>(expr.index.offset());
  const int lanes = blocking_of(expr.order, expr.type, builder_.target()).lanes;
  const bool starts_at_identity = by_dot || (expr.order.kind != Order::Kind::any && lanes == 1);
  const Vec start = starts_at_identity ? builder_.literal(expr.type, identity_bits(expr.op, expr.type)) : Vec();
  const std::vector<Point> points = points_of(tile_, dependence_.exprs[id]);
  std::vector partials(points.size(), std::vector(std::min<unsigned>(lanes, std::bit_ceil(steps)), start));
  for (unsigned step = 0; step < steps; step += by_dot ? nest_.dot_group : 1) {
    for (std::size_t k = 0; k < points.size(); ++k) {
      Point at = points[k];
      at[kFoldVariable] = static_cast<std::uint8_t>(step);
      Vec& partial = partials[k][step % lanes];
      partial = by_dot ? accumulate_dot(partial, expr.operands[0], at)
                       : accumulate(expr.op, expr.order, partial, expr.operands[0], at);
    }
  }
  for (std::size_t k = 0; k < points.size(); ++k) {
    const Vec total = combine_halves(expr.op, std::move(partials[k]));
    values_[{id, points[k]}] = lanes > 1 ? without_negative_zero(expr.op, total) : total;
  }
  return values_.at({id, point});
}

void TileValues::prefetch() {
  constexpr int kLineBytes = 64;
  for (const Prefetch& wanted : member_.prefetches) {
    const int bytes = size_of(scope_.pipeline.buffers[wanted.buffer].type);
    std::optional<IndexExpr> last;
    for (const Point& point : with_fold_steps(points_of(tile_, wanted.axes), {wanted.offset})) {
      const IndexExpr offset = at_lane(index_at(wanted.offset, point), 0);
      const std::int64_t distance = (offset - last.value_or(offset + 1)).constant().value_or(-1);
      if (distance >= 0 && distance * bytes < kLineBytes) continue;
      builder_.prefetch({scope_.address_of(wanted.buffer), scope_.lower(*(last = offset))}, bytes,
                        /*level=*/2);
    }
  }
}

void TileValues::store(bool each_step, Vec streams) {
  struct Pending {
    const Store* store;
    std::vector<Place> places;
    std::vector<Vec> values;
  };
  std::vector<Pending> pending;
  for (const Store& store : stage_.stores) {
    if (store.each_step == each_step) pending.push_back({&store});
  }
  for (const Point& point : points_of(tile_, bit(each_step ? stage_.axes() : stage_.rank) - 1)) {
    for (auto& [store, places, values] : pending) {
      values.push_back(get(store->value, point));
      places.push_back(place_of(store->access, store->guards, point));
    }
  }

  if (each_step == stage_.reduces()) prefetch();
  for (auto& [store, places, values] : pending) {
    BufferAccess memory = memory_of(store->access.buffer);
    if (store->adds) {
      builder_.forget_loads();
      for (std::size_t k = 0; k < places.size(); ++k) memory.add(places[k], values[k]);
    } else if (streams && can_stream(*store, stage_, scope_.pipeline)) {
      memory.stream(places, values, streams);
    } else {
      memory.store(places, values);
    }
  }
}

}  // namespace sinter::codegen
