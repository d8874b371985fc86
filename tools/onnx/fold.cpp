#include "sinter/tools/onnx/fold.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "sinter/codegen/reference/evaluate.h"
#include "sinter/dsl/ops/views.h"

namespace sinter::onnx {
namespace {

using namespace codegen;

constexpr std::int64_t kMostSymbolic = 4096;
constexpr std::int64_t kMostEvaluated = 1 << 20;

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

// A bool is 0 or 1, so comparisons are arithmetic too, and vanish wherever the algebra can decide them.
IndexExpr is_less(const IndexExpr& a, const IndexExpr& b) { return min(max(b - a, 0), 1); }
IndexExpr differs(const IndexExpr& a, const IndexExpr& b) { return is_less(a, b) + is_less(b, a); }

IndexExpr truncating_div(const IndexExpr& a, const IndexExpr& b) {
  return floor_div(max(a, 0), b) - floor_div(max(-a, 0), b);
}

std::optional<IndexExpr> apply_symbolically(const Node& node, const Indices& x) {
  const bool logical = node.type == Type::boolean;
  const bool can_divide = x.size() == 2 && provably_nonnegative(x[1]) && x[1] != 0;
  const auto when = [](bool condition, const auto& result) {
    return condition ? std::optional<IndexExpr>(result()) : std::nullopt;
  };
  // clang-format off
  switch (node.op) {
    case Op::cast:           return logical ? differs(x[0], 0) : x[0];
    case Op::where:          return x[0] * x[1] + (1 - x[0]) * x[2];
    case Op::add:            return x[0] + x[1];
    case Op::subtract:       return x[0] - x[1];
    case Op::multiply:       return x[0] * x[1];
    case Op::negative:       return -x[0];
    case Op::abs:            return max(x[0], -x[0]);
    case Op::minimum:        return min(x[0], x[1]);
    case Op::maximum:        return max(x[0], x[1]);
    case Op::equal:          return 1 - differs(x[0], x[1]);
    case Op::not_equal:      return differs(x[0], x[1]);
    case Op::less:           return is_less(x[0], x[1]);
    case Op::less_equal:     return 1 - is_less(x[1], x[0]);
    case Op::divide:         return when(can_divide, [&] { return truncating_div(x[0], x[1]); });
    case Op::modulo:         return when(can_divide, [&] { return x[0] - truncating_div(x[0], x[1]) * x[1]; });
    case Op::remainder:      return when(can_divide, [&] { return floor_mod(x[0], x[1]); });
    case Op::bitwise_and:    return when(logical, [&] { return min(x[0], x[1]); });
    case Op::bitwise_or:     return when(logical, [&] { return max(x[0], x[1]); });
    case Op::bitwise_invert: return when(logical, [&] { return 1 - x[0]; });
    default:                 return std::nullopt;
  }
  // clang-format on
}

/// Computes one node's elements from those of its operands.
class SymbolicNode {
 public:
  SymbolicNode(const Graph& graph, const Node& node, std::vector<Indices> operands)
      : graph_(graph), node_(node), operands_(std::move(operands)) {}

  [[nodiscard]] std::optional<IndexExpr> element(Indices position) const {
    switch (node_.op) {
      case Op::index:
        return substitute(node_.indices[0], [&](const Atom& leaf) {
          return leaf.is_variable() ? std::optional(position[leaf.id]) : std::nullopt;
        });
      case Op::concatenate: {
        IndexExpr& along = position[node_.axes[0]];
        int part = 0;
        while (along.offset() >= shape(part)[node_.axes[0]].offset()) along += -shape(part++)[node_.axes[0]];
        return read(part, position);
      }
      case Op::gather: {
        const std::optional<IndexExpr> index = read(1, position);
        const std::int64_t length = shape(0)[node_.axes[0]].offset();
        if (node_.padding || !index || !index->constant() || index->offset() < -length ||
            index->offset() >= length) {
          return std::nullopt;
        }
        position[node_.axes[0]] = (index->offset() + length) % length;
        return read(0, position);
      }
      case Op::prod:
        return node_.shape.empty() ? std::optional(product(operands_[0])) : std::nullopt;
      case Op::sum:
        return node_.shape.empty() ? std::optional(std::reduce(operands_[0].begin(), operands_[0].end()))
                                   : std::nullopt;
      default:
        return is_view(node_.op) || is_elementwise(node_.op) ? mapped_element(position) : std::nullopt;
    }
  }

 private:
  [[nodiscard]] const Shape& shape(int operand) const { return graph_.nodes[node_.operands[operand]].shape; }

  [[nodiscard]] std::optional<IndexExpr> read(int operand, const Indices& position) const {
    const auto offset = linear_offset(position, row_major_strides(shape(operand))).constant();
    return offset ? std::optional(operands_[operand].at(*offset)) : std::nullopt;
  }

