// Convolutions and pooling, which all run with the channels last.
#include <fmt/format.h>

#include <algorithm>

#include "sinter/tools/onnx/layout.h"
#include "sinter/tools/onnx/operators/table.h"

namespace sinter::onnx {
namespace {

/// An attribute with `count` entries, none below `least`, which is also their default.
Integers spatial_list(Call& call, const std::string& name, std::size_t count, std::int64_t least) {
  Integers list = call.find<Integers>(name).value_or(Integers(count, least));
  if (list.size() != count || std::ranges::any_of(list, [&](std::int64_t entry) { return entry < least; })) {
    throw Error(fmt::format("{} must have {} entries of at least {}", name, count, least));
  }
  return list;
}

/// A node's strides, dilations and explicit pads.
WindowOptions explicit_window(Call& call, std::size_t axes) {
  const Integers pads = spatial_list(call, "pads", 2 * axes, 0);
  const auto middle = pads.begin() + static_cast<int>(axes);
  return {.strides = spatial_list(call, "strides", axes, 1),
          .dilations = spatial_list(call, "dilations", axes, 1),
          .pad_before = {pads.begin(), middle},
          .pad_after = {middle, pads.end()}};
}

std::string auto_pad(Call& call) {
  return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

IndexExpr reach(const WindowOptions& window, const Shape& size, std::size_t axis) {
  return (size[axis] - 1) * window.dilations[axis] + 1;
}

void share_padding(WindowOptions& window, std::size_t axis, const IndexExpr& total, bool odd_one_after) {
  window.pad_before[axis] = odd_one_after ? floor_div(total, 2) : total - floor_div(total, 2);
  window.pad_after[axis] = total - window.pad_before[axis];
}

/// For windows of this size over `x`, which is [N, C, ...].
WindowOptions window_of(Call& call, Array x, const Shape& size) {
  check(std::ssize(size) == x.rank() - 2, "the kernel must have an extent for each spatial axis");
  WindowOptions window = explicit_window(call, size.size());
  const std::string mode = auto_pad(call);
  for (std::size_t axis = 0; axis < size.size() && mode != "NOTSET"; ++axis) {
    const IndexExpr& extent = x.shape()[axis + 2];
    const IndexExpr last_start = (ceil_div(extent, window.strides[axis]) - 1) * window.strides[axis];
    const IndexExpr total = mode == "VALID" ? 0 : max(last_start + reach(window, size, axis) - extent, 0);
    share_padding(window, axis, total, mode == "SAME_UPPER");
  }
  return window;
}

Shape kernel_of(Call& call, Array weight) {
  check(weight.rank() >= 3, "the weight must have at least rank 3");
  Shape size = extents_of(weight, 2, weight.rank());
  const auto declared = call.find<Integers>("kernel_shape");
  check(!declared || std::ranges::equal(
                         size, *declared,
                         [](const IndexExpr& a, std::int64_t b) { return a.constant().value_or(b) == b; }),
        "kernel_shape is not that of the weight");
  return size;
}

Results transposed_convolution(Call& call) {
  const Array x = call.input(0, 3);
  const Array weight = call.input(1);
  const Shape size = kernel_of(call, weight);
  check(weight.rank() == x.rank(), "the input and the weight differ in rank");
  WindowOptions window = explicit_window(call, size.size());
  const Integers extra = spatial_list(call, "output_padding", size.size(), 0);
  const auto wanted = call.find<Integers>("output_shape");
  check(!wanted || wanted->size() == size.size() || std::ssize(*wanted) == x.rank(),
        "output_shape has the wrong length");
  const std::string mode = auto_pad(call);
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    const IndexExpr& extent = x.shape()[axis + 2];
    if (wanted || mode != "NOTSET") {
      const IndexExpr natural = (extent - 1) * window.strides[axis] + reach(window, size, axis) + extra[axis];
      const IndexExpr target = wanted            ? (*wanted)[wanted->size() - size.size() + axis]
                               : mode == "VALID" ? natural
                                                 : extent * window.strides[axis];
      // Only what is removed is shared between the ends. What is added comes after.
      share_padding(window, axis, max(natural - target, 0), mode == "SAME_UPPER");
      window.pad_after[axis] += min(natural - target, 0);
    }
    window.pad_after[axis] += -extra[axis];
  }
  return channels_first(conv_transpose(channels_last(x), channels_last(weight), window,
                                       call.integer("group", 1), call.optional(2)));
}

struct Pooling {
  Array x;  ///< With the channels last.
  Shape size;
  PoolOptions options;

  Pooling(Call& call, Array image) : x(channels_last(image)) {
    for (const std::int64_t extent : call.required<Integers>("kernel_shape")) size.emplace_back(extent);
    options.window = window_of(call, image, size);
    options.ceil_mode = call.flag("ceil_mode") && auto_pad(call) == "NOTSET";
  }

