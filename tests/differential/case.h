#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "sinter/codegen/graph/graph.h"
#include "sinter/codegen/reference/strided.h"

namespace sinter::testing {

using codegen::Graph;
using codegen::Strided;

/// A graph and something to run it on.
struct Case {
  std::uint64_t seed = 0;
  Graph graph;
  std::vector<Strided> inputs;        ///< Row-major, whatever strides the graph gives them.
  std::vector<std::int64_t> symbols;  ///< Their values, those of strides too.
};

/// A graph file with a line such as `# n=3 m=8` for its symbols. Its inputs hold 0, 1 and 2.
Case load_case(const std::string& path);

void for_each_position(std::span<const std::int64_t> shape,
                       const std::function<void(const codegen::Position&)>& visit);
void copy_elements(const Strided& from, const Strided& to);

/// The outputs and then the new values of the inouts.
std::vector<codegen::NodeId> result_nodes(const Graph& graph);

/// The evaluator's values of the `result_nodes`. Throws an `Error` if a requirement or the run fails.
std::vector<Strided> evaluate_results(Graph graph, std::span<const Strided> inputs);

}  // namespace sinter::testing
