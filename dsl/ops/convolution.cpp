#include "sinter/dsl/ops/convolution.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "sinter/codegen/graph/formula.h"
#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/linear_algebra.h"
#include "sinter/dsl/ops/support.h"
#include "sinter/dsl/ops/views.h"

namespace sinter::ops {
namespace {

/// Window options with every default filled in, and the axes that they apply to.
struct Geometry : WindowOptions {
  int rank;
  int first;  ///< The first spatial axis.
  int channel;

  Geometry(ShapeCheck& check, Array x, const WindowOptions& options)
      : WindowOptions(options),
        rank(x.rank() - 2),
        first(layout == Layout::channels_last ? 1 : 2),
        channel(layout == Layout::channels_last ? rank + 1 : 1) {
    check.that(rank >= 1 && rank <= 3, "expected a batch, channels, and 1 to 3 spatial axes");
    const auto fill = [&](auto& list, int value) {
      if (list.empty()) list.assign(rank, value);
      check.that(std::ssize(list) == rank, "expected one stride, dilation and padding for each spatial axis");
    };
    fill(strides, 1);
    fill(dilations, 1);
    fill(pad_before, 0);
    fill(pad_after, 0);
    for (int k = 0; k < rank; ++k) {
      check.that(strides[k] > 0 && dilations[k] > 0, "strides and dilations must be positive");
    }
  }

