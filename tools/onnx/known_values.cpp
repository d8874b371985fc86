#include "sinter/tools/onnx/known_values.h"

#include <algorithm>
#include <set>

#include "sinter/codegen/reference/evaluate.h"
#include "sinter/dsl/ops/views.h"
#include "sinter/runtime/error.h"

namespace sinter::onnx {
namespace {

using namespace codegen;

constexpr std::int64_t kMostSymbolic = 4096;
constexpr std::int64_t kMostEvaluated = 1 << 20;
/// Repeated squaring doubles an expression each time. What outgrows this is left to the kernels.
constexpr int kMostAtoms = 512;

bool has_at_most(const Shape& shape, std::int64_t limit) {
  const auto is_static = [](const IndexExpr& extent) { return extent.constant().has_value(); };
  return std::ranges::all_of(shape, is_static) && product(shape).offset() <= limit;
}

std::vector<std::int64_t> static_extents(const Shape& shape) {
  std::vector<std::int64_t> extents;
  for (const IndexExpr& extent : shape) extents.push_back(extent.offset());
  return extents;
}

bool has_symbols(const Indices& expressions) {
  return std::ranges::any_of(expressions,
                             [](const IndexExpr& expr) { return any_leaf(expr, &Atom::is_symbol); });
}

Indices position_of(std::int64_t offset, const Shape& shape) {
  Indices position(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; offset /= shape[axis].offset()) {
    position[axis] = offset % shape[axis].offset();
  }
  return position;
}

/// Computes one node's elements from those of its operands.
class SymbolicNode {
 public:
  SymbolicNode(GraphBuilder& builder, const Graph& graph, const Node& node, std::vector<Symbolics> operands)
      : builder_(builder), graph_(graph), node_(node), operands_(std::move(operands)) {}

  [[nodiscard]] std::optional<Symbolics> elements() const {
    Symbolics all;
    for (std::int64_t offset = 0; offset < product(node_.shape).offset(); ++offset) {
      std::optional<Symbolic> one = element(position_of(offset, node_.shape));
      if (!one || count_atoms(one->numerator) + count_atoms(one->denominator) > kMostAtoms)
        return std::nullopt;
      one->numerator = builder_.facts().reduce(one->numerator);
      all.push_back(*one);
    }
    return all;
  }

 private:
  [[nodiscard]] std::optional<Symbolic> element(Indices position) const {
    switch (node_.op) {
      case Op::index:
        return Symbolic{substitute(node_.indices[0], [&](const Atom& leaf) {
          return leaf.is_variable() ? std::optional(position[leaf.id]) : std::nullopt;
        })};
      case Op::concatenate: {
        IndexExpr& along = position[node_.axes[0]];
        int part = 0;
        while (along.offset() >= shape(part)[node_.axes[0]].offset()) along += -shape(part++)[node_.axes[0]];
        return read(part, position);
      }
      case Op::gather: {
        const std::optional<Symbolic> index = read(1, position);
        const std::optional<std::int64_t> place = index ? index->numerator.constant() : std::nullopt;
        const std::int64_t length = shape(0)[node_.axes[0]].offset();
        if (node_.padding || !place || *place < -length || *place >= length) return std::nullopt;
        position[node_.axes[0]] = (*place + length) % length;
        return read(0, position);
      }
      case Op::prod:
        return combined(Op::multiply);
      case Op::sum:
        return combined(Op::add);
      case Op::min:
        return combined(Op::minimum);
      case Op::max:
        return combined(Op::maximum);
      default:
        return is_view(node_.op) || is_elementwise(node_.op) ? mapped_element(position) : std::nullopt;
    }
  }

  /// A reduction to one element.
  [[nodiscard]] std::optional<Symbolic> combined(Op op) const {
    if (product(node_.shape) != 1 || operands_[0].empty()) return std::nullopt;
    std::optional<Symbolic> total = operands_[0][0];
    for (std::size_t k = 1; total && k < operands_[0].size(); ++k) {
      if (count_atoms(total->numerator) > kMostAtoms) return std::nullopt;
      total = apply_symbolically(builder_, {.op = op, .type = node_.type}, {*total, operands_[0][k]});
    }
    return total;
  }

