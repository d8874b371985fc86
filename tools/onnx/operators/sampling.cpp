// Operators that read an image between its pixels.
#include <algorithm>
#include <cmath>

#include "sinter/tools/onnx/layout.h"
#include "sinter/tools/onnx/operators/table.h"

namespace sinter::onnx {
namespace {

/// The weight of a pixel at this distance: a triangle, or with `cubic` Keys's kernel with that coefficient.
Array filter_weight(Array distance, std::optional<double> cubic) {
  const Array d = abs(distance);
  if (!cubic) return maximum(1 - d, 0);
  const double a = *cubic;
  return where(less_equal(d, 1), ((a + 2) * d - (a + 3)) * d * d + 1,
               where(less(d, 2), a * (((d - 5) * d + 8) * d - 4), 0));
}

Array pixel_index(Array coordinate, const IndexExpr& extent) {
  return clip(cast(coordinate, Type::i64), 0, extent - 1);
}

/// How one axis changes. The scale is a fraction, so that a coordinate that should be whole is exactly so.
struct AxisResize {
  IndexExpr size;
  Operand numerator;
  Operand denominator;
  double roi_start = 0;
  double roi_end = 1;

  /// Null if the node gives the size instead.
  [[nodiscard]] const double* scale() const { return std::get_if<double>(&numerator.value); }
};

/// ONNX's shape inference multiplies in single precision.
AxisResize by_scale(Array x, int axis, double scale) {
  return {scaled_extent(x.builder(), x.extent(axis), static_cast<float>(scale)), scale, 1};
}

class Resizer {
 public:
  explicit Resizer(Call& call) : call_(call), mode_(call.choice("mode", {"nearest", "linear", "cubic"})) {
    if (call.opset() < 11) return;
    transform_ = call.choice("coordinate_transformation_mode",
                             {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                              "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
    rounding_ = call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    const double coefficient = call.real("cubic_coeff_a", -0.75F);
    if (mode_ == "cubic") cubic_ = coefficient;
    exclude_outside_ = call.flag("exclude_outside");
    outside_ = call.real("extrapolation_value", 0);
    antialias_ = call.opset() >= 18 && call.flag("antialias");
  }

  [[nodiscard]] bool crops() const { return transform_ == "tf_crop_and_resize"; }

  Array resize(Array x, const Axes& axes, const std::vector<AxisResize>& changes) {
    const bool rounds = mode_ != "nearest" && !is_float(x.type());
    const bool is_image = x.rank() >= 4;
    Array y = mode_ == "nearest" ? x
              : rounds           ? cast(x, size_of(x.type()) < 4 ? Type::f32 : Type::f64)
                                 : widen(x);
    if (is_image) y = channels_last(y);
    Array outside;
    for (std::size_t k = 0; k < axes.size(); ++k) {
      const AxisResize& change = changes[k];
      const IndexExpr& extent = x.extent(axes[k]);
      if (!crops() && change.size == extent && (!change.scale() || *change.scale() == 1)) continue;
      const int axis = !is_image || axes[k] == 0 ? axes[k] : axes[k] == 1 ? x.rank() - 1 : axes[k] - 1;
      const Array at = coordinates(extent, change);
      y = mode_ == "nearest" ? take(y, table(pixel_index(nearest(at, change), extent)), axis)
                             : filter(y, axis, at, change);
      if (crops()) {
        const Array beyond = along(table(less(at, 0) | greater(at, extent - 1)), axis, x.rank());
        outside = outside ? outside | beyond : beyond;
      }
    }
    y = cast(rounds ? round(y) : y, x.type());
    if (outside) y = where(outside, cast(real(outside_), x.type()), y);
    return is_image ? channels_first(y) : y;
  }

 private:
  [[nodiscard]] Array real(const Operand& value) const { return as_array(call_.builder(), value, Type::f64); }
  [[nodiscard]] Array table(Array values) const { return call_.known().fold(values, kTableElements); }
  [[nodiscard]] Array scale_of(const AxisResize& change) const {
    return real(change.numerator) / change.denominator;
  }

  /// With aligned corners, ONNX divides by the length before it is rounded down, and PyTorch and ONNX Runtime
  /// by the one after. Only for a model from PyTorch is it certain which was meant.
  void require_agreed_length(const IndexExpr& extent, const AxisResize& change) const {
    if (call_.workspace().is_from_pytorch) return;
    const std::optional<Symbolic> scale = Symbolic::of(*change.scale());
    const std::string_view problem =
        "aligned corners with a scale that gives no whole size are not supported: ONNX and its runtimes "
        "disagree";
    check(scale && scale->factor == 1, problem);
    codegen::ShapeCheck(call_.builder(), "Resize", {{extent}})
        .same(extent * scale->numerator, change.size * scale->denominator, problem);
  }

  /// Where each element of the result lies in the input.
  [[nodiscard]] Array coordinates(const IndexExpr& extent, const AxisResize& change) const {
    const Array i = arange(call_.builder(), Type::f64, 0, change.size);
    const auto unscaled = [&](Array position) { return position * change.denominator / change.numerator; };
    const Array is_single = equal(real(change.size), 1);
    if (transform_ == "asymmetric") return unscaled(i);
    if (transform_ == "tf_half_pixel_for_nn") return unscaled(i + 0.5);
    if (transform_ == "align_corners" || crops()) {
      if (change.scale()) require_agreed_length(extent, change);
      const Array start = real(extent - 1) * change.roi_start;
      const Array length = real(extent - 1) * (change.roi_end - change.roi_start);
      return start + where(is_single, length * (crops() ? 0.5 : 0), i * length / (change.size - 1));
    }
    const Array centred = unscaled(i + 0.5) - 0.5;
    if (transform_ == "pytorch_half_pixel") return where(is_single, 0, centred);
    return transform_ == "half_pixel" ? centred : centred + (extent - unscaled(real(change.size))) / 2;
  }

  [[nodiscard]] Array nearest(Array at, const AxisResize& change) const {
    // A scale such as 0.6 is only as exact as an f32, and 3 / 0.6 must not round down to 4.
    if (change.scale() && *change.scale() != std::round(*change.scale())) {
      at = cast(cast(at, Type::f32), Type::f64);
    }
    if (rounding_.empty()) return where(less(scale_of(change), 1), ceil(at), floor(at));  // Before opset 11.
    if (rounding_ == "round_prefer_floor") return ceil(at - 0.5);
    if (rounding_ == "round_prefer_ceil") return floor(at + 0.5);
    return rounding_ == "ceil" ? ceil(at) : floor(at);
  }

  /// Weighs the pixels round each coordinate. Antialiasing widens the filter when the image shrinks.
  [[nodiscard]] Array filter(Array x, int axis, Array at, const AxisResize& change) const {
    const Array narrowing = antialias_ ? minimum(scale_of(change), 1) : real(1);
    const int reach = cubic_ ? 2 : 1;
    const IndexExpr radius =
        !antialias_      ? reach
        : change.scale() ? static_cast<std::int64_t>(std::ceil(reach / std::min(*change.scale(), 1.0)))
                         : max(ceil_div(x.extent(axis) * reach, change.size), reach);
    const Array centre = expand_dims(at, {1});
    const Array taps = floor(centre) + arange(call_.builder(), Type::f64, 1 - radius, radius + 1);
    Array weights = filter_weight((taps - centre) * narrowing, cubic_);
    if (exclude_outside_) weights = where(less(taps, 0) | greater_equal(taps, x.extent(axis)), 0, weights);
    weights = table(cast(weights / sum(weights, {1}, true), x.type()));
    const Array pixels = take(x, table(pixel_index(taps, x.extent(axis))), axis);
    return sum(pixels * reshape(weights, joined(weights.shape(), Shape(x.rank() - axis - 1, 1))), {axis + 1});
  }

  Call& call_;
  std::string mode_;
  std::string transform_ = "asymmetric";
  std::string rounding_;
  std::optional<double> cubic_;
  bool exclude_outside_ = false;
  bool antialias_ = false;
  double outside_ = 0;
};

std::vector<AxisResize> by_scales(Array x, const Axes& axes, const Reals& scales) {
  check(scales.size() == axes.size(), "there must be one scale for each axis");
  std::vector<AxisResize> changes;
  for (std::size_t k = 0; k < axes.size(); ++k) changes.push_back(by_scale(x, axes[k], scales[k]));
  return changes;
}

std::vector<AxisResize> by_sizes(Array x, const Axes& axes, const Shape& sizes, const std::string& policy) {
  check(sizes.size() == axes.size(), "there must be one size for each axis");
  std::vector<AxisResize> changes;
  for (std::size_t k = 0; k < axes.size(); ++k) changes.push_back({sizes[k], sizes[k], x.extent(axes[k])});
  if (policy == "stretch" || axes.empty()) return changes;

  const auto length = [](const IndexExpr& extent) {
    return static_cast<double>(static_extent(extent, "the aspect ratio"));
  };
  Reals scales;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    scales.push_back(length(sizes[k]) / length(x.extent(axes[k])));
  }
  const double scale = policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales);
  for (std::size_t k = 0; k < axes.size(); ++k) {
    changes[k] = by_scale(x, axes[k], scale);
    changes[k].size = std::llround(scale * length(x.extent(axes[k])));
  }
  return changes;
}

Results resize(Call& call) {
  const Array x = call.input(0);
  Resizer resizer(call);
  const auto given_axes = call.opset() >= 18 ? call.find<Integers>("axes") : std::nullopt;
  const Axes axes = given_axes ? normal_axes(*given_axes, x.rank()) : every_axis(x);
  if (call.opset() < 11) {
    return resizer.resize(
        x, axes, by_scales(x, axes, call.opset() < 9 ? call.required<Reals>("scales") : call.reals(1)));
  }
  const std::string policy =
      call.opset() < 18 ? "stretch"
                        : call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  // An empty tensor stands for one that is left out.
  const auto is_given = [&](int position) {
    return call.has(position) && product(call.input(position).shape()) != 0;
  };
  check(is_given(2) != is_given(3), "there must be either scales or sizes");
  std::vector<AxisResize> changes =
      is_given(2) ? by_scales(x, axes, call.reals(2)) : by_sizes(x, axes, call.extents(3), policy);
  if (is_given(1) && resizer.crops()) {
    const Reals roi = call.reals(1);
    check(roi.size() == 2 * axes.size() && is_given(3),
          "cropping needs sizes, and a start and an end for each axis");
    for (std::size_t k = 0; k < axes.size(); ++k) {
      changes[k].roi_start = roi[k];
      changes[k].roi_end = roi[k + axes.size()];
    }
  }
  return resizer.resize(x, axes, changes);
}

/// Mirrors a coordinate into [low, low + length].
Array reflect(Array coordinate, double low, Array length) {
  const Array folded = remainder(coordinate - low, 2 * length);
  return where(greater(length, 0), low + minimum(folded, 2 * length - folded), 0);
}

Results grid_sample(Call& call) {
  const Array x = call.input(0, 3);
  const Array grid = widen(call.input(1));
  const int spatial = x.rank() - 2;
  check(spatial <= 3 && grid.rank() == x.rank() && grid.extent(-1) == spatial,
        "the grid must have a coordinate for each of at most three spatial axes");
  const std::string mode = call.choice("mode", call.opset() < 20 ? Strings{"bilinear", "nearest", "bicubic"}
                                                                 : Strings{"linear", "nearest", "cubic"});
  const std::string padding = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool aligned = call.flag("align_corners");
  const std::optional<double> cubic = mode.ends_with("cubic") ? std::optional(-0.75) : std::nullopt;
  const int radius = cubic ? 2 : 1;

  // Each of these is [N, points, taps], and gains the taps of one axis at a time.
  const Shape single = {grid.extent(0), product(extents_of(grid, 1, spatial + 1)), 1};
  const auto combined = [&](Array pairs) {
    return reshape(pairs, {single[0], single[1], pairs.extent(2) * pairs.extent(3)});
  };
  Array places = zeros(call.builder(), Type::i64, single);
  Array weights = ones(call.builder(), grid.type(), single);
  Array inside = ones(call.builder(), Type::boolean, single);
  for (int axis = 0; axis < spatial; ++axis) {
    const IndexExpr& extent = x.extent(axis + 2);
    const double low = aligned ? 0 : -0.5;
    const Array length = as_array(call.builder(), aligned ? extent - 1 : extent, grid.type());
    const auto padded = [&](Array at) {
      return padding == "zeros" ? at
                                : clip(padding == "border" ? at : reflect(at, low, length), 0, extent - 1);
    };
    const Array unit = reshape(slice_axis(grid, -1, IndexExpr(spatial - 1 - axis)), joined(single, {1}));
    // The cubic filter pads each tap, and the others the point itself.
    Array at = (unit + 1) * length / 2 + low;
    if (!cubic) at = padded(at);
    const Array steps = arange(call.builder(), grid.type(), 1 - radius, radius + 1);
    Array taps = mode == "nearest" ? round(at) : floor(at) + steps;
    if (cubic) taps = padded(taps);
    // From the fraction, since far from the image the taps are no longer one apart.
    const Array fraction = where(isinf(at), 0, at - floor(at));
    const Array weight = mode == "nearest" ? full_like(taps, 1) : filter_weight(steps - fraction, cubic);
    places = combined(expand_dims(places, {3}) * extent + pixel_index(taps, extent));
    weights = combined(expand_dims(weights, {3}) * weight);
    inside = combined(expand_dims(inside, {3}) & greater_equal(taps, 0) & less(taps, extent));
  }
  const Array rows = reshape(is_float(x.type()) ? widen(x) : cast(x, Type::f64),
                             {x.extent(0), x.extent(1), 1, product(extents_of(x, 2, x.rank()))});
  // A weight of zero would not hide an infinite pixel.
  const Array pixels = where(expand_dims(inside, {1}), take_along_axis(rows, expand_dims(places, {1}), 3), 0);
  const Array y = sum(pixels * cast(expand_dims(weights, {1}), rows.type()), {3});
  return reshape(cast(y, x.type()), joined(extents_of(x, 0, 2), extents_of(grid, 1, spatial + 1)));
}

Results region_align(Call& call) {
  const Array x = call.input(0);
  const Array boxes = widen(call.input(1));
  check(x.rank() == 4 && boxes.rank() == 2 && boxes.extent(1) == 4,
        "expected images, and four numbers for each box");
  const std::int64_t samples = call.integer("sampling_ratio", 0);
  check(samples > 0, "a sampling_ratio that follows from each box's size is not supported");
  const bool centred = call.opset() >= 16 && call.choice("coordinate_transformation_mode",
                                                         {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const Arrays corners = split_evenly(boxes * call.real("spatial_scale", 1) - (centred ? 0.5 : 0), 1, 4);

  // These grow to [boxes, rows, row taps, columns, column taps].
  Array places = along(checked_index(call.input(2), x.extent(0)), 0, 5);
  Array weights = ones(call.builder(), boxes.type(), {});
  for (const int axis : {0, 1}) {
    const IndexExpr& extent = x.extent(axis + 2);
    const IndexExpr bins = call.integer(axis == 0 ? "output_height" : "output_width", 1);
    const Array length = corners[3 - axis] - corners[1 - axis];
    const Array steps = (arange(call.builder(), boxes.type(), 0, bins * samples) + 0.5) / (bins * samples);
    const Array at = expand_dims(corners[1 - axis] + steps * (centred ? length : maximum(length, 1)), {2});
    const Array clamped = clip(at, 0, extent - 1);
    const Array taps = floor(clamped) + arange(call.builder(), boxes.type(), 0, 2);
    const Array weight = where(less(at, -1) | greater(at, extent), 0, filter_weight(taps - clamped, {}));
    const Shape own = {bins, IndexExpr(samples) * 2};
    const Shape shape = joined({boxes.extent(0)}, axis == 0 ? joined(own, {1, 1}) : joined({1, 1}, own));
    places = places * extent + reshape(pixel_index(taps, extent), shape);
    weights = weights * reshape(weight, shape);
  }
  const Array rows = reshape(channels_last(widen(x)), {x.extent(0) * x.extent(2) * x.extent(3), x.extent(1)});
  const Array terms = take(rows, places, 0) * expand_dims(weights, {5});
  const bool averages = call.choice("mode", {"avg", "max"}) == "avg";
  return channels_first(
      cast(averages ? sum(terms, {2, 4}) / (IndexExpr(samples) * samples) : max(terms, {2, 4}), x.type()));
}

Results affine_grid(Call& call) {
  const Array theta = widen(call.input(0));
  const Shape size = call.extents(1);
  const auto spatial = static_cast<int>(size.size()) - 2;
  check((spatial == 2 || spatial == 3) && theta.rank() == 3,
        "theta must have rank 3, and the size 4 or 5 entries");
  const bool aligned = call.flag("align_corners");
  const Array matrix = reshape(theta, joined(joined({size[0]}, Shape(spatial, 1)), {spatial, spatial + 1}));
  Array grid = slice_axis(matrix, -1, IndexExpr(spatial));
  for (int axis = 0; axis < spatial; ++axis) {
    const IndexExpr& extent = size[axis + 2];
    const Array twice = 2 * arange(call.builder(), theta.type(), 0, extent);
    const Array unit = (aligned ? twice / max(extent - 1, 1) : (twice + 1) / extent) - 1;
    grid = grid + along(unit, axis + 1, spatial + 2) * slice_axis(matrix, -1, IndexExpr(spatial - 1 - axis));
  }
  return cast(grid, call.input(0).type());
}

}  // namespace

Operators sampling_operators() {
  return {
      {"Resize", 10, resize},         {"Upsample", 7, resize},         {"GridSample", 16, grid_sample},
      {"RoiAlign", 10, region_align}, {"AffineGrid", 20, affine_grid},
  };
}

}  // namespace sinter::onnx
