#include "sinter/codegen/graph/graph_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <iterator>

#include "sinter/codegen/graph/infer.h"
#include "sinter/codegen/graph/op_table.h"
#include "sinter/runtime/error.h"

namespace sinter::codegen {

const Node& Array::node() const {
  if (builder_ == nullptr) throw Error("a value is used before it is set");
  return builder_->node(id_);
}

const IndexExpr& Array::extent(int axis) const {
  if (axis < -rank() || axis >= rank()) {
    throw Error(fmt::format("shape {} has no axis {}", to_string(shape(), builder_->symbols()), axis));
  }
  return shape()[axis < 0 ? axis + rank() : axis];
}

GraphBuilder::GraphBuilder(std::string name) { graph_.name = std::move(name); }

IndexExpr GraphBuilder::symbol(std::string name, bool may_be_negative) {
  const int id = static_cast<int>(graph_.symbols.size());
  graph_.symbols.push_back(name.empty() ? fmt::format("s{}", id) : std::move(name));
  return IndexExpr::symbol(id, may_be_negative);
}

Array GraphBuilder::input(std::string name, Type type, Shape shape, Indices strides) {
  const Array value = add({.op = Op::input, .type = type, .shape = std::move(shape), .name = name}, {});
  ShapeCheck("input", {value})
      .that(strides.empty() || strides.size() == value.shape().size(), "expected one stride for each axis");
  graph_.inputs.push_back({.name = std::move(name), .node = value.id(), .strides = std::move(strides)});
  return value;
}

IndexExpr GraphBuilder::index_input(std::string name, bool may_be_negative) {
  input(name, Type::i64, {});
  graph_.inputs.back().symbol = static_cast<int>(graph_.symbols.size());
  IndexExpr value = symbol(std::move(name), true);
  if (!may_be_negative) require({Requirement::Kind::nonnegative, value, "the index {} is negative", {value}});
  return value;
}

void GraphBuilder::output(std::string name, Array value, Indices strides) {
  const NodeId id = id_of(value);
  ShapeCheck("output", {value})
      .that(strides.empty() || strides.size() == value.shape().size(), "expected one stride for each axis");
  graph_.outputs.push_back({.name = std::move(name), .node = id, .strides = std::move(strides)});
}

void GraphBuilder::update(Array input, Array value) {
  const auto parameter = std::ranges::find(graph_.inputs, id_of(input), &Parameter::node);
  ShapeCheck check("assignment", {input, value});
  check.that(parameter != graph_.inputs.end(), "only an input can be updated");
  check.that(!parameter->symbol, "an index cannot be updated");
  check.that(input.type() == value.type(), "the types differ; convert with cast");
  check.that(input.rank() == value.rank(), "the ranks differ");
  for (int k = 0; k < input.rank(); ++k) check.same(input.extent(k), value.extent(k), "the shapes differ");
  parameter->updated = id_of(value);
}

Array GraphBuilder::constant(Type type, Shape shape, std::shared_ptr<const ConstantData> data) {
  return add({.op = Op::constant, .type = type, .shape = std::move(shape), .data = std::move(data)}, {});
}

Array GraphBuilder::constant(Type type, Shape shape, std::span<const std::byte> bytes) {
  const auto copy = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
  return constant(type, std::move(shape),
                  std::make_shared<ConstantData>(ConstantData{{copy, copy->data()}, std::ssize(bytes)}));
}

Array GraphBuilder::literal(Type type, Bits bits) {
  return add({.op = Op::literal, .type = type, .bits = bits}, {});
}

Array GraphBuilder::index(Shape shape, IndexExpr value) {
  return add({.op = Op::index, .shape = std::move(shape), .indices = {std::move(value)}}, {});
}

Array GraphBuilder::add(Node node, const Arrays& operands) {
  if (size() == kMaxNodes) throw Error(fmt::format("the graph is over the limit of {} nodes", kMaxNodes));
  node.operands.clear();
  for (const Array operand : operands) node.operands.push_back(id_of(operand));
  infer(*this, node, operands);
  nodes_.push_back(std::move(node));
  return {*this, size() - 1};
}

void GraphBuilder::require(Requirement requirement) {
  facts_.refuse_if_false(requirement, graph_.symbols);
  if (facts_.learn(requirement)) graph_.requirements.push_back(std::move(requirement));
}

Array GraphBuilder::name(Array value, std::string name) {
  if (!nodes_[id_of(value)].name.empty()) value = add({.op = Op::reshape, .shape = value.shape()}, {value});
  nodes_[value.id()].name = std::move(name);
  return value;
}

void GraphBuilder::set_gradient(Array result, CustomGradient gradient) {
  gradients_[id_of(result)] = std::move(gradient);
}

const CustomGradient* GraphBuilder::custom_gradient(NodeId id) const {
  const auto found = gradients_.find(id);
  return found == gradients_.end() ? nullptr : &found->second;
}

void GraphBuilder::restate_shape(Array value, Shape shape) {
  Node& node = nodes_[id_of(value)];
  if (shape == node.shape) return;
  ShapeCheck check(*this, name_of(node.op), {});
  const std::string problem =
      fmt::format("the shape is {}, not {}", to_string(node.shape, symbols()), to_string(shape, symbols()));
  check.that(shape.size() == node.shape.size(), problem);
  for (std::size_t k = 0; k < shape.size(); ++k) check.same(shape[k], node.shape[k], problem);
  node.shape = std::move(shape);
}

Graph GraphBuilder::finish() && {
  graph_.nodes.assign(std::make_move_iterator(nodes_.begin()), std::make_move_iterator(nodes_.end()));
  return std::move(graph_);
}

Graph GraphBuilder::snapshot() const {
  Graph graph = graph_;
  graph.nodes.assign(nodes_.begin(), nodes_.end());
  return graph;
}

NodeId GraphBuilder::id_of(Array value) const {
  if (!value) throw Error("a value is used before it is set");
  if (&value.builder() != this) throw Error("a value is used outside the trace that made it");
  return value.id();
}

ShapeCheck::ShapeCheck(GraphBuilder& builder, std::string_view operation, std::vector<Shape> shapes)
    : builder_(&builder), operation_(operation), shapes_(std::move(shapes)) {}

ShapeCheck::ShapeCheck(std::string_view operation, const Arrays& operands) : operation_(operation) {
  if (operands.empty()) throw Error(fmt::format("{}: expected at least one operand", operation));
  for (const Array operand : operands) shapes_.push_back(operand.shape());
  builder_ = &operands.front().builder();
}

bool ShapeCheck::that(bool condition, std::string_view problem) {
  if (!condition) require(Requirement::Kind::zero, 1, problem, {});
  return true;
}

IndexExpr ShapeCheck::same(const IndexExpr& a, const IndexExpr& b, std::string_view problem) {
  if (a == b) return a;
  if (!builder_->facts().equal(a, b)) require(Requirement::Kind::zero, a - b, problem, {});
  return b.constant() || (!a.constant() && a.atom() == nullptr && b.atom() != nullptr) ? b : a;
}

void ShapeCheck::at_most(const IndexExpr& a, const IndexExpr& b, std::string_view problem, Indices shown) {
  if (!builder_->facts().nonnegative(b - a)) {
    require(Requirement::Kind::nonnegative, b - a, problem, std::move(shown));
  }
}

void ShapeCheck::require(Requirement::Kind kind, const IndexExpr& value, std::string_view problem,
                         Indices shown) {
  // A concatenation may have thousands of operands, and as many requirements.
  constexpr std::size_t kShapesShown = 6;
  Requirement requirement{.kind = kind, .value = value, .message = std::string(operation_)};
  for (std::size_t k = 0; k < std::min(shapes_.size(), kShapesShown); ++k) {
    const char* separator = k == 0 ? " of" : k + 1 == shapes_.size() ? " and" : ",";
    const std::vector<std::string_view> holes(shapes_[k].size(), "{}");
    requirement.message += fmt::format("{} [{}]", separator, fmt::join(holes, ", "));
    requirement.shown.insert(requirement.shown.end(), shapes_[k].begin(), shapes_[k].end());
  }
  requirement.message += fmt::format("{}: {}", shapes_.size() > kShapesShown ? ", ..." : "", problem);
  requirement.shown.insert(requirement.shown.end(), shown.begin(), shown.end());
  builder_->require(std::move(requirement));
}

Indices axis_variables(const Shape& shape) {
  Indices variables;
  for (const IndexExpr& extent : shape) {
    variables.push_back(IndexExpr::variable(static_cast<int>(variables.size()), extent));
  }
  return variables;
}

}  // namespace sinter::codegen
