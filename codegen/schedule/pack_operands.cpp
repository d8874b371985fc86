#include "sinter/codegen/schedule/pack_operands.h"

#include <algorithm>

#include "sinter/codegen/schedule/choose_nest.h"
#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/copier.h"
#include "sinter/codegen/stage/remove_copies.h"
#include "sinter/runtime/abi.h"

namespace sinter::codegen {
namespace {

/// The variables of a load, in the order of the loops that read it.
Indices loop_order(const Member& user, const Access& load) {
  const VariableSet used =
      Dependence(user.stage).of(load.indices) | Dependence(user.stage).of(user.stage.extents);
  Indices order;
  const auto add = [&](int axis) {
    if ((used & bit(axis)) != 0 && user.stage.extents[axis] != 1) order.push_back(user.stage.variable(axis));
  };
  for (int axis = 0; axis < user.stage.rank; ++axis) {
    if (axis != user.nest.vector_axis) add(axis);
  }
  add(user.nest.vector_axis);
  for (int axis = user.stage.rank; axis < user.stage.axes(); ++axis) add(axis);
  for (const IndexExpr& index : load.indices) {
    any_leaf(index, [&](const Atom& leaf) {
      const bool is_new = leaf.is_variable() && leaf.id == kFoldVariable && order.back() != IndexExpr(leaf);
      if (is_new) order.emplace_back(leaf);
      return false;
    });
  }
  return order;
}

/// Where the element at `indices` goes. `panel` is the vector axis; a dot's axis is always the last.
Indices packed_indices(Indices indices, int panel, int lanes, int group) {
  if (panel < 0) return indices;
  const IndexExpr column = indices[panel];
  const IndexExpr step = indices.back();
  indices[panel] = floor_div(column, lanes);
  indices.back() = floor_div(step, group);
  indices.insert(indices.end(), {floor_mod(column, lanes), floor_mod(step, group)});
  return indices;
}

/// Reads a source that is contiguous along the steps in square blocks, and any other in rows.
Nest panel_nest(const Stage& stage, const Pipeline& pipeline, int panel, int lanes, int group) {
  Nest nest{.vector_axis = panel, .lanes = lanes, .unroll = std::vector(stage.extents.size(), 1)};
  const bool transposes = pipeline.estimate_stride(stage.loads()[0], panel) != 1;
  // Gathering a small constant takes less time than compiling its transposition.
  const bool is_brief = is_constant(stage, pipeline) && pipeline.estimate_product(stage.extents) <= 1 << 20;
  nest.unroll.back() = transposes && !is_brief ? std::max(lanes, group) : group;
  nest.unroll[panel] = transposes || is_brief ? 1 : 4;
  return nest;
}

/// Returns the stage that packs, and the access that replaces the load.
std::pair<Member, Access> pack(const Member& user, ExprId id, Pipeline& pipeline) {
  const Expr& load = user.stage.exprs[id];
  const Indices variables = loop_order(user, load.access);
  const auto position_of = [&](int axis) {
    const auto found = std::ranges::find(variables, axis, [](const IndexExpr& v) { return v.atom()->id; });
    return found == variables.end() ? -1 : static_cast<int>(found - variables.begin());
  };

  Member packer{.stage = {.rank = static_cast<int>(variables.size())}};
  Stage& stage = packer.stage;
  Indices renamed(kFoldVariable + 1);
  for (const IndexExpr& variable : variables) {
    const int id = variable.atom()->id;
    stage.extents.push_back(replace_axes(id == kFoldVariable ? variable.atom()->a : user.stage.extents[id], renamed));
    renamed[id] = stage.variable(stage.axes() - 1);
  }
  Shape bounds = stage.usual_extents();
  Expr source = load;
  for (IndexExpr& index : source.access.indices) index = replace_axes(index, renamed);

  const int panel = position_of(user.nest.vector_axis);
  const int lanes = user.nest.lanes;
  const bool is_dotted =
      position_of(user.nest.dot_axis) >= 0 && size_of(load.type) * user.nest.dot_group == 4;
  const int group = is_dotted ? user.nest.dot_group : 1;
  if (panel >= 0) {
    bounds[panel] = ceil_div(bounds[panel], lanes);
    bounds.back() = ceil_div(bounds.back(), group);
    bounds.insert(bounds.end(), {lanes, group});
  }
  const BufferId buffer = pipeline.add_temporary(load.type, bounds, -1);
  stage.stores.push_back(
      {{buffer, packed_indices(stage.variables(), panel, lanes, group)}, stage.add(source)});
  packer.workload = Workload(stage, pipeline);
  packer.nest = panel >= 0 ? panel_nest(stage, pipeline, panel, lanes, group)
                           : choose_nest(stage, {}, pipeline);

  for (std::optional<Link> link : user.links) {
    if (link) link->axis = position_of(link->axis);
    packer.links.push_back(link && link->axis >= 0 ? link : std::nullopt);
  }
  return {packer, {buffer, packed_indices(variables, panel, lanes, group)}};
}

}  // namespace

std::vector<Member> pack_operands(Group& group, Pipeline& pipeline) {
  std::vector<Member> constants;
  int memo_slots = 0;
  for (Member& user : std::exchange(group.members, {})) {
    for (const ExprId id : user.nest.packed) {
      auto [packer, access] = pack(user, id, pipeline);
      user.stage.exprs[id].access = access;
      if (is_constant(packer.stage, pipeline)) {
        pipeline.buffers[access.buffer].kind = Buffer::Kind::constant;
        constants.push_back(std::move(packer));
        continue;
      }
      bool is_shared = false;
      for (std::size_t axis = 0; axis < group.axes.size(); ++axis) {
        is_shared = is_shared || (!packer.links[axis] && group.axes[axis].count() != 1);
      }
      if (is_shared && memo_slots < SINTER_MEMO_SLOTS) packer.memo_slot = memo_slots++;
      group.members.push_back(std::move(packer));
    }
    group.members.push_back(std::move(user));
  }
  return constants;
}

}  // namespace sinter::codegen
