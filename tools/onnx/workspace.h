#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "sinter/tools/onnx/broadcasting.h"
#include "sinter/tools/onnx/conditions.h"
#include "sinter/tools/onnx/known_values.h"

namespace sinter::onnx {

/// What the operators share during one pass over a model.
struct Workspace {
  Workspace(std::string name, Decisions& earlier) : builder(std::move(name)), decisions(earlier) {}

  codegen::GraphBuilder builder;
  Decisions& decisions;
  KnownValues known{builder};
  Broadcaster broadcaster{builder, decisions};
  Conditions conditions{builder, decisions};
  /// The casts to a half that the model spells out.
  std::set<codegen::NodeId> roundings;
  std::uint64_t seed = 0;
  int random_streams = 0;
  bool is_from_pytorch = false;
};

}  // namespace sinter::onnx
