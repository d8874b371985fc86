#include "sinter/codegen/graph/verify.h"

#include <fmt/format.h>

#include <algorithm>

#include "sinter/codegen/graph/graph_builder.h"
#include "sinter/codegen/graph/op_table.h"
#include "sinter/runtime/error.h"

namespace sinter::codegen {
namespace {

void expect(bool condition, const char* problem) {
  if (!condition) throw Error(problem);
}

std::vector<bool> symbols_with_values(const Graph& graph) {
  std::vector<bool> bound(graph.symbols.size());
  const auto bind = [&](int id) {
    expect(id >= 0 && id < std::ssize(bound), "a symbol is not declared");
    bound[id] = true;
  };
  const auto bind_each = [&](const Indices& list) {
    for (const IndexExpr& expr : list) {
      if (expr.atom() != nullptr && expr.atom()->is_symbol()) bind(expr.atom()->id);
    }
  };
  for (const Parameter& input : graph.inputs) {
    if (input.symbol) bind(*input.symbol);
    bind_each(declared_shape(graph, input));
    bind_each(input.strides);
  }
  for (const Parameter& output : graph.outputs) bind_each(output.strides);
  return bound;
}

void verify_symbols(const Graph& graph) {
  const std::vector<bool> bound = symbols_with_values(graph);
  const auto check = [&](const Indices& list, bool allow_variables = false) {
    for (const IndexExpr& expr : list) {
      any_leaf(expr, [&](const Atom& leaf) {
        expect(leaf.is_symbol() || allow_variables, "a position is used outside an index node");
        expect(leaf.is_variable() || leaf.id < std::ssize(bound), "a symbol is not declared");
        if (leaf.is_variable() || bound[leaf.id]) return false;
        throw Error(fmt::format("no input gives a value to the symbol {}", graph.symbols[leaf.id]));
      });
    }
  };
  for (const Node& node : graph.nodes) {
    check(node.shape);
    check(node.indices, node.op == Op::index || node.op == Op::gather);
  }
  for (const Requirement& requirement : graph.requirements) {
    check({requirement.value});
    check(requirement.shown);
  }
  for (const auto* parameters : {&graph.inputs, &graph.outputs}) {
    for (const Parameter& parameter : *parameters) {
      check(parameter.strides);
      check(declared_shape(graph, parameter));
    }
  }
}

void verify_parameters(const Graph& graph) {
  const auto node = [&](NodeId id) -> const Node& {
    expect(id >= 0 && id < std::ssize(graph.nodes), "a parameter names no node");
    return graph.nodes[id];
  };
  for (const auto* parameters : {&graph.inputs, &graph.outputs}) {
    for (const Parameter& parameter : *parameters) {
      const std::size_t rank = node(parameter.node).shape.size();
      expect(parameter.strides.empty() || parameter.strides.size() == rank,
             "expected one stride for each axis");
      expect(declared_shape(graph, parameter).size() == rank, "a declared shape has the wrong rank");
    }
  }
  std::vector<int> claims(graph.nodes.size());
  for (const Parameter& input : graph.inputs) {
    const Node& value = node(input.node);
    ++claims[input.node];
    expect(!input.symbol || (value.shape.empty() && is_integer(value.type)),
           "a symbol's input must be a rank-0 integer");
    if (!input.updated) continue;
    const Node& updated = node(*input.updated);
    expect(updated.type == value.type && updated.shape.size() == value.shape.size(),
           "an update changes the type or rank of its input");
  }
  for (std::size_t id = 0; id < claims.size(); ++id) {
    expect(claims[id] == (graph.nodes[id].op == Op::input ? 1 : 0), "the inputs and the input nodes differ");
  }
}

/// Builds the nodes again, which applies every type and shape rule.
void verify_nodes(const Graph& graph) {
  GraphBuilder builder;
  for (const std::string& name : graph.symbols) builder.symbol(name);
  for (const Requirement& requirement : graph.requirements) builder.require(requirement);
  for (const Node& node : graph.nodes) {
    const NodeId id = builder.size();
    try {
      Arrays operands;
      for (const NodeId operand : node.operands) {
        expect(operand >= 0 && operand < id, "an operand does not come before its user");
        operands.emplace_back(builder, operand);
      }
      if (node.body) verify(*node.body);
      const Array rebuilt = builder.add(node, operands);
      expect(rebuilt.type() == node.type, "the type is wrong");
      expect(rebuilt.node().axes == node.axes, "the axes are negative or out of order");
      builder.restate_shape(rebuilt, node.shape);
    } catch (const Error& error) {
      throw Error(fmt::format("node {} ({}): {}", id, name_of(node.op), error.what()));
    }
  }
}

}  // namespace

void verify(const Graph& graph) {
  verify_interface(graph);
  verify_nodes(graph);
}

void verify_interface(const Graph& graph) {
  verify_parameters(graph);
  verify_symbols(graph);
}

}  // namespace sinter::codegen
