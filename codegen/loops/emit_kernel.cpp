#include "sinter/codegen/loops/emit_kernel.h"

#include "sinter/codegen/loops/emit_nest.h"
#include "sinter/codegen/schedule/allocate.h"

namespace sinter::codegen {
namespace {

/// Skips a member whose scratch still holds the slice that this task needs.
void emit_memoised(Scope& scope, const Group& group, const Member& member) {
  IndexExpr slice = 0;
  for (int axis = 0; axis < std::ssize(group.axes); ++axis) {
    if (member.links[axis]) slice = slice * group.axes[axis].count() + group.tile_index(axis);
  }
  Builder& builder = scope.builder;
  const Vec key = scope.lower(slice + 1);
  const Address memo{builder.memo(), builder.integer(*member.memo_slot)};
  builder.branch(not_equal(builder.load(Type::i64, 1, memo), key), [&] {
    emit_nest(scope, group, member);
    builder.store(key, memo);
  });
}

}  // namespace

EmittedKernel emit_kernel(const Group& group, const Pipeline& pipeline) {
  Scope scope(group, pipeline);
  Builder& builder = scope.builder;
  builder.loop(group.tasks() == 1 ? builder.integer(1) : builder.end() - builder.begin(), [&](Vec step) {
    IndexExpr task = scope.name(builder.begin() + step);
    for (auto axis = static_cast<int>(group.axes.size()) - 1; axis >= 0; --axis) {
      const IndexExpr count = group.axes[axis].count();
      scope.define(kFirstValueVariable + axis, scope.lower(axis == 0 ? task : floor_mod(task, count)));
      task = floor_div(task, count);
    }
    for (const Member& member : group.members) {
      if (group.members.size() > 1) builder.forget_loads();
      member.memo_slot ? emit_memoised(scope, group, member) : emit_nest(scope, group, member);
    }
  });
  return {std::move(builder).finish(), steady_scratch_bytes(group, pipeline) + scope.spare_bytes,
          std::move(scope.arguments)};
}

}  // namespace sinter::codegen
