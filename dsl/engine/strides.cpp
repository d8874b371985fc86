#include "sinter/dsl/engine/strides.h"

namespace sinter::detail {
namespace {

enum Stride : u8 { kOther = 1, kZero, kUnit };

Stride classify(i64 stride) { return stride == 0 ? kZero : stride == 1 ? kUnit : kOther; }
Stride stride_in(StridePattern pattern, int axis) { return static_cast<Stride>((pattern >> (2 * axis)) & 3); }

StridePattern pattern_of(const sinter_tensor& tensor) {
  if (is_dense(tensor)) return 0;
  StridePattern pattern = 0;
  for (int axis = 0; axis < tensor.rank; ++axis) pattern |= classify(tensor.strides[axis]) << (2 * axis);
  return pattern;
}

bool fits_pattern(StridePattern pattern, const sinter_tensor& tensor) {
  if (pattern == 0) return is_dense(tensor);
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.shape[axis] > 1 && classify(tensor.strides[axis]) != stride_in(pattern, axis)) return false;
  }
  return true;
}

}  // namespace

StridePatterns patterns_of(const Arguments& arguments) {
  StridePatterns patterns;
  for (int i = is_all_dense(arguments) ? arguments.tensor_count : 0; i < arguments.tensor_count; ++i) {
    patterns.push_back(pattern_of(*arguments.tensors[i]));
  }
  return patterns;
}

bool fits_patterns(const StridePatterns& patterns, const Arguments& arguments) {
  for (int i = 0; i < arguments.tensor_count; ++i) {
    if (!fits_pattern(patterns[i], *arguments.tensors[i])) return false;
  }
  return true;
}

codegen::Graph with_strides(codegen::Graph graph, std::span<const int> sources, const StridePatterns& patterns) {
  for (std::size_t i = 0; i < graph.inputs.size() && !patterns.empty(); ++i) {
    codegen::Parameter& input = graph.inputs[i];
    const StridePattern pattern = patterns[sources[i]];
    for (int axis = 0; pattern != 0 && axis < std::ssize(graph.nodes[input.node].shape); ++axis) {
      if (const Stride stride = stride_in(pattern, axis); stride != kOther) {
        input.strides.emplace_back(stride == kUnit ? 1 : 0);
        continue;
      }
      input.strides.push_back(codegen::IndexExpr::symbol(static_cast<int>(graph.symbols.size()), true));
      graph.symbols.push_back(input.name + "_stride" + std::to_string(axis));
    }
  }
  return graph;
}

}  // namespace sinter::detail
