// Functions that join, cut, extend and mask arrays.

#include "sinter/dsl/ops/creation.h"
#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/indexing.h"
#include "sinter/dsl/ops/support.h"
#include "sinter/dsl/ops/views.h"

namespace sinter::ops {
namespace {

/// The element of an axis of `length` that a position outside it stands for.
IndexExpr fold_position(const IndexExpr& position, const IndexExpr& length, PadMode mode) {
  if (mode == PadMode::wrap) return floor_mod(position, codegen::max(length, 1));
  if (mode == PadMode::edge) return codegen::max(0, codegen::min(position, length - 1));
  const IndexExpr turn = mode == PadMode::reflect ? length * 2 - 2 : length * 2 - 1;
  const IndexExpr phase = floor_mod(position, codegen::max(mode == PadMode::reflect ? turn : turn + 1, 1));
  return codegen::min(phase, turn - phase);
}

/// Repeats the whole axis, or else each of its elements.
Array replicate(Array x, int axis, const IndexExpr& count, bool whole, std::string_view operation) {
  if (count == 1) return x;
  const int fresh = whole ? axis : axis + 1;
  const Array expanded = expand_dims(x, {fresh});
  Shape shape = expanded.shape();
  shape[fresh] = count;
  return regroup(stretch(expanded, shape, operation), axis, axis + 2, {count * x.extent(axis)});
}

Array triangle(Array x, const IndexExpr& diagonal, bool lower) {
  ShapeCheck(lower ? "tril" : "triu", {x}).that(x.rank() >= 2, "expected at least two axes");
  const IndexExpr& rows = x.extent(-2);
  const Array row = x.builder().index({rows, 1}, IndexExpr::variable(0, rows) + diagonal);
  const Array column = positions(x.builder(), {rows, x.extent(-1)}, 1);
  return where(lower ? less_equal(column, row) : less_equal(row, column), x, 0);
}

}  // namespace

Array concat(const Arrays& parts, int axis) {
  const ShapeCheck has_parts("concat", parts);
  return parts[0].builder().add({.op = Op::concatenate, .axes = {axis}}, parts);
}

Array stack(const Arrays& parts, int axis) {
  Arrays expanded;
  for (const Array part : parts) {
    ShapeCheck check("stack", {parts[0], part});
    check.that(part.rank() == parts[0].rank(), "the ranks differ");
    for (int k = 0; k < part.rank(); ++k) check.same(parts[0].extent(k), part.extent(k), "the shapes differ");
    expanded.push_back(reshape(part, rules::expand_dims(check, part.shape(), Axes{axis})));
  }
  return concat(expanded, axis);
}

Arrays split(Array x, int axis, const Indices& sizes) {
  axis = checked_axis("split", x, axis);
  IndexExpr total;
  for (const IndexExpr& size : sizes) total += size;
  ShapeCheck("split", {x}).same(x.extent(axis), total, "the sizes do not add up to the extent");
  Arrays parts;
  IndexExpr start;
  for (const IndexExpr& size : sizes) {
    parts.push_back(narrow(x, axis, start, size));
    start += size;
  }
  return parts;
}

Arrays split_evenly(Array x, int axis, int parts) {
  ShapeCheck("split", {x}).that(parts > 0, "expected at least one part");
  return split(x, axis, Indices(parts, floor_div(x.extent(axis), parts)));
}

Arrays unstack(Array x, int axis) {
  const auto count = x.extent(axis).constant();
  ShapeCheck("unstack", {x}).that(count.has_value(), "the extent must be static");
  Arrays parts;
  for (std::int64_t k = 0; k < count; ++k) parts.push_back(slice_axis(x, axis, IndexExpr(k)));
  return parts;
}

Array pad(Array x, const Indices& before, const Indices& after, PadMode mode, const Operand& fill) {
  GraphBuilder& builder = x.builder();
  ShapeCheck check("pad", {x});
  check.that(rules::rank(before) == x.rank() && rules::rank(after) == x.rank(),
             "expected two amounts for each axis");
  Shape shape = x.shape();
  for (int k = 0; k < x.rank(); ++k) {
    for (const IndexExpr& amount : {before[k], after[k]}) {
      check.at_most(0, amount, "the amount {} is negative", {amount});
    }
    shape[k] += before[k] + after[k];
  }
  if (shape == x.shape()) return x;
  if (mode == PadMode::constant) {
    return builder.add({.op = Op::pad, .shape = shape, .indices = before},
                       {x, as_array(builder, fill, x.type(), "pad")});
  }
  for (int k = 0; k < x.rank(); ++k) {
    const IndexExpr& length = x.extent(k);
    const IndexExpr amount = before[k] + after[k];
    check.at_most(0, provably_less(0, amount) ? length - 1 : codegen::max(length - 1, -amount),
                  "an empty axis can only be padded with a constant");
    const auto margin = [&](const IndexExpr& start, const IndexExpr& count) {
      return take(
          x, builder.index({count}, fold_position(start + IndexExpr::variable(0, count), length, mode)), k);
    };
    Arrays parts = {x};
    if (before[k] != 0) parts.insert(parts.begin(), margin(-before[k], before[k]));
    if (after[k] != 0) parts.push_back(margin(length, after[k]));
    x = concat(parts, k);
  }
  return x;
}

Array roll(Array x, const IndexExpr& shift, int axis) {
  axis = checked_axis("roll", x, axis);
  const IndexExpr& length = x.extent(axis);
  const IndexExpr moved = fold_position(shift, length, PadMode::wrap);
  if (moved == 0) return x;
  return concat({narrow(x, axis, length - moved, moved), narrow(x, axis, 0, length - moved)}, axis);
}

Array tile(Array x, Indices repetitions) {
  while (rules::rank(repetitions) < x.rank()) repetitions.insert(repetitions.begin(), 1);
  while (x.rank() < rules::rank(repetitions)) x = expand_dims(x, {0});
  for (int k = 0; k < x.rank(); ++k) x = replicate(x, k, repetitions[k], true, "tile");
  return x;
}

Array repeat(Array x, const IndexExpr& count, int axis) {
  return replicate(x, checked_axis("repeat", x, axis), count, false, "repeat");
}

Array tril(Array x, const IndexExpr& diagonal) { return triangle(x, diagonal, true); }
Array triu(Array x, const IndexExpr& diagonal) { return triangle(x, diagonal, false); }

}  // namespace sinter::ops