  [[nodiscard]] std::optional<IndexExpr> mapped_element(const Indices& position) const {
    Indices arguments;
    for (int operand = 0; operand < std::ssize(operands_); ++operand) {
      const std::optional<IndexExpr> argument =
          read(operand, operand_indices(graph_, node_, operand, position));
      if (!argument) return std::nullopt;
      arguments.push_back(*argument);
    }
    return is_view(node_.op) ? arguments[0] : apply_symbolically(node_, arguments);
  }

  const Graph& graph_;
  const Node& node_;
  std::vector<Indices> operands_;
};

}  // namespace

std::vector<Bits> elements_of(const io::Array& array) {
  std::vector<Bits> elements;
  for (std::int64_t at = 0; at < array.data->size; at += size_of(array.type)) {
    elements.push_back(load_element(array.type, array.data->bytes.get() + at));
  }
  return elements;
}

Folder::Depends Folder::depends(NodeId id) {
  while (std::ssize(depends_) <= id) {
    const Node& node = builder_.node(static_cast<NodeId>(depends_.size()));
    Depends most = node.op == Op::input                                   ? Depends::on_inputs
                   : has_symbols(node.shape) || has_symbols(node.indices) ? Depends::on_symbols
                                                                          : Depends::on_nothing;
    for (const NodeId operand : node.operands) most = std::max(most, depends_[operand]);
    depends_.push_back(most);
  }
  return depends_[id];
}

Folder::Cone Folder::cone_of(NodeId root, const std::function<bool(NodeId)>& is_leaf) {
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

std::vector<NodeId> Folder::inputs_of(Array value) {
  std::vector<NodeId> inputs =
      cone_of(value.id(), [&](NodeId id) { return depends(id) != Depends::on_inputs; }).origins;
  std::erase_if(inputs, [&](NodeId id) { return builder_.node(id).op != Op::input; });
  return inputs;
}

std::optional<io::Array> Folder::constant(Array value) {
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

std::optional<Indices> Folder::constant_integers(NodeId id) {
  const std::optional<io::Array> array = constant({builder_, id});
  if (!array) return std::nullopt;
  Indices integers;
  for (const Bits bits : elements_of(*array)) {
    integers.emplace_back(static_cast<std::int64_t>(to_integer(array->type, bits)));
  }
  return integers;
}

std::optional<Indices> Folder::symbolic(Array value) {
  if (depends(value.id()) == Depends::on_inputs) return std::nullopt;
  const auto is_leaf = [&](NodeId id) {
    return depends(id) == Depends::on_nothing || symbolic_.contains(id);
  };
  const Cone cone = cone_of(value.id(), is_leaf);

  const auto compute = [&](NodeId id, const Node& node) -> std::optional<Indices> {
    if (is_float(node.type) || !has_at_most(node.shape, kMostSymbolic)) return std::nullopt;
    if (depends(id) == Depends::on_nothing) return constant_integers(id);
    // Other types would wrap at ordinary sizes.
    if (node.type != Type::i64 && node.type != Type::i32 && node.type != Type::boolean) return std::nullopt;
    std::vector<Indices> operands;
    for (const NodeId operand : builder_.node(id).operands) {
      if (!symbolic_.at(operand)) return std::nullopt;
      operands.push_back(*symbolic_.at(operand));
    }
    const SymbolicNode symbolic_node(cone.graph, node, std::move(operands));
    Indices elements;
    for (std::int64_t offset = 0; offset < product(node.shape).offset(); ++offset) {
      const std::optional<IndexExpr> element = symbolic_node.element(position_of(offset, node.shape));
      if (!element) return std::nullopt;
      elements.push_back(builder_.facts().reduce(*element));
    }
    return elements;
  };
  for (std::size_t member = 0; member < cone.origins.size(); ++member) {
    const NodeId id = cone.origins[member];
    if (!symbolic_.contains(id)) symbolic_[id] = compute(id, cone.graph.nodes[member]);
  }
  return symbolic_.at(value.id());
}

Array Folder::embed(const io::Array& array) {
  const Shape shape(array.shape.begin(), array.shape.end());
  if (array.data->size != size_of(array.type)) return builder_.constant(array.type, shape, array.data);
  const Array literal = builder_.literal(array.type, elements_of(array)[0]);
  return shape.empty() ? literal : ops::reshape(literal, shape);
}

Array Folder::fold(Array value, std::int64_t limit) {
  const Op op = value.node().op;
  if (op == Op::constant || op == Op::literal || !has_at_most(value.shape(), limit)) return value;
  if (const std::optional<io::Array> array = constant(value)) return embed(*array);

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
