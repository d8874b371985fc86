// Branches and loops, which are resolved or unrolled at import.
#include <algorithm>
#include <limits>

#include "sinter/codegen/graph/op_table.h"
#include "sinter/tools/onnx/operators/table.h"

namespace sinter::onnx {
namespace {

using codegen::Op;

/// Whether computing it can end a run, by a bad index or a zero divisor.
bool may_fail(const codegen::Node& node) {
  return node.op == Op::gather || node.op == Op::scatter || node.op == Op::scatter_add ||
         (is_division(node.op) && !is_float(node.type));
}

bool are_alike(const Value& a, const Value& b) {
  const auto same = [&](const IndexExpr& m, const IndexExpr& n) {
    return a.tensor.builder().facts().equal(m, n);
  };
  return a.tensor && b.tensor && a.tensor.type() == b.tensor.type() &&
         std::ranges::equal(a.tensor.shape(), b.tensor.shape(), same);
}

/// Computes both branches and selects, unless their shapes differ or the one not taken could fail a run.
std::optional<Values> both_branches(Array condition, const Subgraph& then, const Subgraph& otherwise) {
  const GraphBuilder& builder = condition.builder();
  const int first = builder.size();
  const std::size_t requirements = builder.snapshot().requirements.size();
  try {
    Values results = then.run({});
    const Values others = otherwise.run({});
    for (codegen::NodeId id = first; id < builder.size(); ++id) {
      if (may_fail(builder.node(id))) return std::nullopt;
    }
    if (builder.snapshot().requirements.size() > requirements ||
        !std::ranges::equal(results, others, are_alike)) {
      return std::nullopt;
    }
    for (std::size_t k = 0; k < results.size(); ++k)
      results[k] = where(condition, results[k].array(), others[k].array());
    return results;
  } catch (const RefusedInside&) {
    return std::nullopt;
  }
}

Results branch(Call& call) {
  const auto then = call.required<Subgraph>("then_branch");
  const auto otherwise = call.required<Subgraph>("else_branch");
  const Array condition = scalar_of(call.input(0));
  check(condition.type() == Type::boolean, "the condition must be a bool");
  Workspace& workspace = call.workspace();
  const std::optional<Indices> test = call.known().symbolic(condition);
  const bool is_decided = test && workspace.conditions.find(test->front()).has_value();
  if (!is_decided && !workspace.decisions.exclusive_branches.contains(then.identity)) {
    if (std::optional<Values> results = both_branches(condition, then, otherwise)) return *std::move(results);
    workspace.decisions.exclusive_branches.insert(then.identity);
    throw Restart();
  }
  if (!test) call.fail_unknown(condition, "the condition");
  return (workspace.conditions.settle(test->front(), true, "the condition of an If") ? then : otherwise)
      .run({});
}

/// The states of a loop, and what its body has given besides them so far.
struct Unrolled {
  Values states;
  std::vector<Arrays> histories;

