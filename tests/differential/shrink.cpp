#include <fmt/format.h>

#include <algorithm>

#include "sinter/codegen/graph/liveness.h"
#include "sinter/codegen/graph/simplify.h"
#include "sinter/codegen/graph/verify.h"
#include "sinter/runtime/error.h"
#include "sinter/tests/differential/compare.h"

namespace sinter::testing {
namespace {

using namespace codegen;

Graph with_only_output(Graph graph, NodeId id) {
  for (Parameter& input : graph.inputs) input.updated.reset();
  graph.outputs = {{.node = id}};
  return graph;
}

void turn_into_input(Case& test, NodeId id) {
  test.inputs.push_back(evaluate_results(with_only_output(test.graph, id), test.inputs)[0]);
  Node& node = test.graph.nodes[id];
  node = {.op = Op::input, .type = node.type, .shape = node.shape};
  test.graph.inputs.push_back({.name = fmt::format("v{}", id), .node = id});
}

void remove_input(Case& test, std::int64_t position) {
  Node& node = test.graph.nodes[test.graph.inputs[position].node];
  node = {.op = Op::literal, .type = node.type};
  test.graph.inputs.erase(test.graph.inputs.begin() + position);
  test.inputs.erase(test.inputs.begin() + position);
}

}  // namespace

Case shrink(Case test, const std::function<bool(const Case&)>& fails) {
  // A candidate must run without an error, since a fault in an element that no result uses may go unseen.
  const auto attempt = [&](const std::function<void(Case&)>& change) {
    Case candidate = test;
    try {
      change(candidate);
      candidate.graph = simplify(candidate.graph);
      verify(candidate.graph);
      evaluate_results(candidate.graph, candidate.inputs);
    } catch (const Error&) {
      return false;
    }
    if (!fails(candidate)) return false;
    test = std::move(candidate);
    return true;
  };
  if (!attempt([](Case&) {})) return test;

  // A coarse pass first, so that long graphs take few attempts.
  for (const int stride : {8, 1}) {
    for (NodeId id = stride - 1; id < std::ssize(test.graph.nodes); id += stride) {
      if (!test.graph.nodes[id].operands.empty() &&
          attempt([&](Case& c) { c.graph = with_only_output(c.graph, id); })) {
        break;
      }
    }
  }
  for (auto k = std::ssize(test.graph.outputs) - 1; k >= 0; --k) {
    if (result_nodes(test.graph).size() > 1) {
      attempt([&](Case& c) { c.graph.outputs.erase(c.graph.outputs.begin() + k); });
    }
  }
  for (auto back = 2; back <= std::ssize(test.graph.nodes); ++back) {
    const auto id = static_cast<NodeId>(std::ssize(test.graph.nodes) - back);
    if (!test.graph.nodes[id].operands.empty()) attempt([&](Case& c) { turn_into_input(c, id); });
  }
  attempt([](Case& c) {
    for (Parameter& output : c.graph.outputs) output.strides.clear();
    for (Parameter& input : c.graph.inputs) input.strides.clear();
  });
  attempt([](Case& c) {
    std::map<int, std::int64_t> values;
    for (const std::int64_t value : c.symbols) values[static_cast<int>(values.size())] = value;
    c.graph = specialise(c.graph, values);
    c.graph.requirements.clear();
    c.graph.symbols.clear();
    for (Parameter& input : c.graph.inputs) input.symbol.reset();
  });
  for (auto k = std::ssize(test.inputs) - 1; k >= 0; --k) {
    const Parameter& input = test.graph.inputs[k];
    if (count_uses(test.graph)[input.node] == 0 && !input.updated) {
      attempt([&](Case& c) { remove_input(c, k); });
    }
  }
  return test;
}

}  // namespace sinter::testing
