#include "sinter/dsl/ops/neural.h"

#include <cmath>

#include "sinter/codegen/gradient/slopes.h"
#include "sinter/dsl/ops/creation.h"
#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/linear_algebra.h"
#include "sinter/dsl/ops/reductions.h"
#include "sinter/dsl/ops/support.h"
#include "sinter/dsl/ops/views.h"

namespace sinter::ops {
namespace {

Array widen_for_axes(std::string_view operation, Array x, const Axes& axes) {
  ShapeCheck check(operation, {x});
  rules::axis_set(check, axes, x.rank());
  return widen_float(operation, x);
}

/// A gain or bias, widened. With halves it may be an f32 already.
Array parameter(std::string_view operation, Array value, Type type, const Shape& shape) {
  ShapeCheck check(value.builder(), operation, {value.shape(), shape});
  rules::broadcast_to(check, value.shape(), shape);
  const bool is_wide = is_half(type) && value.type() == Type::f32;
  return is_wide ? value : widen(as_array(value.builder(), value, type, operation));
}

Array normalise(std::string_view operation, Array wide, Type type, const Axes& axes, Array gain,
                const Operand& epsilon) {
  const Array y = wide * rsqrt(mean(square(wide), axes, true) + epsilon);
  return gain ? y * parameter(operation, gain, type, y.shape()) : y;
}

/// The probabilities, less 1 at the label. There it is minus the sum of the others, which does not cancel.
Array cross_entropy_slope(const Exponentials& e, Array classes, int axis) {
  const Array numbers = positions(classes.builder(), e.terms.shape(), axis);
  // Looking the labels up checks them, even if the loss itself is never needed.
  const Array is_label = equal(numbers, take_along_axis(numbers, classes, axis));
  const Array others = sum(where(is_label, 0, e.terms), {axis}, true);
  return with_gradient_of(where(is_label, -others, e.terms) * (1 / e.total), e.terms / e.total);
}

}  // namespace

Array softmax(Array x, const Axes& axes) {
  const auto [top, shifted, terms, total] = shifted_exponentials(widen_for_axes("softmax", x, axes), axes);
  return cast(terms * (1 / total), x.type());
}

Array log_softmax(Array x, const Axes& axes) {
  const auto [top, shifted, terms, total] =
      shifted_exponentials(widen_for_axes("log_softmax", x, axes), axes);
  return cast(shifted - log(total), x.type());
}

Array layer_norm(Array x, const Axes& axes, Array gain, Array bias, const Operand& epsilon) {
  const Array wide = widen_for_axes("layer_norm", x, axes);
  const Array y = normalise("layer_norm", wide - mean(wide, axes, true), x.type(), axes, gain, epsilon);
  return cast(bias ? y + parameter("layer_norm", bias, x.type(), x.shape()) : y, x.type());
}

Array rms_norm(Array x, const Axes& axes, Array gain, const Operand& epsilon) {
  return cast(normalise("rms_norm", widen_for_axes("rms_norm", x, axes), x.type(), axes, gain, epsilon),
              x.type());
}

Array cross_entropy(Array logits, Array targets, int axis, PaddingIndex ignored) {
  const Array x = widen_for_axes("cross_entropy", logits, {axis});
  if (is_float(targets.type())) {
    const Array weights = parameter("cross_entropy", targets, logits.type(), x.shape());
    const Array surprise = -log_softmax(x, {axis});
    return cast(sum(weights * where(equal(weights, 0) & isinf(surprise), 0, surprise), {axis}),
                logits.type());
  }
  expect_type("cross_entropy", targets, Types::integer);
  ShapeCheck check("cross_entropy", {logits, targets});
  check.that(targets.rank() == x.rank() - 1, "the targets must lack the axis of the classes");
  const Array labels = expand_dims(targets, {axis});
  rules::agree_off_axis(check, x.shape(), labels.shape(), axis);
  const bool may_ignore = ignored && (*ignored >= 0 || is_signed(labels.type()));
  const Array skipped =
      may_ignore ? equal(cast(labels, Type::i64), *ignored) : x.builder().literal(Type::boolean, 0);
  // Unsigned, a negative label is out of range, and does not count from the end.
  const Array classes = cast(where(skipped, 0, labels), Type::u64);
  const Exponentials e = shifted_exponentials(x, {axis});
  const Array loss = with_slope(e.top - take_along_axis(x, classes, axis) + log(e.total), x,
                                [=] { return cross_entropy_slope(e, classes, axis); });
  return cast(squeeze(where(skipped, 0, loss), {axis}), logits.type());
}

Array attention(Array q, Array k, Array v, const AttentionOptions& options) {
  expect_type("attention", q, Types::floating);
  for (const Array x : {k, v}) expect_same_type("attention", q, x);
  GraphBuilder& builder = q.builder();
  ShapeCheck check("attention", {q, k, v});
  const Shape shape = rules::attention(check, q.shape(), k.shape(), v.shape());
  const IndexExpr& queries = q.extent(-2);
  const IndexExpr& keys = k.extent(-2);
  Shape score_shape = shape;
  score_shape.back() = keys;

  Array mask = options.mask;
  Array bias = options.bias ? parameter("attention", options.bias, q.type(), score_shape) : Array();
  if (mask) {
    expect_type("attention", mask, Types::boolean);
    ShapeCheck against(builder, "attention's mask", {mask.shape(), score_shape});
    rules::broadcast_to(against, mask.shape(), score_shape);
  }
  if (q.rank() > 2 && k.extent(-3) != 1 && !builder.facts().equal(q.extent(-3), k.extent(-3))) {
    const Shape heads = {k.extent(-3), floor_div(q.extent(-3), k.extent(-3))};
    for (Array* x : {&q, &mask, &bias}) {
      if (*x && x->rank() > 2) {
        *x = regroup(*x, x->rank() - 3, x->rank() - 2, x->extent(-3) == 1 ? Shape{1, 1} : heads);
      }
    }
    k = expand_dims(k, {-3});
    v = expand_dims(v, {-3});
  }

  Arrays conditions;  // Innermost first.
  if (mask) conditions.push_back(mask);
  if (options.causal_offset) {
    const Array last_seen =
        builder.index({queries, 1}, IndexExpr::variable(0, queries) + *options.causal_offset);
    conditions.push_back(less_equal(positions(builder, {queries, keys}, 1), last_seen));
  }
  const auto select = [&](Array x, double otherwise, const Axes& new_axes) {
    for (const Array condition : conditions) x = where(expand_dims(condition, new_axes), x, otherwise);
    return x;
  };

  Array s = sum_of_products(expand_dims(q, {-2}), expand_dims(k, {-3}), {-1}, "attention");
  s = s * options.scale.value_or(
              cast(1 / sqrt(as_array(builder, codegen::max(q.extent(-1), 1), Type::f64)), s.type()));
  if (options.softcap > 0) s = options.softcap * tanh(s * (1 / options.softcap));
  if (bias) s = s + bias;
  Array top = stop_gradient(reduce(Op::max, select(s, -HUGE_VAL, {}), {-1}, true));
  // A bias may hide every key. The weights of that row must be zeros, since the gradient multiplies by them.
  if (bias) top = where(equal(top, -HUGE_VAL), 0, top);
  const Array e = exp(s - top);
  const Array total = reduce(Op::sum, select(e, 0, {}), {-1}, true);
  const Array weighted =
      reduce(Op::sum, select(expand_dims(e, {-1}) * widen(expand_dims(v, {-3})), 0, {-1}), {-2}, false);
  Array result = weighted * (1 / total);
  if (bias || !conditions.empty() || !builder.facts().nonnegative(keys - 1)) {
    const Array sees_nothing = equal(total, 0);
    result = where(sees_nothing, 0, weighted * (1 / where(sees_nothing, 1, total)));
  }
  return cast(reshape(result, shape), q.type());
}

}  // namespace sinter::ops
