#include "sinter/dsl/ops/convolution.h"

#include <algorithm>
#include <utility>

#include "sinter/codegen/gradient/overlap.h"
#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/geometry.h"
#include "sinter/dsl/ops/linear_algebra.h"
#include "sinter/dsl/ops/support.h"
#include "sinter/dsl/ops/views.h"

namespace sinter::ops {
namespace {

using codegen::Phases;
using codegen::formula::merge_axes;
using codegen::formula::resize;

Array correlate_transposed(std::string_view operation, Array x, Array weight, const Geometry& geometry,
                           const Shape& lengths, std::int64_t groups);

/// The sums of a convolution with `counts` windows, in the type that they accumulate in.
Array correlate(std::string_view operation, Array x, Array weight, const Geometry& geometry,
                const Shape& counts, std::int64_t groups) {
  const int rank = geometry.rank;
  const bool channels_last = geometry.layout == Layout::channels_last;
  Shape shape = x.shape();
  const Shape size = geometry.spatial(weight);
  std::ranges::copy(counts, shape.begin() + geometry.first);
  const IndexExpr& inputs = weight.extent(geometry.channel);
  const IndexExpr& outputs = shape[geometry.channel] = weight.extent(0);

  Array taps = geometry.windows(x, axis_range(0, rank), counts, size, 0);
  Array filters = weight;
  // With three spatial axes, the products would be over the limit of rank.
  for (int tap_axes = rank; rank == 3 && tap_axes > (groups > 1 ? 1 : 2); --tap_axes) {
    taps = regroup(taps, rank + 2, rank + 4, {taps.extent(rank + 2) * taps.extent(rank + 3)});
    filters = regroup(filters, geometry.first, geometry.first + 2, {taps.extent(rank + 2)});
  }
  const int summed = filters.rank() - 1;

  // The channel axis becomes (group,) output, input. The inputs then move to where the weight has them.
  const Shape group = groups > 1 ? Shape{groups} : Shape{};
  const auto grouped = [&](const Shape& extents) {
    Shape all = group;
    all.insert(all.end(), extents.begin(), extents.end());
    return all;
  };
  taps = regroup(taps, geometry.channel, geometry.channel + 1, grouped({1, inputs}));
  taps = moveaxis(taps, geometry.channel + rules::rank(group) + 1, channels_last ? -1 : -summed);
  Shape outer = grouped({floor_div(outputs, groups)});
  if (!channels_last) outer.insert(outer.end(), rank, 1);
  filters = regroup(filters, 0, 1, outer);

  const Array grouped_sums = sum_of_products(taps, filters, axis_range(-summed, 0), operation);
  const Array sums = reshape(grouped_sums, shape);

  // Through the windows, the gradient of x would be a sum of sums. As a transposed convolution it is one.
  const auto backward = [=](Array g) {
    const Array products =
        expand_dims(reshape(g, grouped_sums.shape()), axis_range(-summed, 0)) * widen(taps);
    return Arrays{correlate_transposed(operation, g, widen(weight), geometry, geometry.spatial(x), groups),
                  codegen::formula::sum_to(products, filters.shape())};
  };
  x.builder().set_gradient(sums, {{x, filters}, backward});
  return sums;
}

/// A transposed convolution, as convolutions with a stride of 1 that have an output channel for each phase.
///
/// Along one axis, the first few phases have one tap more than the others. So there are two convolutions for
/// each axis whatever the stride, and none of them multiplies a zero that stands for a gap or a missing tap.
class PhaseSplitter {
 public:
  /// The result has these `lengths`, from `geometry.pad_before` on.
  PhaseSplitter(std::string_view operation, const Geometry& geometry, Shape lengths, std::int64_t groups)
      : operation_(operation),
        dense_(geometry),
        starts_(geometry.pad_before),
        lengths_(std::move(lengths)),
        groups_(groups) {
    for (int k = 0; k < geometry.rank; ++k) {
      const Phases& phases = phases_.emplace_back(geometry.strides[k], geometry.dilations[k]);
      rows_.push_back(phases.row_count(starts_[k], lengths_[k]));
      dense_.strides[k] = 1;
      dense_.dilations[k] = phases.spacing;
      dense_.pad_before[k] = dense_.pad_after[k] = 0;
    }
  }

  /// The weight is laid out as for a convolution of `x`.
  [[nodiscard]] Array run(Array x, Array weight) const {
    for (int k = 0; k < dense_.rank; ++k) {
      const int axis = dense_.first + k;
      const IndexExpr reach =
          x.builder().facts().reduce(codegen::max(most_taps(weight, k) - 1, 0)) * phases_[k].spacing;
      x = resize(x, axis, reach - phases_[k].first_row(starts_[k]), rows_[k] + reach);
    }
    return split(x, weight, 0);
  }

 private:
  [[nodiscard]] IndexExpr most_taps(Array weight, int k) const {
    return ceil_div(weight.extent(dense_.first + k), phases_[k].count);
  }

