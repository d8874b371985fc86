#include "sinter/tools/onnx/operators/table.h"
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
  return slice_axis(repeat(parameter, block, axis), axis, Range{.start = 0, .count = x.extent(axis)});
}

/// A cast from a float saturates.
Array quantise(Array scaled, Array zero_point) {
  check(is_integer(zero_point.type()), "only integers are supported");
  return cast(round(widen(scaled)) + cast(zero_point, widen(scaled).type()), zero_point.type());
}

Array centred(Array x, Array zero_point) {
  return zero_point ? cast(x, Type::i32) - cast(zero_point, Type::i32) : cast(x, Type::i32);
}

/// A type attribute, in which zero stands for the default.
Type chosen_type(Call& call, const std::string& name, int since, Type fallback) {
  const std::int64_t code = call.opset() >= since ? call.integer(name, 0) : 0;
  return code == 0 ? fallback : element_type(code);
}

Results quantize_linear(Call& call) {
  if (call.opset() >= 19) call.flag("saturate");  // It matters only for 8-bit floats.
  const Type type = chosen_type(call, "output_dtype", 21, call.has(2) ? call.input(2).type() : Type::u8);
  const Type precision = chosen_type(call, "precision", 23, call.input(1).type());
  check(is_float(precision), "the scale must be floating");
  const Array x = cast(call.input(0), precision);
  const Array zero_point = call.has(2) ? spread(call, call.input(2), x) : call.builder().literal(type, 0);
  check(zero_point.type() == type, "output_dtype is not the type of the zero point");
  return quantise(x / cast(spread(call, call.input(1), x), precision), zero_point);
}

Results dequantize_linear(Call& call) {
  const Array x = call.input(0);
  check(is_integer(x.type()), "only integers are supported");
  const Array scale = widen(spread(call, call.input(1), x));
  const Array y =
      cast(centred(x, call.has(2) ? spread(call, call.input(2), x) : Array()), scale.type()) * scale;
  return cast(y, chosen_type(call, "output_dtype", 23, call.input(1).type()));
}

Results dynamic_quantize_linear(Call& call) {
  const Array x = call.input(0);
  const Array low = minimum(min(x, every_axis(x)), 0);
  const Array range = maximum(max(x, every_axis(x)), 0) - low;
  const Array scale = where(equal(range, 0), 1, range / 255);
  const Array zero_point = cast(round(-low / scale), Type::u8);
  return {quantise(x / scale, zero_point), scale, zero_point};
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

/// Expands (a - za)(b - zb), so that the product itself stays on bytes.
Array integer_product(Array a, Array a_zero, Array b, Array b_zero) {
  if (a.rank() < 2 || b.rank() < 2) {
    return matmul(centred(a, per_row(a_zero)), centred(b, per_column(b_zero)));
  }
  Array y = matmul(a, b);
  if (a_zero) {
    y = y -
        cast(per_row(a_zero), Type::i32) * cast(sum(centred(b, per_column(b_zero)), {-2}, true), Type::i32);
  }
  if (b_zero) y = y - cast(sum(a, {-1}, true), Type::i32) * cast(per_column(b_zero), Type::i32);
  return y;
}

Results linear_product(Call& call) {
  const Array y = integer_product(call.input(0), call.input(2), call.input(3), call.input(5));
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

Operators quantisation_operators() {
  return {
      {"QuantizeLinear", 10, quantize_linear},
      {"DequantizeLinear", 10, dequantize_linear},
      {"DynamicQuantizeLinear", 11, dynamic_quantize_linear},
      {"MatMulInteger", 10,
       [](Call& call) -> Results {
         return integer_product(call.input(0), call.optional(2), call.input(1), call.optional(3));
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
