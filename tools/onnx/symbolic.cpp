#include "sinter/tools/onnx/symbolic.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "sinter/runtime/error.h"

namespace sinter::onnx {
namespace {

using namespace codegen;

/// Multiples of its inverse have so few digits that their products with sizes are exact.
constexpr std::int64_t kFinestStep = 256;
/// The longest extent that other numbers may scale, and the greatest divisor to look for in them.
constexpr std::int64_t kLongestScaled = 1 << 20;
constexpr std::int64_t kGreatestDivisor = 1000;

// A bool is 0 or 1, so comparisons are arithmetic too, and vanish wherever the algebra can decide them.
IndexExpr is_less(const IndexExpr& a, const IndexExpr& b) { return min(max(b - a, 0), 1); }

IndexExpr truncating_div(const IndexExpr& a, const IndexExpr& b) {
  return floor_div(max(a, 0), b) - floor_div(max(-a, 0), b);
}

std::optional<IndexExpr> on_integers(const Node& node, const Indices& x) {
  const bool logical = node.type == Type::boolean;
  const bool can_divide = x.size() == 2 && provably_nonnegative(x[1]) && x[1] != 0;
  const auto when = [](bool condition, const auto& result) {
    return condition ? std::optional<IndexExpr>(result()) : std::nullopt;
  };
  // clang-format off
  switch (node.op) {
    case Op::floor: case Op::ceil: case Op::trunc: case Op::round: return x[0];
    case Op::cast:           return logical ? differs(x[0], 0) : x[0];
    case Op::where:          return x[0] * x[1] + (1 - x[0]) * x[2];
    case Op::add:            return x[0] + x[1];
    case Op::subtract:       return x[0] - x[1];
    case Op::multiply:       return x[0] * x[1];
    case Op::negative:       return -x[0];
    case Op::abs:            return max(x[0], -x[0]);
    case Op::minimum:        return min(x[0], x[1]);
    case Op::maximum:        return max(x[0], x[1]);
    case Op::equal:          return 1 - differs(x[0], x[1]);
    case Op::not_equal:      return differs(x[0], x[1]);
    case Op::less:           return is_less(x[0], x[1]);
    case Op::less_equal:     return 1 - is_less(x[1], x[0]);
    case Op::divide:         return when(can_divide, [&] { return truncating_div(x[0], x[1]); });
    case Op::modulo:         return when(can_divide, [&] { return x[0] - truncating_div(x[0], x[1]) * x[1]; });
    case Op::remainder:      return when(can_divide, [&] { return floor_mod(x[0], x[1]); });
    case Op::bitwise_and:    return when(logical, [&] { return min(x[0], x[1]); });
    case Op::bitwise_or:     return when(logical, [&] { return max(x[0], x[1]); });
    case Op::bitwise_xor:    return when(logical, [&] { return differs(x[0], x[1]); });
    case Op::bitwise_invert: return when(logical, [&] { return 1 - x[0]; });
    default:                 return std::nullopt;
  }
  // clang-format on
}

/// Whether a float holds it exactly. Other quotients are rounded, but never to or past a whole number.
bool is_exact(const Symbolic& x) {
  return x.factor == 1 &&
         std::has_single_bit(static_cast<std::uint64_t>(x.denominator.constant().value_or(0)));
}

Symbolic fraction(const IndexExpr& numerator, const IndexExpr& denominator) {
  if (floor_mod(numerator, denominator) == 0) return {floor_div(numerator, denominator)};
  return {numerator, denominator};
}

std::optional<Symbolic> on_fractions(const Node& node, const Symbolic& x, const Symbolic& y) {
  const IndexExpr& top = x.numerator;
  const IndexExpr& bottom = x.denominator;
  const IndexExpr left = top * y.denominator;
  const IndexExpr right = y.numerator * bottom;
  const IndexExpr common = bottom * y.denominator;
  const bool exact = is_exact(x) && is_exact(y);
  const auto when = [](bool condition, const IndexExpr& numerator, const IndexExpr& denominator) {
    return condition ? std::optional(fraction(numerator, denominator)) : std::nullopt;
  };
  // clang-format off
  switch (node.op) {
    case Op::cast:     return is_float(node.type) ? x : when(node.type != Type::boolean, truncating_div(top, bottom), 1);
    case Op::trunc:    return Symbolic{truncating_div(top, bottom)};
    case Op::floor:    return Symbolic{floor_div(top, bottom)};
    case Op::ceil:     return Symbolic{ceil_div(top, bottom)};
    case Op::negative: return Symbolic{-top, bottom};
    case Op::add:      return when(exact || x.is_whole() || y.is_whole(), left + right, common);
    case Op::subtract: return when(exact || x.is_whole() || y.is_whole(), left - right, common);
    case Op::multiply: return when(exact, top * y.numerator, common);
    case Op::divide:   return when(exact && right != 0 && provably_nonnegative(right), left, right);
    case Op::minimum:  return when(true, min(left, right), common);
    case Op::maximum:  return when(true, max(left, right), common);
    case Op::less: case Op::less_equal: case Op::equal: case Op::not_equal:
      return when(exact, *on_integers(node, {left, right}), 1);
    default:           return std::nullopt;
  }
  // clang-format on
}

/// An inexact factor may only scale an extent, which is then rounded down.
std::optional<Symbolic> with_factor(GraphBuilder& builder, const Node& node, Symbolic x, Symbolic y) {
  if (x.factor == 1) std::swap(x, y);
  if (node.op == Op::multiply && node.type == Type::f32 && x.numerator == 1 && y.is_whole()) {
    return Symbolic{.numerator = y.numerator, .factor = x.factor};
  }
  const bool floors = node.op == Op::floor || node.op == Op::trunc ||
                      (node.op == Op::cast && (node.type == Type::i64 || node.type == Type::i32));
  if (!floors || x.factor < 0 || !builder.facts().nonnegative(x.numerator)) return std::nullopt;
  return Symbolic{scaled_extent(builder, x.numerator, x.factor)};
}

std::int64_t scaled(std::int64_t extent, float scale) {
  return static_cast<std::int64_t>(static_cast<float>(extent) * scale);
}

}  // namespace

std::optional<Symbolic> Symbolic::of(double number) {
  if (std::isnan(number) || std::abs(number) >= 0x1p31) return std::nullopt;
  for (std::int64_t steps = 1; steps <= kFinestStep; steps *= 2) {
    const double count = number * static_cast<double>(steps);
    if (count == std::floor(count)) return Symbolic{static_cast<std::int64_t>(count), steps};
  }
  if (static_cast<float>(number) != number) return std::nullopt;
  return Symbolic{.numerator = 1, .factor = static_cast<float>(number)};
}

IndexExpr differs(const IndexExpr& a, const IndexExpr& b) { return is_less(a, b) + is_less(b, a); }

std::optional<Symbolic> apply_symbolically(GraphBuilder& builder, const Node& node,
                                           const Symbolics& operands) {
  if (std::ranges::all_of(operands, &Symbolic::is_whole) && (node.op != Op::divide || !is_float(node.type))) {
    Indices integers;
    for (const Symbolic& operand : operands) integers.push_back(operand.numerator);
    const std::optional<IndexExpr> result = on_integers(node, integers);
    return result ? std::optional(Symbolic{*result}) : std::nullopt;
  }
  const Symbolic& x = operands.front();
  const Symbolic& y = operands.back();
  return x.factor == 1 && y.factor == 1 ? on_fractions(node, x, y) : with_factor(builder, node, x, y);
}

IndexExpr scaled_extent(GraphBuilder& builder, const IndexExpr& extent, float scale) {
  const std::optional<Symbolic> exact = Symbolic::of(scale);
  if (!exact || scale < 0x1p-16F) throw Error("a scale is out of range");
  if (scale == 1) return extent;
  if (extent.constant()) {
    if (static_cast<float>(extent.offset()) * scale >= 0x1p62F) throw Error("the size overflows");
    return scaled(extent.offset(), scale);
  }
  if (exact->factor == 1) return floor_div(extent * exact->numerator, exact->denominator);

  const auto longest = static_cast<std::int64_t>(kLongestScaled / std::max(scale, 1.0F));
  ShapeCheck(builder, "scaling", {{extent}})
      .at_most(extent, longest, "with this scale, a dynamic extent may be at most {}", {longest});
  // Most scales act like the fraction that they were written as.
  for (std::int64_t divisor = 3; divisor <= kGreatestDivisor; ++divisor) {
    const std::int64_t multiplier = std::llround(static_cast<double>(divisor) * scale);
    std::int64_t size = 1;
    while (size <= longest && scaled(size, scale) == size * multiplier / divisor) ++size;
    if (size > longest) return floor_div(extent * multiplier, divisor);
  }
  // Rounding adds half a unit in the product's last place, which doubles at each power of two.
  const int shift = 25 - std::ilogb(scale);
  const auto digits = static_cast<std::int64_t>(std::ldexp(scale, shift));
  const auto half_unit = [&](int power) { return std::int64_t{1} << std::max(power + shift - 25, 0); };
  IndexExpr total = extent * digits + half_unit(0);
  for (int power = 0; (1 << power) < kLongestScaled; ++power) {
    const std::int64_t last_below = (std::int64_t{1} << (power + shift)) / digits;
    total += min(floor_div(extent, last_below + 1), 1) * (half_unit(power + 1) - half_unit(power));
  }
  return floor_div(total, std::int64_t{1} << shift);
}

}  // namespace sinter::onnx
