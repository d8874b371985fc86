#include "sinter/codegen/gradient/overlap.h"
#include "sinter/codegen/gradient/rules.h"
#include "sinter/codegen/gradient/scan_rule.h"
#include "sinter/codegen/graph/shape_rules.h"

namespace sinter::codegen {
namespace {

using namespace formula;

/// A node with the operation and fields of `like`, on other operands.
Array repeat(const Node& like, Op op, const Arrays& operands) {
  return operands[0].builder().add(
      {.op = op, .axes = like.axes, .indices = like.indices, .steps = like.steps, .padding = like.padding},
      operands);
}

Array positions(GraphBuilder& builder, const Shape& shape, int axis) {
  return builder.index(with(Shape(shape.size(), 1), axis, shape[axis]),
                       IndexExpr::variable(axis, shape[axis]));
}

/// Gives the result of a reduction its axes back, with extent 1.
Array keep_axes(const Backward& d, Array reduced) {
  Shape shape = d.input().shape();
  for (const int axis : d.node.node().axes) shape[axis] = 1;
  return reshape(reduced, shape);
}

Array permute(const Backward& d) {
  const std::vector<int>& order = d.node.node().axes;
  std::vector<int> inverse(order.size());
  for (int k = 0; k < std::ssize(order); ++k) inverse[order[k]] = k;
  return d.g.builder().add({.op = Op::permute, .axes = inverse}, {d.g});
}

Array slice(const Backward& d) {
  const Node& node = d.node.node();
  const Shape& shape = d.input().shape();
  // An empty slice may start outside its axis, which padding may not.
  bool pads = true;
  for (std::size_t k = 0; k < shape.size(); ++k) {
    const Facts& facts = d.g.builder().facts();
    pads = pads && node.steps[k] == 1 && facts.nonnegative(node.indices[k]) &&
           facts.nonnegative(shape[k] - node.indices[k] - node.shape[k]);
  }
  return pads ? surround(d.g, node.indices, shape) : repeat(node, Op::update, {zeros(d.g, shape), d.g});
}

Array window(const Backward& d) {
  const Node& node = d.node.node();
  return overlap_add(d.g, node.axes[0], Phases(node.steps[0], node.steps[1]), d.input().extent(node.axes[0]));
}

Array pad(const Backward& d) {
  const Node& node = d.node.node();
  const Shape& inner = d.node.operand(0).shape();
  if (d.first()) return cut(d.g, node.indices, inner);
  const Node update{.indices = node.indices, .steps = Steps(inner.size(), 1)};
  return sum_to(repeat(update, Op::update, {d.g, zeros(d.g, inner)}), {});
}

Array concatenate(const Backward& d) {
  const int axis = d.node.node().axes[0];
  IndexExpr start;
  for (int k = 0; k < d.operand; ++k) start += d.node.operand(k).extent(axis);
  return narrow(d.g, axis, start, d.input().extent(axis));
}

Array update(const Backward& d) {
  const Node& node = d.node.node();
  const Shape& piece = d.node.operand(1).shape();
  return d.first() ? repeat(node, Op::update, {d.g, zeros(d.g, piece)})
                   : cut(d.g, node.indices, piece, node.steps);
}

Array sum(const Backward& d) { return stretch(keep_axes(d, d.g), d.input().shape()); }

/// For each element, the product of those before it along an axis.
Array product_before(Array x, int axis) {
  const Array one = literal(x, 1);
  const Array first = stretch(one, with(x.shape(), axis, 1));
  const Array shifted =
      narrow(x.builder().add({.op = Op::concatenate, .axes = {axis}}, {first, x}), axis, 0, x.extent(axis));
  const auto step = [](const Arrays& states, const Arrays& elements) {
    return Arrays{states[0] * elements[0]};
  };
  return trace_scan({one}, {shifted}, axis, step).histories[0];
}

/// The product of the other factors. Dividing the whole product would fail wherever that is zero or infinite.
Array prod(const Backward& d) {
  Array result = cast(keep_axes(d, d.g), Type::f64);
  Array factors = cast(d.input(), Type::f64);
  for (const int axis : d.node.node().axes) {
    result = result * (product_before(factors, axis) * flip(product_before(flip(factors, axis), axis), axis));
    factors = insert_axis(d.g.builder().add({.op = Op::prod, .axes = {axis}}, {factors}), axis);
  }
  return result;
}

/// Of min and max. Ties share the gradient equally.
Array extreme(const Backward& d) {
  const Array chosen = equal(d.input(), keep_axes(d, d.node));
  const Array count = repeat(d.node.node(), Op::sum, {cast(chosen, d.g.type())});
  return where(chosen, keep_axes(d, d.g / count), 0);
}

Array gather(const Backward& d) {
  const Node& node = d.node.node();
  const int axis = node.axes[0];
  const Shape& shape = d.input().shape();
  if (node.shape[axis] != 1) {
    return repeat(node, Op::scatter_add, {zeros(d.g, shape), d.node.operand(1), d.g});
  }

  // One position in each row, as in cross-entropy: a comparison fuses where a scatter would not.
  // Looking the position up checks it, even if the value of the gather is never needed. Padding finds zero.
  const Array numbers = positions(d.g.builder(), shape, axis) + 1;
  const Array chosen = repeat(node, Op::gather, {stretch(numbers, shape), d.node.operand(1)});
  return where(equal(numbers, chosen), d.g, 0);
}

Array scatter(const Backward& d) {
  const Node& node = d.node.node();
  const Array where_to = d.node.operand(1);
  const bool adds = node.op == Op::scatter_add;
  if (d.first()) return adds ? d.g : repeat(node, Op::scatter, {d.g, where_to, zeros(d.g, where_to.shape())});
  const int axis = node.axes[0];
  const Shape covered = with(where_to.shape(), axis, node.shape[axis]);
  const Array g = repeat(node, Op::gather, {cut(d.g, Indices(covered.size()), covered), where_to});
  if (adds) return g;
  // Of several writes to one element, only the last counts.
  const Array order = stretch(positions(d.g.builder(), where_to.shape(), axis), where_to.shape());
  const Array last = repeat(node, Op::scatter, {zeros(order, covered), where_to, order});
  return where(equal(repeat(node, Op::gather, {last, where_to}), order), g, 0);
}

constexpr RuleRow kRules[] = {
    {Op::reshape, [](const Backward& d) { return reshape(d.g, d.input().shape()); }},
    {Op::broadcast, [](const Backward& d) { return sum_to(d.g, d.input().shape()); }},
    {Op::permute, permute},
    {Op::slice, slice},
    {Op::window, window},
    {Op::pad, pad},
    {Op::concatenate, concatenate},
    {Op::update, update},
    {Op::sum, sum},
    {Op::prod, prod},
    {Op::min, extreme},
    {Op::max, extreme},
    {Op::gather, gather},
    {Op::scatter, scatter},
    {Op::scatter_add, scatter},
    {Op::scan, scan_rule},
};

}  // namespace

std::span<const RuleRow> structural_rules() { return kRules; }

}  // namespace sinter::codegen
