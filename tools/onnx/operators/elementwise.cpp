#include <cfloat>
#include <cmath>

#include "sinter/tools/onnx/operators/table.h"
#include "sinter/tools/onnx/tensors.h"

namespace sinter::onnx {
namespace {

template <Array (*function)(Array)>
Results unary(Call& call) {
  return function(call.input(0));
}

template <Array (*function)(const Operand&, const Operand&)>
Results binary(Call& call) {
  const Arrays operands = call.broadcast_inputs(2);
  return function(operands[0], operands[1]);
}

template <Array (*function)(const Operand&, const Operand&)>
Results variadic(Call& call) {
  Array result;
  for (const Array input : call.broadcast_inputs(call.input_count()))
    result = result ? function(result, input) : input;
  return result;
}

Results activate(Call& call, std::string_view name) {
  return activation(name, call.input(0),
                    [&](const char* parameter, float fallback) { return call.real(parameter, fallback); });
}

/// Applies a formula of several steps, rounding a half only at the end.
template <class Formula>
Array widened(Array x, const Formula& formula) {
  return cast(formula(widen(x)), x.type());
}

Array exponential_unit(Array x, double alpha) { return where(less(x, 0), alpha * expm1(x), x); }

Array integer_power(Array x, Array exponent) {
  // In 64 bits, since the exponent may not fit the type of the base.
  const Array whole = cast(pow(cast(x, Type::i64), cast(exponent, Type::i64)), x.type());
  if (!is_float(exponent.type())) return whole;
  // A floating power may fall just short of a whole result, which the cast would then lose.
  const Array real = pow(cast(x, Type::f64), cast(exponent, Type::f64));
  return where(equal(exponent, floor(exponent)), whole, cast(real, x.type()));
}

Array real_power(Array x, Array exponent) {
  const Type type = size_of(exponent.type()) == 8 ? Type::f64 : widen(x).type();
  const Array base = cast(x, type);
  if (is_float(exponent.type())) return cast(pow(base, cast(exponent, type)), x.type());
  // A large exponent may lose its last bit as a float, and that decides the sign.
  const Array size = pow(abs(base), cast(exponent, type));
  return cast(where(equal(exponent & 1, 0), size, copysign(size, base)), x.type());
}

Results power(Call& call) {
  const Arrays operands = call.broadcast_inputs(2);
  const Array x = operands[0];
  const Array exponent = operands[1];
  // Exporters spell squares and cubes this way, of sizes too.
  if (exponent.rank() <= x.rank() && product(exponent.shape()) == 1 && call.known().constant(exponent)) {
    const double count = call.real(1);
    if (count == std::floor(count) && count >= 1 && count <= (is_float(x.type()) ? 3 : 0x1p31)) {
      return pow(x, static_cast<std::int64_t>(count));
    }
  }
  return is_float(x.type()) ? real_power(x, exponent) : integer_power(x, exponent);
}

Results select(Call& call) {
  const Arrays operands = call.broadcast_inputs(3);
  return where(operands[0], operands[1], operands[2]);
}

Results clip_between(Call& call) {
  Array x = call.input(0);
  if (call.opset() < 11) return minimum(maximum(x, call.real("min", -FLT_MAX)), call.real("max", FLT_MAX));
  if (call.has(1)) x = maximum(x, scalar_of(call.input(1)));
  return call.has(2) ? minimum(x, scalar_of(call.input(2))) : x;
}

Array convert_to(Call& call, Type type) {
  // These matter only for 8-bit floats.
  if (call.opset() >= 19) call.flag("saturate");
  if (call.opset() >= 24) call.find<std::string>("round_mode");
  const Array x = call.value(0).is_nibbles ? call.value(0).tensor : call.input(0);
  const Array y = cast(x, type);
  if (is_half(type) && x.type() != type) call.workspace().roundings.insert(y.id());
  return y;
}

Results dropout(Call& call) {
  if (call.opset() < 12) {
    call.find<double>("ratio");
  } else {
    call.find<std::int64_t>("seed");
    const bool has_ratio = static_cast<bool>(call.optional(1));
    check(!call.has(2) || call.real(2) == 0 || (has_ratio && call.real(1) == 0),
          "training mode is random, and not supported");
  }
  const Array x = call.input(0);
  return {x, ones(call.builder(), call.opset() < 10 ? x.type() : Type::boolean, x.shape())};
}

Results shrink(Call& call) {
  const Type type = call.input(0).type();
  const Array x = is_float(type) ? widen(call.input(0)) : cast(call.input(0), Type::f64);
  const double bias = call.real("bias", 0);
  const double limit = call.real("lambd", 0.5);
  return cast(where(less(x, -limit), x + bias, where(greater(x, limit), x - bias, 0)), type);
}

Results is_infinite(Call& call) {
  const Array x = call.input(0);
  const bool negatives = call.flag("detect_negative", true);
  const bool positives = call.flag("detect_positive", true);
  return isinf(x) & where(less(x, 0), call.builder().literal(Type::boolean, negatives ? 1 : 0),
                          call.builder().literal(Type::boolean, positives ? 1 : 0));
}

}  // namespace

Array activation(std::string_view name, Array x, const std::function<double(const char*, float)>& parameter) {
  if (name == "Relu") return relu(x);
  if (name == "Tanh") return tanh(x);
  if (name == "Sigmoid") return sigmoid(x);
  if (name == "Softplus") return softplus(x);
  if (name == "Softsign") return widened(x, [](Array wide) { return wide / (1 + abs(wide)); });
  if (name == "LeakyRelu") return leaky_relu(x, parameter("alpha", 0.01F));
  if (name == "ThresholdedRelu") return where(greater(x, parameter("alpha", 1)), x, 0);
  if (name == "Elu") {
    return widened(x, [&](Array wide) { return exponential_unit(wide, parameter("alpha", 1)); });
  }
  if (name != "HardSigmoid") return {};
  const double alpha = parameter("alpha", 0.2F);
  return widened(x, [&](Array wide) { return clip(alpha * wide + parameter("beta", 0.5F), 0, 1); });
}

Operators elementwise_operators() {
  return {
      {"Abs", 1, unary<abs>},
      {"Acos", 7, unary<acos>},
      {"Acosh", 9, unary<acosh>},
      {"Asin", 7, unary<asin>},
      {"Asinh", 9, unary<asinh>},
      {"Atan", 7, unary<atan>},
      {"Atanh", 9, unary<atanh>},
      {"BitwiseNot", 18, unary<bitwise_invert>},
      {"Ceil", 1, unary<ceil>},
      {"Cos", 7, unary<cos>},
      {"Cosh", 9, unary<cosh>},
      {"Erf", 9, unary<erf>},
      {"Exp", 1, unary<exp>},
      {"Floor", 1, unary<floor>},
      {"IsNaN", 9, unary<isnan>},
      {"Log", 1, unary<log>},
      {"Neg", 1, unary<negative>},
      {"Not", 1, unary<logical_not>},
      {"Reciprocal", 1, unary<reciprocal>},
      {"Relu", 1, unary<relu>},
      {"Round", 11, unary<round>},
      {"Sigmoid", 1, unary<sigmoid>},
      {"Sign", 9, unary<sign>},
      {"Sin", 7, unary<sin>},
      {"Sinh", 9, unary<sinh>},
      {"Softplus", 1, unary<softplus>},
      {"Sqrt", 1, unary<sqrt>},
      {"Tan", 7, unary<tan>},
      {"Tanh", 1, unary<tanh>},

      // Before opset 7 these broadcast only by an attribute, which is refused as unknown.
      {"Add", 1, binary<add>},
      {"And", 1, binary<logical_and>},
      {"BitwiseAnd", 18, binary<bitwise_and>},
      {"BitwiseOr", 18, binary<bitwise_or>},
      {"BitwiseXor", 18, binary<bitwise_xor>},
      {"Div", 1, binary<divide>},
      {"Equal", 1, binary<equal>},
      {"Greater", 1, binary<greater>},
      {"GreaterOrEqual", 12, binary<greater_equal>},
      {"Less", 1, binary<less>},
      {"LessOrEqual", 12, binary<less_equal>},
      {"Mul", 1, binary<multiply>},
      {"Or", 1, binary<logical_or>},
      {"Sub", 1, binary<subtract>},
      {"Xor", 1, binary<logical_xor>},
      {"Pow", 1, power},
      {"Mod", 10,
       [](Call& call) { return call.flag("fmod") ? binary<fmod>(call) : binary<remainder>(call); }},
      {"BitShift", 11,
       [](Call& call) {
         call.required<std::string>("direction");
         const bool left = call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
         return left ? binary<bitwise_left_shift>(call) : binary<bitwise_right_shift>(call);
       }},

      {"Max", 1, variadic<maximum>},
      {"Min", 1, variadic<minimum>},
      {"Sum", 1, variadic<add>},
      {"Mean", 1, [](Call& call) -> Results { return variadic<add>(call)[0].tensor / call.input_count(); }},
      {"Where", 9, select},
      {"Clip", 6, clip_between},
      {"IsInf", 10, is_infinite},
      {"Shrink", 9, shrink},

      {"Identity", 1, [](Call& call) -> Results { return call.value(0); }},
      {"Dropout", 7, dropout},
      {"Cast", 6,
       [](Call& call) -> Results {
         return convert_to(call, element_type(call.required<std::int64_t>("to")));
       }},
      {"CastLike", 15, [](Call& call) -> Results { return convert_to(call, call.input(1).type()); }},
      {"BitCast", 26,
       [](Call& call) -> Results {
         const Array x = call.input(0);
         return bit_cast(x.type() == Type::boolean ? cast(x, Type::u8) : x,
                         element_type(call.required<std::int64_t>("to")));
       }},

      {"Elu", 1, [](Call& call) { return activate(call, "Elu"); }},
      {"HardSigmoid", 1, [](Call& call) { return activate(call, "HardSigmoid"); }},
      {"LeakyRelu", 1, [](Call& call) { return activate(call, "LeakyRelu"); }},
      {"Softsign", 1, [](Call& call) { return activate(call, "Softsign"); }},
      {"ThresholdedRelu", 10, [](Call& call) { return activate(call, "ThresholdedRelu"); }},
      {"Celu", 12,
       [](Call& call) -> Results {
         const double alpha = call.real("alpha", 1);
         return widened(call.input(0),
                        [&](Array x) { return relu(x) + minimum(alpha * expm1(x / alpha), 0); });
       }},
      {"Selu", 6,
       [](Call& call) -> Results {
         return widened(call.input(0), [&](Array x) {
           return call.real("gamma", 1.05070102F) * exponential_unit(x, call.real("alpha", 1.67326319F));
         });
       }},
      {"PRelu", 7,
       [](Call& call) -> Results {
         const Array x = call.input(0);
         return where(less(x, 0), x * call.stretched(1, x.shape()), x);
       }},
      {"Gelu", 20,
       [](Call& call) {
         return call.choice("approximate", {"none", "tanh"}) == "tanh" ? unary<gelu_tanh>(call)
                                                                       : unary<gelu>(call);
       }},
      {"HardSwish", 14,
       [](Call& call) -> Results {
         return widened(call.input(0), [](Array x) { return x * clip(x * (1.0 / 6) + 0.5, 0, 1); });
       }},
      {"Mish", 18,
       [](Call& call) -> Results {
         return widened(call.input(0), [](Array x) { return x * tanh(softplus(x)); });
       }},
      {"Swish", 24,
       [](Call& call) -> Results {
         return widened(call.input(0), [&](Array x) { return x * sigmoid(call.real("alpha", 1) * x); });
       }},
  };
}

}  // namespace sinter::onnx