  [[nodiscard]] Shape spatial(Array x) const { return rules::part(x.shape(), first, first + rank); }
  [[nodiscard]] IndexExpr span(int k, const IndexExpr& size) const { return (size - 1) * dilations[k] + 1; }
  [[nodiscard]] Array padded(Array x, const Indices& before, const Indices& after,
                             const Operand& fill) const {
    const auto on_every_axis = [&](const Indices& amounts) {
      Indices all(rank + 2);
      std::ranges::copy(amounts, all.begin() + first);
      return all;
    };
    return pad(x, on_every_axis(before), on_every_axis(after), PadMode::constant, fill);
  }
  /// `counts` windows replace each spatial axis, and their taps become trailing axes.
  [[nodiscard]] Array windows(Array x, const Shape& counts, const Shape& size) const {
    for (int k = 0; k < rank; ++k) {
      Shape shape = x.shape();
      shape[first + k] = counts[k];
      shape.push_back(size[k]);
      x = x.builder().add(
          {.op = Op::window, .shape = shape, .axes = {first + k}, .steps = {strides[k], dilations[k]}}, {x});
    }
    return x;
  }
  [[nodiscard]] Shape window_counts(ShapeCheck& check, Array x, const Shape& size) const {
    Shape counts;
    for (int k = 0; k < rank; ++k) {
      counts.push_back(rules::window_count(check, x.extent(first + k) + pad_before[k] + pad_after[k], size[k],
                                           strides[k], dilations[k]));
    }
    return counts;
  }
};

Axes axis_range(int begin, int end) {
  Axes axes(end - begin);
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Array correlate(ShapeCheck& check, std::string_view operation, Array x, Array weight,
                const Geometry& geometry, std::int64_t groups, Array bias) {
  const int rank = geometry.rank;
  const bool channels_last = geometry.layout == Layout::channels_last;
  Shape shape = rules::conv_channels(check, x.shape(), weight.shape(), geometry.layout, groups);
  const Shape size = geometry.spatial(weight);
  const Shape counts = geometry.window_counts(check, x, size);
  std::ranges::copy(counts, shape.begin() + geometry.first);
  const IndexExpr& inputs = weight.extent(geometry.channel);
  const IndexExpr& outputs = weight.extent(0);

  Array taps = geometry.windows(geometry.padded(x, geometry.pad_before, geometry.pad_after, 0), counts, size);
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
  WindowOptions back = geometry;
  for (int k = 0; k < rank; ++k) {
    back.pad_after[k] = (counts[k] - 1) * back.strides[k] + geometry.span(k, size[k]) - back.pad_before[k] -
                        x.extent(geometry.first + k);
  }
  const auto backward = [=](Array g) {
    const Array products =
        expand_dims(reshape(g, grouped_sums.shape()), axis_range(-summed, 0)) * widen(taps);
    return Arrays{conv_transpose(g, widen(weight), back, groups),
                  codegen::formula::sum_to(products, filters.shape())};
  };
  x.builder().set_gradient(sums, {{x, filters}, backward});

  if (bias) {
    bias = expand_dims(stretch(bias, {outputs}, operation), channels_last ? Axes{} : axis_range(1, rank + 1));
  }
  return add_bias(operation, sums, bias, product_type(x.type()));
}

/// Puts `stride - 1` zeros after each element.
Array spread(Array x, int axis, std::int64_t stride) {
  if (stride == 1) return x;
  Indices after(x.rank() + 1);
  after[axis + 1] = stride - 1;
  return regroup(pad(expand_dims(x, {axis + 1}), Indices(after.size()), after), axis, axis + 2,
                 {x.extent(axis) * stride});
}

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

  [[nodiscard]] Array windows(Array x, const Operand& fill) const {
    Indices after = geometry.pad_after;
    for (int k = 0; k < geometry.rank; ++k) after[k] += overhang[k];
    return geometry.windows(geometry.padded(x, geometry.pad_before, after, fill), counts, size);
  }
  [[nodiscard]] Axes tap_axes() const { return axis_range(-geometry.rank, 0); }
};

}  // namespace

Array conv(Array x, Array weight, const WindowOptions& options, std::int64_t groups, Array bias) {
  expect_factors("conv", x, weight);
  ShapeCheck check("conv", {x, weight});
  return correlate(check, "conv", x, weight, Geometry(check, x, options), groups, bias);
}

Array conv_transpose(Array x, Array weight, const WindowOptions& options, std::int64_t groups, Array bias) {
  expect_factors("conv_transpose", x, weight);
  ShapeCheck check("conv_transpose", {x, weight});
  Geometry geometry(check, x, options);
  check.that(weight.rank() == x.rank(), "the ranks differ");
  check.that(groups > 0, "the number of groups must be positive");
  const IndexExpr inputs = floor_div(
      check.same(x.extent(geometry.channel), weight.extent(0), "the input channels differ"), groups);
  check.same(weight.extent(0), inputs * groups, "the groups do not divide the input channels");

  for (int k = 0; k < geometry.rank; ++k) {
    const int axis = geometry.first + k;
    const IndexExpr reach = geometry.span(k, weight.extent(axis)) - 1;
    const IndexExpr before = reach - geometry.pad_before[k];
    const IndexExpr after = reach - geometry.pad_after[k] - (geometry.strides[k] - 1);
    x = spread(x, axis, std::exchange(geometry.strides[k], 1));
    Indices front(x.rank());
    Indices back(x.rank());
    front[axis] = codegen::max(before, 0);
    back[axis] = codegen::max(after, 0);
    x = narrow(pad(x, front, back), axis, front[axis] - before, before + x.extent(axis) + after);
    geometry.pad_before[k] = geometry.pad_after[k] = 0;
  }

  // Within each group, the inputs and outputs change places.
  weight = regroup(flip(weight, axis_range(geometry.first, geometry.first + geometry.rank)), 0, 1,
                   {groups, inputs});
  Axes order = axis_range(0, weight.rank());
  std::swap(order[1], order[geometry.channel + 1]);
  weight = permute_dims(weight, order);
  return correlate(check, "conv_transpose", x, regroup(weight, 0, 2, {weight.extent(1) * groups}), geometry,
                   groups, bias);
}

Array pooling_windows(Array x, const Indices& size, const PoolOptions& options, const Operand& fill) {
  return Pooling(ShapeCheck("pool", {x}), x, size, options).windows(x, fill);
}

Array max_pool(Array x, const Indices& size, const PoolOptions& options) {
  const Pooling pooling(ShapeCheck("max_pool", {x}), x, size, options);
  const Array wide = widen(x);
  const Array lowest = x.builder().literal(wide.type(), codegen::lowest_element(wide.type()));
  return cast(reduce(Op::max, pooling.windows(wide, lowest), pooling.tap_axes(), false), x.type());
}

Array avg_pool(Array x, const Indices& size, const PoolOptions& options) {
  const Pooling pooling(ShapeCheck("avg_pool", {x}), x, size, options);
  const Geometry& geometry = pooling.geometry;
  const Array sums =
      reduce(Op::sum, pooling.windows(widen_float("avg_pool", x), 0), pooling.tap_axes(), false);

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
