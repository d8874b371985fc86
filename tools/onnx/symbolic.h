#pragma once

#include <optional>
#include <vector>

#include "sinter/codegen/graph/graph_builder.h"

namespace sinter::onnx {

/// An element in terms of the dynamic extents: `numerator / denominator * factor`. Exporters compute sizes in
/// floats too, as in `floor(float(height) * 0.5)` and `ceil(float(length) / 3)`.
struct Symbolic {
  codegen::IndexExpr numerator;
  codegen::IndexExpr denominator = 1;  ///< Positive.
  float factor = 1;                    ///< A constant with too many digits for its products to be exact.

  /// No value for an infinity, a NaN or a number that is too large.
  static std::optional<Symbolic> of(double number);
  [[nodiscard]] bool is_whole() const { return denominator == 1 && factor == 1; }
};

using Symbolics = std::vector<Symbolic>;

/// The element that an elementwise node gives, if it is certain to be what the kernels would compute.
std::optional<Symbolic> apply_symbolically(codegen::GraphBuilder& builder, const codegen::Node& node,
                                           const Symbolics& operands);

/// 1 if the two differ, else 0.
codegen::IndexExpr differs(const codegen::IndexExpr& a, const codegen::IndexExpr& b);

/// `floor(float(extent) * scale)`, with the product rounded to f32.
codegen::IndexExpr scaled_extent(codegen::GraphBuilder& builder, const codegen::IndexExpr& extent,
                                 float scale);

}  // namespace sinter::onnx
