#include "sinter/codegen/graph/infer.h"

#include <fmt/format.h>

#include <algorithm>

#include "sinter/codegen/graph/shape_rules.h"
#include "sinter/runtime/error.h"

namespace sinter::codegen {
namespace {

/// Extents are built from those of earlier nodes, and the index algebra recurses on them.
constexpr int kMaxExtentAtoms = 256;

void count_operations(const IndexExpr& expr, int& count) {
  for (const Term& term : expr.terms()) {
    for (const Atom& atom : term.factors) {
      if (atom.is_leaf()) continue;
      if (++count > kMaxExtentAtoms) {
        throw Error(
            fmt::format("an extent is over the limit of {} divisions, minima and maxima", kMaxExtentAtoms));
      }
      count_operations(atom.a, count);
      count_operations(atom.b, count);
    }
  }
}

std::vector<Shape> shapes_of(const Node& node, const Arrays& operands) {
  std::vector<Shape> shapes;
  for (const Array operand : operands) shapes.push_back(operand.shape());
  if (node.op == Op::reshape || node.op == Op::broadcast || operands.empty()) shapes.push_back(node.shape);
  return shapes;
}

class Inference {
 public:
  Inference(GraphBuilder& builder, Node& node, const Arrays& operands)
      : node_(node),
        operands_(operands),
        row_(info(node.op)),
        check_(builder, row_.name, shapes_of(node, operands)) {}

  void run() {
    if (row_.arity == kVariadic ? operands_.empty() : std::ssize(operands_) != row_.arity) {
      const std::string wanted = row_.arity == kVariadic ? "some" : std::to_string(row_.arity);
      throw Error(fmt::format("{}: expected {} operands, got {}", row_.name, wanted, operands_.size()));
    }
    if ((row_.fields & kShape) != 0) {
      check_rank();
      for (const IndexExpr& extent : node_.shape) {
        // An input's extents are checked against those of the argument.
        if (node_.op != Op::input || extent.constant()) {
          check_.at_most(0, extent, "the extent {} is negative", {extent});
        }
      }
    }
    if (!operands_.empty() && (row_.fields & kType) == 0) node_.type = operands_[0].type();

    if (operands_.empty()) {
      source();
    } else if (is_view(node_.op)) {
      view();
    } else if (is_reduction(node_.op)) {
      reduction();
    } else if (is_elementwise(node_.op)) {
      elementwise();
    } else {
      structure();
    }

    check_rank();
    IndexExpr bytes = size_of(node_.type);  // Its product throws on overflow.
    for (const IndexExpr& extent : node_.shape) {
      int atoms = 0;
      count_operations(extent, atoms);
      if (extent.constant() && extent != 0) bytes *= extent;
    }
  }

 private:
  [[nodiscard]] const Shape& shape(int operand) const { return operands_[operand].shape(); }
  void check_rank() { check_.that(node_.shape.size() <= kMaxRank, "the rank is over the limit of 8"); }
  void same_type(int a, int b) { expect_same_type(row_.name, operands_[a], operands_[b]); }

  Shape same_shape(Shape a, const Shape& b) {
    check_.that(a.size() == b.size(), "the ranks differ");
    for (std::size_t k = 0; k < a.size(); ++k) a[k] = check_.same(a[k], b[k], "the shapes differ");
    return a;
  }

  int only_axis(int rank) {
    check_.that(node_.axes.size() == 1, "expected one axis");
    return node_.axes[0] = rules::axis(check_, node_.axes[0], rank);
  }

  void source() {
    if (node_.op == Op::literal) {
      node_.shape.clear();
      check_.that(load_element(node_.type, &node_.bits) == node_.bits, "the bits do not fit the type");
    } else if (node_.op == Op::constant) {
      check_.that(node_.data && product(node_.shape) * size_of(node_.type) == node_.data->size,
                  "the shape must be static and match the data");
    } else if (node_.op == Op::index) {
      node_.type = Type::i64;
      check_.that(node_.indices.size() == 1, "expected one expression");
      const Indices variables = axis_variables(node_.shape);
      node_.indices[0] = substitute(node_.indices[0], [&](const Atom& leaf) -> std::optional<IndexExpr> {
        if (!leaf.is_variable()) return std::nullopt;
        check_.that(leaf.id < std::ssize(variables), "the expression uses an axis that the shape lacks");
        return variables[leaf.id];
      });
    }
  }

