// Fourier transforms, as products with a table. A signal's last axis holds its real and any imaginary part.
#include <numbers>

#include "sinter/tools/onnx/operators/table.h"
#include "sinter/tools/onnx/tensors.h"

namespace sinter::onnx {
namespace {

/// The table grows with the square of the length.
constexpr std::int64_t kLongestTransform = 4096;

struct Transform {
  IndexExpr length;  ///< The signal is cut or padded to this.
  bool inverse = false;
  bool onesided = false;  ///< The spectrum is the lower half of a real signal's.

  /// Along the last axis but one. In f64, since a product rounds many more times than an FFT.
  [[nodiscard]] Array apply(Array x) const {
    GraphBuilder& builder = x.builder();
    const IndexExpr& parts = x.extent(-1);
    check(is_float(x.type()) && (parts == 1 || parts == 2),
          "the signal must be floats with a last axis of 1 or 2");
    codegen::ShapeCheck shapes(builder, "DFT", {x.shape()});
    shapes.at_most(1, length, "the transform is empty");
    shapes.at_most(length, kLongestTransform, "a transform of {} points is over the limit of {}",
                   {length, kLongestTransform});
    const IndexExpr half = floor_div(length, 2) + 1;
    const bool gives_real = inverse && onesided;
    const Shape from = {min(x.extent(-2), gives_real ? half : length), parts};
    const Shape to = {onesided && !inverse ? half : length, gives_real ? 1 : 2};

    // Each imaginary part is a quarter turn away.
    const auto at = [&](int axis) { return positions(builder, joined(to, from), axis); };
    const Array turns = cast(remainder(at(0) * at(2), length), Type::f64) / length;
    Array table =
        cos(((inverse ? turns : -turns) + cast(at(3) - at(1), Type::f64) / 4) * (2 * std::numbers::pi));
    if (gives_real) table = where(equal(remainder(at(2) * 2, length), 0), table, table * 2);
    if (inverse) table = table / length;

    const Shape outer = extents_of(x, 0, x.rank() - 2);
    const Array used = cast(slice_axis(x, -2, Range{.start = 0, .count = from[0]}), Type::f64);
    const Array y =
        linear(reshape(used, joined(outer, {product(from)})), reshape(table, {product(to), product(from)}));
    return cast(reshape(y, joined(outer, to)), x.type());
  }
};

Results fourier_transform(Call& call) {
  const Array x = call.input(0, 2);
  const std::int64_t given = call.opset() < 20 ? call.integer("axis", 1)
                             : call.has(2)     ? static_extent(call.extent(2), "the axis")
                                               : -2;
  const int axis = normal_axis(given, x.rank());
  check(axis < x.rank() - 1, "the last axis holds the real and imaginary parts");
  Transform transform = {x.extent(axis), call.flag("inverse"), call.flag("onesided")};
  if (transform.inverse && transform.onesided) transform.length = (transform.length - 1) * 2;
  if (call.has(1)) transform.length = call.extent(1);
  return moveaxis(transform.apply(moveaxis(x, axis, -2)), -2, axis);
}

Results short_time_transform(Call& call) {
  const Array given = call.input(0, 2);
  const Array signal = given.rank() == 2 ? expand_dims(given, {2}) : given;
  const Array window = call.optional(2);
  const IndexExpr length = call.has(3) ? call.extent(3) : window ? window.extent(0) : signal.extent(1);
  Array frames =
      matrix_transpose(sliding_window(signal, 1, length, static_extent(call.extent(1), "the step")));
  if (window) frames = frames * reshape(window, {length, 1});
  return Transform{.length = length, .onesided = call.flag("onesided", true)}.apply(frames);
}

/// Triangles between bins that are evenly spaced in mels.
Results mel_weights(Call& call) {
  const IndexExpr bands = call.extent(0);
  const IndexExpr length = call.extent(1);
  const auto real = [&](int position) { return cast(scalar_of(call.input(position)), Type::f64); };
  const Array low = 1 + real(3) / 700;
  const Array steps = arange(call.builder(), Type::f64, 0, bands + 2) / (bands + 2);
  const Array hertz = 700 * (low * pow((1 + real(4) / 700) / low, steps) - 1);
  const Array edges = floor(hertz * (length + 1) / real(2));
  const auto edge = [&](int first) { return slice_axis(edges, 0, Range{.start = first, .count = bands}); };
  const Array bin = along(arange(call.builder(), Type::f64, 0, floor_div(length, 2) + 1), 0, 2);
  const Array rising = (bin - edge(0)) / maximum(edge(1) - edge(0), 1);
  const Array falling = (edge(2) - bin) / maximum(edge(2) - edge(1), 1);
  const Array weights = where(equal(bin, edge(1)), 1, maximum(minimum(rising, falling), 0));
  return cast(weights, element_type(call.integer("output_datatype", 1)));
}

}  // namespace

Operators signal_operators() {
  return {{"DFT", 17, fourier_transform},
          {"STFT", 17, short_time_transform},
          {"MelWeightMatrix", 17, mel_weights}};
}

}  // namespace sinter::onnx
