#include <numbers>

#include "sinter/codegen/gradient/rules.h"

namespace sinter::codegen {
namespace {

using namespace formula;
using std::numbers::inv_sqrtpi;
using std::numbers::ln10;
using std::numbers::ln2;
using D = const Backward&;

Array flat(D /*unused*/) { return {}; }

Array remainder_derivative(D d) { return d.first() ? d.g : d.g * call(Op::round, {(d.y - d.a) / d.b}); }

/// A tie gives each side half.
Array extreme_derivative(D d) {
  return where(equal(d.y, d.first() ? d.a : d.b), where(equal(d.a, d.b), d.g * 0.5, d.g), 0);
}

/// The guards are for 0^0 and 0^b, where the formulas give 0 times infinity.
Array power_derivative(D d) {
  if (d.first()) return where(equal(d.b, 0), 0, d.g * (d.b * call(Op::pow, {d.a, d.b - 1})));
  return where(equal(d.a, 0), 0, d.g * (d.y * call(Op::log, {d.a})));
}

constexpr RuleRow kRules[] = {
    {Op::cast, [](D d) { return d.g; }},
    // The gradient pass notes which elements each branch gets.
    {Op::where, [](D d) { return d.g; }},
    {Op::stop_gradient, flat},
    {Op::add, [](D d) { return d.g; }},
    {Op::subtract, [](D d) { return d.first() ? d.g : -d.g; }},
    {Op::multiply, [](D d) { return d.g * (d.first() ? d.b : d.a); }},
    {Op::divide, [](D d) { return d.first() ? d.g / d.b : -(d.g / d.b) * d.y; }},
    {Op::modulo, remainder_derivative},
    {Op::floor_divide, flat},
    {Op::remainder, remainder_derivative},
    {Op::fma, [](D d) { return d.operand == 2 ? d.g : d.g * (d.first() ? d.b : d.a); }},
    {Op::negative, [](D d) { return -d.g; }},
    {Op::abs, [](D d) { return d.g * call(Op::sign, {d.a}); }},
    {Op::sign, flat},
    {Op::minimum, extreme_derivative},
    {Op::maximum, extreme_derivative},
    {Op::copysign,
     [](D d) { return d.first() ? d.g * call(Op::sign, {d.a}) * call(Op::sign, {d.y}) : Array(); }},
    {Op::floor, flat},
    {Op::ceil, flat},
    {Op::trunc, flat},
    {Op::round, flat},
    {Op::sqrt, [](D d) { return d.g * 0.5 / d.y; }},
    {Op::rsqrt, [](D d) { return d.g * (-0.5 * d.y * d.y * d.y); }},
    {Op::exp, [](D d) { return d.g * d.y; }},
    {Op::exp2, [](D d) { return d.g * (d.y * ln2); }},
    {Op::expm1, [](D d) { return d.g * call(Op::exp, {d.a}); }},
    {Op::log, [](D d) { return d.g / d.a; }},
    {Op::log2, [](D d) { return d.g / (d.a * ln2); }},
    {Op::log10, [](D d) { return d.g / (d.a * ln10); }},
    {Op::log1p, [](D d) { return d.g / (d.a + 1); }},
    {Op::pow, power_derivative},
    {Op::hypot, [](D d) { return where(equal(d.y, 0), 0, d.g * ((d.first() ? d.a : d.b) / d.y)); }},
    {Op::sin, [](D d) { return d.g * call(Op::cos, {d.a}); }},
    {Op::cos, [](D d) { return -d.g * call(Op::sin, {d.a}); }},
    {Op::tan, [](D d) { return d.g * (1 + d.y * d.y); }},
    {Op::asin, [](D d) { return d.g * call(Op::rsqrt, {(1 - d.a) * (1 + d.a)}); }},
    {Op::acos, [](D d) { return -d.g * call(Op::rsqrt, {(1 - d.a) * (1 + d.a)}); }},
    {Op::atan, [](D d) { return d.g / (1 + d.a * d.a); }},
    {Op::atan2, [](D d) { return d.g * (d.first() ? d.b : -d.a) / (d.a * d.a + d.b * d.b); }},
    {Op::sinh, [](D d) { return d.g * call(Op::cosh, {d.a}); }},
    {Op::cosh, [](D d) { return d.g * call(Op::sinh, {d.a}); }},
    {Op::tanh, [](D d) { return d.g * (1 - d.y * d.y); }},
    {Op::asinh, [](D d) { return d.g / call(Op::hypot, {d.a, 1}); }},
    {Op::acosh, [](D d) { return d.g * call(Op::rsqrt, {(d.a - 1) * (d.a + 1)}); }},
    {Op::atanh, [](D d) { return d.g / ((1 - d.a) * (1 + d.a)); }},
    {Op::erf, [](D d) { return d.g * (2 * inv_sqrtpi * call(Op::exp, {-(d.a * d.a)})); }},
    {Op::sigmoid, [](D d) { return d.g * (d.y * (1 - d.y)); }},
};

}  // namespace

std::span<const RuleRow> elementwise_rules() { return kRules; }

}  // namespace sinter::codegen
