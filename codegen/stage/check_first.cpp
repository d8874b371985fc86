#include "sinter/codegen/stage/check_first.h"

#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/axes.h"
#include "sinter/codegen/stage/copier.h"
#include "sinter/codegen/stage/cost.h"

namespace sinter::codegen {
namespace {

/// The greatest of all the stage's positions. It has no store yet.
Stage greatest_position(const Stage& stage) {
  const Dependence dependence(stage);
  std::vector<ExprId> positions;
  VariableSet used = 0;
  for (ExprId id = 0; id < std::ssize(stage.exprs); ++id) {
    if (stage.exprs[id].kind != Expr::Kind::position) continue;
    positions.push_back(id);
    used |= dependence.exprs[id];
  }
  Stage check{.extents = stage.extents, .nodes = stage.nodes};
  for (int axis = 0; axis < stage.axes(); ++axis) {
    if ((used & bit(axis)) == 0) check.extents[axis] = min(check.extents[axis], 1);
  }
  Copier copier(stage, check, check.variables());
  for (const ExprId id : positions) check.accumulators.push_back({Op::max, copier.expr(id)});
  return check;
}

}  // namespace

void check_positions_first(Pipeline& pipeline) {
  for (Stage& stage : std::exchange(pipeline.stages, {})) {
    const Access table = stage.stores[0].access;
    if (pipeline.buffers[table.buffer].kind == Buffer::Kind::inout && uses_position(table.indices)) {
      Stage check = greatest_position(stage);
      const double bytes = pipeline.estimate_bytes(table.buffer);
      const double undoing = 3 * bytes * pipeline.target.machine.cycles_per_byte(2 * bytes);
      // A table of unknown size may be far larger in another run, and the check never costs more than the scatter.
      const bool may_grow = !pipeline.buffers[table.buffer].bytes().constant();
      if (pipeline.choices.prefers("check", stage.subject(),
                                   {"first", may_grow ? 0 : kStageCycles + estimate_cycles(check, pipeline)},
                                   {"while writing", undoing})) {
        const ExprId result = check.add({.kind = Expr::Kind::state, .type = Type::i64, .accumulator = 0});
        check.stores.push_back({{pipeline.add_temporary(Type::i64, {}, -1)}, result});
        pipeline.stages.push_back(order_axes(check, pipeline));
        for (Expr& expr : stage.exprs) expr.is_trusted = expr.kind == Expr::Kind::position;
      }
    }
    pipeline.stages.push_back(std::move(stage));
  }
}

}  // namespace sinter::codegen
