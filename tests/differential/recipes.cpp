// The ways in which random graphs grow. Between them they use every primitive.

#include <algorithm>
#include <cmath>

#include "sinter/codegen/gradient/gradient.h"
#include "sinter/dsl/ops/ops.h"
#include "sinter/tests/differential/generator.h"

namespace sinter::testing {
namespace {

using namespace ops;
using codegen::Op;

// Arguments are chosen in separate statements, so that a seed means the same graph with any compiler.

Array elementwise(Generator& g) {
  const Op op = g.chance(0.45) ? g.pick({Op::add, Op::subtract, Op::multiply, Op::maximum})
                               : static_cast<Op>(g.between(static_cast<int>(Op::stop_gradient),
                                                           std::ssize(codegen::op_table()) - 1));
  if (g.for_gradients() && (op == Op::nextafter || op == Op::stop_gradient)) return {};
  const Array x = g.recent(info(op).accepts);
  if (info(op).arity == 1) return apply(op, {x});
  const Operand other = g.operand(x.type(), x.shape());
  if (info(op).arity == 3) return apply(op, {x, other, g.operand(x.type(), x.shape())});
  if (is_division(op) && is_integer(x.type())) {
    return apply(op, {x, g.divisor(as_array(g.builder, other, x.type()))});
  }
  return g.chance(0.5) ? apply(op, {x, other}) : apply(op, {other, x});
}

Array conversion(Generator& g) {
  const Array x = g.recent();
  const Type type = g.type();
  const bool same_size =
      size_of(type) == size_of(x.type()) && type != Type::boolean && x.type() != Type::boolean;
  return same_size && !g.for_gradients() && g.chance(0.5) ? bit_cast(x, type) : cast(x, type);
}

Array selection(Generator& g) {
  const Array x = g.recent();
  if (x.rank() >= 2 && g.chance(0.3)) {
    const IndexExpr diagonal = g.index(g.between(-3, 3));
    return g.chance(0.5) ? tril(x, diagonal) : triu(x, diagonal);
  }
  const Array condition =
      g.chance(0.5) ? less(x, g.operand(x.type(), x.shape())) : g.array(Type::boolean, x.shape());
  return where(condition, x, g.operand(x.type(), x.shape()));
}

Array activation(Generator& g) {
  const Array x = g.recent(Types::floating);
  return g.pick({relu, silu, softplus, gelu, gelu_tanh, reciprocal, square})(x);
}

Array creation(Generator& g) {
  const Array x = g.recent(Types::numeric, 1);
  const std::int64_t choice = g.between(0, 7);
  if (choice == 0) {
    return x + cast(random_uniform(g.builder, Type::f32, x.shape(), {g.index(g.between(0, 99))}), x.type());
  }
  if (choice == 1 && x.rank() >= 2) return x + eye(g.builder, x.type(), x.extent(-2), x.extent(-1));
  const Array line = positions(g.builder, x.shape(), g.axis(x));
  return x + cast(line * g.index(g.between(-3, 3)), x.type());
}

Array reduction(Generator& g) {
  const std::int64_t choice = g.between(0, 11);
  const Array x = g.recent(choice >= 9 ? Types::floating : Types::any);
  const Axes axes = g.axes(x);
  const bool keepdims = g.chance(0.5);
  if (choice == 9) return mean(x, axes, keepdims);
  if (choice == 10) return var(x, axes, keepdims);
  if (choice == 11) return logsumexp(x, axes, keepdims);
  if (choice >= 5 || g.size(x) == 0) {
    return g.pick({sum, sum, sum, sum, prod, all, any, count_nonzero})(x, axes, keepdims);
  }
  return g.pick<decltype(&sum)>({ops::min, ops::max, ops::max, argmin, argmax})(x, axes, keepdims);
}

/// A reduction that its own operand then meets again.
Array normalisation(Generator& g) {
  const Array x = g.recent(Types::floating, 1);
  const Axes axes = g.axes(x);
  switch (g.between(0, 4)) {
    case 0:
      return softmax(x, axes);
    case 1:
      return log_softmax(x, axes);
    case 2:
      return layer_norm(x, axes, g.array(x.type(), {x.extent(-1)}));
    case 3:
      return rms_norm(x, axes);
    default:
      return x - sum(x, axes, true);
  }
}

Array rearrangement(Generator& g) {
  const Array x = g.recent(Types::any, 1);
  const int axis = static_cast<int>(g.between(0, x.rank() - 1));
  const std::int64_t length = g.value(x.extent(axis));
  Shape shape = x.shape();
  switch (g.between(0, 6)) {
    case 0:
      return flip(x, g.axes(x));
    case 1:
      shape[axis] = 1;
      shape[g.between(0, x.rank() - 1)] *= x.extent(axis);
      return reshape(x, shape);
    case 2:
      for (std::int64_t factor = g.between(2, 8); factor > 0; --factor) {
        if (length % factor != 0) continue;
        shape[axis] = -1;
        shape.insert(shape.begin() + axis + g.between(0, 1), factor);
        break;
      }
      return reshape(x, shape);
    case 3:
      shape.insert(shape.begin() + axis, g.extent(g.room(x)));
      return broadcast_to(expand_dims(x, {axis}), shape);
    case 4: {
      if (length == 0) return flatten(x);
      const std::int64_t dilation = g.pick({1, 1, 2});
      const IndexExpr size = g.extent(std::min<std::int64_t>(5, (length - 1) / dilation + 1), 1);
      return sliding_window(x, axis, size, g.pick({1, 1, 2, 3}), dilation);
    }
    default:
      return moveaxis(x, axis, g.axis(x));
  }
}

std::vector<Subscript> subscripts(Generator& g, Array x) {
  std::vector<Subscript> result;
  for (const IndexExpr& extent : x.shape()) {
    const std::int64_t n = g.value(extent);
    const auto position = [&](std::int64_t i) { return g.index(i < n && g.chance(0.3) ? i - n : i); };
    if (n == 0 || g.chance(0.4)) {
      result.emplace_back(Range{});
    } else if (g.chance(0.15)) {
      result.emplace_back(position(g.between(0, n - 1)));
    } else {
      Range range{.step = g.pick({1, 1, 1, 1, 2, 3, -1, -2})};
      if (g.chance(0.7)) range.start = position(g.between(0, (n - 1) / 2));
      if (g.chance(0.7)) range.stop = position(g.between(n / 2, n - 1));
      if (range.step < 0) std::swap(range.start, range.stop);
      result.emplace_back(range);
    }
  }
  return result;
}

Array slicing(Generator& g) {
  const Array x = g.recent(Types::any, 1);
  const std::vector<Subscript> region = subscripts(g, x);
  const Array part = slice(x, region);
  if (g.chance(0.6)) return part;
  return update_slice(x, region,
                      g.chance(0.3) ? flip(part, every_axis(part)) : g.operand(x.type(), part.shape()));
}

Array stencil(Generator& g) {
  const Array x = g.recent(Types::numeric, 1);
  const int axis = g.axis(x);
  if (g.value(x.extent(axis)) < 2) return {};
  return slice_axis(x, axis, Range{.stop = -2}) + slice_axis(x, axis, Range{.start = 2}) -
         slice_axis(x, axis, Range{1, -1});
}

Array pieces(Generator& g) {
  const Array x = g.recent(Types::any, 1);
  const int axis = static_cast<int>(g.between(0, x.rank() - 1));
  const std::int64_t choice = g.between(0, 7);
  if (choice == 0) return roll(x, g.index(g.between(-9, 9)), axis);
  if (choice == 1) return g.chance(0.5) ? tile(x, {2}) : repeat(x, 2, axis);
  if (choice == 2) {
    const Array other = g.array(x.type(), x.shape());
    return stack({x, other}, g.axis(x));
  }
  if (choice <= 4) {
    Arrays parts = {x};
    for (std::int64_t more = g.between(1, 3); more > 0; --more) {
      Shape shape = x.shape();
      shape[axis] = g.extent(g.value(shape[axis]) + 2);
      const Array part = g.array(x.type(), shape);
      parts.insert(parts.begin() + g.between(0, std::ssize(parts)), part);
    }
    return concat(parts, axis);
  }
  Indices before(x.rank());
  Indices after(x.rank());
  for (Indices* amounts : {&before, &after}) {
    for (IndexExpr& amount : *amounts) amount = g.chance(0.5) ? 0 : g.index(g.between(0, 3));
  }
  const auto mode =
      g.size(x) == 0 || g.chance(0.6) ? PadMode::constant : static_cast<PadMode>(g.between(1, 4));
  return pad(x, before, after, mode, g.operand(x.type(), {}));
}

Array indexing(Generator& g) {
  const std::int64_t choice = g.between(0, 6);
  const Array x = g.recent(choice >= 5 ? Types::numeric : Types::any, 1);
  const int axis = static_cast<int>(g.between(0, x.rank() - 1));
  const std::int64_t length = g.value(x.extent(axis));
  if (length == 0) return {};
  const PaddingIndex padding = g.chance(0.25) ? PaddingIndex(g.pick({-1, 0, 100})) : std::nullopt;
  if (choice % 2 == 0) {
    const Shape shape = g.shape(g.pick({0, 1, 1, 1, 2}), std::min(g.room(x), std::int64_t{8}) * length);
    const Array indices = g.indices(shape, x.extent(axis), padding);
    const Array taken = take(x, indices, axis, padding);
    if (choice <= 2) return taken;
    return (choice == 4 ? index_copy : index_add)(x, indices, g.operand(x.type(), taken.shape()), axis,
                                                  padding);
  }
  Shape shape = x.shape();
  shape[axis] = g.extent(2 * length);
  const Array indices = g.indices(shape, x.extent(axis), padding);
  if (choice == 1) return take_along_axis(x, indices, axis, padding);
  return (choice == 3 ? scatter : scatter_add)(
      x, indices, full(g.builder, x.type(), shape, g.operand(x.type(), shape)), axis, padding);
}

Array scanning(Generator& g) {
  const Array x = g.recent(Types::numeric, 1);
  const int axis = g.axis(x);
  if (g.chance(0.6)) {
    const auto cumulative = g.pick({cumulative_sum, cumulative_sum, cumulative_prod});
    return cumulative(x, axis, g.chance(0.2));
  }
  const Array other = g.array(x.type(), x.shape());
  const Array start = g.array(x.type(), {});
  const Arrays histories = scan(
      {start, as_array(g.builder, 1, x.type())}, {x, other}, axis, [&](const Arrays& s, const Arrays& e) {
        return Arrays{maximum(s[1] - e[0], e[1]) * start, where(less(s[0], e[0]), s[0] + e[1], e[0])};
      });
  return g.chance(0.5) ? histories[0] : histories[0] + histories[1];
}

Array ordering(Generator& g) {
  const Array x = g.recent(Types::any, 1);
  const int axis = g.axis(x);
  const bool descending = g.chance(0.5);
  if (g.chance(0.7)) return g.pick({sort, argsort})(x, axis, descending);
  return top_k(x, g.index(g.between(0, g.value(x.extent(axis)))), axis, descending).values;
}

/// Loops whose steps wait for each other, over elements that have to be looked up.
Array sequence_of_lookups(Generator& g) {
  const Array x = g.recent(Types::numeric, g.pick({1, 2, 3, 3}));
  const int axis = g.axis(x);
  if (g.size(x) == 0) return {};
  const Array found = take_along_axis(x, remainder(g.array(Type::i64, x.shape()), x.extent(axis)), axis);
  const int other = g.axis(x);
  if (g.chance(0.5)) return cumulative_sum(found, other);
  return scatter_add(x, g.indices(x.shape(), x.extent(other), std::nullopt), found, other);
}

/// Many updates of a few rows, which are counted in chunks.
Array histogram(Generator& g) {
  if (g.budget() < 10'000) return {};
  const Array table = g.array(g.type(Types::numeric), {g.extent(40, 1), g.extent(3)});
  const Shape updates = {g.extent(g.budget() / 2, 4000)};
  const Array indices = g.indices(updates, table.extent(0), std::nullopt);
  return index_add(table, indices, g.operand(table.type(), {updates[0], table.extent(1)}), 0);
}

/// Arithmetic on narrow integers in a wider type, as image code does it.
Array widening(Generator& g) {
  const Array x = cast(g.recent(), g.pick({Type::u8, Type::u8, Type::i8, Type::u16, Type::i16, Type::boolean}));
  const Type wide = g.pick({Type::i16, Type::u16, Type::i32, Type::u32, Type::i64, Type::u64});
  Array y = cast(x, wide);
  for (std::int64_t steps = g.between(1, 4); steps > 0; --steps) {
    const Op op = g.pick({Op::add, Op::subtract, Op::multiply, Op::divide, Op::floor_divide, Op::modulo, Op::remainder,
                          Op::maximum, Op::shift_left, Op::shift_right, Op::bitwise_and, Op::bitwise_xor});
    const bool takes_tensor = !is_division(op) && g.chance(0.5);
    y = takes_tensor ? apply(op, {y, cast(g.array(x.type(), x.shape()), wide)})
                     : apply(op, {y, g.pick({1, 2, 3, 4, 7, 9, 255})});
  }
  return g.chance(0.3) ? abs(y) : y;
}

/// The extent of one of `axes` axes whose product is the work of a contraction.
IndexExpr side(Generator& g, int axes, std::int64_t least = 0) {
  return g.extent(std::llround(1.5 * std::pow(static_cast<double>(g.budget() * 12), 1.0 / axes)), least);
}

Array contraction(Generator& g) {
  Array a = g.recent(Types::numeric, 1);
  if (g.chance(0.5)) {
    Shape shape = {side(g, 3), side(g, 3)};
    if (g.chance(0.25)) shape.insert(shape.begin(), g.extent(4));
    a = g.array(g.type(Types::numeric), shape);
  }
  const Type type = size_of(a.type()) == 1 ? g.pick({Type::i8, Type::u8}) : a.type();
  const IndexExpr& k = a.extent(-1);
  const IndexExpr n = g.extent(std::min(10 * g.room(a), g.budget() / std::max<std::int64_t>(1, g.value(k))));
  const std::int64_t choice = g.between(0, 7);
  if (choice == 0) return matmul(a, g.array(type, {k}));
  if (choice <= 2) {
    const Array weight = g.array(type, {n, k});
    return linear(a, weight, g.array(product_type(type), {n}));
  }
  if (choice == 3) return sum(square(expand_dims(a, {-2}) - g.array(a.type(), {n, k})), {-1});
  if (choice == 4) return einsum("...k,nk->n...", {a, g.array(type, {n, k})});
  Shape shape = {k, n};
  if (a.rank() > 2 && g.chance(0.6)) shape.insert(shape.begin(), a.extent(-3));
  return matmul(a, g.array(type, shape));
}

Array convolution(Generator& g) {
  const int rank = g.pick({1, 2, 2, 2, 2, 3});
  const std::int64_t choice = g.between(0, 7);
  const Type type = g.type(choice == 0 ? Types::floating : Types::numeric);
  WindowOptions options{.layout = g.pick({Layout::channels_last, Layout::channels_first})};
  const std::int64_t groups = g.pick({1, 1, 1, 2, 5});
  const IndexExpr inputs = groups > 1 && g.chance(0.5) ? 1 : g.extent(g.value(side(g, 3 + rank, 1)) * 2);
  const IndexExpr outputs = groups > 1 && g.chance(0.5) ? 1 : g.extent(g.value(side(g, 3 + rank, 1)) * 3);
  Shape size;
  Shape spatial;
  for (int k = 0; k < rank; ++k) {
    options.strides.push_back(g.pick({1, 1, 1, 2, 3}));
    options.dilations.push_back(g.pick({1, 1, 1, 2}));
    size.push_back(g.chance(0.8) ? g.between(1, rank == 3 ? 2 : 3) : g.extent(3, 1));
    const std::int64_t span = (g.value(size[k]) - 1) * options.dilations[k] + 1;
    options.pad_before.emplace_back(g.between(0, span / 2));
    options.pad_after.emplace_back(g.between(0, span / 2));
    spatial.push_back(side(g, 2 + 2 * rank - rank / 2, span + 1));
  }
  const auto image = [&](const IndexExpr& count, Shape shape, const IndexExpr& channels) {
    shape.insert(options.layout == Layout::channels_last ? shape.end() : shape.begin(), channels);
    shape.insert(shape.begin(), count);
    return g.array(type, shape);
  };
  Array x = image(g.extent(2), spatial, inputs * groups);
  if (g.chance(0.2)) x = relu(x);
  if (choice <= 1) {
    return (choice == 0 ? avg_pool : max_pool)(x, size, {options, g.chance(0.3), g.chance(0.5)});
  }
  if (choice == 2) return conv_transpose(x, image(inputs * groups, size, outputs), options, groups);
  const Array weight = image(outputs * groups, size, inputs);
  return conv(x, weight, options, groups,
              g.chance(0.5) ? g.array(product_type(type), {outputs * groups}) : Array());
}

Array attending(Generator& g) {
  const Type type = g.type(Types::floating);
  const IndexExpr shared = g.extent(2, 1);
  const IndexExpr heads = shared * g.pick({1, 1, 2});
  const IndexExpr queries = side(g, 3);
  const IndexExpr keys = side(g, 3);
  const IndexExpr width = side(g, 4, 1);
  const Array q = g.array(type, {heads, queries, width});
  const Array k = g.array(type, {shared, keys, width});
  const Array v = g.array(type, {shared, keys, g.chance(0.7) ? width : side(g, 4)});
  AttentionOptions options;
  if (g.chance(0.5)) options.causal_offset = g.chance(0.5) ? keys - queries : g.index(g.between(-2, 3));
  if (g.chance(0.3)) options.mask = g.array(Type::boolean, {g.chance(0.5) ? queries : 1, keys});
  if (g.chance(0.2)) options.bias = g.array(type, {heads, queries, keys});
  if (g.chance(0.15)) options.softcap = 3;
  return attention(q, k, v, options);
}

/// The backward pass of what came before, by one of the inputs.
Array gradient(Generator& g) {
  const Array y = g.recent(Types::floating);
  if (g.builder.inputs().empty()) return {};
  const Array x(g.builder, g.builder.inputs()[g.between(0, std::ssize(g.builder.inputs()) - 1)].node);
  const Array seed = g.array(y.type(), y.shape());
  for (int id = x.id(); id <= y.id(); ++id) {
    const codegen::Node& node = g.builder.node(id);
    if (is_float(node.type) && !node.operands.empty() && !has_derivative(node.op)) return {};
  }
  return codegen::backpropagate({y}, {seed}, {x})[0];
}

constexpr Recipe kRecipes[] = {
    {"elementwise", 22, elementwise},
    {"cast", 4, conversion},
    {"where", 5, selection},
    {"activation", 3, activation},
    {"creation", 2, creation},
    {"reduction", 9, reduction},
    {"norm", 4, normalisation},
    {"view", 9, rearrangement},
    {"slice", 6, slicing},
    {"stencil", 2, stencil},
    {"pieces", 5, pieces},
    {"indexing", 5, indexing},
    {"scan", 2, scanning},
    {"sort", 1, ordering},
    {"lookups", 2, sequence_of_lookups},
    {"histogram", 2, histogram},
    {"widening", 3, widening},
    {"matmul", 5, contraction},
    {"conv", 2, convolution},
    {"attention", 1, attending},
    {"gradient", 4, gradient},
};

}  // namespace

std::span<const Recipe> recipes() { return kRecipes; }

}  // namespace sinter::testing