  /// Handles spatial axis k and those after it.
  [[nodiscard]] Array split(Array x, Array weight, int k) const {
    if (k == dense_.rank) return correlate(operation_, x, weight, dense_, rows_, groups_);
    const int axis = dense_.first + k;
    const Phases& phases = phases_[k];
    const IndexExpr taps = most_taps(weight, k);
    const IndexExpr& size = weight.extent(axis);
    // Two phases are never more than two parts. Keeping them apart saves dividing by a dynamic extent.
    const bool one_each = phases.count == 2 && !(size.constant() && weight.extent(0).constant());
    const IndexExpr full = one_each ? 1 : size - (taps - 1) * phases.count;
    const IndexExpr fewer = floor_div(size, phases.count);
    const Array table =
        regroup(resize(weight, axis, 0, taps * phases.count), axis, axis + 1, {taps, phases.count});

    Arrays parts = {sum_phases(x, narrow(table, axis + 1, 0, full), k)};
    if (full != phases.count && fewer != 0) {
      const Array rest = narrow(narrow(table, axis + 1, full, phases.count - full), axis, 0, fewer);
      const IndexExpr skipped = (taps - fewer) * phases.spacing;
      parts.push_back(sum_phases(narrow(x, axis, skipped, x.extent(axis) - skipped), rest, k));
    }
    return phases.interleave(concat(parts, axis + 1), axis, starts_[k], lengths_[k]);
  }

  /// Where `table` has taps and then phases, the result has rows and then phases.
  [[nodiscard]] Array sum_phases(Array x, Array table, int k) const {
    const int axis = dense_.first + k;
    const int channel = dense_.channel;
    const Shape channels = {groups_, table.extent(axis + 1), floor_div(table.extent(0), groups_)};
    const Array grouped = regroup(flip(table, {axis}), 0, 1, {channels[0], channels[2]});
    const Array sums = split(x, regroup(moveaxis(grouped, axis + 2, 1), 0, 3, {product(channels)}), k + 1);
    const Array phases_last = moveaxis(regroup(sums, channel, channel + 1, channels), channel + 1, -1);
    return moveaxis(merge_axes(phases_last, channel), -1, axis + 1);
  }

  std::string_view operation_;
  Geometry dense_;
  Indices starts_;
  Shape lengths_;
  std::int64_t groups_;
  std::vector<Phases> phases_;
  Shape rows_;
};

Array correlate_transposed(std::string_view operation, Array x, Array weight, const Geometry& geometry,
                           const Shape& lengths, std::int64_t groups) {
  // Within each group, the inputs and outputs change places.
  weight = regroup(weight, 0, 1, {groups, floor_div(weight.extent(0), groups)});
  Axes order = axis_range(0, weight.rank());
  std::swap(order[1], order[geometry.channel + 1]);
  return PhaseSplitter(operation, geometry, lengths, groups)
      .run(x, merge_axes(permute_dims(weight, order), 0));
}

Array finish(std::string_view operation, Array sums, const Geometry& geometry, Array bias, Type factor_type) {
  if (bias) {
    bias = expand_dims(stretch(bias, {sums.extent(geometry.channel)}, operation),
                       axis_range(1, sums.rank() - geometry.channel));
  }
  return add_bias(operation, sums, bias, product_type(factor_type));
}

}  // namespace

Array conv(Array x, Array weight, const WindowOptions& options, std::int64_t groups, Array bias) {
  expect_factors("conv", x, weight);
  ShapeCheck check("conv", {x, weight});
  const Geometry geometry(check, x, options);
  rules::conv_channels(check, x.shape(), weight.shape(), geometry.layout, groups);
  const Shape counts = geometry.window_counts(check, x, geometry.spatial(weight));
  return finish("conv", correlate("conv", x, weight, geometry, counts, groups), geometry, bias, x.type());
}

Array conv_transpose(Array x, Array weight, const WindowOptions& options, std::int64_t groups, Array bias) {
  constexpr std::string_view kName = "conv_transpose";
  expect_factors(kName, x, weight);
  ShapeCheck check(kName, {x, weight});
  const Geometry geometry(check, x, options);
  check.that(weight.rank() == x.rank(), "the ranks differ");
  check.that(groups > 0, "the number of groups must be positive");
  const IndexExpr inputs = floor_div(
      check.same(x.extent(geometry.channel), weight.extent(0), "the input channels differ"), groups);
  check.same(weight.extent(0), inputs * groups, "the groups do not divide the input channels");

  Shape lengths;
  for (int k = 0; k < geometry.rank; ++k) {
    const int axis = geometry.first + k;
    check.at_most(1, weight.extent(axis), "the window is empty");
    lengths.push_back((x.extent(axis) - 1) * geometry.strides[k] + geometry.span(k, weight.extent(axis)) -
                      geometry.pad_before[k] - geometry.pad_after[k]);
    check.at_most(1, lengths[k], "the padding leaves nothing");
  }
  return finish(kName, correlate_transposed(kName, x, weight, geometry, lengths, groups), geometry, bias,
                x.type());
}

}  // namespace sinter::ops
