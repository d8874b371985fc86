#include "sinter/codegen/gradient/slopes.h"

#include <utility>

#include "sinter/codegen/gradient/gradient.h"
#include "sinter/codegen/graph/formula.h"

namespace sinter::codegen {
namespace {

using namespace formula;

Array with_backward(Array value, const Arrays& inputs, std::function<Arrays(Array)> backward) {
  const Array result = alias(value);
  result.builder().set_gradient(result, {inputs, std::move(backward), true});
  return result;
}

}  // namespace

Array with_slope(Array value, Array x, std::function<Array()> slope) {
  return with_slopes(value, {x}, [slope = std::move(slope)] { return Arrays{slope()}; });
}

Array with_slopes(Array value, const Arrays& inputs, std::function<Arrays()> slopes) {
  return with_backward(value, inputs, [slopes = std::move(slopes)](Array g) {
    Arrays parts = slopes();
    for (Array& part : parts) part = g * part;
    return parts;
  });
}

Array with_gradient_of(Array value, Array model) {
  return with_backward(value, {model}, [](Array g) { return Arrays{g}; });
}

Array gradient_only_where(Array condition, Array x) {
  return with_backward(x, {x}, [condition](Array g) { return Arrays{where(condition, g, 0)}; });
}

Array confine(Array x, double limit) {
  const Array capped = where(less(limit, x), limit, x);
  return where(less(capped, -limit), -limit, capped);
}

Logistic logistic(Array x) {
  const Array small = call(Op::exp, {-call(Op::abs, {x})});
  const Array upper = 1 / (1 + small);
  const Array lower = small * upper;
  const Array slope =
      with_slope(lower * upper, x, [x] { return -logistic(x).slope * call(Op::tanh, {x * 0.5}); });
  return {with_slope(where(less(x, 0), lower, upper), x, [slope] { return slope; }), slope};
}

Array gaussian(Array x, double rate) {
  const Array near = confine(x, kGaussianReach);
  const Array exponent = near * -rate * near;
  const Array rounded_away = call(Op::fma, {near * -rate, near, -exponent});
  const Array rough = call(Op::exp, {exponent});
  return with_slope(call(Op::fma, {rough, rounded_away, rough}), x,
                    [=] { return near * (-2 * rate) * gaussian(x, rate); });
}

}  // namespace sinter::codegen
