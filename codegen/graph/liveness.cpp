#include "sinter/codegen/graph/liveness.h"

namespace sinter::codegen {

std::vector<int> count_uses(const Graph& graph, bool names_are_uses) {
  std::vector<int> uses(graph.nodes.size());
  for (const Parameter& output : graph.outputs) ++uses[output.node];
  for (const Parameter& input : graph.inputs) {
    if (input.updated) ++uses[*input.updated];
  }
  for (auto id = std::ssize(uses) - 1; id >= 0; --id) {
    if (names_are_uses && !graph.nodes[id].name.empty()) ++uses[id];
    if (uses[id] == 0) continue;
    for (const NodeId operand : graph.nodes[id].operands) ++uses[operand];
  }
  return uses;
}

}  // namespace sinter::codegen
