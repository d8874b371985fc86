#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "sinter/codegen/graph/element.h"
#include "sinter/codegen/graph/graph.h"

namespace sinter::codegen {

/// Widens integers only where their ranges need it, so that more of them fit a vector. No value changes.
///
///   before:  sum(abs(cast<i64>(a) - cast<i64>(b)))      a and b are u8, and there are 25 terms
///   after:   cast<i64>(sum(abs(cast<i16>(a) - cast<i16>(b))))
///
/// Nothing becomes narrower than what it is made from, since that would cost a conversion.
class IntegerNarrower {
 public:
  /// `add` appends a node to the graph, or finds its equal there.
  IntegerNarrower(const Graph& graph, std::function<NodeId(Node)> add) : graph_(graph), add_(std::move(add)) {}

  /// A node with the value of this one, which is not in the graph yet, if there is a better way to it.
  std::optional<NodeId> rewrite(const Node& node);

 private:
  /// What is known of an integer node.
  struct Range {
    Wide low = 0;
    Wide high = 0;
    bool is_formula = false;  ///< Whether it is a literal or linear in indices, and so has any type for free.

    [[nodiscard]] bool fits(Type type) const;
  };

  Range range_of(NodeId id);
  Range range_of(const Node& node);
  std::optional<Range> exact_range(const Node& node);
  /// The node before any casts that kept its values.
  NodeId source_of(NodeId id);
  std::optional<Type> narrowest_type(const Node& node, std::span<const NodeId> operands);
  std::optional<NodeId> without_division(const Node& node);
  NodeId cast(NodeId id, Type type);

  const Graph& graph_;
  std::function<NodeId(Node)> add_;
  std::vector<Range> ranges_;
};

}  // namespace sinter::codegen
