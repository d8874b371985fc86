#include "sinter/codegen/loops/fold.h"

#include <algorithm>
#include <cstring>

namespace sinter::codegen {
namespace {

using Lanes = std::vector<std::int64_t>;

/// One lane of an instruction whose operands have the integer or bool `type`.
std::optional<std::uint64_t> evaluate(const Instruction& instruction, Type type, std::uint64_t a,
                                      std::uint64_t b) {
  const auto signed_a = static_cast<std::int64_t>(a);
  const auto signed_b = static_cast<std::int64_t>(b);
  const bool less = is_signed(type) ? signed_a < signed_b : a < b;
  // clang-format off
  switch (instruction.code) {
    case Code::add: return a + b;
    case Code::subtract: return a - b;
    case Code::multiply: return a * b;
    case Code::divide: return is_signed(type) ? signed_a / signed_b : a / b;
    case Code::minimum: return less ? a : b;
    case Code::maximum: return less ? b : a;
    case Code::equal: return a == b;
    case Code::not_equal: return a != b;
    case Code::less: return less;
    case Code::less_equal: return less || a == b;
    case Code::bit_and: return a & b;
    case Code::bit_or: return a | b;
    case Code::bit_xor: return a ^ b;
    case Code::shift_left: return a << (b & 63);
    case Code::shift_right: return is_signed(type) ? signed_a >> (b & 63) : a >> (b & 63);
    case Code::convert: return is_float(instruction.type) ? std::nullopt : std::optional(a);
    default: return std::nullopt;
  }
  // clang-format on
}

class InstructionFolder {
 public:
  InstructionFolder(Builder& builder, const Instruction& instruction)
      : builder_(builder), instruction_(instruction), a_(operand(0)), b_(operand(1)) {}

  Vec fold() {
    if (!a_) return {};
    if (instruction_.code == Code::shuffle) return fold_shuffle();
    if (instruction_.code == Code::reinterpret) return fold_reinterpret();
    if (instruction_.code == Code::select) return fold_select();
    if (is_float(a_.type())) return {};
    if (!is_literal(a_) || (b_ && !is_literal(b_))) return b_ ? fold_identity() : Vec{};
    // The lanes of a literal that is not uniform differ, so one of them is set.
    if (instruction_.code == Code::any) return uniform(builder_.known(a_) != 0);
    const bool is_uniform = builder_.known(a_) && (!b_ || builder_.known(b_));
    Lanes lanes(is_uniform ? 1 : instruction_.lanes);
    for (int i = 0; i < std::ssize(lanes); ++i) {
      const auto result = evaluate(instruction_, a_.type(), lane(a_, i), b_ ? lane(b_, i) : 0);
      if (!result) return {};
      lanes[i] = static_cast<std::int64_t>(*result);
    }
    return is_uniform ? uniform(lanes[0]) : builder_.literal_lanes(instruction_.type, std::move(lanes));
  }

 private:
  [[nodiscard]] Vec operand(int position) const {
    const int id = instruction_.operands[position];
    return id == Instruction::kNone ? Vec{} : Vec{&builder_, id};
  }
  [[nodiscard]] bool is_literal(Vec value) const { return builder_.definition(value).code == Code::literal; }
  [[nodiscard]] std::int64_t lane(Vec value, int i) const {
    return lane_value(builder_.definition(value), i);
  }
  Vec uniform(std::int64_t bits) { return builder_.literal(instruction_.type, bits, instruction_.lanes); }
  [[nodiscard]] bool is(Vec value, std::int64_t number) const {
    const auto bits = builder_.known(value);
    return bits && stored_bits(value.type(), *bits) == stored_bits(value.type(), number);
  }

  /// For a commutative operation with these neutral and absorbing elements.
  [[nodiscard]] Vec fold_elements(std::int64_t neutral, std::optional<std::int64_t> absorbing = {}) const {
    if (is(a_, neutral) || (absorbing && is(b_, *absorbing))) return b_;
    if (is(b_, neutral) || (absorbing && is(a_, *absorbing))) return a_;
    return {};
  }

