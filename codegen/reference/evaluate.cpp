#include "sinter/codegen/reference/evaluate.h"

#include <algorithm>

#include "sinter/codegen/graph/liveness.h"
#include "sinter/codegen/graph/op_table.h"
#include "sinter/codegen/reference/strided.h"

namespace sinter::codegen {
namespace {

constexpr std::int64_t kRun = 256;
constexpr std::int64_t kElementsBetweenPolls = 4096;
constexpr int kMaxPendingDepth = 6;

using Extents = std::vector<std::int64_t>;
using Run = std::array<Bits, kRun>;

/// The value of a node. An elementwise node with one user stays pending, and is computed a run at a time as
/// that user reads it, so that a matmul never stores its products.
struct Value {
  Strided elements;  ///< Only a type and shape while pending.
  const Node* pending = nullptr;
  std::vector<Value> operands;
  int depth = 0;
};

/// Ends the evaluation early.
struct Interruption {
  Outcome outcome;
};

Bits apply(const Node& node, Type operand_type, const std::array<Bits, 3>& operands) {
  if (is_division(node.op) && is_integer(node.type) && operands[1] == 0) {
    throw Interruption{{SINTER_KERNEL_ZERO_DIVISOR}};
  }
  return evaluate_element(node.op, node.type, operand_type, operands);
}

class Evaluator {
 public:
  Evaluator(const Graph& graph, std::span<const sinter_tensor> arguments, const EvaluationHooks& hooks)
      : graph_(graph),
        arguments_(arguments),
        hooks_(hooks),
        symbols_(bind_symbols(graph, arguments)),
        values_(graph.nodes.size()) {}

  void run() {
    for (std::size_t k = 0; k < graph_.inputs.size(); ++k) {
      values_[graph_.inputs[k].node].elements = {arguments_[k]};
    }
    std::vector<int> uses = count_uses(graph_, hooks_.observe != nullptr);
    for (std::size_t id = 0; id < uses.size(); ++id) {
      if (uses[id] == 0) continue;
      const Node& node = graph_.nodes[id];
      Value& value = values_[id];
      spend(kRun);
      if (is_elementwise(node.op)) {
        value = defer(node);
        if (uses[id] > 1 || value.depth == kMaxPendingDepth) settle(value);
      } else if (node.op != Op::input) {
        value.elements = compute(node);
      }
      if (hooks_.observe && !node.name.empty()) hooks_.observe(node.name, settle(value).tensor);
      for (const NodeId operand : node.operands) {
        if (--uses[operand] == 0) values_[operand] = {};
      }
    }
    write_results();
  }

 private:
  void write_results() {
    std::vector<std::pair<Strided, Strided>> writes;
    const auto plan_write = [&](NodeId id, const sinter_tensor& target) {
      const Strided& source = settle(values_[id]);
      writes.emplace_back(source.owner ? source : dense(source), Strided{target});
    };
    for (std::size_t k = 0; k < graph_.inputs.size(); ++k) {
      if (const auto updated = graph_.inputs[k].updated) plan_write(*updated, arguments_[k]);
    }
    for (std::size_t k = graph_.inputs.size(); k < arguments_.size(); ++k) {
      plan_write(graph_.outputs[k - graph_.inputs.size()].node, arguments_[k]);
    }
    hooks_.should_stop = nullptr;
    for (const auto& [source, target] : writes) copy({source}, target);
  }

  void spend(std::int64_t elements) {
    if ((fuel_ -= elements) > 0) return;
    fuel_ = kElementsBetweenPolls;
    if (hooks_.should_stop && hooks_.should_stop()) throw Interruption{{SINTER_KERNEL_STOPPED}};
  }

  template <class Visit>
  void for_each(std::span<const std::int64_t> shape, const Visit& visit) {
    for_each_run(shape, 1, [&](const Position& position, std::int64_t) {
      spend(1);
      visit(position);
    });
  }

