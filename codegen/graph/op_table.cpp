#include "sinter/codegen/graph/op_table.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "sinter/codegen/graph/derivatives.h"

namespace sinter::codegen {
namespace {

using namespace formula;
using std::numbers::inv_sqrtpi;
using std::numbers::ln10;
using std::numbers::ln2;
using D = const Backward&;

template <class T>
T sign_of(T a) {
  return a > 0 ? 1 : a < 0 ? -1 : a == 0 ? 0 : a;
}

template <class T>
T floored_remainder(T b, T truncated) {
  return truncated != 0 && (truncated < 0) != (b < 0) ? truncated + b : truncated;
}

/// As Python has it, so that it agrees with the remainder: 1 // 0.1 is 9.
double floored_quotient(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  const double quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  if (quotient == 0) return std::copysign(0.0, a / b);
  return std::floor(quotient) + (quotient - std::floor(quotient) > 0.5 ? 1 : 0);
}

double logistic(double a, double /*unused*/) {
  const double small = std::exp(-std::abs(a));
  return (a < 0 ? small : 1) / (1 + small);
}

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

constexpr OpInfo kTable[] = {
    {.op = Op::input, .name = "input", .arity = 0, .fields = kType | kShape},
    {.op = Op::constant, .name = "constant", .arity = 0, .fields = kType | kShape},
    {.op = Op::literal, .name = "literal", .arity = 0, .fields = kType},
    {.op = Op::index, .name = "index", .arity = 0, .fields = kShape | kIndices},

    {.op = Op::reshape,
     .name = "reshape",
     .fields = kShape,
     .derivative = [](D d) { return reshape(d.g, d.input().shape()); }},
    {.op = Op::broadcast,
     .name = "broadcast",
     .fields = kShape,
     .derivative = [](D d) { return sum_to(d.g, d.input().shape()); }},
    {.op = Op::permute, .name = "permute", .fields = kAxes, .derivative = derivative::permute},
    {.op = Op::slice, .name = "slice", .fields = kShape | kIndices | kSteps, .derivative = derivative::slice},
    {.op = Op::window, .name = "window", .fields = kShape | kAxes | kSteps, .derivative = derivative::window},

    {.op = Op::pad, .name = "pad", .arity = 2, .fields = kShape | kIndices, .derivative = derivative::pad},
    {.op = Op::concatenate,
     .name = "concatenate",
     .arity = kVariadic,
     .fields = kAxes,
     .derivative = derivative::concatenate},
    {.op = Op::update,
     .name = "update",
     .arity = 2,
     .fields = kIndices | kSteps,
     .derivative = derivative::update},

    {.op = Op::sum, .name = "sum", .accepts = Types::numeric, .fields = kAxes, .derivative = derivative::sum},
    {.op = Op::prod,
     .name = "prod",
     .accepts = Types::numeric,
     .fields = kAxes,
     .derivative = derivative::prod},
    {.op = Op::min, .name = "min", .fields = kAxes, .derivative = derivative::extreme},
    {.op = Op::max, .name = "max", .fields = kAxes, .derivative = derivative::extreme},
    {.op = Op::argmin, .name = "argmin", .accepts = Types::numeric, .fields = kAxes},
    {.op = Op::argmax, .name = "argmax", .accepts = Types::numeric, .fields = kAxes},

    {.op = Op::gather,
     .name = "gather",
     .arity = 2,
     .fields = kAxes | kPadding,
     .derivative = derivative::gather},
    {.op = Op::scatter,
     .name = "scatter",
     .arity = 3,
     .fields = kAxes | kPadding,
     .derivative = derivative::scatter},
    {.op = Op::scatter_add,
     .name = "scatter_add",
     .arity = 3,
     .accepts = Types::numeric,
     .fields = kAxes | kPadding,
     .derivative = derivative::scatter},
    {.op = Op::scan, .name = "scan", .arity = kVariadic, .fields = kAxes, .derivative = derivative::scan},
    {.op = Op::argsort, .name = "argsort", .fields = kShape},

    {.op = Op::cast, .name = "cast", .fields = kType, .derivative = [](D d) { return d.g; }},
    {.op = Op::bit_cast, .name = "bit_cast", .accepts = Types::numeric, .fields = kType},
    // The gradient pass notes which elements each branch gets.
    {.op = Op::where, .name = "where", .arity = 3, .derivative = [](D d) { return d.g; }},
    {.op = Op::stop_gradient, .name = "stop_gradient", .derivative = flat},

    {.op = Op::add,
     .name = "add",
     .arity = 2,
     .accepts = Types::numeric,
     .real = [](double a, double b) { return a + b; },
     .integer = [](Wide a, Wide b) { return a + b; },
     .derivative = [](D d) { return d.g; }},
    {.op = Op::subtract,
     .name = "subtract",
     .arity = 2,
     .accepts = Types::numeric,
     .real = [](double a, double b) { return a - b; },
     .integer = [](Wide a, Wide b) { return a - b; },
     .derivative = [](D d) { return d.first() ? d.g : -d.g; }},
    {.op = Op::multiply,
     .name = "multiply",
     .arity = 2,
     .accepts = Types::numeric,
     .real = [](double a, double b) { return a * b; },
     .integer = [](Wide a, Wide b) { return Wide{static_cast<Bits>(a) * static_cast<Bits>(b)}; },
     .derivative = [](D d) { return d.g * (d.first() ? d.b : d.a); }},
    {.op = Op::divide,
     .name = "divide",
     .arity = 2,
     .accepts = Types::numeric,
     .real = [](double a, double b) { return a / b; },
     .integer = [](Wide a, Wide b) { return a / b; },
     .derivative = [](D d) { return d.first() ? d.g / d.b : -(d.g / d.b) * d.y; }},
    {.op = Op::modulo,
     .name = "modulo",
     .arity = 2,
     .accepts = Types::numeric,
     .real = [](double a, double b) { return std::fmod(a, b); },
     .integer = [](Wide a, Wide b) { return a % b; },
     .derivative = remainder_derivative},
    {.op = Op::floor_divide,
     .name = "floor_divide",
     .arity = 2,
     .accepts = Types::numeric,
     .max_ulp = 2,
     .real = floored_quotient,
     .integer = [](Wide a, Wide b) { return (a - floored_remainder(b, a % b)) / b; },
     .derivative = flat},
    {.op = Op::remainder,
     .name = "remainder",
     .arity = 2,
     .accepts = Types::numeric,
     .real = [](double a, double b) { return std::copysign(floored_remainder(b, std::fmod(a, b)), b); },
     .integer = [](Wide a, Wide b) { return floored_remainder(b, a % b); },
     .derivative = remainder_derivative},
    {.op = Op::fma,
     .name = "fma",
     .arity = 3,
     .accepts = Types::floating,
     .derivative = [](D d) { return d.operand == 2 ? d.g : d.g * (d.first() ? d.b : d.a); }},
    {.op = Op::negative,
     .name = "negative",
     .accepts = Types::numeric,
     .real = [](double a, double) { return -a; },
     .integer = [](Wide a, Wide) { return -a; },
     .derivative = [](D d) { return -d.g; }},
    {.op = Op::abs,
     .name = "abs",
     .accepts = Types::numeric,
     .real = [](double a, double) { return std::abs(a); },
     .integer = [](Wide a, Wide) -> Wide { return a < 0 ? -a : a; },
     .derivative = [](D d) { return d.g * call(Op::sign, {d.a}); }},
    {.op = Op::sign,
     .name = "sign",
     .accepts = Types::numeric,
     .real = [](double a, double) -> double { return sign_of(a); },
     .integer = [](Wide a, Wide) -> Wide { return sign_of(a); },
     .derivative = flat},
    {.op = Op::minimum,
     .name = "minimum",
     .arity = 2,
     .real = [](double a, double b) -> double { return a <= b || std::isnan(a) ? a : b; },
     .integer = [](Wide a, Wide b) { return std::min(a, b); },
     .derivative = extreme_derivative},
    {.op = Op::maximum,
     .name = "maximum",
     .arity = 2,
     .real = [](double a, double b) -> double { return a >= b || std::isnan(a) ? a : b; },
     .integer = [](Wide a, Wide b) { return std::max(a, b); },
     .derivative = extreme_derivative},
    {.op = Op::copysign,
     .name = "copysign",
     .arity = 2,
     .accepts = Types::floating,
     .real = [](double a, double b) { return std::copysign(a, b); },
     .derivative =
         [](D d) { return d.first() ? d.g * call(Op::sign, {d.a}) * call(Op::sign, {d.y}) : Array(); }},
    {.op = Op::nextafter, .name = "nextafter", .arity = 2, .accepts = Types::floating},

    {.op = Op::equal,
     .name = "equal",
     .arity = 2,
     .gives_bool = true,
     .real = [](double a, double b) -> double { return a == b; },
     .integer = [](Wide a, Wide b) -> Wide { return a == b; }},
    {.op = Op::not_equal,
     .name = "not_equal",
     .arity = 2,
     .gives_bool = true,
     .real = [](double a, double b) -> double { return a != b; },
     .integer = [](Wide a, Wide b) -> Wide { return a != b; }},
    {.op = Op::less,
     .name = "less",
     .arity = 2,
     .gives_bool = true,
     .real = [](double a, double b) -> double { return a < b; },
     .integer = [](Wide a, Wide b) -> Wide { return a < b; }},
    {.op = Op::less_equal,
     .name = "less_equal",
     .arity = 2,
     .gives_bool = true,
     .real = [](double a, double b) -> double { return a <= b; },
     .integer = [](Wide a, Wide b) -> Wide { return a <= b; }},

    {.op = Op::bitwise_and,
     .name = "bitwise_and",
     .arity = 2,
     .accepts = Types::bitwise,
     .integer = [](Wide a, Wide b) { return a & b; }},
    {.op = Op::bitwise_or,
     .name = "bitwise_or",
     .arity = 2,
     .accepts = Types::bitwise,
     .integer = [](Wide a, Wide b) { return a | b; }},
    {.op = Op::bitwise_xor,
     .name = "bitwise_xor",
     .arity = 2,
     .accepts = Types::bitwise,
     .integer = [](Wide a, Wide b) { return a ^ b; }},
    {.op = Op::bitwise_invert,
     .name = "bitwise_invert",
     .accepts = Types::bitwise,
     .integer = [](Wide a, Wide) { return ~a; }},
    {.op = Op::shift_left,
     .name = "shift_left",
     .arity = 2,
     .accepts = Types::integer,
     .integer = [](Wide a, Wide b) -> Wide { return b < 0 || b > 63 ? 0 : static_cast<Bits>(a) << b; }},
    {.op = Op::shift_right,
     .name = "shift_right",
     .arity = 2,
     .accepts = Types::integer,
     .integer = [](Wide a, Wide b) -> Wide { return a >> (b < 0 || b > 64 ? 64 : b); }},

    {.op = Op::floor,
     .name = "floor",
     .accepts = Types::floating,
     .real = [](double a, double) { return std::floor(a); },
     .derivative = flat},
    {.op = Op::ceil,
     .name = "ceil",
     .accepts = Types::floating,
     .real = [](double a, double) { return std::ceil(a); },
     .derivative = flat},
    {.op = Op::trunc,
     .name = "trunc",
     .accepts = Types::floating,
     .real = [](double a, double) { return std::trunc(a); },
     .derivative = flat},
    {.op = Op::round,
     .name = "round",
     .accepts = Types::floating,
     .real = [](double a, double) { return std::nearbyint(a); },
     .derivative = flat},

    {.op = Op::sqrt,
     .name = "sqrt",
     .accepts = Types::floating,
     .real = [](double a, double) { return std::sqrt(a); },
     .derivative = [](D d) { return d.g * 0.5 / d.y; }},
    {.op = Op::rsqrt,
     .name = "rsqrt",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return 1 / std::sqrt(a); },
     .derivative = [](D d) { return d.g * (-0.5 * d.y * d.y * d.y); }},
    {.op = Op::exp,
     .name = "exp",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::exp(a); },
     .derivative = [](D d) { return d.g * d.y; }},
    {.op = Op::exp2,
     .name = "exp2",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::exp2(a); },
     .derivative = [](D d) { return d.g * (d.y * ln2); }},
    {.op = Op::expm1,
     .name = "expm1",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::expm1(a); },
     .derivative = [](D d) { return d.g * call(Op::exp, {d.a}); }},
    {.op = Op::log,
     .name = "log",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::log(a); },
     .derivative = [](D d) { return d.g / d.a; }},
    {.op = Op::log2,
     .name = "log2",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::log2(a); },
     .derivative = [](D d) { return d.g / (d.a * ln2); }},
    {.op = Op::log10,
     .name = "log10",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::log10(a); },
     .derivative = [](D d) { return d.g / (d.a * ln10); }},
    {.op = Op::log1p,
     .name = "log1p",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::log1p(a); },
     .derivative = [](D d) { return d.g / (d.a + 1); }},
    {.op = Op::pow,
     .name = "pow",
     .arity = 2,
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double b) { return std::pow(a, b); },
     .derivative = power_derivative},
    {.op = Op::hypot,
     .name = "hypot",
     .arity = 2,
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double b) { return std::hypot(a, b); },
     .derivative = [](D d) { return where(equal(d.y, 0), 0, d.g * ((d.first() ? d.a : d.b) / d.y)); }},
    {.op = Op::sin,
     .name = "sin",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::sin(a); },
     .derivative = [](D d) { return d.g * call(Op::cos, {d.a}); }},
    {.op = Op::cos,
     .name = "cos",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::cos(a); },
     .derivative = [](D d) { return -d.g * call(Op::sin, {d.a}); }},
    {.op = Op::tan,
     .name = "tan",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::tan(a); },
     .derivative = [](D d) { return d.g * (1 + d.y * d.y); }},
    {.op = Op::asin,
     .name = "asin",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::asin(a); },
     .derivative = [](D d) { return d.g * call(Op::rsqrt, {(1 - d.a) * (1 + d.a)}); }},
    {.op = Op::acos,
     .name = "acos",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::acos(a); },
     .derivative = [](D d) { return -d.g * call(Op::rsqrt, {(1 - d.a) * (1 + d.a)}); }},
    {.op = Op::atan,
     .name = "atan",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::atan(a); },
     .derivative = [](D d) { return d.g / (1 + d.a * d.a); }},
    {.op = Op::atan2,
     .name = "atan2",
     .arity = 2,
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double b) { return std::atan2(a, b); },
     .derivative = [](D d) { return d.g * (d.first() ? d.b : -d.a) / (d.a * d.a + d.b * d.b); }},
    {.op = Op::sinh,
     .name = "sinh",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::sinh(a); },
     .derivative = [](D d) { return d.g * call(Op::cosh, {d.a}); }},
    {.op = Op::cosh,
     .name = "cosh",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::cosh(a); },
     .derivative = [](D d) { return d.g * call(Op::sinh, {d.a}); }},
    {.op = Op::tanh,
     .name = "tanh",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::tanh(a); },
     .derivative = [](D d) { return d.g * (1 - d.y * d.y); }},
    {.op = Op::asinh,
     .name = "asinh",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::asinh(a); },
     .derivative = [](D d) { return d.g / call(Op::hypot, {d.a, 1}); }},
    {.op = Op::acosh,
     .name = "acosh",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::acosh(a); },
     .derivative = [](D d) { return d.g * call(Op::rsqrt, {(d.a - 1) * (d.a + 1)}); }},
    {.op = Op::atanh,
     .name = "atanh",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::atanh(a); },
     .derivative = [](D d) { return d.g / ((1 - d.a) * (1 + d.a)); }},
    {.op = Op::erf,
     .name = "erf",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = [](double a, double) { return std::erf(a); },
     .derivative = [](D d) { return d.g * (2 * inv_sqrtpi * call(Op::exp, {-(d.a * d.a)})); }},
    {.op = Op::sigmoid,
     .name = "sigmoid",
     .accepts = Types::floating,
     .max_ulp = 4,
     .real = logistic,
     .derivative = [](D d) { return d.g * (d.y * (1 - d.y)); }},
};

