#include "sinter/dsl/ops/creation.h"

#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/support.h"
#include "sinter/dsl/ops/views.h"

namespace sinter::ops {
namespace {

/// A scalar, or an array of the given type, as the type that a sequence is computed in.
Array as_wide(GraphBuilder& builder, const Operand& x, Type type, std::string_view operation) {
  const Type wide = is_float(type) ? Type::f64 : Type::i64;
  return cast(as_array(builder, x, x.array() != nullptr ? type : wide, operation), wide);
}

}  // namespace

Array full(GraphBuilder& builder, Type type, const Shape& shape, const Operand& value) {
  return stretch(as_array(builder, value, type, "full"), shape, "full");
}

Array zeros(GraphBuilder& builder, Type type, const Shape& shape) { return full(builder, type, shape, 0); }
Array ones(GraphBuilder& builder, Type type, const Shape& shape) { return full(builder, type, shape, 1); }
Array full_like(Array x, const Operand& value) { return full(x.builder(), x.type(), x.shape(), value); }

Array arange(GraphBuilder& builder, Type type, const IndexExpr& start, const IndexExpr& stop,
             std::int64_t step) {
  ShapeCheck check(builder, "arange", {});
  check.that(step != 0, "the step is zero");
  const int sign = step > 0 ? 1 : -1;
  const IndexExpr count =
      builder.facts().reduce(codegen::max(0, ceil_div((stop - start) * sign, IndexExpr(step) * sign)));
  require_fit(check, start, type);
  require_fit(check, start + codegen::max(0, count - 1) * step, type);
  return cast(builder.index({count}, start + IndexExpr::variable(0, count) * step), type);
}

Array progression(GraphBuilder& builder, Type type, const Operand& start, const Operand& step,
                  const IndexExpr& count) {
  const Array first = as_wide(builder, start, type, "arange");
  return cast(
      first + cast(positions(builder, {count}, 0), first.type()) * as_wide(builder, step, type, "arange"),
      type);
}

Array linspace(GraphBuilder& builder, Type type, const Operand& start, const Operand& stop,
               const IndexExpr& count, bool endpoint) {
  ShapeCheck(builder, "linspace", {}).that(is_float(type), "expected a floating-point type");
  const Array first = as_wide(builder, start, type, "linspace");
  const Array last = as_wide(builder, stop, type, "linspace");
  const IndexExpr steps = codegen::max(1, endpoint ? count - 1 : count);
  const Array i = positions(builder, {count}, 0);
  return cast(where(equal(i, steps), last, first + cast(i, Type::f64) * ((last - first) / steps)), type);
}

Array eye(GraphBuilder& builder, Type type, const IndexExpr& rows, const IndexExpr& columns,
          const IndexExpr& diagonal) {
  const Array row = builder.index({rows, 1}, IndexExpr::variable(0, rows) + diagonal);
  return cast(equal(row, positions(builder, {rows, columns}, 1)), type);
}

Array positions(GraphBuilder& builder, const Shape& shape, int axis) {
  ShapeCheck check(builder, "positions", {shape});
  axis = rules::axis(check, axis, rules::rank(shape));
  Shape line(shape.size(), 1);
  line[axis] = shape[axis];
  return builder.index(line, IndexExpr::variable(axis, shape[axis]));
}

}  // namespace sinter::ops