  [[nodiscard]] Extents numbers(const Indices& list) const {
    Extents result;
    for (const IndexExpr& expr : list) result.push_back(evaluate(expr, symbols_));
    return result;
  }

  [[nodiscard]] Position starts(const Node& node) const {
    Position result{};
    std::ranges::copy(numbers(node.indices), result.begin());
    return result;
  }

  const Strided& operand(const Node& node, int position) { return settle(values_[node.operands[position]]); }

  Value defer(const Node& node) {
    const Extents shape = numbers(node.shape);
    Value result{.elements = Strided::over(nullptr, node.type, shape), .pending = &node};
    for (const NodeId id : node.operands) {
      Value& value = values_[id];
      const bool same_shape = std::ranges::equal(value.elements.shape(), shape);
      result.operands.push_back(same_shape ? value : Value{settle(value).broadcast(shape)});
      result.depth = std::max(result.depth, value.depth + 1);
    }
    return result;
  }

  /// Reads `count` elements along the last axis.
  void read(const Value& value, const Position& position, std::int64_t count, Run& result) {
    spend(count);
    if (value.pending == nullptr) {
      const Strided& x = value.elements;
      const std::int64_t first = x.offset(position);
      const std::int64_t stride = x.rank() == 0 ? 0 : x.tensor.strides[x.rank() - 1];
      for (std::int64_t i = 0; i < count; ++i) {
        result[i] = load_element(x.type(), x.address(first + i * stride));
      }
      return;
    }
    std::array<Run, 3> runs;
    const std::size_t arity = value.operands.size();
    for (std::size_t k = 0; k < arity; ++k) read(value.operands[k], position, count, runs[k]);
    const Type type = value.operands.back().elements.type();
    for (std::int64_t i = 0; i < count; ++i) {
      result[i] =
          apply(*value.pending, type, {runs[0][i], arity > 1 ? runs[1][i] : 0, arity > 2 ? runs[2][i] : 0});
    }
  }

  /// Calls `visit(position, bits)` on each element, in row-major order.
  template <class Visit>
  void for_each_element(const Value& value, const Visit& visit) {
    const int last = std::max(value.elements.rank() - 1, 0);
    Run run;
    for_each_run(value.elements.shape(), kRun, [&](Position position, std::int64_t count) {
      read(value, position, count, run);
      for (std::int64_t i = 0; i < count; ++i, ++position[last]) visit(position, run[i]);
    });
  }

  void copy(const Value& source, const Strided& target) {
    for_each_element(source, [&](const Position& position, Bits bits) { target.set(position, bits); });
  }

  Strided dense(const Value& source) {
    Strided result = Strided::allocate(source.elements.type(), source.elements.shape());
    copy(source, result);
    return result;
  }
  Strided dense(const Strided& source) { return dense(Value{source}); }

  const Strided& settle(Value& value) {
    if (value.pending != nullptr) value = {dense(value)};
    return value.elements;
  }

  Strided compute(const Node& node) {
    const Extents shape = numbers(node.shape);
    if (node.op == Op::constant) return Strided::over(node.data->bytes.get(), node.type, shape);
    if (node.op == Op::literal) return Strided::over(&node.bits, node.type, shape);
    if (is_view(node.op)) return view(node, shape);

    Strided result = Strided::allocate(node.type, shape);
    switch (node.op) {
      case Op::index:
        for_each(shape, [&](const Position& at) { result.set(at, evaluate(node.indices[0], symbols_, at)); });
        break;
      case Op::pad:
      case Op::update: {
        const Strided& background = operand(node, node.op == Op::pad ? 1 : 0);
        const Strided& piece = operand(node, node.op == Op::pad ? 0 : 1);
        copy({background.broadcast(shape)}, result);
        copy({piece}, result.slice(starts(node), node.steps, piece.shape()));
        break;
      }
      case Op::concatenate: {
        Position at{};
        for (const NodeId id : node.operands) {
          copy(values_[id], result.slice(at, {}, values_[id].elements.shape()));
          at[node.axes[0]] += values_[id].elements.shape()[node.axes[0]];
        }
        break;
      }
      case Op::gather:
      case Op::scatter:
      case Op::scatter_add:
        index_by_values(node, result);
        break;
      case Op::scan:
        scan(node, result);
        break;
      case Op::argsort:
        argsort(operand(node, 0), result);
        break;
      default:
        reduce(node, result);
    }
    return result;
  }

