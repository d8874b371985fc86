// What ONNX Runtime's quantisers write.
#include "sinter/tools/onnx/layout.h"
#include "sinter/tools/onnx/operators/quantisation.h"

namespace sinter::onnx {
namespace {

Array optional_scalar(Call& call, int position) {
  return call.has(position) ? scalar_of(call.input(position)) : Array();
}

/// The value of an input that is followed by its scale and its zero point.
Array real_input(Call& call, int position) {
  return dequantise(call.input(position), scalar_of(call.input(position + 1)),
                    optional_scalar(call, position + 2));
}

/// By the scale at `position` and the zero point after it, which by default has the type of input 0.
Array quantised(Call& call, Array y, int position) {
  const Array zero_point = optional_scalar(call, position + 1);
  return quantise(y / widen(scalar_of(call.input(position))),
                  zero_point ? zero_point : call.builder().literal(call.input(0).type(), 0));
}

template <Array (*function)(const Operand&, const Operand&)>
Results binary(Call& call) {
  const Arrays operands = call.broadcaster().together({real_input(call, 0), real_input(call, 3)});
  return quantised(call, function(operands[0], operands[1]), 6);
}

Results select(Call& call) {
  const Arrays operands =
      call.broadcaster().together({call.input(0), real_input(call, 1), real_input(call, 4)});
  call.input(8);
  return quantised(call, where(operands[0], operands[1], operands[2]), 7);
}

Results concatenate(Call& call) {
  Arrays parts;
  for (int position = 2; position < call.input_count(); position += 3)
    parts.push_back(real_input(call, position));
  const int axis = normal_axis(call.required<std::int64_t>("axis"), call.input(2).rank());
  call.input(1);
  return quantised(call, concat(parts, axis), 0);
}

Results soft_maximum(Call& call) {
  const Array x = real_input(call, 0);
  const int axis = call.axis(x.rank(), -1);
  const bool flattens = call.required<std::int64_t>("opset") < 13;
  return quantised(call, softmax(x, axis_range(axis, flattens ? x.rank() : axis + 1)), 3);
}

template <Array (*pool)(Call&, Array)>
Results pooled(Call& call) {
  call.input(0, 3);
  const Array x = real_input(call, 0);
  return quantised(
      call, call.flag("channels_last") ? channels_last(pool(call, channels_first(x))) : pool(call, x), 3);
}

Array global_average(Call& /*call*/, Array x) {
  return channels_first(mean(channels_last(x), axis_range(1, x.rank() - 1), true));
}

Results general_integer_product(Call& call) {
  const Array a = call.flag("transA") ? matrix_transpose(call.input(0)) : call.input(0);
  const Array b = call.flag("transB") ? matrix_transpose(call.input(3)) : call.input(3);
  Array sums = integer_product(call, a, call.optional(2), b, call.optional(5));
  if (call.has(6)) sums = sums + call.stretched(6, sums.shape());
  const Array y = dequantise(sums, call.input(1) * call.input(4) * call.real("alpha", 1), {});
  return call.has(7) ? quantised(call, y, 7) : y;
}

Array scaled_sums(Array sums, Array scale, Array bias) {
  const Array y = dequantise(sums, scale, {});
  return cast(bias ? y + widen(bias) : y, scale.type());
}

Results integer_product_to_float(Call& call) {
  const Array sums = integer_product(call, call.input(0), call.optional(4), call.input(1), call.optional(5));
  return scaled_sums(sums, call.input(2) * call.input(3), call.optional(6));
}

Results dynamic_product(Call& call) {
  const Results a = dynamic_quantize_linear(call);
  const Array sums = integer_product(call, a[0].tensor, a[2].tensor, call.input(1), call.optional(3));
  return scaled_sums(sums, a[1].tensor * call.input(2), call.optional(4));
}

/// The first `count` of the numbers that are packed along the last axis, low bits first.
Array unpacked(Array bytes, std::int64_t bits, const IndexExpr& count) {
  check(bytes.type() == Type::u8 && (bits == 2 || bits == 4 || bits == 8),
        "expected bytes of 2, 4 or 8-bit numbers");
  const Array shifts = arange(bytes.builder(), Type::u8, 0, 8, bits);
  const Array numbers = bitwise_right_shift(expand_dims(bytes, {-1}), shifts) & ((1 << bits) - 1);
  const Shape shape = joined(extents_of(bytes, 0, bytes.rank() - 1), {bytes.extent(-1) * (8 / bits)});
  return slice_axis(reshape(numbers, shape), -1, Range{.start = 0, .count = count});
}

Array middle_code(Call& call, std::int64_t bits) {
  return as_array(call.builder(), 1 << (bits - 1), Type::u8);
}

/// `accuracy_level` allows a coarser product, and this is the finest.
Results block_product(Call& call) {
  call.find<std::int64_t>("accuracy_level");
  check(!call.flag("weight_prepacked"), "weight_prepacked is not supported");
  const IndexExpr inner = call.required<std::int64_t>("K");
  const IndexExpr rows = call.required<std::int64_t>("N");
  const auto block = call.required<std::int64_t>("block_size");
  const std::int64_t bits = call.integer("bits", 4);
  check(block > 0, "block_size must be positive");
  const IndexExpr blocks = ceil_div(inner, block);
  const Array numbers = unpacked(reshape(call.input(1), {rows, blocks, -1}), bits, block);
  const Array scales = widen(reshape(call.input(2), {rows, blocks, 1}));
  Array zero_points = middle_code(call, bits);
  if (call.has(3)) {
    const Array given = reshape(call.input(3), {rows, -1});
    zero_points = reshape(is_float(given.type()) ? given : unpacked(given, bits, blocks), scales.shape());
  }
  const Array weights = (cast(numbers, scales.type()) - cast(zero_points, scales.type())) * scales;
  const Array matrix =
      slice_axis(reshape(weights, {rows, blocks * block}), 1, Range{.start = 0, .count = inner});
  return cast(linear(widen(call.input(0)), matrix, call.has(5) ? widen(call.input(5)) : Array()),
              call.input(0).type());
}

/// Only the rows that are gathered are dequantised.
Results block_gather(Call& call) {
  const Array data = codes(call, 0);
  const int gathered = normal_axis(call.integer("gather_axis", 0), data.rank());
  const int blocked = normal_axis(call.integer("quantize_axis", 1), data.rank());
  const std::int64_t block = call.integer("block_size", 128);
  const std::int64_t bits = call.integer("bits", 4);
  const bool is_packed = !call.value(0).is_nibbles;
  check(block > 0 && gathered != blocked, "the blocks must lie along another axis than the one gathered");
  check(!is_packed || (gathered == 0 && bits > 0), "bytes can only be gathered along the first axis");
  // An index that is out of range gives zeros.
  const Array indices = cast(call.input(1), Type::i64);
  const IndexExpr& length = data.extent(gathered);
  const Array is_valid = greater_equal(indices, -length) & less(indices, length);
  const auto rows = [&](Array table) { return take(table, where(is_valid, indices, 0), gathered); };

  Array numbers = rows(data);
  if (is_packed) numbers = unpacked(numbers, bits, floor_div(data.extent(-1) * 8, bits));
  const int axis = blocked > gathered ? blocked + indices.rank() - 1 : blocked;
  const auto spread = [&](Array parameter) {
    return over_blocks(parameter, block, axis, numbers.extent(axis));
  };
  const Array scales = rows(call.input(2));
  Array zero_points = is_packed ? middle_code(call, bits) : Array();
  if (call.has(3)) {
    const Array given = rows(codes(call, 3));
    zero_points = spread(is_packed ? unpacked(given, bits, scales.extent(-1)) : given);
  }
  const Array kept = reshape(is_valid, joined(indices.shape(), Shape(data.rank() - gathered - 1, 1)));
  return cast(where(kept, dequantise(numbers, spread(scales), zero_points), 0), scales.type());
}

}  // namespace

Operators fused_quantised_operators() {
  return {
      {"QuantizeLinear", 1, quantize_linear},
      {"DequantizeLinear", 1, dequantize_linear},
      {"QLinearAdd", 1, binary<add>},
      {"QLinearMul", 1, binary<multiply>},
      {"QLinearSigmoid", 1,
       [](Call& call) -> Results { return quantised(call, sigmoid(real_input(call, 0)), 3); }},
      {"QLinearLeakyRelu", 1,
       [](Call& call) -> Results {
         return quantised(call, leaky_relu(real_input(call, 0), call.real("alpha", 0.01F)), 3);
       }},
      {"QLinearWhere", 1, select},
      {"QLinearConcat", 1, concatenate},
      {"QLinearSoftmax", 1, soft_maximum},
      {"QLinearAveragePool", 1, pooled<average_pool>},
      {"QLinearGlobalAveragePool", 1, pooled<global_average>},
      {"QGemm", 1, general_integer_product},
      {"MatMulIntegerToFloat", 1, integer_product_to_float},
      {"DynamicQuantizeMatMul", 1, dynamic_product},
      {"MatMulNBits", 1, block_product},
      {"GatherBlockQuantized", 1, block_gather},
  };
}

}  // namespace sinter::onnx
