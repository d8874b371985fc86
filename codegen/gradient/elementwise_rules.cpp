// The rules are written so that they, and their own derivatives, neither cancel nor overflow on the way to a
// result that fits.

#include <cmath>
#include <limits>
#include <numbers>

#include "sinter/codegen/gradient/rules.h"
#include "sinter/codegen/gradient/slopes.h"

namespace sinter::codegen {
namespace {

using namespace formula;
using std::numbers::inv_sqrtpi;
using std::numbers::ln2;
using std::numbers::log10e;
using std::numbers::log2e;
using D = const Backward&;

Array unchanged(D d) { return d.g; }
Array flat(D /*unused*/) { return {}; }

Array magnitude(Array x) { return call(Op::abs, {x}); }
Array one_minus_square(Array x) { return call(Op::fma, {-x, x, 1}); }

Array is_normal(Array x) {
  const double least =
      x.type() == Type::f32 ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  return call(Op::less_equal, {least, magnitude(x)}) & less(magnitude(x), HUGE_VAL);
}

/// Of minimum and maximum. A tie gives each side half.
Array extreme(D d) {
  const bool wants_less = d.first() == (d.node.node().op == Op::minimum);
  const Array loses = wants_less ? less(d.b, d.a) : less(d.a, d.b);
  return where(loses, 0, where(equal(d.a, d.b), d.g * 0.5, d.g));
}

/// `coefficient * base^exponent`. The derivatives of a power by its base are all of this form.
struct Monomial {
  Array base;
  Array exponent;
  Array coefficient;
  Array value;

  [[nodiscard]] Monomial derivative() const {
    const Array factor = coefficient * exponent;
    // The power would magnify the rounding of `exponent - 1`, so it serves only where dividing cannot.
    const Array lowered = where(is_normal(value), value / base * exponent,
                                coefficient * (exponent * call(Op::pow, {base, exponent - 1})));
    return {base, exponent - 1, factor, where(equal(factor, 0), 0, lowered)};
  }