  Strided view(const Node& node, const Extents& shape) {
    const Strided& x = operand(node, 0);
    Strided result = x;
    switch (node.op) {
      case Op::broadcast:
        return x.broadcast(shape);
      case Op::slice:
        return x.slice(starts(node), node.steps, shape);
      case Op::reshape:
        return reshape(x, shape);
      case Op::permute:
        for (int k = 0; k < x.rank(); ++k) result.tensor.strides[k] = x.tensor.strides[node.axes[k]];
        break;
      default:
        result.tensor.strides[node.axes[0]] *= shape[node.axes[0]] > 1 ? node.steps[0] : 0;
        result.tensor.strides[result.tensor.rank++] =
            x.tensor.strides[node.axes[0]] * (shape.back() > 1 ? node.steps[1] : 0);
    }
    std::ranges::copy(shape, result.tensor.shape);
    return result;
  }

  /// Copies only if an axis cannot be reached with one stride.
  Strided reshape(const Strided& x, const Extents& shape) {
    Strided result = Strided::over(x.tensor.data, x.type(), shape);
    result.owner = x.owner;
    if (result.size() == 0) return result;
    std::int64_t left = 1;  // Elements of the evenly spaced run that no axis has taken yet.
    std::int64_t stride = 0;
    for (int k = result.rank() - 1, source = x.rank(); k >= 0; --k) {
      while (left % shape[k] != 0) {
        const std::int64_t extent = x.shape()[--source];
        if (left == 1) stride = x.tensor.strides[source];
        if (extent != 1 && x.tensor.strides[source] != stride * left) return reshape(dense(x), shape);
        left *= extent;
      }
      result.tensor.strides[k] = stride;
      stride *= shape[k];
      left /= shape[k];
    }
    return result;
  }

  void reduce(const Node& node, const Strided& result) {
    const Value& x = values_[node.operands[0]];
    const Type type = x.elements.type();
    Strided spread = result;
    for (const int axis : node.axes) spread = spread.insert_axis(axis, x.elements.shape()[axis]);
    const bool adds = node.op == Op::sum;

    if (is_float(type) && (adds || node.op == Op::prod)) {
      std::vector<long double> totals(result.size(), adds ? 0 : 1);
      for_each_element(x, [&](const Position& at, Bits bits) {
        long double& total = totals[spread.offset(at)];
        total = adds ? total + to_real(type, bits) : total * to_real(type, bits);
      });
      for_each(result.shape(), [&](const Position& at) {
        result.set(at, from_real(type, static_cast<double>(totals[result.offset(at)])));
      });
    } else if (node.op == Op::argmin || node.op == Op::argmax) {
      std::vector<Bits> best(result.size());
      for_each_element(x, [&](const Position& at, Bits bits) {
        Bits& old = best[spread.offset(at)];
        const auto holds = [&](Op op, Bits a, Bits b) {
          return evaluate_element(op, Type::boolean, type, {a, b}) != 0;
        };
        const bool no_better =
            node.op == Op::argmax ? holds(Op::less_equal, bits, old) : holds(Op::less_equal, old, bits);
        if (at[node.axes[0]] != 0 && (no_better || holds(Op::not_equal, old, old))) return;
        old = bits;
        spread.set(at, at[node.axes[0]]);
      });
    } else {
      const auto [combine, identity] = adds                  ? std::pair(Op::add, Bits{0})
                                       : node.op == Op::prod ? std::pair(Op::multiply, Bits{1})
                                       : node.op == Op::min  ? std::pair(Op::minimum, highest_element(type))
                                                             : std::pair(Op::maximum, lowest_element(type));
      copy({Strided::over(&identity, type, {}).broadcast(result.shape())}, result);
      for_each_element(x, [&, op = combine](const Position& at, Bits bits) {
        spread.set(at, evaluate_element(op, type, type, {spread.get(at), bits}));
      });
    }
  }

