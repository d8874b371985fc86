#include "sinter/tests/differential/case.h"

#include <fstream>
#include <random>
#include <string>

#include "sinter/codegen/reference/evaluate.h"
#include "sinter/codegen/text/text.h"
#include "sinter/runtime/error.h"

namespace sinter::testing {

Case load_case(const std::string& path) {
  std::ifstream file(path);
  const std::string text(std::istreambuf_iterator<char>(file), {});
  Case test{.graph = codegen::parse_graph(text, path)};
  for (const std::string& symbol : test.graph.symbols) {
    test.symbols.push_back(std::stoll(text.substr(text.find(" " + symbol + "=") + symbol.size() + 2)));
  }
  std::mt19937_64 random(test.seed);
  for (const codegen::Parameter& parameter : test.graph.inputs) {
    const codegen::Node& node = test.graph.nodes[parameter.node];
    std::vector<std::int64_t> shape;
    for (const codegen::IndexExpr& extent : node.shape) shape.push_back(evaluate(extent, test.symbols));
    const Strided& input = test.inputs.emplace_back(Strided::allocate(node.type, shape));
    for_each_position(shape, [&](const codegen::Position& at) {
      const auto value =
          parameter.symbol ? test.symbols[*parameter.symbol] : static_cast<std::int64_t>(random() % 3);
      input.set(at, codegen::from_integer(node.type, value));
    });
  }
  return test;
}

void for_each_position(std::span<const std::int64_t> shape,
                       const std::function<void(const codegen::Position&)>& visit) {
  codegen::for_each_run(shape, 1, [&](const codegen::Position& at, std::int64_t) { visit(at); });
}

void copy_elements(const Strided& from, const Strided& to) {
  for_each_position(from.shape(), [&](const codegen::Position& at) { to.set(at, from.get(at)); });
}

std::vector<codegen::NodeId> result_nodes(const Graph& graph) {
  std::vector<codegen::NodeId> nodes;
  for (const codegen::Parameter& output : graph.outputs) nodes.push_back(output.node);
  for (const codegen::Parameter& input : graph.inputs) {
    if (input.updated) nodes.push_back(*input.updated);
  }
  return nodes;
}

std::vector<Strided> evaluate_results(Graph graph, std::span<const Strided> inputs) {
  const std::vector<codegen::NodeId> nodes = result_nodes(graph);
  graph.outputs.clear();
  for (const codegen::NodeId node : nodes) graph.outputs.push_back({.node = node});
  for (codegen::Parameter& input : graph.inputs) input.updated.reset();

  std::vector<sinter_tensor> arguments;
  for (const Strided& input : inputs) arguments.push_back(input.tensor);
  std::vector<Strided> results;
  for (const sinter_tensor& output : describe_outputs(graph, arguments)) {
    results.push_back(Strided::allocate(static_cast<Type>(output.type), Strided{output}.shape()));
    arguments.push_back(results.back().tensor);
  }
  const codegen::Outcome outcome = evaluate_graph(graph, arguments);
  if (outcome.status == SINTER_KERNEL_OK) return results;
  throw Error(outcome.status == SINTER_KERNEL_BAD_INDEX ? "bad index " + std::to_string(outcome.index)
                                                        : "zero divisor");
}

}  // namespace sinter::testing