  /// Requires that `counts` elements, from `indices` on in `steps`, lie inside `whole`.
  void check_slice(const Shape& whole, const Shape& counts) {
    check_.that(counts.size() == whole.size() && node_.indices.size() == whole.size() &&
                    node_.steps.size() == whole.size(),
                "expected a start, a step and an extent for each axis");
    for (std::size_t k = 0; k < whole.size(); ++k) {
      const std::int64_t step = node_.steps[k];
      check_.that(step != 0, "a step is zero");
      const IndexExpr& first = node_.indices[k];
      const IndexExpr last = first + (counts[k] - 1) * step;
      // An empty slice may start anywhere.
      const auto require = [&](const IndexExpr& room, const IndexExpr& position) {
        if (operands_[0].builder().facts().nonnegative(room)) return;
        check_.at_most(0, max(room, -counts[k]), "position {} is outside an axis of length {}",
                       {position, whole[k]});
      };
      const IndexExpr& low = step > 0 ? first : last;
      const IndexExpr& high = step > 0 ? last : first;
      require(low, low);
      require(whole[k] - 1 - high, high);
    }
  }

  void view() {
    switch (node_.op) {
      case Op::reshape:
        rules::reshape(check_, shape(0), node_.shape);
        break;
      case Op::broadcast:
        rules::broadcast_to(check_, shape(0), node_.shape);
        break;
      case Op::permute:
        node_.shape = rules::permute(check_, shape(0), node_.axes);
        for (int& axis : node_.axes) axis = rules::axis(check_, axis, operands_[0].rank());
        break;
      case Op::slice:
        check_slice(shape(0), node_.shape);
        break;
      default: {
        const int axis = only_axis(operands_[0].rank());
        check_.that(node_.steps.size() == 2 && node_.steps[0] > 0 && node_.steps[1] > 0,
                    "expected two positive steps");
        check_.that(node_.shape.size() == shape(0).size() + 1, "the result must have one more axis");
        Shape expected = shape(0);
        const IndexExpr& count = expected[axis] = node_.shape[axis];
        const IndexExpr& size = node_.shape.back();
        const IndexExpr room =
            shape(0)[axis] - 1 - (count - 1) * node_.steps[0] - (size - 1) * node_.steps[1];
        check_.at_most(0, max(room, -min(count, size)), "the windows pass the end");
        expected.push_back(size);
        same_shape(expected, node_.shape);
      }
    }
  }

  void reduction() {
    expect_type(row_.name, operands_[0], row_.accepts);
    check_.that(!is_half(node_.type), "halves must be cast to f32 first");
    node_.shape = rules::reduce(check_, shape(0), node_.axes, false);
    for (int& axis : node_.axes) axis = rules::axis(check_, axis, operands_[0].rank());
    std::ranges::sort(node_.axes);
    if (node_.op == Op::argmin || node_.op == Op::argmax) {
      check_.at_most(1, shape(0)[only_axis(operands_[0].rank())], "the axis is empty");
      node_.type = Type::i64;
    }
  }

  void elementwise() {
    const int first = node_.op == Op::where ? 1 : 0;
    if (first == 1) expect_type(row_.name, operands_[0], Types::boolean);
    expect_type(row_.name, operands_[first], row_.accepts);
    node_.shape = shape(0);
    for (int k = 1; k < row_.arity; ++k) {
      same_type(first, k);
      node_.shape = rules::broadcast(check_, node_.shape, shape(k));
    }
    const Type type = operands_[first].type();
    if ((row_.fields & kType) == 0) node_.type = row_.gives_bool ? Type::boolean : type;
    if (node_.op == Op::bit_cast) {
      check_.that(size_of(type) == size_of(node_.type) && node_.type != Type::boolean,
                  "the types must have one size, and not be bool");
    }
  }

