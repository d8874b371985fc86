#include "sinter/dsl/typed/value.h"

#include <fmt/core.h>

#include "sinter/dsl/ops/creation.h"

namespace sinter {

using codegen::IndexExpr;
using detail::Trace;

Index::Index(IndexExpr expr, bool is_unsigned)
    : expr_(std::move(expr)),
      serial_(expr_.constant() ? 0 : Trace::current().serial()),
      is_unsigned_(is_unsigned) {}

const IndexExpr& Index::bits() const {
  if (serial_ != 0) Trace::check_serial(serial_);
  return expr_;
}

IndexExpr Index::expr() const {
  const IndexExpr& expr = bits();
  if (is_unsigned_) {
    codegen::ShapeCheck(Trace::current().builder(), "Index", {})
        .at_most(0, expr, "an unsigned argument does not fit i64, where it would be {}", {expr});
  }
  return expr;
}

i64 Index::value() const {
  if (const auto known = bits().constant()) return *known;
  throw Error(
      "an Index is known only at run time, so it cannot meet a captured Tensor or View; wrap that in "
      "constant");
}

Number::Number(double value) : Number(ops::as_array(Trace::current().builder(), value, Type::f64)) {}
Number::Number(const Index& index)
    : Number(ops::as_array(Trace::current().builder(), index.expr(), Type::f64)) {}

namespace detail {
namespace {

IndexExpr divisor(const Index& index) {
  IndexExpr expr = index.expr();
  if (!expr.constant()) {
    codegen::ShapeCheck(Trace::current().builder(), "Index", {})
        .at_most(1, expr, "the divisor {} is not positive", {expr});
  } else if (expr.offset() <= 0) {
    throw Error(fmt::format("Index: the divisor {} is not positive", expr.offset()));
  }
  return expr;
}

}  // namespace

Array fill_like(Array model, const ops::Operand& scalar) { return ops::full_like(model, scalar); }

Index add(const Index& a, const Index& b) { return Index(a.expr() + b.expr()); }
Index subtract(const Index& a, const Index& b) { return Index(a.expr() - b.expr()); }
Index multiply(const Index& a, const Index& b) { return Index(a.expr() * b.expr()); }
Index floor_divide(const Index& a, const Index& b) { return Index(floor_div(a.expr(), divisor(b))); }
Index remainder(const Index& a, const Index& b) { return Index(floor_mod(a.expr(), divisor(b))); }
Index minimum(const Index& a, const Index& b) { return Index(codegen::min(a.expr(), b.expr())); }
Index maximum(const Index& a, const Index& b) { return Index(codegen::max(a.expr(), b.expr())); }

Index divide(const Index& a, const Index& b) {
  const IndexExpr dividend = a.expr();
  if (!dividend.constant() && Trace::current().builder().facts().nonnegative(dividend)) {
    return floor_divide(a, b);
  }
  return Index(floor_div(codegen::max(dividend, 0), divisor(b)) -
               floor_div(codegen::max(-dividend, 0), divisor(b)));
}

Index fmod(const Index& a, const Index& b) { return subtract(a, multiply(divide(a, b), b)); }

}  // namespace detail
}  // namespace sinter
