#include "sinter/tools/onnx/operators/quantisation.h"

#include "sinter/tools/onnx/tensors.h"

namespace sinter::onnx {
namespace {

bool is_single(Array parameter) { return product(parameter.shape()) == 1; }

/// A scale or zero point for the whole of `x`, for each position along an axis, or for each block of it.
Array spread(Call& call, Array parameter, Array x) {
  const std::int64_t given_axis = call.opset() >= 13 ? call.integer("axis", 1) : 1;
  const std::int64_t block = call.opset() >= 21 ? call.integer("block_size", 0) : 0;
  if (is_single(parameter)) return scalar_of(parameter);
  const int axis = normal_axis(given_axis, x.rank());
  check(block > 0 ? parameter.rank() == x.rank() : parameter.rank() == 1,
        "a scale or zero point has the wrong rank");
  if (block <= 0) return stretch(along(parameter, axis, x.rank()), x.shape(), "scale or zero point");
  return over_blocks(parameter, block, axis, x.extent(axis));
}

/// A type attribute, in which zero stands for the default.
Type chosen_type(Call& call, const std::string& name, int since, Type fallback) {
  const std::int64_t code = call.opset() >= since ? call.integer(name, 0) : 0;
  return code == 0 ? fallback : element_type(code);
}

/// A parameter of the left factor: one for all, or one for each row.
Array per_row(Array parameter) {
  if (!parameter) return parameter;
  return is_single(parameter)    ? scalar_of(parameter)
         : parameter.rank() == 1 ? expand_dims(parameter, {1})
                                 : parameter;
}

Array per_column(Array parameter) {
  return parameter && is_single(parameter) ? scalar_of(parameter) : parameter;
}

Results linear_product(Call& call) {
  const Array y = integer_product(call, call.input(0), call.input(2), call.input(3), call.input(5));
  const Array scale =
      widen(per_row(call.input(1))) * widen(per_column(call.input(4))) / widen(per_row(call.input(6)));
  return quantise(cast(y, scale.type()) * scale, per_row(call.input(7)));
}

/// Padding stands for the zero point, so that is taken off first.
Array integer_convolution(Call& call, Array x, Array x_zero, Array weight, Array weight_zero, Array bias) {
  if (!x_zero && !weight_zero) return convolve(call, x, weight, bias);
  check(weight.rank() > 0, "the weight must have at least rank 3");
  return convolve(call, centred(x, x_zero ? scalar_of(x_zero) : x_zero),
                  centred(weight, weight_zero ? along(weight_zero, 0, weight.rank()) : weight_zero), bias);
}

Results linear_convolution(Call& call) {
  const Array y =
      integer_convolution(call, call.input(0), call.input(2), call.input(3), call.input(5), call.optional(8));
  const Array scale = scalar_of(call.input(1)) * along(call.input(4), 1, y.rank()) / scalar_of(call.input(6));
  return quantise(cast(y, scale.type()) * scale, scalar_of(call.input(7)));
}

}  // namespace

/// A cast from a float saturates.
Array quantise(Array scaled, Array zero_point) {
  check(is_integer(zero_point.type()), "only integers are supported");
  return cast(round(widen(scaled)) + cast(zero_point, widen(scaled).type()), zero_point.type());
}

Array centred(Array x, Array zero_point) {
  return zero_point ? cast(x, Type::i32) - cast(zero_point, Type::i32) : cast(x, Type::i32);
}

Array dequantise(Array x, Array scale, Array zero_point) {
  return cast(centred(x, zero_point), widen(scale).type()) * widen(scale);
}

/// Expands (a - za)(b - zb), so that the product itself stays on bytes.
Array integer_product(Call& call, Array a, Array a_zero, Array b, Array b_zero) {
  if (a.rank() < 2 || b.rank() < 2) {
    return matmul(centred(a, per_row(a_zero)), centred(b, per_column(b_zero)));
  }
  const Arrays factors = call.broadcaster().together({a, b}, 2);
  a = factors[0];
  b = factors[1];
  Array y = matmul(a, b);
  if (a_zero) {
    y = y -
        cast(per_row(a_zero), Type::i32) * cast(sum(centred(b, per_column(b_zero)), {-2}, true), Type::i32);
  }
  if (b_zero) y = y - cast(sum(a, {-1}, true), Type::i32) * cast(per_column(b_zero), Type::i32);
  return y;
}

Array over_blocks(Array parameter, std::int64_t block, int axis, const IndexExpr& extent) {
  return slice_axis(repeat(parameter, block, axis), axis, Range{.start = 0, .count = extent});
}

Array codes(Call& call, int position) {
  if (!call.has(position)) return {};
  return call.value(position).is_nibbles ? call.value(position).tensor : call.input(position);
}

Results quantize_linear(Call& call) {
  if (call.opset() >= 19) call.flag("saturate");  // It matters only for 8-bit floats.
  const std::optional<Type> nibble =
      call.opset() >= 21 ? nibble_type(call.integer("output_dtype", 0)) : std::nullopt;
  const Array zero_points = codes(call, 2);
  const Type type =
      nibble ? *nibble : chosen_type(call, "output_dtype", 21, zero_points ? zero_points.type() : Type::u8);
  const Type precision = chosen_type(call, "precision", 23, call.input(1).type());
  check(is_float(precision), "the scale must be floating");
  const Array x = cast(call.input(0), precision);
  const Array zero_point = zero_points ? spread(call, zero_points, x) : call.builder().literal(type, 0);
  check(zero_point.type() == type, "output_dtype is not the type of the zero point");
  Value y = quantise(x / cast(spread(call, call.input(1), x), precision), zero_point);
  y.is_nibbles = nibble || (zero_points && call.value(2).is_nibbles);
  if (y.is_nibbles) y.tensor = type == Type::i8 ? clip(y.tensor, -8, 7) : minimum(y.tensor, 15);
  return y;
}

Results dequantize_linear(Call& call) {
  const Array x = codes(call, 0);
  check(is_integer(x.type()), "only integers are supported");
  const Array y =
      dequantise(x, spread(call, call.input(1), x), call.has(2) ? spread(call, codes(call, 2), x) : Array());
  return cast(y, chosen_type(call, "output_dtype", 23, call.input(1).type()));
}

Results dynamic_quantize_linear(Call& call) {
  const Array x = call.input(0);
  const Array low = minimum(extreme(codegen::Op::min, x, every_axis(x), false), 0);
  const Array range = maximum(extreme(codegen::Op::max, x, every_axis(x), false), 0) - low;
  const Array scale = where(equal(range, 0), 1, range / 255);
  const Array zero_point = cast(round(-low / scale), Type::u8);
  return {quantise(x / scale, zero_point), scale, zero_point};
}

Operators quantisation_operators() {
  return {
      {"QuantizeLinear", 10, quantize_linear},
      {"DequantizeLinear", 10, dequantize_linear},
      {"DynamicQuantizeLinear", 11, dynamic_quantize_linear},
      {"MatMulInteger", 10,
       [](Call& call) -> Results {
         return integer_product(call, call.input(0), call.optional(2), call.input(1), call.optional(3));
       }},
      {"QLinearMatMul", 10, linear_product},
      {"ConvInteger", 10,
       [](Call& call) -> Results {
         return integer_convolution(call, call.input(0), call.optional(2), call.input(1), call.optional(3),
                                    {});
       }},
      {"QLinearConv", 10, linear_convolution},
  };
}

}  // namespace sinter::onnx
