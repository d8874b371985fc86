#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/codegen/graph/element.h"
#include "sinter/codegen/graph/facts.h"
#include "sinter/codegen/graph/graph.h"

namespace sinter::codegen {

inline constexpr int kMaxNodes = 1'000'000;

class GraphBuilder;

/// A node of a graph that is being built. It is valid while its builder is. A default `Array` is no value.
class Array {
 public:
  Array() = default;
  Array(GraphBuilder& builder, NodeId id) : builder_(&builder), id_(id) {}

  explicit operator bool() const { return builder_ != nullptr; }
  [[nodiscard]] GraphBuilder& builder() const { return *builder_; }
  [[nodiscard]] NodeId id() const { return id_; }
  /// References stay valid as the graph grows.
  [[nodiscard]] const Node& node() const;
  [[nodiscard]] Array operand(int position) const { return {*builder_, node().operands[position]}; }
  [[nodiscard]] Type type() const { return node().type; }
  [[nodiscard]] const Shape& shape() const { return node().shape; }
  [[nodiscard]] int rank() const { return static_cast<int>(shape().size()); }
  /// Counts a negative axis from the end, and throws if there is no such axis.
  [[nodiscard]] const IndexExpr& extent(int axis) const;

 private:
  GraphBuilder* builder_ = nullptr;
  NodeId id_ = -1;
};

using Arrays = std::vector<Array>;

/// Replaces the derivative of the nodes between `inputs` and a result.
struct CustomGradient {
  Arrays inputs;
  /// Maps the result's gradient to one for each input. No array stands for zero.
  std::function<Arrays(Array gradient)> backward;
  bool elementwise = false;  ///< Whether each element of the result depends only on that of each input.
};

/// Builds a well-formed `Graph`. A mistake that is already certain throws `Error`; a condition that depends
/// on symbols becomes a requirement.
class GraphBuilder {
 public:
  explicit GraphBuilder(std::string name = "main");
  GraphBuilder(const GraphBuilder&) = delete;
  GraphBuilder& operator=(const GraphBuilder&) = delete;

  /// A new symbol, to be used as an extent or stride of a parameter. Names need not be unique.
  IndexExpr symbol(std::string name = "", bool may_be_negative = false);
  Array input(std::string name, Type type, Shape shape, Indices strides = {});
  /// A rank-0 i64 input, as a symbol that extents and slices can use.
  IndexExpr index_input(std::string name, bool may_be_negative = true);
  void output(std::string name, Array value, Indices strides = {});
  /// Makes `input` an inout that holds `value`, of the same type and shape, after the run.
  void update(Array input, Array value);

  Array constant(Type type, Shape shape, std::shared_ptr<const ConstantData> data);
  /// Copies row-major elements.
  Array constant(Type type, Shape shape, std::span<const std::byte> bytes);
  Array literal(Type type, Bits bits);
  /// An i64 array whose element (i0, i1, ...) is `value`, in which variable k stands for ik.
  Array index(Shape shape, IndexExpr value);
  /// Checks a node, and infers what `OpInfo::fields` does not give. Negative axes count from the end.
  Array add(Node node, const Arrays& operands);

  void require(Requirement requirement);
  /// Names the node for observers and dumps, and returns it. One that has a name already gets a new node.
  Array name(Array value, std::string name);
  void set_gradient(Array result, CustomGradient gradient);

  [[nodiscard]] const Node& node(NodeId id) const { return nodes_[id]; }
  [[nodiscard]] int size() const { return static_cast<int>(nodes_.size()); }
  [[nodiscard]] const Facts& facts() const { return facts_; }
  [[nodiscard]] const CustomGradient* custom_gradient(NodeId id) const;
  [[nodiscard]] std::span<const std::string> symbols() const { return graph_.symbols; }
  /// For adjusting a parameter that was added before.
  [[nodiscard]] std::span<Parameter> inputs() { return graph_.inputs; }
  /// Gives a node another spelling of its shape, which is then required to be equal.
  void restate_shape(Array value, Shape shape);

  /// The graph as it was written, dead nodes and all. `simplify` comes next.
  [[nodiscard]] Graph finish() &&;
  /// A copy of the graph so far.
  [[nodiscard]] Graph snapshot() const;

 private:
  [[nodiscard]] NodeId id_of(Array value) const;

  Graph graph_;
  std::deque<Node> nodes_;
  Facts facts_;
  std::map<NodeId, CustomGradient> gradients_;
};

/// Runs shape rules for one operation. Its messages name the operation and the shapes.
class ShapeCheck {
 public:
  ShapeCheck(GraphBuilder& builder, std::string_view operation, std::vector<Shape> shapes);
  ShapeCheck(std::string_view operation, const Arrays& operands);

  /// Throws unless the condition holds.
  bool that(bool condition, std::string_view problem);
  /// The simpler of two extents that must be equal.
  IndexExpr same(const IndexExpr& a, const IndexExpr& b, std::string_view problem);
  /// Each {} in `problem` stands for the next of `shown`.
  void at_most(const IndexExpr& a, const IndexExpr& b, std::string_view problem, Indices shown = {});

 private:
  void require(Requirement::Kind kind, const IndexExpr& value, std::string_view problem, Indices shown);

  GraphBuilder* builder_;
  std::string_view operation_;
  std::vector<Shape> shapes_;
};

/// The variables that `GraphBuilder::index` sets: one for each axis.
Indices axis_variables(const Shape& shape);

}  // namespace sinter::codegen