static_assert(
    [] {
      int next = 0;
      return std::ranges::all_of(kTable,
                                 [&](const OpInfo& row) { return static_cast<int>(row.op) == next++; });
    }(),
    "the rows must follow the order of Op");

Bits next_after(Type type, Bits from, Bits toward) {
  const double a = to_real(type, from);
  const double b = to_real(type, toward);
  if (std::isnan(a)) return from;
  if (std::isnan(b) || a == b) return toward;
  if (a == 0) return from_real(type, std::copysign(0.0, b)) + 1;
  return (a < b) == (a > 0) ? from + 1 : from - 1;
}

Bits evaluate_real(const OpInfo& row, Type type, const std::array<Bits, 3>& operands) {
  if (row.op == Op::nextafter) return next_after(type, operands[0], operands[1]);
  const double a = to_real(type, operands[0]);
  const double b = row.arity > 1 ? to_real(type, operands[1]) : 0;
  if (row.op == Op::fma) {
    const double c = to_real(type, operands[2]);
    const auto narrow = [](double x) { return static_cast<float>(x); };
    return from_real(type, type == Type::f64 ? std::fma(a, b, c) : std::fma(narrow(a), narrow(b), narrow(c)));
  }
  // f64 is so much wider than f32 that rounding twice is harmless for arithmetic and square roots.
  const double result = row.real(a, b);
  return from_real(row.gives_bool ? Type::boolean : type,
                   is_half(type) ? static_cast<float>(result) : result);
}

}  // namespace

std::span<const OpInfo> op_table() { return kTable; }

const OpInfo& info(Op op) { return kTable[static_cast<int>(op)]; }

std::optional<Op> find_op(std::string_view name) {
  const OpInfo* row = std::ranges::find(kTable, name, &OpInfo::name);
  return row == std::end(kTable) ? std::nullopt : std::optional(row->op);
}

Bits evaluate_element(Op op, Type result_type, Type operand_type, const std::array<Bits, 3>& operands) {
  if (op == Op::cast) return cast_element(operand_type, result_type, operands[0]);
  if (op == Op::bit_cast || op == Op::stop_gradient) return operands[0];
  if (op == Op::where) return operands[operands[0] != 0 ? 1 : 2];
  if (is_float(operand_type)) return evaluate_real(info(op), operand_type, operands);
  if (is_division(op) && operands[1] == 0) return 0;
  const Wide result =
      info(op).integer(to_integer(operand_type, operands[0]), to_integer(operand_type, operands[1]));
  return from_integer(result_type, result_type == Type::boolean ? result & 1 : result);
}

}  // namespace sinter::codegen