  void structure() {
    const int rank = operands_[0].rank();
    switch (node_.op) {
      case Op::pad:
        same_type(0, 1);
        check_.that(shape(1).empty(), "the fill must have rank 0");
        check_.that(std::ssize(node_.indices) == rank && std::ssize(node_.shape) == rank,
                    "expected an amount for each axis");
        for (int k = 0; k < rank; ++k) {
          check_.at_most(0, node_.indices[k], "an amount is negative");
          check_.at_most(node_.indices[k] + shape(0)[k], node_.shape[k], "an amount is negative");
        }
        break;
      case Op::concatenate:
        node_.shape = shape(0);
        only_axis(rank);
        for (int k = 1; k < std::ssize(operands_); ++k) {
          same_type(0, k);
          node_.shape = rules::concatenate(check_, node_.shape, shape(k), node_.axes[0]);
        }
        break;
      case Op::update:
        same_type(0, 1);
        check_slice(shape(0), shape(1));
        node_.shape = shape(0);
        break;
      case Op::scan:
        scan();
        break;
      case Op::argsort:
        check_.that(rank > 0 && (node_.type == Type::u32 || node_.type == Type::u64),
                    "expected an axis of u32 or u64 keys");
        node_.type = Type::i64;
        if (node_.shape.empty()) node_.shape = shape(0);
        check_.that(std::ssize(node_.shape) == rank, "the result must have the rank of the keys");
        for (int axis = 0; axis + 1 < rank; ++axis) {
          check_.same(node_.shape[axis], shape(0)[axis], "only the last axis may be shorter");
          node_.shape[axis] = shape(0)[axis];
        }
        check_.at_most(node_.shape.back(), shape(0).back(), "a row has fewer than {} keys",
                       {node_.shape.back()});
        break;
      default:
        expect_type(row_.name, operands_[0], row_.accepts);
        expect_type(row_.name, operands_[1], Types::integer);
        if (node_.op == Op::gather) {
          node_.shape = rules::agree_off_axis(check_, shape(0), shape(1), only_axis(rank));
          break;
        }
        rules::covered(check_, shape(0), shape(1), only_axis(rank));
        same_type(0, 2);
        same_shape(shape(1), shape(2));
        node_.shape = shape(0);
    }
  }

  void scan() {
    check_.that(node_.body != nullptr, "the body is missing");
    const Graph& body = *node_.body;
    const auto states = std::ssize(body.outputs);
    check_.that(body.inputs.size() == operands_.size() && states < std::ssize(operands_),
                "the body must take every state and at least one sequence");
    check_.that(node_.result >= 0 && node_.result < states, "the result is not a state");
    check_.that(body.symbols.empty() && std::ranges::all_of(body.nodes,
                                                            [](const Node& node) {
                                                              return node.shape.empty() &&
                                                                     (is_elementwise(node.op) ||
                                                                      node.op == Op::input ||
                                                                      node.op == Op::literal);
                                                            }),
                "the body must have only literals and elementwise operations of rank 0");

    node_.type = operands_[node_.result].type();
    node_.shape = operands_.back().shape();
    only_axis(operands_.back().rank());
    const Shape state_shape = rules::reduce(check_, node_.shape, node_.axes, false);
    for (int k = 0; k < std::ssize(operands_); ++k) {
      const Type type = operands_[k].type();
      same_shape(shape(k), k < states ? state_shape : node_.shape);
      check_.that(body.nodes[body.inputs[k].node].type == type,
                  "an operand and the body's input differ in type");
      check_.that(k >= states || body.nodes[body.outputs[k].node].type == type,
                  "a step changes the type of a state");
    }
  }

  Node& node_;
  const Arrays& operands_;
  const OpInfo& row_;
  ShapeCheck check_;
};

std::string_view describe(Types types) {
  switch (types) {
    case Types::boolean:
      return "a bool";
    case Types::integer:
      return "an integer";
    case Types::floating:
      return "a floating-point";
    case Types::bitwise:
      return "an integer or bool";
    default:
      return "a numeric";
  }
}

}  // namespace

void infer(GraphBuilder& builder, Node& node, const Arrays& operands) {
  Inference(builder, node, operands).run();
}

void expect_type(std::string_view operation, Array x, Types types) {
  if (contains(types, x.type())) return;
  throw Error(fmt::format("{}: expected {} operand, got {}; convert it with cast", operation, describe(types),
                          describe(x)));
}

void expect_same_type(std::string_view operation, Array a, Array b) {
  if (a.type() == b.type()) return;
  throw Error(fmt::format("{}: {} and {} differ in type; convert one with cast", operation, describe(a),
                          describe(b)));
}

std::string describe(Array x) {
  return fmt::format("{}{}", name_of(x.type()), to_string(x.shape(), x.builder().symbols()));
}

}  // namespace sinter::codegen
