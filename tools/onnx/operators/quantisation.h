// What ONNX's quantised operators share with ONNX Runtime's. A zero point may have no value, except to
// quantise.
#pragma once

#include "sinter/tools/onnx/operators/table.h"

namespace sinter::onnx {

/// An input that may hold 4-bit integers, as bytes. No value if it is left out.
Array codes(Call& call, int position);
/// Repeats each element for its block of an axis, of which the last may be partial.
Array over_blocks(Array parameter, std::int64_t block, int axis, const IndexExpr& extent);

/// Rounds a value that is divided by its scale already.
Array quantise(Array scaled, Array zero_point);
/// As i32.
Array centred(Array x, Array zero_point);
/// Never a half.
Array dequantise(Array x, Array scale, Array zero_point);
Array integer_product(Call& call, Array a, Array a_zero, Array b, Array b_zero);

Results quantize_linear(Call& call);
Results dequantize_linear(Call& call);
Results dynamic_quantize_linear(Call& call);

}  // namespace sinter::onnx
