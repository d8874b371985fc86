#include "sinter/dsl/ops/views.h"

#include <algorithm>

#include "sinter/dsl/ops/creation.h"
#include "sinter/dsl/ops/indexing.h"
#include "sinter/dsl/ops/reductions.h"
#include "sinter/dsl/ops/support.h"

namespace sinter::ops {

Array reshape(Array x, Shape shape) {
  if (shape == x.shape()) return x;
  if (const auto unknown = std::ranges::find(shape, IndexExpr(-1)); unknown != shape.end()) {
    ShapeCheck check(x.builder(), "reshape", {x.shape(), shape});
    check.that(std::ranges::count(shape, IndexExpr(-1)) == 1, "only one extent may be -1");
    // Extents that both shapes have cancel first, which the algebra could not see in their products.
    Shape from = x.shape();
    IndexExpr known = 1;
    for (const IndexExpr& extent : shape) {
      if (const auto same = std::ranges::find(from, extent); same != from.end()) {
        from.erase(same);
      } else if (extent != -1) {
        known *= extent;
      }
    }
    *unknown = floor_div(product(from), known);
    rules::reshape(check, x.shape(), shape);
  }
  return x.builder().add({.op = Op::reshape, .shape = std::move(shape)}, {x});
}

Array flatten(Array x) { return reshape(x, {product(x.shape())}); }

Array permute_dims(Array x, Axes order) {
  if (order == every_axis(x)) return x;
  ShapeCheck check("permute_dims", {x});
  rules::permute(check, x.shape(), order);
  return x.builder().add({.op = Op::permute, .axes = std::move(order)}, {x});
}

Array matrix_transpose(Array x) {
  ShapeCheck("matrix_transpose", {x}).that(x.rank() >= 2, "expected at least two axes");
  return moveaxis(x, -1, -2);
}

Array moveaxis(Array x, int source, int destination) {
  source = checked_axis("moveaxis", x, source);
  return codegen::formula::move_axis(x, source, checked_axis("moveaxis", x, destination));
}

Array broadcast_to(Array x, const Shape& shape) {
  GraphBuilder& builder = x.builder();
  ShapeCheck check(builder, "broadcast_to", {x.shape(), shape});
  for (int axis = -std::min(x.rank(), rules::rank(shape)); axis < 0; ++axis) {
    const IndexExpr& from = x.extent(axis);
    const IndexExpr& to = shape[shape.size() + axis];
    if (from.constant() || to == 1 || builder.facts().equal(from, to)) continue;
    check.same((from - 1) * (from - to), 0, "an extent is neither 1 nor the one asked for");
    x = take(x, builder.index({to}, codegen::min(IndexExpr::variable(0, to), from - 1)), axis);
  }
  return stretch(x, shape, "broadcast_to");
}

Array stretch(Array x, const Shape& shape, std::string_view operation) {
  if (shape == x.shape()) return x;
  ShapeCheck check(x.builder(), operation, {x.shape(), shape});
  return x.builder().add({.op = Op::broadcast, .shape = rules::broadcast_to(check, x.shape(), shape)}, {x});
}

Array expand_dims(Array x, const Axes& axes) {
  ShapeCheck check("expand_dims", {x});
  return reshape(x, rules::expand_dims(check, x.shape(), axes));
}

Array squeeze(Array x, const Axes& axes) {
  ShapeCheck check("squeeze", {x});
  return reshape(x, rules::squeeze(check, x.shape(), axes));
}

Array flip(Array x, const Axes& axes) {
  ShapeCheck check("flip", {x});
  rules::axis_set(check, axes, x.rank());
  for (const int axis : axes) {
    x = narrow(x, checked_axis("flip", x, axis), x.extent(axis) - 1, x.extent(axis), -1);
  }
  return x;
}

Array sliding_window(Array x, int axis, const IndexExpr& size, std::int64_t step, std::int64_t dilation) {
  ShapeCheck check("sliding_window", {x});
  Shape shape = rules::window(check, x.shape(), axis, size, step, dilation);
  return x.builder().add(
      {.op = Op::window, .shape = std::move(shape), .axes = {axis}, .steps = {step, dilation}}, {x});
}

Array diagonal(Array x, int first, int second) {
  ShapeCheck check("diagonal", {x});
  rules::axis_set(check, Axes{first, second}, x.rank());
  const IndexExpr length = x.builder().facts().reduce(codegen::min(x.extent(first), x.extent(second)));
  first = checked_axis("diagonal", x, first);
  second = checked_axis("diagonal", x, second);
  x = moveaxis(moveaxis(x, std::max(first, second), -1), std::min(first, second), -2);
  x = narrow(x, x.rank() - 2, 0, length);
  return squeeze(take_along_axis(x, positions(x.builder(), x.shape(), -2), -1), {-1});
}

}  // namespace sinter::ops
