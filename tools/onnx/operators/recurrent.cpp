// RNN, GRU and LSTM, unrolled over a sequence of fixed length.
#include <algorithm>
#include <functional>

#include "sinter/tools/onnx/operators/table.h"

namespace sinter::onnx {
namespace {

using Activation = std::function<Array(Array)>;

/// One direction of a layer.
struct Cell {
  int direction;
  Array weights;  ///< For the hidden state: [gates * hidden, hidden].
  Array bias;     ///< Likewise, or no value.
  std::vector<Activation> activations;
};

struct Kind {
  int gates;
  int states;
  Strings activations;
  /// From the states and this step's input, which is already multiplied by its weights, to the next states.
  Arrays (*step)(Call& call, const Cell& cell, Array input, const Arrays& states);
};

Arrays rnn_step(Call& /*call*/, const Cell& cell, Array input, const Arrays& states) {
  return {cell.activations[0](input + linear(states[0], cell.weights, cell.bias))};
}

Arrays gru_step(Call& call, const Cell& cell, Array input, const Arrays& states) {
  const Arrays x = split_evenly(input, 1, 3);
  const Arrays weights = split_evenly(cell.weights, 0, 3);
  const Arrays biases = cell.bias ? split_evenly(cell.bias, 0, 3) : Arrays(3);
  const auto recurrence = [&](Array h, int gate) { return linear(h, weights[gate], biases[gate]); };
  const Array h = states[0];
  const Array update = cell.activations[0](x[0] + recurrence(h, 0));
  const Array reset = cell.activations[0](x[1] + recurrence(h, 1));
  const Array candidate = cell.activations[1](
      x[2] + (call.flag("linear_before_reset") ? reset * recurrence(h, 2) : recurrence(reset * h, 2)));
  return {(1 - update) * candidate + update * h};
}

Arrays lstm_step(Call& call, const Cell& cell, Array input, const Arrays& states) {
  // Input, output, forget and cell. The first three may have peepholes.
  const Arrays gates = split_evenly(input + linear(states[0], cell.weights, cell.bias), 1, 4);
  const auto gate = [&](int which, Array memory) {
    if (!call.has(7)) return cell.activations[0](gates[which]);
    const Arrays peepholes = split_evenly(slice_axis(call.input(7), 0, IndexExpr(cell.direction)), 0, 3);
    return cell.activations[0](gates[which] + peepholes[which] * memory);
  };
  const Array admit = gate(0, states[1]);
  const Array keep = call.flag("input_forget") ? 1 - admit : gate(2, states[1]);
  const Array memory = keep * states[1] + admit * cell.activations[1](gates[3]);
  return {gate(1, memory) * cell.activations[2](memory), memory};
}

/// For each direction in turn.
std::vector<Activation> activations_of(Call& call, const Kind& kind, int directions) {
  Strings names = kind.activations;
  if (directions == 2) names.insert(names.end(), kind.activations.begin(), kind.activations.end());
  const std::size_t needed = names.size();
  names = call.find<Strings>("activations").value_or(names);
  check(names.size() >= needed, "there are too few activations");
  const std::optional<double> limit = call.find<double>("clip");
  std::vector<Activation> activations;
  for (std::size_t k = 0; k < needed; ++k) {
    // An LSTM's third activation is of its memory, which is no gate, and is not clipped.
    const bool clips = limit && k % kind.activations.size() < 2;
    activations.emplace_back([name = names[k], limit, clips](Array x) {
      const Array y = activation(name, clips ? clip(x, -*limit, *limit) : x,
                                 [](const char*, float fallback) { return fallback; });
      check(static_cast<bool>(y), "an activation is not supported");
      return y;
    });
  }
  return activations;
}

Results recurrent(Call& call, const Kind& kind) {
  const bool batch_first = call.opset() >= 14 && call.flag("layout");
  const auto time_first = [&](Array value) { return batch_first ? permute_dims(value, {1, 0, 2}) : value; };
  const Array x = time_first(call.input(0, 3));
  const std::string direction = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = direction == "bidirectional" ? 2 : 1;
  const IndexExpr hidden = call.input(2, 3).extent(2);
  check(hidden == call.integer("hidden_size", hidden.offset()) &&
            call.input(2).extent(1) == hidden * kind.gates && call.input(2).extent(0) == directions,
        "R does not fit hidden_size and the direction");
  const std::int64_t length = static_extent(x.extent(0), "the length of the sequence");
  check(length > 0 && length <= codegen::kMaxNodes, "the sequence is empty, or too long to unroll");
  const std::vector<Activation> activations = activations_of(call, kind, directions);

  std::vector<Arrays> outputs(1 + kind.states);
  for (int way = 0; way < directions; ++way) {
    const auto own = [&](Array both) { return slice_axis(both, 0, IndexExpr(way)); };
    const Arrays biases = call.has(3) ? split_evenly(own(call.input(3)), 0, 2) : Arrays(2);
    const auto first = activations.begin() + way * std::ssize(kind.activations);
    const Cell cell = {way, own(call.input(2)), biases[1], {first, first + std::ssize(kind.activations)}};
    const Array inputs = linear(x, own(call.input(1)), biases[0]);
    Arrays states;
    for (int k = 0; k < kind.states; ++k) {
      states.push_back(call.has(5 + k) ? own(time_first(call.input(5 + k)))
                                       : zeros(call.builder(), x.type(), {x.extent(1), hidden}));
    }
    Arrays history(length);
    for (std::int64_t step = 0; step < length; ++step) {
      const std::int64_t time = way == 1 || direction == "reverse" ? length - 1 - step : step;
      Arrays next = kind.step(call, cell, slice_axis(inputs, 0, IndexExpr(time)), states);
      history[time] = next[0];
      if (call.has(4)) {
        const Array is_active = greater(along(call.input(4), 0, 2), time);
        history[time] = where(is_active, next[0], 0);
        for (int k = 0; k < kind.states; ++k) next[k] = where(is_active, next[k], states[k]);
      }
      states = next;
    }
    outputs[0].push_back(stack(history, 0));
    for (int k = 0; k < kind.states; ++k) outputs[1 + k].push_back(states[k]);
  }
  const Array all = stack(outputs[0], 1);
  Results results = batch_first ? permute_dims(all, {2, 0, 1, 3}) : all;
  for (int k = 0; k < kind.states; ++k) results.push_back(time_first(stack(outputs[1 + k], 0)));
  return results;
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"RNN", 7, [](Call& call) { return recurrent(call, {1, 1, {"Tanh"}, rnn_step}); }},
      {"GRU", 7, [](Call& call) { return recurrent(call, {3, 1, {"Sigmoid", "Tanh"}, gru_step}); }},
      {"LSTM", 7, [](Call& call) { return recurrent(call, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step}); }},
  };
}

}  // namespace sinter::onnx
