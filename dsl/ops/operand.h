// The operation library, untyped: element types, ranks and axes are run-time values, and every mistake is an
// `Error`. Names and meanings are those of the Python array API standard, else PyTorch's. Negative axes count
// from the end.
#pragma once

#include <type_traits>
#include <variant>
#include <vector>

#include "sinter/codegen/graph/graph_builder.h"

namespace sinter::ops {

using codegen::Array;
using codegen::Arrays;
using codegen::GraphBuilder;
using codegen::IndexExpr;
using codegen::Indices;
using codegen::Shape;
using Axes = std::vector<int>;

/// A rank-0 array that stands for a C++ scalar whose value comes at run time. A scalar that meets halves
/// should be an f32 or f64. The caller checks that an integer fits the type that it meets.
struct Scalar {
  Array value;
};

/// An array, or a scalar that takes the type of the arrays that it meets. With halves it stays an f32.
/// A floating scalar with integers is an error, and so is an integer that does not fit.
struct Operand {
  Operand(Array array) : value(array) {}
  Operand(Scalar scalar) : value(scalar) {}
  Operand(IndexExpr index) : value(std::move(index)) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Operand(T number)
      : value(static_cast<std::conditional_t<std::is_integral_v<T>, codegen::Wide, double>>(number)) {}

  /// Null for a scalar.
  [[nodiscard]] const Array* array() const { return std::get_if<Array>(&value); }

  std::variant<Array, Scalar, IndexExpr, codegen::Wide, double> value;
};

/// The operand as an array of that type, which an array must have already.
Array as_array(GraphBuilder& builder, const Operand& operand, Type type,
               std::string_view operation = "scalar");

/// Halves as f32; other types as they are.
Array widen(Array x);

}  // namespace sinter::ops
