#include "sinter/codegen/graph/sort_keys.h"

#include <algorithm>

#include "sinter/codegen/graph/formula.h"

namespace sinter::codegen {
namespace {

using namespace formula;

/// Whether a node is computed from `x` as `pattern` is from its input.
bool matches(Array pattern, const Graph& graph, NodeId id, NodeId x) {
  const Node& wanted = pattern.node();
  const Node& node = graph.nodes[id];
  if (wanted.op == Op::input) return id == x;
  return wanted.op == node.op && wanted.type == node.type && wanted.bits == node.bits &&
         std::ranges::equal(wanted.operands, node.operands, [&](NodeId part, NodeId operand) {
           return matches({pattern.builder(), part}, graph, operand, x);
         });
}

}  // namespace

Array sort_keys(Array x) {
  GraphBuilder& builder = x.builder();
  const bool wide = size_of(x.type()) == 8;
  const Type key = wide ? Type::u64 : Type::u32;
  const int top = wide ? 63 : 31;
  const Array sign = builder.literal(key, Bits{1} << top);
  if (!is_float(x.type()))
    return is_signed(x.type()) ? call(Op::bitwise_xor, {cast(x, key), sign}) : cast(x, key);

  // Adding zero turns -0 into +0. A negative number has every bit flipped, and any other its sign.
  const Array number = cast(x, wide ? Type::f64 : Type::f32) + 0;
  const Array bits = builder.add({.op = Op::bit_cast, .type = wide ? Type::i64 : Type::i32}, {number});
  const Array flips = cast(call(Op::shift_right, {bits, builder.literal(bits.type(), top)}), key) | sign;
  return where(call(Op::not_equal, {x, x}), builder.literal(key, highest_element(key)),
               call(Op::bitwise_xor, {cast(bits, key), flips}));
}

bool are_sort_keys(const Graph& graph, NodeId keys, NodeId x) {
  GraphBuilder builder;
  return matches(sort_keys(builder.input("", graph.nodes[x].type, {})), graph, keys, x);
}

}  // namespace sinter::codegen
