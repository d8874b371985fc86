// What ONNX's attention shares with ONNX Runtime's.
#pragma once

#include "sinter/tools/onnx/operators/table.h"

namespace sinter::onnx {

/// [batch, heads, positions, width], from that or from [batch, positions, heads * width].
Array split_heads(Array x, std::int64_t heads);
/// Undoes `split_heads` of a value of this rank.
Array merge_heads(Array x, int rank);

inline Shape score_shape(Array q, Array k) { return {q.extent(0), q.extent(1), q.extent(2), k.extent(2)}; }

/// Turns the first `width` features of each head in pairs, which are neighbours or half the width apart. The
/// tables are [batch, positions, width / 2].
Array rotate(Array x, const IndexExpr& width, Array cosines, Array sines, bool interleaved);

}  // namespace sinter::onnx
