#include "sinter/tests/differential/tolerance.h"

#include <algorithm>
#include <cmath>

#include "sinter/codegen/graph/liveness.h"
#include "sinter/codegen/graph/op_table.h"
#include "sinter/dsl/ops/ops.h"

namespace sinter::testing {
namespace {

using namespace ops;
using codegen::Node;
using codegen::Op;

constexpr double kUnknown = HUGE_VAL;
/// Enough to let a zero have either sign.
constexpr double kTiny = 1e-305;

double epsilon(Type type) { return codegen::to_real(type, codegen::from_real(type, 1) + 1) - 1; }
double largest(Type type) { return codegen::to_real(type, codegen::highest_element(type) - 1); }
double smallest(Type type) { return std::max(kTiny, codegen::to_real(type, 1)); }

Array real(Array x) { return cast(x, Type::f64); }
Array unknown_where(Array condition, const Operand& otherwise) {
  return where(condition, kUnknown, as_array(condition.builder(), otherwise, Type::f64));
}

/// Adds roundings to the error of `y`, whose unrounded value is `exact`. Near overflow, either may happen.
Array rounded(Array y, Array exact, Array error, const Operand& ulps) {
  const Array total = error + (abs(exact) + error) * ulps * epsilon(y.type()) + 8 * smallest(y.type());
  const Array near_overflow =
      less(largest(y.type()), abs(exact) + total) & less(abs(exact) - total, largest(y.type()) * 1.01);
  return where(isfinite(exact), unknown_where(near_overflow, total), unknown_where(isinf(error), kTiny));
}

class Analysis {
 public:
  explicit Analysis(const Graph& graph) : graph_(graph), errors_(graph.nodes.size()) {
    for (const std::string& name : graph.symbols) builder_.symbol(name);
    for (const Node& node : graph.nodes) {
      builder_.restate_shape(builder_.add(node, operands(node)), node.shape);
    }
  }

  Graph run() && {
    const std::vector<int> uses = count_uses(graph_);
    for (int id = 0; id < std::ssize(uses); ++id) {
      if (uses[id] == 0) continue;
      if (const Array error = error_of({builder_, id})) {
        errors_[id] = stretch(unknown_where(isnan(error), error), graph_.nodes[id].shape);
      }
    }
    for (const int id : result_nodes(graph_)) builder_.output("", error({builder_, id}));
    Graph result = std::move(builder_).finish();
    result.inputs = graph_.inputs;
    for (codegen::Parameter& input : result.inputs) input.updated.reset();
    return result;
  }

 private:
  Arrays operands(const Node& node) {
    Arrays result;
    for (const int id : node.operands) result.emplace_back(builder_, id);
    return result;
  }
  [[nodiscard]] bool inexact(Array x) const { return static_cast<bool>(errors_[x.id()]); }
  Array error(Array x) { return inexact(x) ? errors_[x.id()] : zeros(builder_, Type::f64, x.shape()); }
  Array in_doubt(Array x) { return less(0, error(x)); }
  /// The same node on other operands.
  Array repeat_on(Array y, const Arrays& others) { return builder_.add(y.node(), others); }

  /// No array means that the node is exact.
  Array error_of(Array y) {
    const Op op = y.node().op;
    const Arrays x = operands(y.node());
    if (x.empty()) return {};
    const bool floating = is_float(x.back().type());
    const bool starts_error = floating && (info(op).max_ulp > 0 || op == Op::bit_cast || op == Op::copysign ||
                                           (is_reduction(op) && y.type() != Type::i64));
    if (!starts_error && std::ranges::none_of(x, [this](Array operand) { return inexact(operand); })) {
      return {};
    }

    if (is_elementwise(op)) return elementwise(y, x);
    if (is_reduction(op)) return reduction(y, x[0]);
    switch (op) {
      case Op::gather:
        return unknown_where(in_doubt(x[1]), repeat_on(y, {error(x[0]), x[1]}));
      case Op::scatter:
      case Op::scatter_add: {
        const Array moved = repeat_on(y, {error(x[0]), x[1], error(x[2])});
        if (op == Op::scatter || !floating) return moved;
        const Array magnitude = repeat_on(y, {abs(real(x[0])), x[1], abs(real(x[2]))});
        return unknown_where(less(largest(y.type()), magnitude),
                             moved + magnitude * (100 * epsilon(y.type())) + kTiny);
      }
      case Op::scan:
      case Op::argsort: {
        const int axis = op == Op::scan ? y.node().axes[0] : y.rank() - 1;
        Array total = as_array(builder_, 0, Type::f64);
        for (const Array operand : x) {
          total = total + (operand.rank() < y.rank() ? expand_dims(error(operand), {axis})
                                                     : sum(error(operand), {axis}, true));
        }
        return unknown_where(less(0, total), 0);
      }
      default: {
        Arrays errors;
        for (const Array operand : x) errors.push_back(error(operand));
        return repeat_on(y, errors);
      }
    }
  }