  void index_by_values(const Node& node, const Strided& result) {
    const Strided& x = operand(node, 0);
    const Strided& positions = operand(node, 1);
    const Strided& values = operand(node, node.op == Op::gather ? 0 : 2);
    const std::int64_t length = x.shape()[node.axes[0]];
    if (node.op != Op::gather) copy({x}, result);
    for_each_element({positions}, [&](const Position& at, Bits bits) {
      const Wide index = to_integer(positions.type(), bits);
      if (node.padding && index == *node.padding) return;
      if (index < -length || index >= length) {
        throw Interruption{{SINTER_KERNEL_BAD_INDEX, static_cast<std::int64_t>(index), length}};
      }
      Position there = at;
      there[node.axes[0]] = static_cast<std::int64_t>(index < 0 ? index + length : index);
      if (node.op == Op::gather) {
        result.set(at, x.get(there));
      } else if (node.op == Op::scatter) {
        result.set(there, values.get(at));
      } else {
        result.set(there,
                   evaluate_element(Op::add, node.type, node.type, {result.get(there), values.get(at)}));
      }
    });
  }

  void scan(const Node& node, const Strided& result) {
    const Graph& body = *node.body;
    const int axis = node.axes[0];
    const std::vector<int> uses = count_uses(body);
    std::vector<Strided> sources;
    for (int k = 0; k < std::ssize(node.operands); ++k) {
      const bool is_state = k < std::ssize(body.outputs);
      sources.push_back(is_state ? dense(operand(node, k)).insert_axis(axis, result.shape()[axis])
                                 : operand(node, k));
    }
    std::vector<Bits> values(body.nodes.size());
    for_each(result.shape(), [&](const Position& at) {
      spend(std::ssize(values));
      for (std::size_t k = 0; k < sources.size(); ++k) values[body.inputs[k].node] = sources[k].get(at);
      for (std::size_t id = 0; id < values.size(); ++id) {
        const Node& step = body.nodes[id];
        if (step.op == Op::literal) values[id] = step.bits;
        if (step.operands.empty() || uses[id] == 0) continue;
        std::array<Bits, 3> operands{};
        for (std::size_t k = 0; k < step.operands.size(); ++k) operands[k] = values[step.operands[k]];
        values[id] = apply(step, body.nodes[step.operands.back()].type, operands);
      }
      for (std::size_t k = 0; k < body.outputs.size(); ++k) sources[k].set(at, values[body.outputs[k].node]);
      result.set(at, values[body.outputs[node.result].node]);
    });
  }

  void argsort(const Strided& keys, const Strided& result) {
    const int last = keys.rank() - 1;
    for_each_run(keys.shape(), keys.shape()[last], [&](Position at, std::int64_t count) {
      std::vector<std::pair<Bits, std::int64_t>> row;
      for (; at[last] < count; ++at[last]) row.emplace_back(keys.get(at), at[last]);
      std::sort(row.begin(), row.end(), [this](const auto& a, const auto& b) {
        spend(1);
        return a < b;
      });
      for (at[last] = 0; at[last] < result.shape()[last]; ++at[last]) result.set(at, row[at[last]].second);
    });
  }

  const Graph& graph_;
  std::span<const sinter_tensor> arguments_;
  EvaluationHooks hooks_;
  std::vector<std::int64_t> symbols_;
  std::vector<Value> values_;
  std::int64_t fuel_ = 0;
};

}  // namespace

Outcome evaluate_graph(const Graph& graph, std::span<const sinter_tensor> arguments,
                       const EvaluationHooks& hooks) {
  try {
    Evaluator(graph, arguments, hooks).run();
    return {};
  } catch (const Interruption& interruption) {
    return interruption.outcome;
  }
}

}  // namespace sinter::codegen
