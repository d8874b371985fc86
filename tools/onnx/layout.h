#pragma once

#include "sinter/codegen/graph/graph_builder.h"

namespace sinter::onnx {

/// ONNX keeps images as [N, C, ...], but windows run fastest with the channels innermost. Both are views.
codegen::Array channels_last(codegen::Array x);
codegen::Array channels_first(codegen::Array x);

/// A stored value has the axis order of its node, so this keeps the channels last between windows too.
///
///   before:  conv(channels_last(relu(channels_first(conv(...)))))
///   after:   conv(channels_last(channels_first(relu(conv(...)))))
[[nodiscard]] codegen::Graph keep_channels_last(codegen::Graph graph);

}  // namespace sinter::onnx
