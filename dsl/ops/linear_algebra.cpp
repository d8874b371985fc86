#include "sinter/dsl/ops/linear_algebra.h"

#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/support.h"
#include "sinter/dsl/ops/views.h"

namespace sinter::ops {

Array widen_factor(Array x) { return widen(cast(x, product_type(x.type()))); }

void expect_factors(std::string_view operation, Array a, Array b) {
  for (const Array x : {a, b}) expect_type(operation, x, Types::numeric);
  if (size_of(a.type()) != 1 || size_of(b.type()) != 1) expect_same_type(operation, a, b);
}

Array add_bias(std::string_view operation, Array sums, Array bias, Type type) {
  if (!bias) return cast(sums, type);
  const Array wide = widen(as_array(sums.builder(), bias, type, operation));
  ShapeCheck check(operation, {bias, sums});
  rules::broadcast_to(check, bias.shape(), sums.shape());
  return cast(sums + wide, type);
}

Array sum_of_products(Array a, Array b, const Axes& axes, std::string_view operation) {
  expect_factors(operation, a, b);
  ShapeCheck check(operation, {a, b});
  rules::broadcast(check, a.shape(), b.shape());
  return reduce(Op::sum, widen_factor(a) * widen_factor(b), axes, false);
}

Array matmul(Array a, Array b) {
  expect_factors("matmul", a, b);
  ShapeCheck check("matmul", {a, b});
  const Shape shape = rules::matmul(check, a.shape(), b.shape());
  const Type type = product_type(a.type());
  if (b.rank() == 1) return cast(sum_of_products(a, b, {-1}, "matmul"), type);
  if (a.rank() == 1) return cast(sum_of_products(expand_dims(a, {-1}), b, {-2}, "matmul"), type);
  if (const int batch = rules::rank(shape) - 2; shape.size() == codegen::kMaxRank) {
    // The products need one more axis than the result has.
    for (Array* x : {&a, &b}) {
      Shape full = rules::part(shape, 0, batch);
      full.insert(full.end(), x->shape().end() - 2, x->shape().end());
      *x = regroup(stretch(*x, full), 0, 2, {shape[0] * shape[1]});
    }
  }
  return cast(reshape(sum_of_products(expand_dims(a, {-1}), expand_dims(b, {-3}), {-2}, "matmul"), shape),
              type);
}

Array linear(Array x, Array weight, Array bias) {
  expect_factors("linear", x, weight);
  ShapeCheck check("linear", {x, weight});
  rules::linear(check, x.shape(), weight.shape());
  return add_bias("linear", sum_of_products(expand_dims(x, {-2}), weight, {-1}, "linear"), bias,
                  product_type(x.type()));
}

Array vecdot(Array a, Array b, int axis) {
  // A negative axis means the same axis of both operands, whatever their ranks.
  if (axis >= 0) {
    axis = checked_axis("vecdot", a.rank() > b.rank() ? a : b, axis) - std::max(a.rank(), b.rank());
  }
  ShapeCheck("vecdot", {a, b}).same(a.extent(axis), b.extent(axis), "the contracted extents differ");
  return cast(sum_of_products(a, b, {axis}, "vecdot"), product_type(a.type()));
}

Array outer(Array a, Array b) {
  ShapeCheck("outer", {a, b}).that(a.rank() == 1 && b.rank() == 1, "expected two vectors");
  return cast(sum_of_products(expand_dims(a, {1}), b, {}, "outer"), product_type(a.type()));
}

}  // namespace sinter::ops