  /// The logarithm of the base, but zero where that is infinite and the power is flat.
  [[nodiscard]] Array logarithm() const {
    const Array is_flat = where(less(exponent, 0), equal(base, HUGE_VAL), equal(base, 0));
    return call(Op::log, {where(is_flat, 1, base)});
  }
};

Array power(D d) {
  const Monomial y{d.a, d.b, literal(d.a, 1), d.y};
  const auto mixed = [y] {
    const Monomial slope = y.derivative();
    const Array lowered =
        where(is_normal(y.value), y.value / y.base, call(Op::pow, {y.base, slope.exponent}));
    return lowered * (1 + y.exponent * slope.logarithm());
  };
  if (d.first()) {
    const Monomial slope = y.derivative();
    return d.g *
           with_slopes(slope.value, {d.a, d.b}, [=] { return Arrays{slope.derivative().value, mixed()}; });
  }
  const Array slope = d.y * y.logarithm();
  return d.g * with_slopes(slope, {d.a, d.b}, [=] { return Arrays{mixed(), slope * y.logarithm()}; });
}

/// Divides by the distance of a point from the origin. At the origin and at infinity it gives zero.
Array per_distance(Array x, Array distance) {
  return where(equal(distance, 0) | equal(distance, HUGE_VAL), 0, x / distance);
}

Array hypotenuse(D d) {
  const Array own = d.first() ? d.a : d.b;
  const Array other = d.first() ? d.b : d.a;
  const Array slope = where(equal(magnitude(own), HUGE_VAL), call(Op::sign, {own}), per_distance(own, d.y));
  return d.g * with_slopes(slope, {own, other}, [own, other, y = d.y] {
           const Array sine = per_distance(other, y);
           const Array turn = per_distance(sine, y);
           return Arrays{sine * turn, -per_distance(own, y) * turn};
         });
}

Array angle(D d) {
  const auto per_square = [distance = call(Op::hypot, {d.a, d.b})](Array x) {
    return per_distance(per_distance(x, distance), distance);
  };
  const Array by_a = per_square(d.b);
  const Array by_b = per_square(-d.a);
  return d.g * with_slopes(d.first() ? by_a : by_b, {d.a, d.b}, [=, a = d.a, b = d.b, first = d.first()] {
           const Array pure = by_a * by_b * 2;
           const Array mixed = per_square(a - b) * per_square(a + b);
           return first ? Arrays{pure, mixed} : Arrays{mixed, -pure};
         });
}

Array arctangent(D d) {
  // From here on the 1 is lost beside the square, which may overflow.
  const Array is_large = less(0x1p27, magnitude(d.a));
  return d.g / where(is_large, d.a, 1) / where(is_large, d.a, 1 + d.a * d.a);
}

constexpr RuleRow kRules[] = {
    {Op::cast, unchanged},
    {Op::where, unchanged},  // The reverse pass notes which elements each branch gets.
    {Op::stop_gradient, flat},

    {Op::add, unchanged},
    {Op::subtract, [](D d) { return d.first() ? d.g : -d.g; }},
    {Op::multiply, [](D d) { return d.g * (d.first() ? d.b : d.a); }},
    {Op::divide, [](D d) { return d.first() ? d.g / d.b : -d.g * (d.y / d.b); }},
    {Op::modulo, [](D d) { return d.first() ? d.g : d.g * call(Op::round, {(d.y - d.a) / d.b}); }},
    {Op::floor_divide, flat},
    {Op::remainder, [](D d) { return d.first() ? d.g : -d.g * call(Op::floor_divide, {d.a, d.b}); }},
    {Op::fma, [](D d) { return d.operand == 2 ? d.g : d.g * (d.first() ? d.b : d.a); }},
    {Op::negative, [](D d) { return -d.g; }},
    {Op::abs, [](D d) { return d.g * call(Op::sign, {d.a}); }},
    {Op::sign, flat},
    {Op::minimum, extreme},
    {Op::maximum, extreme},
    {Op::copysign,
     [](D d) { return d.first() ? d.g * call(Op::sign, {d.a}) * call(Op::sign, {d.y}) : Array(); }},
    {Op::floor, flat},
    {Op::ceil, flat},
    {Op::trunc, flat},
    {Op::round, flat},

    {Op::sqrt, [](D d) { return d.g * 0.5 / d.y; }},
    {Op::rsqrt, [](D d) { return d.g * -0.5 * d.y / d.a; }},
    {Op::exp, [](D d) { return d.g * d.y; }},
    {Op::exp2, [](D d) { return d.g * (d.y * ln2); }},
    {Op::expm1, [](D d) { return d.g * call(Op::exp, {d.a}); }},
    {Op::log, [](D d) { return d.g / d.a; }},
    {Op::log2, [](D d) { return d.g * log2e / d.a; }},
    {Op::log10, [](D d) { return d.g * log10e / d.a; }},
    {Op::log1p, [](D d) { return d.g / (d.a + 1); }},
    {Op::pow, power},
    {Op::hypot, hypotenuse},

    {Op::sin, [](D d) { return d.g * call(Op::cos, {d.a}); }},
    {Op::cos, [](D d) { return -d.g * call(Op::sin, {d.a}); }},
    {Op::tan, [](D d) { return d.g * (1 + d.y * d.y); }},
    {Op::asin, [](D d) { return d.g * call(Op::rsqrt, {one_minus_square(d.a)}); }},
    {Op::acos, [](D d) { return -d.g * call(Op::rsqrt, {one_minus_square(d.a)}); }},
    {Op::atan, arctangent},
    {Op::atan2, angle},
    {Op::sinh, [](D d) { return d.g * call(Op::cosh, {d.a}); }},
    {Op::cosh, [](D d) { return d.g * call(Op::sinh, {d.a}); }},
    {Op::tanh, [](D d) { return d.g * (4 * logistic(2 * d.a).slope); }},
    {Op::asinh, [](D d) { return d.g / call(Op::hypot, {d.a, 1}); }},
    {Op::acosh, [](D d) { return d.g * call(Op::rsqrt, {d.a - 1}) * call(Op::rsqrt, {d.a + 1}); }},
    {Op::atanh, [](D d) { return d.g / one_minus_square(d.a); }},
    {Op::erf, [](D d) { return d.g * (2 * inv_sqrtpi * gaussian(d.a, 1)); }},
    {Op::sigmoid, [](D d) { return d.g * logistic(d.a).slope; }},
};

}  // namespace

std::span<const RuleRow> elementwise_rules() { return kRules; }

}  // namespace sinter::codegen
