#include "sinter/codegen/gradient/overlap.h"

#include <numeric>

#include "sinter/codegen/graph/formula.h"
#include "sinter/codegen/graph/shape_rules.h"

namespace sinter::codegen {
namespace {

using namespace formula;

/// The x for which `x * factor % modulus` is 1. The two are coprime.
std::int64_t inverse_modulo(std::int64_t factor, std::int64_t modulus) {
  factor %= modulus;
  if (factor <= 1) return factor;
  return modulus - static_cast<std::int64_t>(Wide{inverse_modulo(modulus, factor)} * modulus / factor);
}

/// Makes an axis `length` long by appending zeros, and merges it into the one before.
Array fill_and_merge(Array x, int axis, const IndexExpr& length) {
  return merge_axes(resize(x, axis, 0, length), axis - 1);
}

/// From lines of [..., lines, length, ...], where line j is read from `j * shift` on.
Array sum_of_diagonals(Array x, int axis, std::int64_t shift, const IndexExpr& count) {
  const IndexExpr& lines = x.extent(axis);
  const IndexExpr longer = x.extent(axis + 1) + shift;
  // Laid end to end and cut into longer lines, each starts further on.
  const Array sheared =
      regroup(resize(merge_axes(x, axis), axis, 0, lines * longer), axis, axis + 1, {lines, longer});
  return x.builder().add({.op = Op::sum, .axes = {axis}}, {narrow(sheared, axis + 1, 0, count)});
}

}  // namespace

Phases::Phases(std::int64_t window_step, std::int64_t tap_dilation)
    : step(window_step),
      dilation(tap_dilation),
      pitch(std::gcd(step, dilation)),
      count(step / pitch),
      spacing(dilation / pitch) {}

IndexExpr Phases::first_row(const IndexExpr& start) const {
  return floor_div(start - IndexExpr(count - 1) * (dilation - pitch), step);
}

IndexExpr Phases::row_count(const IndexExpr& start, const IndexExpr& length) const {
  return ceil_div(start + length, step) - first_row(start);
}

Array Phases::interleave(Array rows, int axis, const IndexExpr& start, const IndexExpr& length) const {
  Array line = fill_and_merge(rows, axis + 1, count);
  if (count > 1 && spacing > 1) {
    // Phase t belongs at `t * spacing`, not at t, so it lands in a later row.
    const IndexExpr place = IndexExpr::variable(axis, line.extent(axis));
    const IndexExpr phase = floor_mod(floor_mod(place, count) * inverse_modulo(spacing, count), count);
    const Array sources = line.builder().index(line.shape(), max(place - phase * (spacing - 1), 0));
    line = line.builder().add({.op = Op::gather, .axes = {axis}}, {line, sources});
  }
  if (pitch > 1) line = fill_and_merge(insert_axis(line, axis + 1), axis + 1, pitch);
  return narrow(line, axis, start - first_row(start) * step, length);
}

Array overlap_add(Array windows, int axis, const Phases& phases, const IndexExpr& length) {
  const int last = windows.rank() - 1;
  const IndexExpr first = phases.first_row(0);
  const IndexExpr rows = phases.row_count(0, length);
  const IndexExpr taps =
      windows.builder().facts().reduce(max(ceil_div(windows.extent(last), phases.count), 1));
  if (taps == 1)
    return phases.interleave(resize(move_axis(windows, last, axis + 1), axis, -first, rows), axis, 0, length);

  if (phases.count > 1 && windows.rank() == kMaxRank) {
    // The phases need an axis, so two others share one meanwhile.
    const bool merges_front = axis >= 2;
    const Array sums = overlap_add(merge_axes(windows, merges_front ? 0 : 2), merges_front ? axis - 1 : axis,
                                   phases, length);
    return reshape(sums, with(rules::part(windows.shape(), 0, last), axis, length));
  }

  Array x = resize(windows, last, 0, taps * phases.count);
  if (phases.count > 1) x = move_axis(regroup(x, last, last + 1, {taps, phases.count}), last + 1, axis + 1);
  const IndexExpr reach = (taps - 1) * phases.spacing;
  x = resize(flip(move_axis(x, x.rank() - 1, axis), axis), axis + 1, reach - first, rows + reach);
  x = sum_of_diagonals(x, axis, phases.spacing, rows);
  return phases.interleave(phases.count > 1 ? x : insert_axis(x, axis + 1), axis, 0, length);
}

}  // namespace sinter::codegen
