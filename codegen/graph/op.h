#pragma once

#include <cstdint>

namespace sinter::codegen {

// clang-format off
/// The primitives. Comments name the fields of `Node` that each one reads.
enum class Op : std::uint8_t {
  // Sources.
  input,     ///< See `Graph::inputs`.
  constant,  ///< `data`.
  literal,   ///< `bits`; rank 0.
  index,     ///< i64. Element (i0, i1, ...) is `indices[0]` with variable k set to ik: iota, extents, positions.

  // Views. `operand_indices` gives their meaning.
  reshape,
  broadcast,  ///< To the node's shape, by NumPy's rule.
  permute,    ///< Axis k of the result is axis `axes[k]` of the operand.
  slice,      ///< Axis k reads from `indices[k]` on, in steps of `steps[k]`, which may be negative.
  window,     ///< Position i of axis `axes[0]` and j of a new last axis read `i * steps[0] + j * steps[1]`.

  // Pieces.
  pad,          ///< (x, rank-0 fill). Axis k has `indices[k]` fills in front; the shape says how many behind.
  concatenate,  ///< Along `axes[0]`.
  update,       ///< (base, values): base, with the slice `indices`, `steps` replaced by values.

  // Reductions over the ascending `axes`, which the result lacks. The result has the operand's type, which
  // is never a half: the library widens first. argmin and argmax have one axis and give i64.
  sum, prod, min, max, argmin, argmax,

  // Indexing along `axes[0]`. All operands have one rank and agree in the other extents. Positions have any
  // integer type. A position equal to `padding` reads zero and writes nothing.
  /// (x, positions), shaped like positions. Where `simplify` can prove the positions to be a formula within
  /// the axis, it notes that in `indices`, and the gather is then only a view.
  gather,
  scatter,      ///< (base, positions, values), the last two of one shape.
  scatter_add,  ///< Likewise.

  /// (initial states..., sequences...) along `axes[0]`; the states lack that axis. `body` maps rank-0 (states...,
  /// elements...) to the next states, with literals and elementwise operations. The result is the history of
  /// state `result`, after each step.
  scan,
  /// The stable ascending order of u32 or u64 keys along the last axis, as i64, or only its first few.
  argsort,

  // Elementwise. Operands broadcast to the node's shape by NumPy's rule.
  cast, bit_cast, where, stop_gradient,
  add, subtract, multiply, divide, modulo, floor_divide, remainder, fma, negative, abs, sign,
  minimum, maximum, copysign, nextafter,
  equal, not_equal, less, less_equal,
  bitwise_and, bitwise_or, bitwise_xor, bitwise_invert, shift_left, shift_right,
  popcount, leading_zeros,
  floor, ceil, trunc, round,
  sqrt, rsqrt, exp, exp2, expm1, log, log2, log10, log1p, pow, hypot,
  sin, cos, tan, asin, acos, atan, atan2, sinh, cosh, tanh, asinh, acosh, atanh, erf, sigmoid,
};
// clang-format on

enum class OpKind : std::uint8_t { source, view, piece, reduction, indexing, elementwise };

/// From the table of operations.
OpKind kind_of(Op op);
inline bool is_view(Op op) { return kind_of(op) == OpKind::view; }
inline bool is_reduction(Op op) { return kind_of(op) == OpKind::reduction; }
inline bool is_elementwise(Op op) { return kind_of(op) == OpKind::elementwise; }

}  // namespace sinter::codegen
