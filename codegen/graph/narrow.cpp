#include "sinter/codegen/graph/narrow.h"

#include <algorithm>
#include <bit>

#include "sinter/codegen/graph/op_table.h"

namespace sinter::codegen {
namespace {

Wide lowest(Type type) { return to_integer(type, lowest_element(type)); }
Wide highest(Type type) { return to_integer(type, highest_element(type)); }

/// The operands whose type is the one that the node computes in.
std::span<const NodeId> typed_operands(const Node& node) {
  const std::span operands(node.operands);
  if (node.op == Op::where) return operands.subspan(1);
  if (node.op == Op::gather) return operands.first(1);
  const bool keeps_values = is_view(node.op) || node.op == Op::pad || node.op == Op::concatenate;
  const bool depends_on_width = node.op == Op::bit_cast || node.op == Op::leading_zeros || node.op == Op::prod;
  return keeps_values || ((is_elementwise(node.op) || is_reduction(node.op)) && !depends_on_width) ? operands
                                                                                                   : operands.first(0);
}

/// x86 has no instruction for these on bytes.
bool needs_two_bytes(Op op) {
  return op == Op::multiply || op == Op::shift_left || op == Op::shift_right || is_division(op);
}

}  // namespace

bool IntegerNarrower::Range::fits(Type type) const { return low >= lowest(type) && high <= highest(type); }

IntegerNarrower::Range IntegerNarrower::range_of(NodeId id) {
  while (std::ssize(ranges_) <= id) ranges_.push_back(range_of(graph_.nodes[ranges_.size()]));
  return ranges_[id];
}

IntegerNarrower::Range IntegerNarrower::range_of(const Node& node) {
  if (is_float(node.type)) return {};
  const auto exact = node.type == Type::boolean ? std::nullopt : exact_range(node);
  if (exact && exact->fits(node.type)) return *exact;
  return {lowest(node.type), highest(node.type), exact && exact->is_formula};
}

/// Before it wraps.
std::optional<IntegerNarrower::Range> IntegerNarrower::exact_range(const Node& node) {
  if (node.op == Op::literal) return Range{to_integer(node.type, node.bits), to_integer(node.type, node.bits), true};
  if (node.op == Op::index) {
    const auto below = constant_upper_bound(-node.indices[0]);
    return Range{below ? -Wide{*below} : INT64_MIN, constant_upper_bound(node.indices[0]).value_or(INT64_MAX), true};
  }
  const std::span operands = typed_operands(node);
  if (operands.empty() || is_float(graph_.nodes[operands[0]].type)) return std::nullopt;
  const Range a = range_of(operands.front());
  const Range b = range_of(operands.back());
  const auto over_corners = [&](Wide (*function)(Wide, Wide)) {
    const auto [low, high] = std::minmax({function(a.low, b.low), function(a.low, b.high), function(a.high, b.low),
                                          function(a.high, b.high)});
    return Range{low, high};
  };
  const Wide magnitude = std::max(-a.low, a.high);
  const bool is_small = std::max({magnitude, -b.low, b.high}) <= INT64_MAX;
  const bool is_natural = a.low >= 0 && b.low >= 0;
  const bool shifts_alike = b.low == b.high && b.low >= 0 && b.low < 63;
  if (is_view(node.op)) return a;
  switch (node.op) {
    case Op::add:
      return Range{a.low + b.low, a.high + b.high, a.is_formula && b.is_formula};
    case Op::subtract:
      return Range{a.low - b.high, a.high - b.low, a.is_formula && b.is_formula};
    case Op::multiply:
      return is_small ? std::optional(over_corners([](Wide x, Wide y) { return x * y; })) : std::nullopt;
    case Op::minimum:
    case Op::maximum:
      return over_corners(info(node.op).integer);
    case Op::divide:
    case Op::floor_divide:
      return b.low > 0 ? over_corners(info(node.op).integer) : Range{-magnitude, magnitude};
    case Op::modulo:
    case Op::remainder:
      return Range{is_natural ? 0 : -std::max(-b.low, b.high), std::max(-b.low, b.high)};
    case Op::negative:
      return Range{-a.high, -a.low};
    case Op::abs:
      return Range{0, magnitude};
    case Op::shift_left:
      return shifts_alike && is_small ? std::optional(Range{a.low << b.low, a.high << b.low}) : std::nullopt;
    case Op::shift_right:
      return shifts_alike ? std::optional(Range{a.low >> b.low, a.high >> b.low}) : std::nullopt;
    case Op::bitwise_and:
      if (a.low < 0 && b.low < 0) return std::nullopt;
      return Range{0, std::min(a.low < 0 ? b.high : a.high, b.low < 0 ? a.high : b.high)};
    case Op::bitwise_or:
    case Op::bitwise_xor: {
      const int bits = std::bit_width(static_cast<Bits>(std::max(a.high, b.high)));
      return is_natural ? std::optional(Range{0, (Wide{1} << bits) - 1}) : std::nullopt;
    }
    case Op::popcount:
      return Range{0, 8 * Wide{size_of(node.type)}};
    case Op::sum: {
      Shape extents;
      for (const int axis : node.axes) extents.push_back(graph_.nodes[operands[0]].shape[axis]);
      const auto count = constant_upper_bound(product(extents));
      if (!count || !is_small) return std::nullopt;
      return Range{std::min<Wide>(a.low * *count, 0), std::max<Wide>(a.high * *count, 0)};
    }
    case Op::gather:
      return Range{std::min<Wide>(a.low, 0), std::max<Wide>(a.high, 0)};
    case Op::cast:
      return Range{a.low, a.high};
    case Op::where:
    case Op::pad:
    case Op::concatenate: {
      Range hull{a.low, a.high};
      for (const NodeId operand : operands) {
        hull = {std::min(hull.low, range_of(operand).low), std::max(hull.high, range_of(operand).high)};
      }
      return hull;
    }
    default:
      return std::nullopt;
  }
}

NodeId IntegerNarrower::source_of(NodeId id) {
  while (graph_.nodes[id].op == Op::cast && is_integer(graph_.nodes[id].type)) {
    const NodeId operand = graph_.nodes[id].operands[0];
    const Type from = graph_.nodes[operand].type;
    const Type to = graph_.nodes[id].type;
    if (is_float(from) || size_of(from) > size_of(to) || !range_of(operand).fits(to)) break;
    id = operand;
  }
  return id;
}

NodeId IntegerNarrower::cast(NodeId id, Type type) {
  return add_({.op = Op::cast, .type = type, .shape = graph_.nodes[id].shape, .operands = {id}});
}

std::optional<Type> IntegerNarrower::narrowest_type(const Node& node, std::span<const NodeId> operands) {
  const Type wide = graph_.nodes[operands[0]].type;
  // The result of a comparison or a search is not of the type that it computes in.
  const bool only_compares = info(node.op).gives_bool || node.op == Op::argmin || node.op == Op::argmax;
  std::optional<Range> needed = only_compares ? Range() : exact_range(node);
  if (!needed || !needed->fits(wide)) return std::nullopt;
  int bytes = 0;
  for (const NodeId operand : operands) {
    const Range range = range_of(operand);
    if (!range.is_formula) bytes = std::max(bytes, size_of(graph_.nodes[source_of(operand)].type));
    if (node.op == Op::bitwise_and) continue;  // The bits that are lost are not in the result.
    needed = {std::min(needed->low, range.low), std::max(needed->high, range.high)};
  }
  // Loops and addresses absorb linear formulas, and dot instructions the products of bytes, only as they are.
  const bool is_absorbed = bytes == 0 ? !needs_two_bytes(node.op) && node.op != Op::bitwise_and
                                      : bytes == 1 && node.op == Op::multiply && wide == Type::i32;
  if (is_absorbed || (node.op == Op::popcount && needed->low < 0)) return std::nullopt;
  if (needs_two_bytes(node.op) || bytes == 0) bytes = std::max(bytes, 2);
  for (const Type type : {Type::u8, Type::i8, Type::i16, Type::u16, Type::i32, Type::u32}) {
    if (size_of(type) >= bytes && size_of(type) < size_of(wide) && needed->fits(type)) return type;
  }
  return std::nullopt;
}

/// A number that is never negative is divided by a power of two with a shift or a mask.
std::optional<NodeId> IntegerNarrower::without_division(const Node& node) {
  const Range divisor = range_of(node.operands[1]);
  const auto bits = static_cast<Bits>(divisor.low);
  if (range_of(node.operands[0]).low < 0 || divisor.low != divisor.high || divisor.low <= 0 ||
      !std::has_single_bit(bits) || graph_.nodes[node.operands[1]].op != Op::literal) {
    return std::nullopt;
  }
  const bool is_rest = node.op == Op::modulo || node.op == Op::remainder;
  Node cheaper = node;
  cheaper.op = is_rest ? Op::bitwise_and : Op::shift_right;
  cheaper.operands[1] = add_({.op = Op::literal, .type = node.type, .bits = is_rest ? bits - 1 : std::countr_zero(bits)});
  return add_(std::move(cheaper));
}

std::optional<NodeId> IntegerNarrower::rewrite(const Node& node) {
  const std::span operands = typed_operands(node);
  if (operands.empty() || !is_integer(graph_.nodes[operands[0]].type)) return std::nullopt;
  if (node.op == Op::cast || is_view(node.op)) {
    const NodeId source = source_of(operands[0]);
    if (source == operands[0]) return std::nullopt;
    if (node.op == Op::cast) return cast(source, node.type);
    Node view = node;
    view.type = graph_.nodes[source].type;
    view.operands = {source};
    return cast(add_(std::move(view)), node.type);
  }
  if (const auto cheaper = is_division(node.op) ? without_division(node) : std::nullopt) return cheaper;

  const std::optional<Type> type = narrowest_type(node, operands);
  if (!type) return std::nullopt;
  Node narrow = node;
  if (node.type == graph_.nodes[operands[0]].type && node.op != Op::argmin && node.op != Op::argmax) narrow.type = *type;
  const auto first = operands.data() - node.operands.data();
  for (std::size_t k = 0; k < operands.size(); ++k) narrow.operands[first + k] = cast(operands[k], *type);
  return cast(add_(std::move(narrow)), node.type);
}

}  // namespace sinter::codegen
