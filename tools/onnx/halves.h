#pragma once

#include <set>

#include "sinter/codegen/graph/graph.h"

namespace sinter::onnx {

/// Carries f16 and bf16 results to their users in f32, as ONNX Runtime does on a CPU. Models rely on that: in
/// a layer norm that is spelled out, the squares overflow f16.
///
///   before:  f16(sqrt(f32(f16(sum(f32(x * x))))))
///   after:   f16(sqrt(sum(f32(x) * f32(x))))
///
/// Outputs and the nodes in `roundings` are still rounded, and halves that are only moved stay halves.
[[nodiscard]] codegen::Graph widen_halves(codegen::Graph graph, const std::set<codegen::NodeId>& roundings);

}  // namespace sinter::onnx
