#include "sinter/codegen/stage/verify.h"

#include <algorithm>
#include <stdexcept>

#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/blocking.h"

namespace sinter::codegen {
namespace {

void verify_access(const Access& access, Type type, const Stage& stage, const Pipeline& pipeline) {
  ensure(access.buffer >= 0 && access.buffer < std::ssize(pipeline.buffers), "an access names a buffer");
  const Buffer& buffer = pipeline.buffers[access.buffer];
  ensure(buffer.type == type && buffer.shape.size() == access.indices.size(), "an access has its buffer's type and rank");
  const auto is_foreign = [&](const Atom& leaf) { return is(leaf, VariableKind::axis) && leaf.id >= stage.axes(); };
  for (const IndexExpr& index : access.indices) ensure(!any_leaf(index, is_foreign), "indices use the stage's own axes");
}

void verify_order(const Stage& stage, const Accumulator& accumulator, const Target& target) {
  const Type type = stage.exprs[accumulator.value].type;
  const bool needs_order = is_float(type) && (accumulator.op == Op::sum || accumulator.op == Op::prod);
  ensure(needs_order == (accumulator.order.kind != Order::Kind::any), "just the sums and products of floats have orders");
  if (!needs_order) return;
  const Blocking blocking = blocking_of(accumulator.order, type, target);
  ensure(blocking == blocking_of(stage, target), "the sums of a stage agree in their order");
  ensure(blocking.lanes == 1 || stage.axes() <= stage.rank + 1, "lanes run along one axis");
  ExprId term = accumulator.value;
  while (stage.exprs[term].op == Op::where) term = stage.exprs[term].operands[1];
  ensure(!accumulator.order.fuses || stage.exprs[term].op == Op::multiply, "a fused product is computed by its sum");
}

}  // namespace

void ensure(bool invariant, const char* statement) {
  if (!invariant) throw std::logic_error(std::string("it no longer holds that ") + statement);
}

void verify(const Stage& stage, const Pipeline& pipeline) {
  if (stage.sorts) return;
  ensure(stage.rank <= stage.axes() && !stage.stores.empty(), "a stage has its parallel axes and a store");
  for (ExprId id = 0; id < std::ssize(stage.exprs); ++id) {
    const Expr& expr = stage.exprs[id];
    for (const ExprId input : inputs_of(expr)) ensure(input >= 0 && input < id, "operands come first");
    ensure(expr.accumulator < std::ssize(stage.accumulators), "a state has its accumulator");
    if (expr.kind == Expr::Kind::load) verify_access(expr.access, expr.type, stage, pipeline);
  }
  for (const Accumulator& accumulator : stage.accumulators) verify_order(stage, accumulator, pipeline.target);
  for (const Store& store : stage.stores) {
    verify_access(store.access, stage.exprs.at(store.value).type, stage, pipeline);
    ensure(pipeline.buffers[store.access.buffer].kind != Buffer::Kind::input, "no input is written");
  }
}

void verify(const Pipeline& pipeline) {
  std::vector<bool> is_written(pipeline.buffers.size());
  for (const auto* stages : {&pipeline.setup, &pipeline.stages}) {
    for (const Stage& stage : *stages) {
      verify(stage, pipeline);
      for (const Access& load : stage.loads()) {
        const Buffer& buffer = pipeline.buffers[load.buffer];
        ensure(buffer.kind != Buffer::Kind::temporary || is_written[load.buffer] || product(buffer.shape) == 0,
               "a temporary is written before it is read");
      }
      for (const Store& store : stage.stores) is_written[store.access.buffer] = true;
    }
  }
}

}  // namespace sinter::codegen