  /// Takes the body's results, from the first state on.
  void advance(std::span<const Value> results) {
    check(results.size() >= states.size(), "the body has too few outputs");
    std::ranges::copy(results.first(states.size()), states.begin());
    histories.resize(results.size() - states.size());
    for (std::size_t k = 0; k < histories.size(); ++k)
      histories[k].push_back(results[states.size() + k].array());
  }
};

Values inputs_between(Call& call, int first, int end) {
  Values values;
  for (int position = first; position < end; ++position) values.push_back(call.value(position));
  return values;
}

bool goes_on(Call& call, Array condition) {
  const std::optional<Indices> test = call.known().symbolic(scalar_of(condition));
  if (!test) call.fail_unknown(condition, "the condition");
  return static_extent(test->front(), "the condition") != 0;
}

Results loop(Call& call) {
  const auto body = call.required<Subgraph>("body");
  check(call.has(0) || call.has(1), "the loop has neither a trip count nor a condition");
  const std::int64_t trips = call.has(0) ? static_extent(call.extent(0), "the trip count")
                                         : std::numeric_limits<std::int64_t>::max();
  // The condition is carried like a state.
  Unrolled unrolled = {inputs_between(call, 2, call.input_count())};
  Values& states = unrolled.states;
  states.insert(states.begin(), call.has(1) ? call.input(1) : call.builder().literal(Type::boolean, 1));
  for (std::int64_t trip = 0; trip < trips && (!call.has(1) || goes_on(call, states[0].array())); ++trip) {
    Values inputs = {as_array(call.builder(), trip, Type::i64)};
    inputs.insert(inputs.end(), states.begin(), states.end());
    unrolled.advance(body.run(inputs));
  }
  Values results(states.begin() + 1, states.end());
  check(std::ssize(results) >= call.output_count() || !unrolled.histories.empty(),
        "the body never runs, so the shapes of its outputs are unknown");
  for (const Arrays& history : unrolled.histories) results.emplace_back(stack(history, 0));
  return results;
}

Results scan_slices(Call& call) {
  const auto body = call.required<Subgraph>("body");
  const auto sequences = call.required<std::int64_t>("num_scan_inputs");
  check(sequences > 0 && sequences <= call.input_count(), "num_scan_inputs is out of range");
  const int first = call.input_count() - static_cast<int>(sequences);
  const auto entry = [&](const char* name, std::size_t k) {
    const std::optional<Integers> list = call.find<Integers>(name);
    check(!list || k < list->size(), "a list of axes or directions is too short");
    return list ? (*list)[k] : 0;
  };
  std::vector<Arrays> slices;
  for (int k = 0; k < sequences; ++k) {
    const Array x = call.input(first + k);
    const int axis = normal_axis(entry("scan_input_axes", k), x.rank());
    const std::int64_t length = static_extent(x.extent(axis), "the length of the sequence");
    check(length > 0 && length <= codegen::kMaxNodes, "the sequence is empty, or too long to unroll");
    slices.push_back(unstack(x, axis));
    check(slices[k].size() == slices[0].size(), "the sequences differ in length");
    if (entry("scan_input_directions", k) != 0) std::ranges::reverse(slices[k]);
  }
  Unrolled unrolled = {inputs_between(call, 0, first)};
  for (std::size_t step = 0; step < slices[0].size(); ++step) {
    Values inputs = unrolled.states;
    for (const Arrays& sequence : slices) inputs.emplace_back(sequence[step]);
    unrolled.advance(body.run(inputs));
  }
  Values results = unrolled.states;
  for (std::size_t k = 0; k < unrolled.histories.size(); ++k) {
    Arrays& history = unrolled.histories[k];
    if (entry("scan_output_directions", k) != 0) std::ranges::reverse(history);
    results.emplace_back(stack(history, normal_axis(entry("scan_output_axes", k), history[0].rank() + 1)));
  }
  return results;
}

Results map_sequences(Call& call) {
  const auto body = call.required<Subgraph>("body");
  const std::size_t length = call.sequence(0).size();
  const Values given = inputs_between(call, 0, call.input_count());
  Unrolled unrolled = {.histories = std::vector<Arrays>(body.outputs)};
  for (std::size_t step = 0; step < length; ++step) {
    Values inputs = given;
    for (Value& input : inputs) {
      if (input.kind != Value::Kind::sequence) continue;
      check(input.items.size() == length, "the sequences differ in length");
      input = Value(input.items[step]);
    }
    unrolled.advance(body.run(inputs));
  }
  Values results;
  for (const Arrays& history : unrolled.histories) results.emplace_back(Value::Kind::sequence, history);
  return results;
}

}  // namespace

Operators control_operators() {
  return {{"If", 1, branch}, {"Loop", 1, loop}, {"Scan", 9, scan_slices}, {"SequenceMap", 17, map_sequences}};
}

}  // namespace sinter::onnx
