#include "sinter/codegen/stage/stage.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "sinter/codegen/graph/op_table.h"

namespace sinter::codegen {

IndexExpr Buffer::offset(Indices indices) const {
  for (std::size_t axis = 0; axis < origin.size(); ++axis) indices[axis] += -origin[axis];
  return linear_offset(indices, strides);
}

IndexExpr Buffer::bytes() const {
  if (origin.empty()) return product(shape) * size_of(type);
  IndexExpr last = 0;  // A tile's rows may be padded.
  for (std::size_t axis = 0; axis < shape.size(); ++axis) last += (shape[axis] - 1) * strides[axis];
  return max(last + 1, 0) * size_of(type);
}

Indices Stage::variables() const {
  Indices all;
  for (int axis = 0; axis < axes(); ++axis) all.push_back(variable(axis));
  return all;
}

Shape Stage::usual_extents() const {
  Shape usual = extents;
  for (IndexExpr& extent : usual) extent = decide_indicators(extent, [](const IndexExpr&) { return false; });
  return usual;
}

const Accumulator* Stage::ordered() const {
  const auto found =
      std::ranges::find_if(accumulators, [](const Accumulator& a) { return a.order.kind != Order::Kind::any; });
  return found == accumulators.end() ? nullptr : &*found;
}

bool Stage::reduces() const {
  return !accumulators.empty() || std::ranges::any_of(stores, &Store::each_step);
}

bool Stage::is_sequential() const {
  return std::ranges::count(accumulators, Op::scan, &Accumulator::op) > 0 ||
         std::ranges::any_of(stores, [](const Store& store) { return uses_position(store.access.indices); });
}

std::vector<Access> Stage::loads() const {
  std::vector<Access> accesses;
  for (const Expr& expr : exprs) {
    if (expr.kind == Expr::Kind::load) accesses.push_back(expr.access);
  }
  return accesses;
}

bool Stage::reads(BufferId buffer) const {
  return std::ranges::any_of(exprs, [&](const Expr& expr) { return expr.access.buffer == buffer; });
}

bool Stage::writes(BufferId buffer) const {
  return std::ranges::any_of(stores, [&](const Store& store) { return store.access.buffer == buffer; });
}

ExprId Stage::add(Expr expr) {
  const auto id = std::ranges::find(exprs, expr) - exprs.begin();
  if (id == std::ssize(exprs)) exprs.push_back(std::move(expr));
  return static_cast<ExprId>(id);
}

ExprId Stage::map(Op op, Type type, std::vector<ExprId> operands) {
  return add({.kind = Expr::Kind::map, .type = type, .op = op, .operands = std::move(operands)});
}

ExprId Stage::literal(Type type, std::uint64_t bits) {
  return add({.kind = Expr::Kind::literal, .type = type, .bits = bits});
}

BufferId Pipeline::add_temporary(Type type, const Shape& shape, NodeId node) {
  buffers.push_back({Buffer::Kind::temporary, type, shape, row_major_strides(shape), node});
  return static_cast<BufferId>(buffers.size()) - 1;
}

IndexExpr Pipeline::abbreviate(const IndexExpr& formula) {
  if (formula.constant()) return formula;
  abbreviations.push_back(expand(formula));
  typical.push_back(estimate(formula));
  return IndexExpr::symbol(static_cast<int>(typical.size()) - 1);
}

IndexExpr Pipeline::expand(const IndexExpr& expr) const {
  const auto first = std::ssize(typical) - std::ssize(abbreviations);
  return substitute(expr, [&](const Atom& leaf) {
    return is_abbreviation(leaf) ? std::optional(abbreviations[leaf.id - first]) : std::nullopt;
  });
}

IndexExpr Pipeline::usual(const IndexExpr& index) const {
  return decide_indicators(index, [&](const IndexExpr& condition) { return estimate(condition) >= 0; });
}

IndexExpr Pipeline::usual_offset(const Access& access) const {
  Indices indices = access.indices;
  for (IndexExpr& index : indices) index = usual(index);
  return buffers[access.buffer].offset(std::move(indices));
}

double Pipeline::estimate(const IndexExpr& expr) const {
  const auto of_atom = [&](const Atom& atom) -> double {
    if (atom.is_symbol()) return typical[atom.id];
    const double a = estimate(atom.a);
    const double b = estimate(atom.b);
    // clang-format off
    switch (atom.kind) {
      case Atom::Kind::variable: return std::floor((a - 1) / 2);
      case Atom::Kind::quotient: return std::floor(a / std::max(b, 1.0));
      case Atom::Kind::remainder: return b <= 1 ? 0 : a - std::floor(a / b) * b;
      case Atom::Kind::minimum: return std::min(a, b);
      case Atom::Kind::maximum: return std::max(a, b);
      default: return a >= 0 ? 1 : 0;
    }
    // clang-format on
  };
  auto total = static_cast<double>(expr.offset());
  for (const Term& term : expr.terms()) {
    auto value = static_cast<double>(term.coefficient);
    for (const Atom& atom : term.factors) value *= of_atom(atom);
    total += value;
  }
  return total;
}

double Pipeline::estimate_product(std::span<const IndexExpr> extents) const {
  double total = 1;
  for (const IndexExpr& extent : extents) total *= std::max(estimate(extent), 1.0);
  return total;
}

double Pipeline::estimate_stride(const Access& access, int axis) const {
  const auto stride = slope(usual_offset(access), axis);
  return stride ? std::abs(estimate(*stride)) : std::numeric_limits<double>::infinity();
}

std::optional<int> as_axis(const IndexExpr& index) {
  const Atom* atom = index.atom();
  return atom != nullptr && is(*atom, VariableKind::axis) ? std::optional(atom->id)
                                                                            : std::nullopt;
}

bool uses_position(const Indices& indices) {
  return std::ranges::any_of(indices, [](const IndexExpr& index) {
    return any_leaf(index,
                    [](const Atom& leaf) { return is(leaf, VariableKind::position); });
  });
}

bool is_checked(const Expr& expr) {
  return expr.kind == Expr::Kind::position || (is_division(expr.op) && is_integer(expr.type));
}

bool conflict(const Stage& a, const Stage& b) {
  const auto disturbs = [](const Stage& writer, const Stage& other) {
    return std::ranges::any_of(writer.stores, [&](const Store& store) {
      return other.reads(store.access.buffer) || other.writes(store.access.buffer);
    });
  };
  return disturbs(a, b) || disturbs(b, a);
}

std::uint64_t identity_bits(Op op, Type type) {
  const bool lowest = op == Op::max || op == Op::argmax;
  if (is_float(type)) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    double value = lowest ? -kInfinity : kInfinity;
    if (op == Op::sum || op == Op::prod) value = op == Op::prod ? 1 : 0;
    return type == Type::f64 ? std::bit_cast<std::uint64_t>(value)
                             : std::bit_cast<std::uint32_t>(static_cast<float>(value));
  }
  if (op == Op::sum || op == Op::prod) return op == Op::prod ? 1 : 0;
  const std::uint64_t ones = type == Type::boolean ? 1 : ~std::uint64_t{0} >> (64 - 8 * size_of(type));
  if (is_signed(type)) return lowest ? ones / 2 + 1 : ones / 2;
  return lowest ? 0 : ones;
}

}  // namespace sinter::codegen
