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

void renumber_parameters(Graph& graph, const std::vector<NodeId>& new_ids) {
  for (auto* parameters : {&graph.inputs, &graph.outputs}) {
    for (Parameter& parameter : *parameters) {
      parameter.node = new_ids[parameter.node];
      if (parameter.updated) parameter.updated = new_ids[*parameter.updated];
    }
  }
}

}  // namespace sinter::codegen
