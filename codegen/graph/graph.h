#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sinter/codegen/graph/constant.h"
#include "sinter/codegen/graph/op.h"
#include "sinter/codegen/index/index.h"
#include "sinter/runtime/type.h"

namespace sinter::codegen {

using NodeId = int;
struct Graph;

/// How a sum or product of floats meets its terms, and so which bits it gives. See `fix_orders`.
struct Order {
  enum class Kind : std::uint8_t {
    any,          ///< Not a sum or product of floats, or not fixed yet.
    in_lanes,     ///< Terms are dealt out to a fixed number of partial sums.
    in_turn,      ///< Terms follow one another, in short blocks.
    contraction,  ///< Likewise, in long blocks.
    pairwise,     ///< Each term is a block. This joins the chunks of another sum.
  };

  Kind kind = Kind::any;
  bool fuses = false;  ///< Whether the terms are products, which are added without being rounded first.

  friend auto operator<=>(const Order&, const Order&) = default;
};

/// One operation. `Op` says which fields it reads.
struct Node {
  Op op;
  Type type;
  Shape shape;
  std::vector<NodeId> operands;

  std::vector<int> axes;
  Indices indices;
  std::vector<std::int64_t> steps;
  std::uint64_t bits = 0;  ///< The element as stored, zero-extended.
  std::optional<std::int64_t> padding;
  std::shared_ptr<const ConstantData> data;
  std::shared_ptr<const Graph> body;
  int result = 0;
  Order order;

  std::string name;  ///< The user's, for observers and dumps. May be empty.
};

/// An argument or a result.
struct Parameter {
  std::string name;
  NodeId node;
  /// In elements; empty means row-major. A stride that is known only at run time is a symbol of its own.
  Indices strides;
  /// For an input: the symbol that takes its value, which is then a rank-0 integer.
  std::optional<int> symbol;
  /// For an input: the node whose value it holds after the run. This makes it an inout.
  std::optional<NodeId> updated;
  /// For an input whose node's shape `simplify` rewrote: the shape that gives symbols their values.
  std::optional<Shape> declared;
};

/// A condition on the symbols, checked before a run.
struct Requirement {
  enum class Kind : std::uint8_t { zero, nonnegative };

  Kind kind;
  IndexExpr value;
  std::string message;  ///< Each {} stands for the next of `shown`.
  Indices shown;
};

/// A function from tensors to tensors. A run takes the inputs and then the outputs.
///
/// A symbol gets its value from the first input that names it, or has it alone as an extent, or from the
/// parameter that has it as a stride.
struct Graph {
  std::string name;
  std::vector<std::string> symbols;  ///< Names, by id.
  std::vector<Node> nodes;           ///< Operands come before their users.
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  std::vector<Requirement> requirements;
  /// The values that symbols are expected to have, by id. They guide the schedule, and never change a result.
  std::map<int, std::int64_t> expected;
  /// Whether the plan must serve other sizes well too, because nothing will compile the graph again.
  bool is_final = true;
  /// Decisions that the scheduler must take, as `Choices` reads them. They never change a result either.
  std::string choices;
};

/// The shape to check an argument against, and to take the values of symbols from.
inline const Shape& declared_shape(const Graph& graph, const Parameter& parameter) {
  return parameter.declared ? *parameter.declared : graph.nodes[parameter.node].shape;
}

/// The element of an operand that the element at `indices` of a view or an elementwise node reads.
Indices operand_indices(const Graph& graph, const Node& node, int operand, const Indices& indices);

}  // namespace sinter::codegen