  /// The windows over a value shaped like `x`, each along one last axis.
  [[nodiscard]] Array windows(Array value, const Operand& fill) const {
    const Array all = pooling_windows(value, size, options, fill);
    return reshape(all, joined(extents_of(all, 0, x.rank()), {product(size)}));
  }
};

Results maximum_pool(Call& call) {
  const Pooling pooling(call, call.input(0, 3));
  const Array x = call.input(0);
  const Array best = max_pool(pooling.x, pooling.size, pooling.options);
  const bool column_major = call.flag("storage_order");
  if (!call.wants(1)) return channels_first(best);

  Axes order = every_axis(x);
  if (column_major) std::reverse(order.begin() + 2, order.end());
  Array place = call.builder().literal(Type::i64, 0);
  for (const int axis : order) place = place * x.extent(axis) + positions(call.builder(), x.shape(), axis);
  const Array places = pooling.windows(channels_last(place), -1);
  const Array wins = greater_equal(places, 0) &
                     logical_not(less(pooling.windows(pooling.x, lowest_of(x)), expand_dims(best, {-1})));
  const Array first = take_along_axis(places, argmax(cast(wins, Type::i32), {-1}, true), -1);
  return {channels_first(best), channels_first(squeeze(first, {-1}))};
}

Array p_norm(Call& call, Array x, const Axes& axes, bool keepdims) {
  const auto p = static_cast<double>(call.integer("p", 2));
  check(p > 0, "p must be positive");
  return cast(pow(sum(pow(abs(widen(x)), p), axes, keepdims), 1 / p), x.type());
}

Results lp_pool(Call& call) {
  const Pooling pooling(call, call.input(0, 3));
  return channels_first(p_norm(call, pooling.windows(pooling.x, 0), {-1}, false));
}

template <class Reduce>
Results global_pool(Call& call, const Reduce& reduce) {
  const Array x = call.input(0, 3);
  return channels_first(reduce(channels_last(x), axis_range(1, x.rank() - 1)));
}

Results maximum_unpool(Call& call) {
  const Array x = call.input(0, 3);
  const Integers kernel = spatial_list(call, "kernel_shape", x.rank() - 2, 1);
  const WindowOptions window = explicit_window(call, kernel.size());
  Shape shape = x.shape();
  for (std::size_t axis = 0; axis < kernel.size(); ++axis) {
    shape[axis + 2] = (shape[axis + 2] - 1) * window.strides[axis] + kernel[axis] - window.pad_before[axis] -
                      window.pad_after[axis];
  }
  check(!call.has(2) || call.extents(2) == shape,
        "an output_shape other than the implied one is not supported: ONNX and its exporters read the "
        "indices differently");
  return reshape(
      scatter(zeros(call.builder(), x.type(), {product(shape)}), flatten(call.input(1)), flatten(x), 0),
      shape);
}

/// Adds each block into its place in the padded image.
Results columns_to_image(Call& call) {
  const Array x = call.input(0, 3);
  const Shape image = call.extents(1);
  const Shape block = call.extents(2);
  check(x.rank() == 3 && block.size() == image.size(),
        "the input must have rank 3, and the block the image's rank");
  const WindowOptions window = explicit_window(call, image.size());
  Shape padded;
  Shape taps = block;
  std::vector<Subscript> inside(2);
  for (std::size_t axis = 0; axis < image.size(); ++axis) {
    padded.push_back(window.pad_before[axis] + image[axis] + window.pad_after[axis]);
    taps.push_back(floor_div(padded[axis] - reach(window, block, axis), window.strides[axis]) + 1);
    inside.emplace_back(Range{.start = window.pad_before[axis], .count = image[axis]});
  }
  const Indices at = codegen::axis_variables(taps);
  IndexExpr place;
  for (std::size_t axis = 0; axis < image.size(); ++axis) {
    place = place * padded[axis] + at[axis] * window.dilations[axis] +
            at[axis + image.size()] * window.strides[axis];
  }
  const Shape planes = {x.extent(0), floor_div(x.extent(1), product(block))};
  const Array sums =
      index_add(zeros(call.builder(), x.type(), joined(planes, {product(padded)})),
                flatten(call.builder().index(taps, place)), reshape(x, joined(planes, {product(taps)})), 2);
  return slice(reshape(sums, joined(planes, padded)), inside);
}

}  // namespace

Array average_pool(Call& call, Array x) {
  Pooling pooling(call, x);
  pooling.options.count_include_pad = call.flag("count_include_pad");
  return channels_first(avg_pool(pooling.x, pooling.size, pooling.options));
}

Array convolve(Call& call, Array x, Array weight, Array bias) {
  const WindowOptions window = window_of(call, x, kernel_of(call, weight));
  return channels_first(
      conv(channels_last(x), channels_last(weight), window, call.integer("group", 1), bias));
}

Operators window_operators() {
  return {
      {"Conv", 1,
       [](Call& call) -> Results { return convolve(call, call.input(0), call.input(1), call.optional(2)); }},
      {"ConvTranspose", 1, transposed_convolution},
      {"MaxPool", 1, maximum_pool},
      {"AveragePool", 1, [](Call& call) -> Results { return average_pool(call, call.input(0, 3)); }},
      {"Col2Im", 18, columns_to_image},
      {"LpPool", 2, lp_pool},
      {"MaxUnpool", 9, maximum_unpool},
      {"GlobalAveragePool", 1,
       [](Call& call) {
         return global_pool(call, [](Array x, const Axes& axes) { return mean(x, axes, true); });
       }},
      {"GlobalMaxPool", 1,
       [](Call& call) {
         return global_pool(call, [](Array x, const Axes& axes) { return max(x, axes, true); });
       }},
      {"GlobalLpPool", 2,
       [](Call& call) {
         return global_pool(call, [&](Array x, const Axes& axes) { return p_norm(call, x, axes, true); });
       }},
  };
}

}  // namespace sinter::onnx
