#include "sinter/codegen/stage/axes.h"

#include <algorithm>
#include <bit>

#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/blocking.h"
#include "sinter/codegen/stage/copier.h"

namespace sinter::codegen {
namespace {

constexpr int kMaxAxes = 16;

/// What a stage computes at fewer of its points than this is an edge, and need not be fast.
constexpr double kEdgeShare = 1.0 / 16;

/// Every offset and index that the stage computes away from its edges.
Indices index_arithmetic(const Stage& stage, const Pipeline& pipeline) {
  Indices all;
  const std::vector<double> shares = shares_of(stage, pipeline);
  for (std::size_t id = 0; id < shares.size(); ++id) {
    const Expr& expr = stage.exprs[id];
    if (expr.kind == Expr::Kind::load && shares[id] > kEdgeShare) all.push_back(pipeline.usual_offset(expr.access));
    if (expr.kind == Expr::Kind::index) all.push_back(pipeline.usual(expr.index));
  }
  for (const Store& store : stage.stores) all.push_back(pipeline.offset(store.access));
  return all;
}

bool is_power_of_two(const IndexExpr& value) {
  return std::has_single_bit<std::uint64_t>(value.constant().value_or(0));
}

/// The inner extent with which to split an axis, so that a quotient or remainder of it disappears.
std::optional<IndexExpr> inner_extent(const Atom& division, int axis, const IndexExpr& extent) {
  const IndexExpr step = slope(division.a, axis).value_or(0);
  if (step == 0 || !provably_nonnegative(step) || floor_mod(division.b, step) != 0) return std::nullopt;
  const IndexExpr inner = floor_div(division.b, step);
  const bool fits = inner != 1 && inner != extent && extent != 0 && floor_mod(extent, inner) == 0;
  return fits ? std::optional(inner) : std::nullopt;
}

/// Whether `test` holds for some quotient or remainder. Inner ones come first.
bool any_division(const IndexExpr& index, const std::function<bool(const Atom&)>& test) {
  for (const Term& term : index.terms()) {
    for (const Atom& atom : term.factors) {
      const bool divides = atom.kind == Atom::Kind::quotient || atom.kind == Atom::Kind::remainder;
      if (divides && (any_division(atom.a, test) || test(atom))) return true;
    }
  }
  return false;
}

/// Whether two axes, the second of this extent, give a sum the same order as the one that they make together.
bool keeps_order(const Stage& stage, int axis, const IndexExpr& inner, const Shape& apart, const Target& target) {
  const Blocking blocking = blocking_of(stage, target);
  if (axis >= stage.rank && stage.stores[0].adds) return false;
  if (axis < stage.rank || blocking.block == 0) return true;
  const auto terms = padded_terms(std::span(apart).subspan(stage.rank));
  return blocking.lanes == 1 && (is_power_of_two(inner) || (terms && *terms <= blocking.block));
}

struct Split {
  int axis;
  Shape extents;
};

std::optional<Split> find_split(const Stage& stage, const IndexExpr& index, const Target& target) {
  std::optional<Split> split;
  any_division(index, [&](const Atom& division) {
    for (int axis = 0; axis < stage.axes() && !split; ++axis) {
      const auto inner = inner_extent(division, axis, stage.extents[axis]);
      if (!inner) continue;
      Shape apart = stage.extents;
      apart[axis] = floor_div(apart[axis], *inner);
      apart.insert(apart.begin() + axis + 1, *inner);
      if (keeps_order(stage, axis, *inner, apart, target)) split = {axis, {apart[axis], *inner}};
    }
    return split.has_value();
  });
  return split;
}

/// Replaces `count` axes from `axis` on with `extents`. The old ones are in row-major order within the new.
Stage regroup(const Stage& stage, int axis, int count, const Shape& extents) {
  const int added = static_cast<int>(extents.size()) - count;
  Stage loops{.extents = stage.extents};
  loops.extents.erase(loops.extents.begin() + axis, loops.extents.begin() + axis + count);
  loops.extents.insert(loops.extents.begin() + axis, extents.begin(), extents.end());

  Indices old_axes;
  for (int old = 0; old < stage.axes(); ++old) {
    const bool kept = old < axis || old >= axis + count;
    old_axes.push_back(kept ? loops.variable(old < axis ? old : old + added) : 0);
  }
  if (count == 1) {
    old_axes[axis] = loops.variable(axis) * extents[1] + loops.variable(axis + 1);
  } else {
    old_axes[axis] = floor_div(loops.variable(axis), stage.extents[axis + 1]);
    old_axes[axis + 1] = floor_mod(loops.variable(axis), stage.extents[axis + 1]);
  }
  for (IndexExpr& extent : loops.extents) extent = replace_axes(extent, old_axes);
  return with_axes(stage, loops.extents, stage.rank + (axis < stage.rank ? added : 0), old_axes);
}

}  // namespace

Stage order_axes(const Stage& stage, const Pipeline& pipeline) {
  std::vector<int> order;
  for (int axis = 0; axis < stage.axes(); ++axis) {
    if (stage.extents[axis] != 1) order.push_back(axis);
  }
  const auto serial = std::ranges::lower_bound(order, stage.rank);
  const auto sort_by = [&](const Access& access, auto begin, auto end) {
    std::ranges::stable_sort(begin, end, std::greater(),
                             [&](int axis) { return pipeline.estimate_stride(access, axis); });
  };
  sort_by(stage.stores[0].access, order.begin(), serial);

  const auto commutes = [](const Accumulator& a) { return !finds_position(a.op); };
  if (std::ranges::all_of(stage.accumulators, commutes) && stage.ordered() == nullptr && !stage.is_sequential()) {
    const std::vector<Access> loads = stage.loads();
    const auto guide = std::ranges::find_if(loads, [&](const Access& load) {
      return std::all_of(serial, order.end(),
                         [&](int axis) { return pipeline.estimate_stride(load, axis) > 0; });
    });
    if (guide != loads.end()) sort_by(*guide, serial, order.end());
  }

  Shape extents;
  Indices old_axes(stage.extents.size());
  for (const int axis : order) {
    old_axes[axis] = IndexExpr::variable(static_cast<int>(extents.size()), stage.extents[axis]);
    extents.push_back(stage.extents[axis]);
  }
  return with_axes(stage, extents, static_cast<int>(serial - order.begin()), old_axes);
}

Stage split_axes(Stage stage, const Pipeline& pipeline) {
  while (stage.axes() < kMaxAxes) {
    std::optional<Split> split;
    for (const IndexExpr& index : index_arithmetic(stage, pipeline)) {
      if (!split) split = find_split(stage, index, pipeline.target);
    }
    for (const IndexExpr& condition : conditions_of(stage)) {
      if (!split) split = find_split(stage, condition, pipeline.target);
    }
    if (!split) break;
    stage = regroup(stage, split->axis, 1, split->extents);
  }
  return stage;
}

bool stays_divided(const IndexExpr& index, int axis, const IndexExpr& extent, bool only_powers_of_two) {
  return any_division(index, [&](const Atom& division) {
    if (!slope(division.a, axis) || !uses_variable(division.a, axis)) return false;
    const auto inner = inner_extent(division, axis, extent);
    return !inner || (only_powers_of_two && !is_power_of_two(*inner));
  });
}

Stage collapse_axes(Stage stage, const Pipeline& pipeline, int first) {
  for (int axis = stage.axes() - 2; axis >= first; --axis) {
    const IndexExpr inner = stage.extents[axis + 1];
    const VariableSet chunks = Dependence(stage).of(stage.extents);
    if (axis + 1 == stage.rank || inner == 0 || chunks >> axis != 0 ||
        any_leaf(stage.extents[axis] + inner, &Atom::is_variable) ||
        !keeps_order(stage, axis, inner, stage.extents, pipeline.target)) {
      continue;
    }
    const auto sweeps = [&](const IndexExpr& index) {
      const auto outer_step = slope(index, axis);
      const auto inner_step = slope(index, axis + 1);
      return outer_step && inner_step && *outer_step == *inner_step * inner;
    };
    if (!std::ranges::all_of(index_arithmetic(stage, pipeline), sweeps)) continue;
    Stage collapsed = regroup(stage, axis, 2, {stage.extents[axis] * inner});
    for (Expr& expr : collapsed.exprs) expr.index = linear_offset({expr.index}, {1});
    const auto is_affine = [&](const IndexExpr& index) { return slope(index, axis).has_value(); };
    if (std::ranges::all_of(index_arithmetic(collapsed, pipeline), is_affine) &&
        std::ranges::all_of(conditions_of(collapsed), is_affine)) {
      stage = std::move(collapsed);
    }
  }
  return stage;
}

}  // namespace sinter::codegen
