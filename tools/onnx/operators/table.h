#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "sinter/dsl/ops/ops.h"
#include "sinter/tools/onnx/call.h"

namespace sinter::onnx {

using namespace ops;

/// A node's outputs. One that the node does not want may have no value.
struct Results : Values {
  Results(Array only) : Values{Value(only)} {}
  Results(Value only) : Values{std::move(only)} {}
  Results(Values several) : Values(std::move(several)) {}
  Results(const Arrays& several) : Values(several.begin(), several.end()) {}
  Results(std::initializer_list<Array> several) : Values(several.begin(), several.end()) {}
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
Operators control_operators();
Operators sequence_operators();
Operators random_operators();
Operators signal_operators();

// The domain com.microsoft, which ONNX Runtime's optimiser and quantisers write.
Operators fused_operators();
Operators fused_attention_operators();
Operators fused_quantised_operators();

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

/// `Op::min` or `Op::max`. In ONNX the extremes of nothing are the ends of the type, not an error.
Array extreme(codegen::Op op, Array x, const Axes& axes, bool keepdims);

/// An index into an axis of that extent as an i64 that counts from the front. A run fails if it is outside.
inline Array checked_index(Array index, const IndexExpr& extent) {
  return take(arange(index.builder(), Type::i64, 0, extent), index, 0);
}

/// The node's epsilon, for a normalisation.
inline double epsilon(Call& call, float fallback = 1e-5F) { return call.real("epsilon", fallback); }

/// ONNX's MatMul, in the types of `ops::matmul`.
inline Array matrix_product(Call& call, Array a, Array b) {
  const Arrays factors = call.broadcaster().together({a, b}, 2);
  return matmul(factors[0], factors[1]);
}

/// ONNX's Gemm with the node's attributes and inputs.
Array general_product(Call& call);

/// The activation that ONNX gives this name, or no value. `parameter` gives `alpha` and its kin, by name
/// and default.
Array activation(std::string_view name, Array x, const std::function<double(const char*, float)>& parameter);

/// ONNX's Conv with the node's attributes, on these operands. Types are as for `ops::conv`.
Array convolve(Call& call, Array x, Array weight, Array bias);
/// The same for AveragePool.
Array average_pool(Call& call, Array x);

}  // namespace sinter::onnx