  [[nodiscard]] const Shape& shape(int operand) const { return graph_.nodes[node_.operands[operand]].shape; }

  [[nodiscard]] std::optional<Symbolic> read(int operand, const Indices& position) const {
    const auto offset = linear_offset(position, row_major_strides(shape(operand))).constant();
    return offset ? std::optional(operands_[operand].at(*offset)) : std::nullopt;
  }

  [[nodiscard]] std::optional<Symbolic> mapped_element(const Indices& position) const {
    Symbolics arguments;
    for (int operand = 0; operand < std::ssize(operands_); ++operand) {
      const std::optional<Symbolic> argument =
          read(operand, operand_indices(graph_, node_, operand, position));
      if (!argument) return std::nullopt;
      arguments.push_back(*argument);
    }
    return is_view(node_.op) ? arguments[0] : apply_symbolically(builder_, node_, arguments);
  }

  GraphBuilder& builder_;
  const Graph& graph_;
  const Node& node_;
  std::vector<Symbolics> operands_;
};

}  // namespace

std::vector<Bits> elements_of(const io::Array& array) {
  std::vector<Bits> elements;
  for (std::int64_t at = 0; at < array.data->size; at += size_of(array.type)) {
    elements.push_back(load_element(array.type, array.data->bytes.get() + at));
  }
  return elements;
}

KnownValues::Depends KnownValues::depends(NodeId id) {
  while (std::ssize(depends_) <= id) {
    const Node& node = builder_.node(static_cast<NodeId>(depends_.size()));
    Depends most = node.op == Op::input                                   ? Depends::on_inputs
                   : has_symbols(node.shape) || has_symbols(node.indices) ? Depends::on_symbols
                                                                          : Depends::on_nothing;
    for (const NodeId operand : node.operands) most = std::max(most, depends_[operand]);
    depends_.push_back(most == Depends::on_symbols && is_float(node.type) ? Depends::on_symbols_as_floats
                                                                          : most);
  }
  return depends_[id];
}

KnownValues::Cone KnownValues::cone_of(NodeId root, const std::function<bool(NodeId)>& is_leaf) {
  std::set<NodeId> members = {root};
  // Operands come before their users, so a walk downwards meets each one that it adds.
  for (auto member = members.end(); member != members.begin();) {
    const NodeId id = *--member;
    if (!is_leaf(id)) members.insert(builder_.node(id).operands.begin(), builder_.node(id).operands.end());
  }
  Cone cone = {.origins = {members.begin(), members.end()}};
  for (const NodeId id : members) {
    Node& node = cone.graph.nodes.emplace_back(builder_.node(id));
    if (is_leaf(id)) node.operands.clear();
    for (NodeId& operand : node.operands) {
      operand = static_cast<NodeId>(std::ranges::lower_bound(cone.origins, operand) - cone.origins.begin());
    }
  }
  return cone;
}

std::vector<NodeId> KnownValues::inputs_of(Array value) {
  std::vector<NodeId> inputs =
      cone_of(value.id(), [&](NodeId id) { return depends(id) != Depends::on_inputs; }).origins;
  std::erase_if(inputs, [&](NodeId id) { return builder_.node(id).op != Op::input; });
  return inputs;
}

std::optional<io::Array> KnownValues::constant(Array value) {
  if (depends(value.id()) != Depends::on_nothing) return std::nullopt;
  const std::vector<std::int64_t> shape = static_extents(value.shape());
  if (value.node().op == Op::constant) return io::Array{value.type(), shape, value.node().data};

  const auto is_costly = [&](NodeId id) { return !has_at_most(builder_.node(id).shape, kMostEvaluated); };
  Cone cone = cone_of(value.id(), is_costly);
  if (std::ranges::any_of(cone.origins, is_costly)) return std::nullopt;
  cone.graph.outputs.push_back({.name = "value", .node = static_cast<NodeId>(cone.origins.size() - 1)});
  Outcome outcome;
  io::Array result = io::make_array(value.type(), shape, [&](std::span<std::byte> bytes) {
    const sinter_tensor output = io::row_major(value.type(), shape, bytes.data());
    outcome = evaluate_graph(cone.graph, std::span(&output, 1));
  });
  // A bad index or a zero divisor is left for the run to report.
  return outcome.status == SINTER_KERNEL_OK ? std::optional(std::move(result)) : std::nullopt;
}

std::optional<Symbolics> KnownValues::constant_fractions(NodeId id) {
  const std::optional<io::Array> array = constant({builder_, id});
  if (!array) return std::nullopt;
  Symbolics elements;
  for (const Bits bits : elements_of(*array)) {
    const std::optional<Symbolic> element =
        is_float(array->type) ? Symbolic::of(to_real(array->type, bits))
                              : Symbolic{static_cast<std::int64_t>(to_integer(array->type, bits))};
    if (!element) return std::nullopt;
    elements.push_back(*element);
  }
  return elements;
}

std::optional<Symbolics> KnownValues::fractions(Array value) {
  if (depends(value.id()) == Depends::on_inputs) return std::nullopt;
  const auto is_leaf = [&](NodeId id) {
    return depends(id) == Depends::on_nothing || symbolic_.contains(id);
  };
  const Cone cone = cone_of(value.id(), is_leaf);

  const auto compute = [&](NodeId id, const Node& node) -> std::optional<Symbolics> {
    if (!has_at_most(node.shape, kMostSymbolic)) return std::nullopt;
    if (depends(id) == Depends::on_nothing) return constant_fractions(id);
    // Other types would wrap or round at ordinary sizes.
    if (is_unsigned(node.type) || (size_of(node.type) < 4 && node.type != Type::boolean)) return std::nullopt;
    std::vector<Symbolics> operands;
    for (const NodeId operand : builder_.node(id).operands) {
      if (!symbolic_.at(operand)) return std::nullopt;
      operands.push_back(*symbolic_.at(operand));
    }
    try {
      return SymbolicNode(builder_, cone.graph, node, std::move(operands)).elements();
    } catch (const Error&) {
      return std::nullopt;  // The algebra overflows where the kernels wrap.
    }
  };
  for (std::size_t member = 0; member < cone.origins.size(); ++member) {
    const NodeId id = cone.origins[member];
    if (!symbolic_.contains(id)) symbolic_[id] = compute(id, cone.graph.nodes[member]);
  }
  return symbolic_.at(value.id());
}

std::optional<Indices> KnownValues::symbolic(Array value) {
  const std::optional<Symbolics> elements = fractions(value);
  if (!elements || !std::ranges::all_of(*elements, &Symbolic::is_whole)) return std::nullopt;
  Indices integers;
  for (const Symbolic& element : *elements) integers.push_back(element.numerator);
  return integers;
}

Array KnownValues::embed(const io::Array& array) {
  const Shape shape(array.shape.begin(), array.shape.end());
  if (array.data->size != size_of(array.type)) return builder_.constant(array.type, shape, array.data);
  const Array literal = builder_.literal(array.type, elements_of(array)[0]);
  return shape.empty() ? literal : ops::reshape(literal, shape);
}

Array KnownValues::fold(Array value, std::int64_t limit) {
  const Op op = value.node().op;
  if (op == Op::constant || op == Op::literal || !has_at_most(value.shape(), limit)) return value;
  // Storing a half would round it; see `widen_halves`.
  if (is_half(value.type())) return value;
  if (const std::optional<io::Array> array = constant(value)) return embed(*array);
  // Floats are exact only for ordinary sizes, so they are left to the kernels unless a shape needs them.
  if (depends(value.id()) != Depends::on_symbols) return value;

  const std::optional<Indices> elements = symbolic(value);
  if (!elements) return value;
  if (has_symbols(*elements)) {
    return elements->size() == 1 && value.type() == Type::i64
               ? builder_.index(value.shape(), elements->front())
               : value;
  }
  return embed(io::make_array(value.type(), static_extents(value.shape()), [&](std::span<std::byte> bytes) {
    for (std::size_t i = 0; i < elements->size(); ++i) {
      store_element(value.type(), &bytes[i * size_of(value.type())],
                    from_integer(value.type(), (*elements)[i].offset()));
    }
  }));
}

}  // namespace sinter::onnx
