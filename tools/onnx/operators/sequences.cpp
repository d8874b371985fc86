// Sequences and optionals, whose lengths are known at import, so that they are only lists of values.
#include "sinter/tools/onnx/operators/table.h"

namespace sinter::onnx {
namespace {

Results sequence_of(Arrays items) { return Value(Value::Kind::sequence, std::move(items)); }

/// An input that is a position among `items`, counted from the front. The last one allowed is also its
/// default.
std::int64_t position_in(Call& call, int input, const Arrays& items, std::int64_t last) {
  const std::int64_t given = call.has(input) ? static_extent(call.extent(input), "the position") : last;
  const std::int64_t position = given < 0 ? given + std::ssize(items) : given;
  check(position >= 0 && position <= last, "the position is outside the sequence");
  return position;
}

Results item_at(Call& call) {
  const Arrays& items = call.sequence(0);
  call.input(1);
  return items[position_in(call, 1, items, std::ssize(items) - 1)];
}

Results insert_item(Call& call) {
  Arrays items = call.sequence(0);
  items.insert(items.begin() + position_in(call, 2, items, std::ssize(items)), call.input(1));
  return sequence_of(items);
}

Results erase_item(Call& call) {
  Arrays items = call.sequence(0);
  items.erase(items.begin() + position_in(call, 1, items, std::ssize(items) - 1));
  return sequence_of(items);
}

Results split_to_sequence(Call& call) {
  const Array x = call.input(0);
  const int axis = call.axis(x.rank(), 0);
  const bool keepdims = call.flag("keepdims", true);
  if (call.has(1) && call.input(1).rank() > 0) return sequence_of(split(x, axis, call.extents(1)));
  const IndexExpr size = call.has(1) ? call.extent(1) : 1;
  check(size.constant().value_or(1) > 0, "the size of the parts must be positive");
  const std::int64_t count = static_extent(ceil_div(x.extent(axis), size), "the number of parts");
  check(count <= codegen::kMaxNodes, "there are too many parts");
  if (!call.has(1) && !keepdims) return sequence_of(unstack(x, axis));
  Indices sizes(count, size);
  if (count > 0) sizes.back() = x.extent(axis) - size * (count - 1);
  return sequence_of(split(x, axis, sizes));
}

Results concat_sequence(Call& call) {
  const Arrays& items = call.sequence(0);
  check(!items.empty(), "the sequence is empty");
  const auto axis = call.required<std::int64_t>("axis");
  const int rank = items[0].rank();
  return call.flag("new_axis") ? stack(items, normal_axis(axis, rank + 1))
                               : concat(items, normal_axis(axis, rank));
}

bool is_present(Call& call) { return call.has(0) && call.value(0).kind != Value::Kind::empty_optional; }

}  // namespace

Operators sequence_operators() {
  return {
      {"SequenceEmpty", 11,
       [](Call& call) {
         call.find<std::int64_t>("dtype");
         return sequence_of({});
       }},
      {"SequenceConstruct", 11, [](Call& call) { return sequence_of(call.inputs()); }},
      {"SequenceAt", 11, item_at},
      {"SequenceInsert", 11, insert_item},
      {"SequenceErase", 11, erase_item},
      {"SequenceLength", 11,
       [](Call& call) -> Results { return as_array(call.builder(), call.sequence(0).size(), Type::i64); }},
      {"SplitToSequence", 11, split_to_sequence},
      {"ConcatFromSequence", 11, concat_sequence},
      {"Optional", 15,
       [](Call& call) -> Results {
         call.find<std::string>("type");
         return call.has(0) ? call.value(0) : Value(Value::Kind::empty_optional);
       }},
      {"OptionalHasElement", 15,
       [](Call& call) -> Results { return call.builder().literal(Type::boolean, is_present(call) ? 1 : 0); }},
      {"OptionalGetElement", 15,
       [](Call& call) -> Results {
         check(is_present(call), "the optional is empty");
         return call.value(0);
       }},
  };
}

}  // namespace sinter::onnx
