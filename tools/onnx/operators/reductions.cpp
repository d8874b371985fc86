#include "sinter/dsl/ops/support.h"
#include "sinter/tools/onnx/operators/table.h"

namespace sinter::onnx {
namespace {

using Reduction = Array (*)(Array x, const Axes& axes, bool keepdims);

/// The axes became an input in the opset `moved`. The result has the input's type.
template <Reduction reduction, int moved = 18>
Results reduce(Call& call) {
  const Array x = call.input(0);
  Axes axes = normal_axes(call.list("axes", 1, moved).value_or(Integers()), x.rank());
  const bool may_be_none = call.opset() >= moved && call.flag("noop_with_empty_axes");
  if (axes.empty() && !may_be_none) axes = every_axis(x);
  return cast(reduction(widen(x), axes, call.flag("keepdims", true)), x.type());
}

Array as_real(Array x) { return is_float(x.type()) ? x : cast(x, Type::f64); }

IndexExpr count_of(Array x, const Axes& axes) {
  IndexExpr count = 1;
  for (const int axis : axes) count *= x.extent(axis);
  return count;
}

Array greatest(Array x, const Axes& axes, bool keepdims) { return extreme(Op::max, x, axes, keepdims); }
Array least(Array x, const Axes& axes, bool keepdims) { return extreme(Op::min, x, axes, keepdims); }

Array average(Array x, const Axes& axes, bool keepdims) {
  return is_float(x.type()) ? mean(x, axes, keepdims) : sum(x, axes, keepdims) / max(count_of(x, axes), 1);
}
Array sum_of_squares(Array x, const Axes& axes, bool keepdims) { return sum(square(x), axes, keepdims); }
Array norm1(Array x, const Axes& axes, bool keepdims) { return sum(abs(x), axes, keepdims); }
Array norm2(Array x, const Axes& axes, bool keepdims) {
  return sqrt(sum_of_squares(as_real(x), axes, keepdims));
}
Array log_sum(Array x, const Axes& axes, bool keepdims) { return log(sum(as_real(x), axes, keepdims)); }
Array log_sum_exp(Array x, const Axes& axes, bool keepdims) { return logsumexp(as_real(x), axes, keepdims); }

template <Reduction find>
Results position_of(Call& call) {
  const Array x = call.input(0);
  const int axis = call.axis(x.rank(), 0);
  const bool keepdims = call.flag("keepdims", true);
  if (!call.flag("select_last_index")) return find(x, {axis}, keepdims);
  return (x.extent(axis) - 1) - find(flip(x, {axis}), {axis}, keepdims);
}

template <Array (*accumulate)(Array, int, bool)>
Results cumulative(Call& call) {
  const Array x = call.input(0);
  const int axis = normal_axis(static_extent(call.extent(1), "the axis"), x.rank());
  const Axes reversed = call.flag("reverse") ? Axes{axis} : Axes{};
  const Array totals = accumulate(flip(x, reversed), axis, call.flag("exclusive"));
  return cast(flip(slice_axis(totals, axis, Range{.start = 0, .count = x.extent(axis)}), reversed), x.type());
}

/// Before opset 13 these took every axis from `axis` on together.
template <Array (*function)(Array, const Axes&)>
Results along_classes(Call& call) {
  const Array x = call.input(0);
  return function(
      x, call.opset() < 13 ? axis_range(call.axis(x.rank(), 1), x.rank()) : Axes{call.axis(x.rank(), -1)});
}

Array hardmax(Array x, const Axes& axes) {
  Array position = x.builder().literal(Type::i64, 0);
  for (const int axis : axes) position = position * x.extent(axis) + positions(x.builder(), x.shape(), axis);
  const Array wins = equal(x, greatest(x, axes, true)) | isnan(x);
  return cast(equal(position, least(where(wins, position, count_of(x, axes)), axes, true)), x.type());
}

/// From log probabilities of [N, C, ...], and the node's targets and weights.
Array likelihood_loss(Call& call, Array log_probabilities) {
  const Array targets = call.input(1, 1);
  const auto ignored = call.find<std::int64_t>("ignore_index");
  Array losses =
      -squeeze(take_along_axis(widen(log_probabilities), expand_dims(targets, {1}), 1, ignored), {1});
  Array weights = ones(call.builder(), losses.type(), targets.shape());
  if (call.has(2)) {
    weights = take(widen(call.input(2)), targets, 0, ignored);
    losses = losses * weights;
  } else if (ignored) {
    weights = cast(not_equal(targets, *ignored), losses.type());
  }
  const std::string reduction = call.choice("reduction", {"mean", "sum", "none"});
  if (reduction != "none") losses = sum(losses, every_axis(losses));
  if (reduction == "mean") losses = losses / sum(weights, every_axis(weights));
  return cast(losses, log_probabilities.type());
}

}  // namespace

Array extreme(Op op, Array x, const Axes& axes, bool keepdims) {
  return cast(ops::reduce(op, widen(x), axes, keepdims), x.type());
}

Operators reduction_operators() {
  return {
      {"ReduceSum", 1, reduce<sum, 13>},
      {"ReduceProd", 1, reduce<prod>},
      {"ReduceMean", 1, reduce<average>},
      {"ReduceMax", 1, reduce<greatest>},
      {"ReduceMin", 1, reduce<least>},
      {"ReduceSumSquare", 1, reduce<sum_of_squares>},
      {"ReduceL1", 1, reduce<norm1>},
      {"ReduceL2", 1, reduce<norm2>},
      {"ReduceLogSum", 1, reduce<log_sum>},
      {"ReduceLogSumExp", 1, reduce<log_sum_exp>},
      {"ArgMax", 1, position_of<argmax>},
      {"ArgMin", 1, position_of<argmin>},
      {"CumSum", 11, cumulative<cumulative_sum>},
      {"CumProd", 26, cumulative<cumulative_prod>},
      {"Softmax", 1, along_classes<softmax>},
      {"LogSoftmax", 1, along_classes<log_softmax>},
      {"Hardmax", 1, along_classes<hardmax>},
      {"NegativeLogLikelihoodLoss", 12,
       [](Call& call) -> Results { return likelihood_loss(call, call.input(0, 2)); }},
      {"SoftmaxCrossEntropyLoss", 12,
       [](Call& call) -> Results {
         const Array log_probabilities = log_softmax(call.input(0, 2), {1});
         return {likelihood_loss(call, log_probabilities), log_probabilities};
       }},
  };
}

}  // namespace sinter::onnx
