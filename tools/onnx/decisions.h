#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "sinter/codegen/index/index.h"

namespace sinter::onnx {

/// What one pass over a model learns too late to use, and the next pass starts from.
struct Decisions {
  /// The inputs whose values decide a shape, and so are constants.
  std::set<std::string> folded_inputs;
  /// Extents that meet in a broadcast, of which the rest of the model never lets the first stretch.
  std::set<std::pair<codegen::IndexExpr, codegen::IndexExpr>> rigid;
  /// No dynamic extent stretches: the last resort where their formulas grow too complex.
  bool all_rigid = false;
  /// The `then` branches that cannot be computed alongside their `else`.
  std::set<const void*> exclusive_branches;
  /// For each condition that has to be guessed, in order, whether to take the less likely value.
  std::vector<bool> overruled;
};

/// Ends a pass that has added to its `Decisions`.
struct Restart {};

}  // namespace sinter::onnx
