#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "sinter/dsl/ops/ops.h"
#include "sinter/tools/onnx/call.h"

namespace sinter::onnx {

using namespace ops;

/// A node's outputs. One that the node does not want may have no value.
struct Results : Arrays {
  Results(Array only) : Arrays{only} {}
  Results(Arrays several) : Arrays(std::move(several)) {}
  Results(std::initializer_list<Array> several) : Arrays(several) {}
};

/// Builds one ONNX operator from the operation library.
struct Operator {
  std::string_view name;
  int since;  ///< The first opset whose meaning `convert` gives.
  Results (*convert)(Call& call);
};

using Operators = std::vector<Operator>;

Operators elementwise_operators();
Operators shape_operators();
Operators indexing_operators();
Operators reduction_operators();
Operators layer_operators();
Operators attention_operators();
Operators window_operators();
Operators sampling_operators();
Operators quantisation_operators();
Operators recurrent_operators();

// What several families share.

/// The longest table of coefficients that an operator computes at import, rather than in each run.
inline constexpr std::int64_t kTableElements = 1 << 16;

/// The extents from `first` up to `end`.
inline Shape extents_of(Array x, int first, int end) {
  return {x.shape().begin() + first, x.shape().begin() + end};
}

inline Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

/// A value of one element, of any rank, at rank 0.
inline Array scalar_of(Array x) { return reshape(x, {}); }

/// A vector, shaped to broadcast along one axis of a value of that rank.
inline Array along(Array vector, int axis, int rank) {
  return reshape(vector, joined({product(vector.shape())}, Shape(rank - axis - 1, 1)));
}

/// The least value of the type of `x`, which for floats is minus infinity.
inline Array lowest_of(Array x) { return x.builder().literal(x.type(), codegen::lowest_element(x.type())); }

/// The activation that ONNX gives this name, or no value. `parameter` gives `alpha` and its kin, by name
/// and default.
Array activation(std::string_view name, Array x, const std::function<double(const char*, float)>& parameter);

/// ONNX's Conv with the node's attributes, on these operands. Types are as for `ops::conv`.
Array convolve(Call& call, Array x, Array weight, Array bias);

}  // namespace sinter::onnx
