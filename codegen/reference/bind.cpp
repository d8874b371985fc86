#include <fmt/format.h>

#include "sinter/codegen/graph/element.h"
#include "sinter/codegen/graph/facts.h"
#include "sinter/codegen/reference/evaluate.h"
#include "sinter/runtime/error.h"

namespace sinter::codegen {
namespace {

sinter_tensor describe_tensor(Type type, const Shape& shape, std::span<const std::int64_t> symbols) {
  sinter_tensor tensor{.type = static_cast<int>(type), .rank = static_cast<int>(shape.size())};
  IndexExpr stride = 1;
  for (int k = tensor.rank - 1; k >= 0; --k) {
    tensor.shape[k] = evaluate(shape[k], symbols);
    tensor.strides[k] = stride.offset();
    stride *= tensor.shape[k];
  }
  return tensor;
}

}  // namespace

std::vector<std::int64_t> bind_symbols(const Graph& graph, std::span<const sinter_tensor> arguments) {
  const std::size_t inputs = graph.inputs.size();
  if (arguments.size() != inputs && arguments.size() != inputs + graph.outputs.size()) {
    throw Error(fmt::format("expected {} inputs and {} outputs, got {} arguments", inputs,
                            graph.outputs.size(), arguments.size()));
  }
  const auto parameter_at = [&](std::size_t k) -> const Parameter& {
    return k < inputs ? graph.inputs[k] : graph.outputs[k - inputs];
  };

  std::vector<std::int64_t> symbols(graph.symbols.size());
  std::vector<bool> bound(symbols.size());
  const auto bind = [&](const IndexExpr& expr, std::int64_t value) {
    if (expr.atom() == nullptr || !expr.atom()->is_symbol() || bound[expr.atom()->id]) return;
    symbols[expr.atom()->id] = value;
    bound[expr.atom()->id] = true;
  };
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const Parameter& parameter = parameter_at(k);
    const sinter_tensor& tensor = arguments[k];
    const Type type = graph.nodes[parameter.node].type;
    const Shape& shape = declared_shape(graph, parameter);
    if (tensor.type != static_cast<int>(type) || tensor.rank != std::ssize(shape)) {
      throw Error(fmt::format("argument {} ({}) must be {}{}", k, parameter.name, name_of(type),
                              to_string(shape, graph.symbols)));
    }
    if (parameter.symbol) {
      bind(IndexExpr::symbol(*parameter.symbol),
           static_cast<std::int64_t>(to_integer(type, load_element(type, tensor.data))));
    }
    for (int axis = 0; axis < tensor.rank; ++axis) {
      if (tensor.shape[axis] < 0) {
        throw Error(fmt::format("argument {} ({}) has a negative extent", k, parameter.name));
      }
      if (k < inputs) bind(shape[axis], tensor.shape[axis]);
      if (!parameter.strides.empty()) bind(parameter.strides[axis], tensor.strides[axis]);
    }
  }

  const auto check_shape = [&](std::size_t k) {
    const Shape got(arguments[k].shape, arguments[k].shape + arguments[k].rank);
    Shape wanted = declared_shape(graph, parameter_at(k));
    for (IndexExpr& extent : wanted) extent = evaluate(extent, symbols);
    if (got == wanted) return;
    throw Error(fmt::format("argument {} ({}) has shape {}, not {}", k, parameter_at(k).name, to_string(got),
                            to_string(wanted)));
  };
  for (std::size_t k = 0; k < inputs; ++k) check_shape(k);
  for (const Requirement& requirement : graph.requirements) {
    const std::int64_t value = evaluate(requirement.value, symbols);
    if (requirement.kind == Requirement::Kind::zero ? value == 0 : value >= 0) continue;
    throw Error(describe_failure(requirement,
                                 [&](const IndexExpr& x) { return std::to_string(evaluate(x, symbols)); }));
  }
  for (std::size_t k = inputs; k < arguments.size(); ++k) check_shape(k);
  return symbols;
}

std::vector<sinter_tensor> describe_outputs(const Graph& graph, std::span<const sinter_tensor> inputs) {
  const std::vector<std::int64_t> symbols = bind_symbols(graph, inputs);
  std::vector<sinter_tensor> outputs;
  for (const Parameter& output : graph.outputs) {
    outputs.push_back(
        describe_tensor(graph.nodes[output.node].type, graph.nodes[output.node].shape, symbols));
  }
  return outputs;
}

}  // namespace sinter::codegen
