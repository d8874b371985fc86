#include "sinter/dsl/ops/scans.h"

#include "sinter/codegen/gradient/scan_rule.h"
#include "sinter/codegen/graph/sort_keys.h"
#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/indexing.h"
#include "sinter/dsl/ops/reductions.h"
#include "sinter/dsl/ops/support.h"
#include "sinter/dsl/ops/views.h"

namespace sinter::ops {
namespace {

Array cumulative(Op op, Array x, int axis, bool include_initial) {
  const bool adds = op == Op::add;
  axis = checked_axis(adds ? "cumulative_sum" : "cumulative_prod", x, axis);
  const Type type = sum_type(x.type());
  const Type carried = is_float(type) ? Type::f64 : type;
  // Only a negative zero leaves every addend as it is.
  const Operand identity = !adds ? Operand(1) : is_float(type) ? Operand(-0.0) : Operand(0);
  const Arrays history = scan({as_array(x.builder(), identity, carried)}, {cast(x, carried)}, axis,
                              [op](const Arrays& states, const Arrays& elements) {
                                return Arrays{apply(op, {states[0], elements[0]})};
                              });
  Indices before(x.rank());
  before[axis] = include_initial ? 1 : 0;
  return pad(cast(history[0], type), before, Indices(x.rank()), PadMode::constant, adds ? 0 : 1);
}

/// The first `count` positions of the order along an axis.
Array first_in_order(Array x, const IndexExpr& count, int axis, bool descending) {
  const Array keys = moveaxis(sort_keys(x), axis, -1);
  Shape shape = keys.shape();
  shape.back() = count;
  return moveaxis(
      x.builder().add({.op = Op::argsort, .shape = shape}, {descending ? bitwise_invert(keys) : keys}), -1,
      axis);
}

}  // namespace

Arrays scan(const Arrays& initial, const Arrays& sequences, int axis, const ScanStep& step) {
  return codegen::differentiable_scan(initial, sequences, axis, step);
}

Array cumulative_sum(Array x, int axis, bool include_initial) {
  return cumulative(Op::add, x, axis, include_initial);
}
Array cumulative_prod(Array x, int axis, bool include_initial) {
  return cumulative(Op::multiply, x, axis, include_initial);
}

Array argsort(Array x, int axis, bool descending) {
  axis = checked_axis("sort", x, axis);
  return first_in_order(x, IndexExpr(x.extent(axis)), axis, descending);
}

Array sort(Array x, int axis, bool descending) {
  return take_along_axis(x, argsort(x, axis, descending), axis);
}

TopK top_k(Array x, const IndexExpr& k, int axis, bool largest) {
  axis = checked_axis("top_k", x, axis);
  ShapeCheck check("top_k", {x});
  check.at_most(0, k, "k is {}", {k});
  check.at_most(k, x.extent(axis), "k is {}, which is more than the axis has", {k});
  const Array indices = first_in_order(x, k, axis, largest);
  return {take_along_axis(x, indices, axis), indices};
}

}  // namespace sinter::ops
