#include "sinter/codegen/gradient/slopes.h"
#include "sinter/dsl/ops/convolution.h"
#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/geometry.h"

namespace sinter::ops {
namespace {

/// Where pooling windows fall.
struct Pooling {
  Geometry geometry;
  Shape size;
  Shape counts;
  Indices overhang;  ///< How far the last window passes the padding, in ceil mode.

  Pooling(ShapeCheck check, Array x, const Shape& window, const PoolOptions& options)
      : geometry(check, x, options.window), size(window), overhang(window.size()) {
    check.that(std::ssize(size) == geometry.rank, "expected one size for each spatial axis");
    for (int k = 0; k < geometry.rank && options.window.strides.empty(); ++k) {
      check.that(size[k].constant() && size[k].offset() > 0,
                 "strides must be given unless the size is static and positive");
      geometry.strides[k] = size[k].offset();
    }
    if (!options.ceil_mode) {
      counts = geometry.window_counts(check, x, size);
      return;
    }
    for (int k = 0; k < geometry.rank; ++k) {
      const std::int64_t stride = geometry.strides[k];
      const IndexExpr data_end = geometry.pad_before[k] + x.extent(geometry.first + k);
      const IndexExpr room = data_end + geometry.pad_after[k] - geometry.span(k, size[k]);
      counts.push_back(codegen::min(ceil_div(room, stride) + 1, ceil_div(data_end, stride)));
      check.at_most(1, size[k], "the window is empty");
      check.at_most(1, counts[k], "the window is larger than the input");
      overhang[k] = codegen::max(0, (counts[k] - 1) * stride - room);
    }
  }

  [[nodiscard]] Array windows(Array x, const Axes& along, const Operand& fill) const {
    Geometry extended = geometry;
    for (const int k : along) extended.pad_after[k] += overhang[k];
    return extended.windows(x, along, counts, size, fill);
  }

  /// The spatial axes that are reduced together, in turn. Windows that overlap much go one axis at a time,
  /// which costs the sum of their sides and not the product.
  [[nodiscard]] std::vector<Axes> passes() const {
    double together = 1;
    double apart = 0;
    std::vector<Axes> each;
    for (int k = 0; k < geometry.rank; ++k) {
      const double side = size[k].constant() ? static_cast<double>(size[k].offset()) : 1e6;
      together *= side;
      apart = apart * static_cast<double>(geometry.strides[k]) + side;
      each.push_back({k});
    }
    return together > 2 * apart ? each : std::vector<Axes>{axis_range(0, geometry.rank)};
  }
};

Axes tap_axes(const Axes& along) { return axis_range(-rules::rank(along), 0); }

}  // namespace

Array pooling_windows(Array x, const Indices& size, const PoolOptions& options, const Operand& fill) {
  return Pooling(ShapeCheck("pool", {x}), x, size, options).windows(x, axis_range(0, x.rank() - 2), fill);
}

Array max_pool(Array x, const Indices& size, const PoolOptions& options) {
  const Pooling pooling(ShapeCheck("max_pool", {x}), x, size, options);
  Array best = widen(x);
  const Array lowest = x.builder().literal(best.type(), codegen::lowest_element(best.type()));
  // For the gradient, the maximum is the mean of the elements that tie for it, over the whole window.
  Array tied_sum = best;
  Array ties;
  for (const Axes& along : pooling.passes()) {
    const Axes taps = tap_axes(along);
    const Array candidates = pooling.windows(best, along, lowest);
    best = reduce(Op::max, candidates, taps, false);
    if (!is_float(x.type())) continue;
    const Array wins = equal(candidates, expand_dims(best, taps));
    tied_sum = reduce(Op::sum, gradient_only_where(wins, pooling.windows(tied_sum, along, 0)), taps, false);
    ties = reduce(Op::sum, ties ? where(wins, pooling.windows(ties, along, 0), 0) : cast(wins, best.type()),
                  taps, false);
  }
  return ties ? cast(with_gradient_of(best, tied_sum / ties), x.type()) : best;
}

Array avg_pool(Array x, const Indices& size, const PoolOptions& options) {
  const Pooling pooling(ShapeCheck("avg_pool", {x}), x, size, options);
  const Geometry& geometry = pooling.geometry;
  Array sums = widen_float("avg_pool", x);
  for (const Axes& along : pooling.passes())
    sums = reduce(Op::sum, pooling.windows(sums, along, 0), tap_axes(along), false);

  // Along each axis, count the taps that fall between `begin` and `end`.
  IndexExpr taps = 1;
  Shape shape(x.rank(), 1);
  for (int k = 0; k < geometry.rank; ++k) {
    const int axis = geometry.first + k;
    shape[axis] = pooling.counts[k];
    const IndexExpr begin = options.count_include_pad ? 0 : geometry.pad_before[k];
    const IndexExpr end =
        geometry.pad_before[k] + x.extent(axis) + (options.count_include_pad ? geometry.pad_after[k] : 0);
    const IndexExpr start = IndexExpr::variable(axis, pooling.counts[k]) * geometry.strides[k];
    const auto taps_before = [&](const IndexExpr& limit) {
      return codegen::max(0, codegen::min(size[k], ceil_div(limit - start, geometry.dilations[k])));
    };
    const bool all_count =
        !options.ceil_mode && (options.count_include_pad || (begin == 0 && geometry.pad_after[k] == 0));
    taps *= all_count ? size[k] : taps_before(end) - taps_before(begin);
  }
  return cast(sums / cast(x.builder().index(shape, taps), sums.type()), x.type());
}

}  // namespace sinter::ops