  Array reduction(Array y, Array x) {
    const Op op = y.node().op;
    const Axes& axes = y.node().axes;
    const auto worst = [&](Array values) { return builder_.add({.op = Op::max, .axes = axes}, {values}); };
    if (!is_float(x.type())) return sum(error(x), axes);
    if (op == Op::min || op == Op::max) {
      return maximum(worst(error(x)), where(equal(y, 0), kTiny, as_array(builder_, 0, Type::f64)));
    }
    if (y.type() == Type::i64) {
      const Array best = real(op == Op::argmax ? max(x, axes, true) : min(x, axes, true));
      const Array apart = less(2 * max(error(x), axes, true), abs(real(x) - best));
      return unknown_where(less(1, count_nonzero(logical_not(apart), axes)) & less(0, worst(error(x))), 0);
    }

    Shape extents;
    for (const int axis : axes) extents.push_back(x.extent(axis));
    const Array count = as_array(builder_, product(extents), Type::f64);
    const Array size = abs(real(x));
    if (op == Op::prod) {
      // A partial product in another order may leave the range of the type.
      const Array span = sum(where(equal(size, 0), 0, abs(log2(size))), axes);
      const Array relative =
          sum(where(in_doubt(x), error(x) / size, 0), axes) + (count + 1) * epsilon(y.type());
      return where(less(span, 120) & less(relative, 0.1), 2 * relative * abs(real(y)) + kTiny, kUnknown);
    }
    // Blocked sums lose at most about 100 ulps. Fused products may overflow later, and bf16 ones may
    // underflow.
    const Array magnitude = sum(size, axes);
    const Array bound = sum(error(x), axes) + minimum(count + 2, 100) * epsilon(y.type()) * magnitude +
                        (count + 1) * (y.type() == Type::f32 ? 0x1p-126 : kTiny);
    const Array surely_nan = any(isnan(x) & isfinite(error(x)), axes);
    return where(surely_nan, kTiny, unknown_where(less(largest(y.type()) / 2, magnitude), bound));
  }

  Array elementwise(Array y, const Arrays& x) {
    const Op op = y.node().op;
    if (op == Op::stop_gradient) return error(x[0]);
    if (op == Op::where) return unknown_where(in_doubt(x[0]), where(x[0], error(x[1]), error(x[2])));
    Array total = error(x[0]);
    for (std::size_t k = 1; k < x.size(); ++k) total = total + error(x[k]);
    const Array any_doubt = less(0, total);

    if (op == Op::bit_cast) return unknown_where(any_doubt | isnan(x[0]), 0);
    if (!is_float(x[0].type())) return unknown_where(any_doubt, 0);
    const Array a = real(x[0]);
    if (info(op).gives_bool) {
      return unknown_where(any_doubt & (isinf(total) | less_equal(abs(a - real(x[1])), total)), 0);
    }
    if (!is_float(y.type())) {
      const Array low = cast(a - total, y.type());
      return unknown_where(
          any_doubt & (isinf(total) | less_equal(abs(a), y.type() == Type::boolean ? total : -total) |
                       not_equal(low, cast(a + total, y.type()))),
          0);
    }

    const Array exact = at_corner(y, x, -1);
    Array spread = as_array(builder_, 0, Type::f64);
    if (std::ranges::any_of(x, [this](Array operand) { return inexact(operand); })) {
      for (int corner = 0; corner < 1 << x.size(); ++corner) {
        const Array moved = at_corner(y, x, corner);
        const Array distance =
            where(equal(moved, exact) | (isnan(moved) & isnan(exact)), 0, abs(moved - exact));
        spread = maximum(spread, unknown_where(isnan(distance), distance));
      }
    }
    if (op == Op::sin || op == Op::cos) spread = total;
    // A running maximum rescales an exponential, which costs as many ulps as its argument is large.
    const Operand ulps = op == Op::exp ? Operand(minimum(abs(a), 800) + 8) : Operand(info(op).max_ulp + 2);
    const Array bound = unknown_where(isinf(total), rounded(y, exact, spread * 1.01, ulps));
    return unknown_where(crosses_jump(op, x, any_doubt),
                         info(op).max_ulp > 0 ? bound : where(any_doubt, bound, 0));
  }

  /// The operation in f64, with each operand at one end of its error, or at its centre for -1.
  Array at_corner(Array y, const Arrays& x, int corner) {
    Arrays moved;
    for (const Array operand : x) {
      const double direction = ((corner >> moved.size()) & 1) != 0 ? 1 : -1;
      const Array centre = real(operand);
      moved.push_back(corner < 0 || !inexact(operand)
                          ? centre
                          : where(in_doubt(operand), centre + error(operand) * direction, centre));
    }
    return y.node().op == Op::cast ? moved[0] : repeat_on(y, moved);
  }

  /// Where the ends of the operands' errors say nothing about what lies between them.
  Array crosses_jump(Op op, const Arrays& x, Array any_doubt) {
    const auto near_zero = [this](Array operand) { return less(abs(real(operand)), 4 * error(operand)); };
    switch (op) {
      case Op::modulo:
      case Op::remainder:
      case Op::floor_divide:
      case Op::nextafter:
        return any_doubt;
      case Op::copysign:
        return near_zero(x[1]) | isnan(x[1]);
      case Op::divide:
        return near_zero(x[1]);
      case Op::atan2:
        return near_zero(x[0]) | near_zero(x[1]);
      case Op::pow:
        return near_zero(x[0]) | (in_doubt(x[1]) & (less_equal(x[0], 0) | near_zero(x[1]))) |
               (any_doubt & isinf(x[1]));
      case Op::tan:
        return less(abs(cos(real(x[0]))), 4 * error(x[0]));
      case Op::asin:
      case Op::acos:
      case Op::atanh:
        return less(0.5, error(x[0]));
      default:
        return as_array(builder_, false, Type::boolean);
    }
  }

  const Graph& graph_;
  GraphBuilder builder_;
  Arrays errors_;
};

}  // namespace

Graph tolerance_graph(const Graph& graph) { return Analysis(graph).run(); }

bool agrees(Type type, codegen::Bits got, codegen::Bits wanted, double tolerance) {
  if (got == wanted || tolerance == kUnknown) return true;
  if (!is_float(type)) return false;
  const double a = codegen::to_real(type, got);
  const double b = codegen::to_real(type, wanted);
  return (std::isnan(a) && std::isnan(b)) || (tolerance > 0 && std::abs(a - b) <= tolerance);
}

}  // namespace sinter::testing
