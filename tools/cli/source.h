#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sinter/codegen/graph/graph.h"
#include "sinter/dsl/io/array.h"
#include "sinter/tools/cli/options.h"

namespace sinter::cli {

/// FILE and its inputs, read.
struct Source {
  /// For a library, the names under which the registry now has its functions.
  std::vector<std::string> functions;
  /// Otherwise the graph, with the extents that `--dim` and the inputs fix, unless `--dynamic` is set.
  std::optional<codegen::Graph> graph;

  std::map<std::string, io::Array> inputs;
  std::vector<std::string> input_files;
  /// The values of the graph's symbols, by id, as far as they are known.
  std::map<int, std::int64_t> symbols;
};

Source load_source(const SourceOptions& options);

/// Gives seeded values to the graph's inputs that have none.
void make_up_inputs(Source& source);

}  // namespace sinter::cli
