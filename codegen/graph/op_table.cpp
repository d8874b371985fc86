#include "sinter/codegen/graph/op_table.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace sinter::codegen {
namespace {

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

constexpr OpInfo kTable[] = {
    {.op = Op::input, .name = "input", .kind = OpKind::source, .arity = 0, .fields = kType | kShape},
    {.op = Op::constant, .name = "constant", .kind = OpKind::source, .arity = 0, .fields = kType | kShape},
    {.op = Op::literal, .name = "literal", .kind = OpKind::source, .arity = 0, .fields = kType},
    {.op = Op::index, .name = "index", .kind = OpKind::source, .arity = 0, .fields = kShape | kIndices},

    {.op = Op::reshape, .name = "reshape", .kind = OpKind::view, .fields = kShape},
    {.op = Op::broadcast, .name = "broadcast", .kind = OpKind::view, .fields = kShape},
    {.op = Op::permute, .name = "permute", .kind = OpKind::view, .fields = kAxes},
    {.op = Op::slice, .name = "slice", .kind = OpKind::view, .fields = kShape | kIndices | kSteps},
    {.op = Op::window, .name = "window", .kind = OpKind::view, .fields = kShape | kAxes | kSteps},

    {.op = Op::pad, .name = "pad", .kind = OpKind::piece, .arity = 2, .fields = kShape | kIndices},
    {.op = Op::concatenate, .name = "concatenate", .kind = OpKind::piece, .arity = kVariadic, .fields = kAxes},
    {.op = Op::update, .name = "update", .kind = OpKind::piece, .arity = 2, .fields = kIndices | kSteps},

    {.op = Op::sum, .name = "sum", .kind = OpKind::reduction, .accepts = Types::numeric, .fields = kAxes, .combiner = Op::add},
    {.op = Op::prod, .name = "prod", .kind = OpKind::reduction, .accepts = Types::numeric, .fields = kAxes, .combiner = Op::multiply},
    {.op = Op::min, .name = "min", .kind = OpKind::reduction, .fields = kAxes, .instructions = 2, .combiner = Op::minimum},
    {.op = Op::max, .name = "max", .kind = OpKind::reduction, .fields = kAxes, .instructions = 2, .combiner = Op::maximum},
    {.op = Op::argmin, .name = "argmin", .kind = OpKind::reduction, .accepts = Types::numeric, .fields = kAxes, .instructions = 5, .combiner = Op::minimum},
    {.op = Op::argmax, .name = "argmax", .kind = OpKind::reduction, .accepts = Types::numeric, .fields = kAxes, .instructions = 5, .combiner = Op::maximum},

    {.op = Op::gather, .name = "gather", .kind = OpKind::indexing, .arity = 2, .fields = kAxes | kPadding, .instructions = 0},
    {.op = Op::scatter, .name = "scatter", .kind = OpKind::indexing, .arity = 3, .fields = kAxes | kPadding},
    {.op = Op::scatter_add,
     .name = "scatter_add", .kind = OpKind::indexing,
     .arity = 3,
     .accepts = Types::numeric,
     .fields = kAxes | kPadding},
    {.op = Op::scan, .name = "scan", .kind = OpKind::indexing, .arity = kVariadic, .fields = kAxes},
    {.op = Op::argsort, .name = "argsort", .kind = OpKind::indexing, .fields = kShape},

    {.op = Op::cast, .name = "cast", .fields = kType},
    {.op = Op::bit_cast, .name = "bit_cast", .accepts = Types::numeric, .fields = kType, .instructions = 0},
    {.op = Op::where, .name = "where", .arity = 3},
    {.op = Op::stop_gradient, .name = "stop_gradient", .instructions = 0},

    {.op = Op::add,
     .name = "add",
     .arity = 2,
     .accepts = Types::numeric,
     .real = [](double a, double b) { return a + b; },
     .integer = [](Wide a, Wide b) { return a + b; }},
    {.op = Op::subtract,
     .name = "subtract",
     .arity = 2,
     .accepts = Types::numeric,
     .real = [](double a, double b) { return a - b; },
     .integer = [](Wide a, Wide b) { return a - b; }},
    {.op = Op::multiply,
     .name = "multiply",
     .arity = 2,
     .accepts = Types::numeric,
     .real = [](double a, double b) { return a * b; },
     .integer = [](Wide a, Wide b) { return Wide{static_cast<Bits>(a) * static_cast<Bits>(b)}; }},
    {.op = Op::divide,
     .name = "divide",
     .arity = 2,
     .accepts = Types::numeric, .instructions = 6, .divides = true,
     .real = [](double a, double b) { return a / b; },
     .integer = [](Wide a, Wide b) { return a / b; }},
    {.op = Op::modulo,
     .name = "modulo",
     .arity = 2,
     .accepts = Types::numeric, .instructions = 16, .divides = true,
     .real = [](double a, double b) { return std::fmod(a, b); },
     .integer = [](Wide a, Wide b) { return a % b; }},
    {.op = Op::floor_divide,
     .name = "floor_divide",
     .arity = 2,
     .accepts = Types::numeric,
     .max_ulp = 2, .instructions = 16, .divides = true,
     .real = floored_quotient,
     .integer = [](Wide a, Wide b) { return (a - floored_remainder(b, a % b)) / b; }},
    {.op = Op::remainder,
     .name = "remainder",
     .arity = 2,
     .accepts = Types::numeric, .instructions = 16, .divides = true,
     .real = [](double a, double b) { return std::copysign(floored_remainder(b, std::fmod(a, b)), b); },
     .integer = [](Wide a, Wide b) { return floored_remainder(b, a % b); }},
    {.op = Op::fma, .name = "fma", .arity = 3, .accepts = Types::floating},
    {.op = Op::negative,
     .name = "negative",
     .accepts = Types::numeric,
     .real = [](double a, double) { return -a; },
     .integer = [](Wide a, Wide) { return -a; }},
    {.op = Op::abs,
     .name = "abs",
     .accepts = Types::numeric,
     .real = [](double a, double) { return std::abs(a); },
     .integer = [](Wide a, Wide) -> Wide { return a < 0 ? -a : a; }},
    {.op = Op::sign,
     .name = "sign",
     .accepts = Types::numeric, .instructions = 3,
     .real = [](double a, double) -> double { return sign_of(a); },
     .integer = [](Wide a, Wide) -> Wide { return sign_of(a); }},
    {.op = Op::minimum,
     .name = "minimum",
     .arity = 2,
     .real = [](double a, double b) -> double { return a <= b || std::isnan(a) ? a : b; },
     .integer = [](Wide a, Wide b) { return std::min(a, b); }},
    {.op = Op::maximum,
     .name = "maximum",
     .arity = 2,
     .real = [](double a, double b) -> double { return a >= b || std::isnan(a) ? a : b; },
     .integer = [](Wide a, Wide b) { return std::max(a, b); }},
    {.op = Op::copysign,
     .name = "copysign",
     .arity = 2,
     .accepts = Types::floating,
     .real = [](double a, double b) { return std::copysign(a, b); }},
    {.op = Op::nextafter, .name = "nextafter", .arity = 2, .accepts = Types::floating, .instructions = 6},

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
    {.op = Op::popcount,
     .name = "popcount",
     .accepts = Types::integer,
     .instructions = 6,
     .count = [](Bits a, int) { return std::popcount(a); }},
    {.op = Op::leading_zeros,
     .name = "leading_zeros",
     .accepts = Types::integer,
     .instructions = 12,
     .count = [](Bits a, int width) { return width - static_cast<int>(std::bit_width(a)); }},

    {.op = Op::floor,
     .name = "floor",
     .accepts = Types::floating,
     .real = [](double a, double) { return std::floor(a); }},
    {.op = Op::ceil,
     .name = "ceil",
     .accepts = Types::floating,
     .real = [](double a, double) { return std::ceil(a); }},
    {.op = Op::trunc,
     .name = "trunc",
     .accepts = Types::floating,
     .real = [](double a, double) { return std::trunc(a); }},
    {.op = Op::round,
     .name = "round",
     .accepts = Types::floating,
     .real = [](double a, double) { return std::nearbyint(a); }},

    {.op = Op::sqrt,
     .name = "sqrt",
     .accepts = Types::floating, .instructions = 6,
     .real = [](double a, double) { return std::sqrt(a); }},
    {.op = Op::rsqrt,
     .name = "rsqrt",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 6,
     .real = [](double a, double) { return 1 / std::sqrt(a); }},
    {.op = Op::exp,
     .name = "exp",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 12,
     .real = [](double a, double) { return std::exp(a); }},
    {.op = Op::exp2,
     .name = "exp2",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 12,
     .real = [](double a, double) { return std::exp2(a); }},
    {.op = Op::expm1,
     .name = "expm1",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 18,
     .real = [](double a, double) { return std::expm1(a); }},
    {.op = Op::log,
     .name = "log",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 18,
     .real = [](double a, double) { return std::log(a); }},
    {.op = Op::log2,
     .name = "log2",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 18,
     .real = [](double a, double) { return std::log2(a); }},
    {.op = Op::log10,
     .name = "log10",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 18,
     .real = [](double a, double) { return std::log10(a); }},
    {.op = Op::log1p,
     .name = "log1p",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 22,
     .real = [](double a, double) { return std::log1p(a); }},
    {.op = Op::pow,
     .name = "pow",
     .arity = 2,
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 48,
     .real = [](double a, double b) { return std::pow(a, b); }},
    {.op = Op::hypot,
     .name = "hypot",
     .arity = 2,
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 16,
     .real = [](double a, double b) { return std::hypot(a, b); }},
    {.op = Op::sin,
     .name = "sin",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 22,
     .real = [](double a, double) { return std::sin(a); }},
    {.op = Op::cos,
     .name = "cos",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 22,
     .real = [](double a, double) { return std::cos(a); }},
    {.op = Op::tan,
     .name = "tan",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 30,
     .real = [](double a, double) { return std::tan(a); }},
    {.op = Op::asin,
     .name = "asin",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 24,
     .real = [](double a, double) { return std::asin(a); }},
    {.op = Op::acos,
     .name = "acos",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 24,
     .real = [](double a, double) { return std::acos(a); }},
    {.op = Op::atan,
     .name = "atan",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 24,
     .real = [](double a, double) { return std::atan(a); }},
    {.op = Op::atan2,
     .name = "atan2",
     .arity = 2,
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 32,
     .real = [](double a, double b) { return std::atan2(a, b); }},
    {.op = Op::sinh,
     .name = "sinh",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 24,
     .real = [](double a, double) { return std::sinh(a); }},
    {.op = Op::cosh,
     .name = "cosh",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 20,
     .real = [](double a, double) { return std::cosh(a); }},
    {.op = Op::tanh,
     .name = "tanh",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 20,
     .real = [](double a, double) { return std::tanh(a); }},
    {.op = Op::asinh,
     .name = "asinh",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 32,
     .real = [](double a, double) { return std::asinh(a); }},
    {.op = Op::acosh,
     .name = "acosh",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 32,
     .real = [](double a, double) { return std::acosh(a); }},
    {.op = Op::atanh,
     .name = "atanh",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 28,
     .real = [](double a, double) { return std::atanh(a); }},
    {.op = Op::erf,
     .name = "erf",
     .accepts = Types::floating,
     .max_ulp = 4, .instructions = 16,
     .real = [](double a, double) { return std::erf(a); }},
    {.op = Op::sigmoid, .name = "sigmoid", .accepts = Types::floating, .max_ulp = 4, .instructions = 20, .real = logistic},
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

OpKind kind_of(Op op) { return info(op).kind; }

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
  if (info(op).count != nullptr) return info(op).count(operands[0], 8 * size_of(operand_type));
  const Wide result =
      info(op).integer(to_integer(operand_type, operands[0]), to_integer(operand_type, operands[1]));
  return from_integer(result_type, result_type == Type::boolean ? result & 1 : result);
}

}  // namespace sinter::codegen
