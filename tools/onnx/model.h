#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "sinter/codegen/graph/graph.h"
#include "sinter/dsl/io/array.h"

namespace sinter::onnx {

struct ImportOptions {
  /// Values for named dimensions. The others become dynamic extents.
  std::map<std::string, std::int64_t> dims;
  /// Inputs to specialise on. They fix their shapes, and their values too where those decide a shape or an
  /// axis. One that is named like an input's initialiser replaces it.
  std::map<std::string, io::Array> samples;
  /// Checks `dims` and the samples' shapes against the model, but keeps every named dimension dynamic.
  bool dynamic = false;
  /// Shares a mapping of external data, which must then not be rewritten in place, instead of reading it.
  bool map = false;
  /// For the random operators that have no seed of their own. Every run draws the same numbers.
  std::uint64_t seed = 0;
};

struct Imported {
  /// Its inputs and outputs have the model's names and order. Pass it to `codegen::compile`.
  codegen::Graph graph;
  /// The inputs whose samples' values are now constants, so that the graph does not take them.
  std::vector<std::string> folded_inputs;
};

/// Throws an `Error` for a malformed model, or one that lists every operator that is not supported.
[[nodiscard]] Imported import_model(const std::string& path, const ImportOptions& options = {});

}  // namespace sinter::onnx