  Vec fold_identity() {
    const bool same = a_ == b_;
    // clang-format off
    switch (instruction_.code) {
      case Code::add: case Code::bit_xor: return fold_elements(0);
      case Code::multiply: return fold_elements(1, 0);
      case Code::bit_and: return same ? a_ : fold_elements(-1, 0);
      case Code::bit_or: return same ? a_ : fold_elements(0, -1);
      case Code::subtract: if (same) return uniform(0); [[fallthrough]];
      case Code::shift_left: case Code::shift_right: return is(b_, 0) ? a_ : Vec{};
      case Code::divide: return is(b_, 1) ? a_ : Vec{};
      case Code::minimum: case Code::maximum: return same ? a_ : Vec{};
      case Code::equal: case Code::less_equal: return same ? uniform(1) : Vec{};
      case Code::not_equal: case Code::less: return same ? uniform(0) : Vec{};
      default: return {};
    }
    // clang-format on
  }

  Vec fold_select() {
    const Vec otherwise = operand(2);
    if (b_ == otherwise) return b_;
    if (const auto condition = builder_.known(a_)) return *condition != 0 ? b_ : otherwise;
    if (!is_literal(a_) || !is_literal(b_) || !is_literal(otherwise)) return {};
    Lanes lanes(instruction_.lanes);
    for (int i = 0; i < instruction_.lanes; ++i) lanes[i] = lane(lane(a_, i) != 0 ? b_ : otherwise, i);
    return builder_.literal_lanes(instruction_.type, std::move(lanes));
  }

  Vec fold_reinterpret() {
    if (builder_.definition(a_).code == Code::reinterpret) {
      return builder_.reinterpret(builder_.operand(a_, 0), instruction_.type);
    }
    if (!is_literal(a_)) return {};
    const std::size_t from = size_of(a_.type());
    const std::size_t to = size_of(instruction_.type);
    std::vector<std::byte> bytes(from * a_.lanes());
    for (int i = 0; i < a_.lanes(); ++i) {
      const std::int64_t bits = lane(a_, i);
      std::memcpy(&bytes[i * from], &bits, from);
    }
    Lanes lanes(instruction_.lanes);
    for (int i = 0; i < instruction_.lanes; ++i) std::memcpy(&lanes[i], &bytes[i * to], to);
    return builder_.literal_lanes(instruction_.type, std::move(lanes));
  }

  [[nodiscard]] bool is_splat(Vec value) const {
    const Instruction& definition = builder_.definition(value);
    return definition.code == Code::shuffle && definition.operands[1] == Instruction::kNone &&
           builder_.operand(value, 0).lanes() == 1;
  }

  Vec fold_shuffle() {
    Lanes picks = instruction_.data;
    const int split = a_.lanes();
    const auto in_a = [&](std::int64_t pick) { return pick >= 0 && pick < split; };
    if (is_literal(a_) && (!b_ || is_literal(b_))) {
      for (std::int64_t& pick : picks) {
        const int i = static_cast<int>(std::max<std::int64_t>(pick, 0));
        pick = i < split ? lane(a_, i) : lane(b_, i - split);
      }
      return builder_.literal_lanes(instruction_.type, std::move(picks));
    }
    if (b_) {
      const bool uses_a = std::ranges::any_of(picks, in_a);
      if (uses_a && std::ranges::max(picks) >= split) return {};
      for (std::int64_t& pick : picks) pick -= pick >= split ? split : 0;
      return builder_.make(Code::shuffle, instruction_.type, instruction_.lanes, {uses_a ? a_ : b_}, picks);
    }
    if (is_splat(a_)) return builder_.splat(builder_.operand(a_, 0), instruction_.lanes);
    bool is_identity = instruction_.lanes == split;
    for (int i = 0; i < instruction_.lanes; ++i) is_identity &= picks[i] == i || picks[i] < 0;
    return is_identity ? a_ : Vec{};
  }

  Builder& builder_;
  const Instruction& instruction_;
  Vec a_;
  Vec b_;
};

}  // namespace

Vec fold(Builder& builder, const Instruction& instruction) { return InstructionFolder(builder, instruction).fold(); }

std::int64_t stored_bits(Type type, std::int64_t value) {
  const int width = type == Type::boolean ? 1 : 8 * size_of(type);
  return width == 64 ? value : value & ((std::int64_t{1} << width) - 1);
}

std::int64_t lane_value(const Instruction& literal, int lane) {
  const int unused = is_signed(literal.type) ? 64 - 8 * size_of(literal.type) : 0;
  return literal.data[literal.data.size() == 1 ? 0 : lane] << unused >> unused;
}

}  // namespace sinter::codegen
