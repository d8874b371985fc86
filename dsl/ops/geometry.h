// What convolution and pooling share.
#pragma once

#include <numeric>

#include "sinter/dsl/ops/convolution.h"
#include "sinter/dsl/ops/support.h"
#include "sinter/dsl/ops/views.h"

namespace sinter::ops {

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
  /// Pads some of the spatial axes, which `counts` windows then replace. Their taps become trailing axes.
  [[nodiscard]] Array windows(Array x, const Axes& along, const Shape& counts, const Shape& size,
                              const Operand& fill) const {
    Indices before(x.rank());
    Indices after(x.rank());
    for (const int k : along) {
      before[first + k] = pad_before[k];
      after[first + k] = pad_after[k];
    }
    x = pad(x, before, after, PadMode::constant, fill);
    for (const int k : along) {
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

inline Axes axis_range(int begin, int end) {
  Axes axes(end - begin);
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

}  // namespace sinter::ops
