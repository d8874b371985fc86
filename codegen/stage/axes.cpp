#include "sinter/codegen/stage/axes.h"

#include <algorithm>

#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/copier.h"

namespace sinter::codegen {
namespace {

constexpr int kMaxAxes = 16;

/// Every offset, guard and index that the stage computes.
Indices index_arithmetic(const Stage& stage, const Pipeline& pipeline) {
  Indices all;
  const auto add = [&](const Indices& more) { all.insert(all.end(), more.begin(), more.end()); };
  for (const Expr& expr : stage.exprs) {
    if (expr.kind == Expr::Kind::load) all.push_back(pipeline.offset(expr.access));
    if (expr.kind == Expr::Kind::index) all.push_back(expr.index);
    add(expr.guards);
  }
  for (const Accumulator& accumulator : stage.accumulators) add(accumulator.guards);
  for (const Store& store : stage.stores) {
    all.push_back(pipeline.offset(store.access));
    add(store.needed);
  }
  return all;
}

struct Split {
  int axis;
  IndexExpr inner;
};

std::optional<Split> find_split(const Stage& stage, const IndexExpr& index) {
  for (const Term& term : index.terms()) {
    for (const Atom& atom : term.factors) {
      if (atom.kind != Atom::Kind::quotient && atom.kind != Atom::Kind::remainder) continue;
      if (auto split = find_split(stage, atom.a)) return split;
      for (int axis = 0; axis < stage.axes(); ++axis) {
        const IndexExpr step = slope(atom.a, axis).value_or(0);
        if (step == 0 || !provably_nonnegative(step) || floor_mod(atom.b, step) != 0) continue;
        const IndexExpr inner = floor_div(atom.b, step);
        const IndexExpr& extent = stage.extents[axis];
        if (inner != 1 && inner != extent && extent != 0 && floor_mod(extent, inner) == 0) {
          return Split{axis, inner};
        }
      }
    }
  }
  return std::nullopt;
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

  const bool commutes =
      std::ranges::all_of(stage.accumulators, [](const Accumulator& a) { return a.op <= Op::max; });
  if (commutes && !stage.is_sequential()) {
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
      if (!split) split = find_split(stage, index);
    }
    if (!split) break;
    stage =
        regroup(stage, split->axis, 1, {floor_div(stage.extents[split->axis], split->inner), split->inner});
  }
  return stage;
}

Stage collapse_axes(Stage stage, const Pipeline& pipeline, int first) {
  for (int axis = stage.axes() - 2; axis >= first; --axis) {
    const IndexExpr inner = stage.extents[axis + 1];
    if (axis + 1 == stage.rank || inner == 0 || Dependence(stage).of(stage.extents) >> axis != 0 ||
        Dependence(stage).of({stage.extents[axis], inner}) != 0) {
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
    if (std::ranges::all_of(index_arithmetic(collapsed, pipeline), is_affine)) stage = std::move(collapsed);
  }
  return stage;
}

}  // namespace sinter::codegen
