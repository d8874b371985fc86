#include <algorithm>
#include <numeric>

#include "sinter/codegen/gradient/gradient.h"
#include "sinter/codegen/gradient/rules.h"
#include "sinter/codegen/graph/scan.h"
#include "sinter/codegen/graph/shape_rules.h"

namespace sinter::codegen {
namespace {

using namespace formula;
using Steps = std::vector<std::int64_t>;

/// A node with the operation and fields of `like`, on other operands.
Array repeat(const Node& like, Op op, const Arrays& operands) {
  return operands[0].builder().add(
      {.op = op, .axes = like.axes, .indices = like.indices, .steps = like.steps, .padding = like.padding},
      operands);
}

Array cut(Array x, const Indices& starts, const Shape& shape, Steps steps = {}) {
  steps.resize(shape.size(), 1);
  return x.builder().add({.op = Op::slice, .shape = shape, .indices = starts, .steps = steps}, {x});
}

template <class List>
List with(List list, int axis, const typename List::value_type& entry) {
  list[axis] = entry;
  return list;
}

Array narrow(Array x, int axis, const IndexExpr& start, const IndexExpr& count, std::int64_t step = 1) {
  return cut(x, with(Indices(x.rank()), axis, start), with(x.shape(), axis, count),
             with(Steps(x.rank(), 1), axis, step));
}

Array flip(Array x, int axis) { return narrow(x, axis, x.extent(axis) - 1, x.extent(axis), -1); }

Array surround(Array x, const Indices& before, const Shape& shape) {
  return x.builder().add({.op = Op::pad, .shape = shape, .indices = before}, {x, zeros(x, {})});
}

/// Puts zeros before and after along one axis, or cuts its end, to make it `length` long.
Array resize(Array x, int axis, const IndexExpr& before, const IndexExpr& length) {
  const Shape shape = with(x.shape(), axis, max(length, before + x.extent(axis)));
  return narrow(surround(x, with(Indices(x.rank()), axis, before), shape), axis, 0, length);
}

Array insert_axis(Array x, int axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

/// Merges an axis with the next.
Array merge_axes(Array x, int axis) {
  Shape shape = with(x.shape(), axis, x.extent(axis) * x.extent(axis + 1));
  shape.erase(shape.begin() + axis + 1);
  return reshape(x, shape);
}

Array move_last_axis(Array x, int destination) {
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + destination, order.end() - 1, order.end());
  return x.builder().add({.op = Op::permute, .axes = order}, {x});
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

/// Applies a scan's body to arrays of any one shape.
Arrays inline_body(const Graph& body, const Arrays& arguments) {
  Arrays values(body.nodes.size());
  for (std::size_t k = 0; k < arguments.size(); ++k) values[body.inputs[k].node] = arguments[k];
  for (std::size_t id = 0; id < values.size(); ++id) {
    const Node& node = body.nodes[id];
    Arrays operands;
    for (const NodeId operand : node.operands) operands.push_back(values[operand]);
    if (node.op != Op::input) {
      values[id] =
          arguments[0].builder().add({.op = node.op, .type = node.type, .bits = node.bits}, operands);
    }
  }
  Arrays results;
  for (const Parameter& output : body.outputs) results.push_back(values[output.node]);
  return results;
}

/// The gradients of a step's arguments, from those of the next states.
Arrays step_back(const Graph& body, Arrays arguments, const Arrays& seeds) {
  for (Array& x : arguments) x = alias(x);
  Arrays next = inline_body(body, arguments);
  for (Array& x : next) x = stretch(x, seeds[0].shape());
  return backpropagate(next, seeds, arguments);
}

/// A scan from the last step to the first gives the gradient of each state after each step.
Arrays scan_gradients(const Backward& d) {
  const Node& node = d.node.node();
  GraphBuilder& builder = d.node.builder();
  const int axis = node.axes[0];
  const IndexExpr& length = node.shape[axis];
  const auto states = std::ssize(node.body->outputs);

  Arrays operands;
  for (const NodeId id : node.operands) operands.emplace_back(builder, id);
  Arrays arguments = operands;  // What each step saw.
  for (int k = 0; k < states; ++k) {
    const Array history =
        builder.add({.op = Op::scan, .axes = node.axes, .body = node.body, .result = k}, operands);
    arguments[k] =
        narrow(repeat(node, Op::concatenate, {insert_axis(operands[k], axis), history}), axis, 0, length);
  }

  // The states are the gradients after a step, and then those before it.
  Arrays initial;
  for (int k = 0; k < 2 * states; ++k) initial.push_back(zeros(operands[k % states], {}));
  Arrays reversed = {flip(cast(d.g, node.type), axis)};
  for (const Array x : arguments) reversed.push_back(flip(x, axis));
  Arrays after = trace_scan(initial, reversed, axis, [&](const Arrays& carried, const Arrays& elements) {
    Arrays next(carried.begin() + states, carried.end());
    next[node.result] = next[node.result] + elements[0];
    const Arrays before = step_back(*node.body, {elements.begin() + 1, elements.end()}, next);
    next.insert(next.end(), before.begin(), before.begin() + states);
    return next;
  });
  after.resize(states);
  for (Array& x : after) x = flip(x, axis);

  Arrays result = step_back(*node.body, arguments, after);
  for (int k = 0; k < states; ++k) {
    result[k] = repeat(node, Op::sum, {cast(narrow(result[k], axis, 0, min(length, 1)), Type::f64)});
  }
  return result;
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
  GraphBuilder& builder = d.g.builder();
  const int axis = node.axes[0];
  const std::int64_t step = node.steps[0];
  const std::int64_t dilation = node.steps[1];
  const IndexExpr& length = d.input().extent(axis);
  const Array g = move_last_axis(d.g, axis + 1);
  const std::int64_t size = node.shape.back().constant().value_or(0);

  // Windows that do not overlap only need their gaps filled.
  if (size == 1 || (size > 1 && size <= step && dilation == 1)) {
    return resize(merge_axes(resize(g, axis + 1, 0, step), axis), axis, 0, length);
  }

  if (size == 0 || (step > 1 && g.rank() == kMaxRank)) {
    const Indices i = axis_variables(g.shape());
    const Array targets = builder.index(g.shape(), i[axis] * step + i[axis + 1] * dilation);
    return builder.add({.op = Op::scatter_add, .axes = {axis}},
                       {zeros(g, d.input().shape()), merge_axes(targets, axis), merge_axes(g, axis)});
  }

  // With a row of taps for every position, element p gets tap j of row p - j * dilation. In the rows laid
  // end to end, those taps are evenly spaced: they are a window again.
  const Array rows = step == 1 ? g : merge_axes(resize(insert_axis(g, axis + 1), axis + 1, 0, step), axis);
  const IndexExpr reach = IndexExpr(size - 1) * dilation;
  const Array flat = merge_axes(resize(rows, axis, reach, length + reach), axis);
  Shape shape = d.input().shape();
  shape.emplace_back(size);
  const Array taps =
      builder.add({.op = Op::window, .shape = shape, .axes = {axis}, .steps = {size, dilation * size - 1}},
                  {narrow(flat, axis, size - 1, flat.extent(axis) - (size - 1))});
  return builder.add({.op = Op::sum, .axes = {-1}}, {taps});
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
  return trace_scan({one}, {shifted}, axis, step)[0];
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

Array scan(const Backward& d) {
  if (d.shared->empty()) *d.shared = scan_gradients(d);
  return (*d.shared)[d.operand];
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
    {Op::scan, scan},
};

}  // namespace

std::span<const RuleRow> structural_rules() { return kRules; }

}  // namespace sinter::codegen
