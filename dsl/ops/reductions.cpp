#include "sinter/dsl/ops/reductions.h"

#include <numeric>

#include "sinter/codegen/gradient/slopes.h"
#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/support.h"
#include "sinter/dsl/ops/views.h"

namespace sinter::ops {
namespace {

Shape reduced_shape(std::string_view operation, Array x, const Axes& axes, bool keepdims) {
  ShapeCheck check(operation, {x});
  return rules::reduce(check, x.shape(), axes, keepdims);
}

IndexExpr reduced_count(Array x, const Axes& axes) {
  Shape extents;
  for (const int axis : axes) extents.push_back(x.extent(axis));
  return product(extents);
}

Array accumulate(Op op, Array x, const Axes& axes, bool keepdims) {
  const Type type = sum_type(x.type());
  return cast(reduce(op, widen(cast(x, type)), axes, keepdims), type);
}

void require_elements(Op op, Array x, const Axes& axes) {
  ShapeCheck check(name_of(op), {x});
  rules::axis_set(check, axes, x.rank());
  for (const int axis : axes) check.at_most(1, x.extent(axis), "a reduced axis has length 0");
}

Array extreme(Op op, Array x, const Axes& axes, bool keepdims) {
  require_elements(op, x, axes);
  return cast(reduce(op, widen(x), axes, keepdims), x.type());
}

Array position_of_extreme(Op op, Array x, const Axes& axes, bool keepdims) {
  require_elements(op, x, axes);
  x = x.type() == Type::boolean ? cast(x, Type::u8) : widen(x);
  if (axes.size() == 1) return reduce(op, x, axes, keepdims);

  ShapeCheck check(name_of(op), {x});
  const unsigned reduced = rules::axis_set(check, axes, x.rank());
  Axes order;
  for (const unsigned wanted : {0, 1}) {
    for (const int axis : every_axis(x)) {
      if (((reduced >> axis) & 1) == wanted) order.push_back(axis);
    }
  }
  const Array rows =
      regroup(permute_dims(x, order), x.rank() - rules::rank(axes), x.rank(), {reduced_count(x, axes)});
  return reshape(reduce(op, rows, {-1}, false), rules::reduce(check, x.shape(), axes, keepdims));
}

Array wide_variance(std::string_view operation, Array x, const Axes& axes, bool keepdims,
                    const Operand& correction) {
  const Array wide = widen_float(operation, x);
  const Array squares = sum(square(wide - mean(wide, axes, true)), axes, keepdims);
  const Array count = as_array(x.builder(), reduced_count(x, axes), wide.type());
  return squares / (as_index(correction) == 0 ? count : maximum(count - correction, 0));
}

}  // namespace

Axes every_axis(Array x) {
  Axes axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Array reduce(Op op, Array x, const Axes& axes, bool keepdims) {
  if (axes.empty()) return x;
  const Array result = x.builder().add({.op = op, .axes = axes}, {x});
  return keepdims ? reshape(result, reduced_shape(name_of(op), x, axes, true)) : result;
}

Exponentials shifted_exponentials(Array x, const Axes& axes) {
  const auto add_up = [&](Array terms) { return reduce(Op::sum, terms, axes, true); };
  const Array greatest = stop_gradient(reduce(Op::max, x, axes, true));
  // The gradient of an element that holds nearly all the weight is a difference that cancels, as 1 - p does.
  // As the shift, that element gets minus the sum of the others' gradients instead, which is the same number.
  const Array dominates = equal(x, greatest) & less(add_up(exp(x - greatest)), 2);
  const Array top = with_gradient_of(greatest, add_up(gradient_only_where(dominates, x)));
  const Array shifted = gradient_only_where(logical_not(dominates), x - top);
  const Array terms = exp(shifted);
  return {top, shifted, terms, add_up(terms)};
}

Array sum(Array x, const Axes& axes, bool keepdims) { return accumulate(Op::sum, x, axes, keepdims); }
Array prod(Array x, const Axes& axes, bool keepdims) { return accumulate(Op::prod, x, axes, keepdims); }
Array min(Array x, const Axes& axes, bool keepdims) { return extreme(Op::min, x, axes, keepdims); }
Array max(Array x, const Axes& axes, bool keepdims) { return extreme(Op::max, x, axes, keepdims); }
Array argmin(Array x, const Axes& axes, bool keepdims) {
  return position_of_extreme(Op::argmin, x, axes, keepdims);
}
Array argmax(Array x, const Axes& axes, bool keepdims) {
  return position_of_extreme(Op::argmax, x, axes, keepdims);
}
Array all(Array x, const Axes& axes, bool keepdims) {
  return reduce(Op::min, cast(x, Type::boolean), axes, keepdims);
}
Array any(Array x, const Axes& axes, bool keepdims) {
  return reduce(Op::max, cast(x, Type::boolean), axes, keepdims);
}
Array count_nonzero(Array x, const Axes& axes, bool keepdims) {
  return sum(cast(x, Type::boolean), axes, keepdims);
}

Array mean(Array x, const Axes& axes, bool keepdims) {
  const Array total = sum(widen_float("mean", x), axes, keepdims);
  return cast(total / reduced_count(x, axes), x.type());
}

Array var(Array x, const Axes& axes, bool keepdims, const Operand& correction) {
  return cast(wide_variance("var", x, axes, keepdims, correction), x.type());
}

Array stddev(Array x, const Axes& axes, bool keepdims, const Operand& correction) {
  const Array variance = wide_variance("stddev", x, axes, keepdims, correction);
  // The root is infinitely steep at zero, where equal values have a gradient of zero.
  return cast(sqrt(gradient_only_where(not_equal(variance, 0), variance)), x.type());
}

Array logsumexp(Array x, const Axes& axes, bool keepdims) {
  const Shape shape = reduced_shape("logsumexp", x, axes, keepdims);
  const auto [top, shifted, terms, total] = shifted_exponentials(widen_float("logsumexp", x), axes);
  return cast(reshape(where(isinf(top), top, top + log(total)), shape), x.type());
}

Array allclose(Array a, Array b, const Operand& rtol, const Operand& atol, bool equal_nan) {
  const Array close = isclose(a, b, rtol, atol, equal_nan);
  return all(close, every_axis(close));
}

Array array_equal(Array a, Array b) {
  expect_same_type("array_equal", a, b);
  GraphBuilder& builder = a.builder();
  Array same_shape = builder.literal(Type::boolean, a.rank() == b.rank() ? 1 : 0);
  if (a.rank() != b.rank()) return same_shape;
  for (const int k : every_axis(a)) {
    const IndexExpr common = codegen::min(a.extent(k), b.extent(k));
    same_shape = same_shape & equal(builder.index({}, a.extent(k) - b.extent(k)), 0);
    a = narrow(a, k, 0, common);
    b = narrow(b, k, 0, common);
  }
  return same_shape & all(equal(a, b), every_axis(a));
}

}  // namespace sinter::ops
