#include "sinter/dsl/ops/indexing.h"

#include "sinter/dsl/ops/creation.h"
#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/support.h"
#include "sinter/dsl/ops/views.h"

namespace sinter::ops {
namespace {

/// What `take` gives, checked on behalf of `operation`.
Shape taken_shape(std::string_view operation, Array x, Array indices, int axis) {
  expect_type(operation, indices, Types::integer);
  ShapeCheck check(operation, {x, indices});
  return rules::take(check, x.shape(), indices.shape(), axis);
}

/// All the indices in a line along `axis`, repeated over the other axes of `x`.
Array lined_up(Array x, Array indices, int axis) {
  Shape line(x.rank(), 1);
  Shape shape = x.shape();
  shape[axis] = line[axis] = product(indices.shape());
  return stretch(reshape(indices, line), shape);
}

Array write(Op op, Array base, Array indices, Array values, int axis, PaddingIndex padding) {
  const auto accumulator = [op](Array x) { return op == Op::scatter_add ? widen(x) : x; };
  return cast(base.builder().add({.op = op, .axes = {axis}, .padding = padding},
                                 {accumulator(base), indices, accumulator(values)}),
              base.type());
}

Array write_slices(Op op, std::string_view operation, Array base, Array indices, const Operand& values,
                   int axis, PaddingIndex padding) {
  const Shape shape = taken_shape(operation, base, indices, axis);
  const Array where_to = lined_up(base, indices, checked_axis(operation, base, axis));
  const Array slices = stretch(as_array(base.builder(), values, base.type(), operation), shape, operation);
  return write(op, base, where_to, reshape(slices, where_to.shape()), axis, padding);
}

Array leading_part(Array x, const Shape& shape) {
  for (int k = 0; k < x.rank(); ++k) {
    if (shape[k] != x.extent(k)) x = narrow(x, k, 0, shape[k]);
  }
  return x;
}

Array write_elements(Op op, Array base, Array indices, const Operand& values, int axis,
                     PaddingIndex padding) {
  const Array elements = as_array(base.builder(), values, base.type(), name_of(op));
  ShapeCheck check(name_of(op), {base, indices, elements});
  rules::scatter(check, base.shape(), indices.shape(), elements.shape(), axis);
  const Shape& shape = indices.shape();
  return write(op, base, indices,
               elements.rank() == 0 ? stretch(elements, shape) : leading_part(elements, shape), axis,
               padding);
}

}  // namespace

Array take(Array x, Array indices, int axis, PaddingIndex padding) {
  const Shape shape = taken_shape("take", x, indices, axis);
  return reshape(take_along_axis(x, lined_up(x, indices, checked_axis("take", x, axis)), axis, padding),
                 shape);
}

Array take_along_axis(Array x, Array indices, int axis, PaddingIndex padding) {
  expect_type("take_along_axis", indices, Types::integer);
  ShapeCheck check("take_along_axis", {x, indices});
  Shape shape = rules::take_along_axis(check, x.shape(), indices.shape(), axis);
  indices = stretch(indices, shape);
  shape[rules::axis(check, axis, x.rank())] = x.extent(axis);
  return x.builder().add({.op = Op::gather, .axes = {axis}, .padding = padding},
                         {stretch(x, shape), indices});
}

Array gather(Array x, Array indices, int axis, PaddingIndex padding) {
  expect_type("gather", indices, Types::integer);
  ShapeCheck check("gather", {x, indices});
  return take_along_axis(leading_part(x, rules::covered(check, x.shape(), indices.shape(), axis)), indices,
                         axis, padding);
}

Array index_add(Array base, Array indices, const Operand& values, int axis, PaddingIndex padding) {
  return write_slices(Op::scatter_add, "index_add", base, indices, values, axis, padding);
}

Array index_copy(Array base, Array indices, const Operand& values, int axis, PaddingIndex padding) {
  return write_slices(Op::scatter, "index_copy", base, indices, values, axis, padding);
}

Array scatter_add(Array base, Array indices, const Operand& values, int axis, PaddingIndex padding) {
  return write_elements(Op::scatter_add, base, indices, values, axis, padding);
}

Array scatter(Array base, Array indices, const Operand& values, int axis, PaddingIndex padding) {
  return write_elements(Op::scatter, base, indices, values, axis, padding);
}

Array one_hot(Array indices, const IndexExpr& classes, Type type) {
  expect_type("one_hot", indices, Types::integer);
  return cast(equal(expand_dims(cast(indices, Type::i64), {-1}), positions(indices.builder(), {classes}, 0)),
              type);
}

}  // namespace sinter::ops
