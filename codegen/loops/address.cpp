#include "sinter/codegen/loops/address.h"

#include <algorithm>
#include <map>

namespace sinter::codegen {
namespace {

/// Bounds the work for one address, whose expression may be a deep DAG.
constexpr int kMaxSteps = 64;

/// A sum of terms `value * stride * coefficient`, where a stride changes in fewer loops than its value.
/// Coefficients are unsigned, so that they wrap as the machine's do.
class LinearForm {
 public:
  explicit LinearForm(Builder& builder) : builder_(builder) {}

  void add(Vec value, std::uint64_t coefficient, Vec stride = {}) {
    if (const auto number = builder_.known(value)) {
      if (stride) return add(stride, coefficient * *number);
      constant_ += coefficient * *number;
    } else if (++steps_ > kMaxSteps || !add_operands(value, coefficient, stride)) {
      terms_[builder_.depth(value)][{value.id, stride.id}] += coefficient;
    }
  }

  /// Adds the terms to `total`, those that change in fewer loops first, from one depth up to another.
  Vec sum(Vec total, int first_depth, int last_depth) const {
    for (const auto& [depth, terms] : terms_) {
      if (depth < first_depth || depth > last_depth) continue;
      Vec part = builder_.integer(0);
      for (const auto& [ids, coefficient] : terms) {
        Vec factor = builder_.literal(Type::i64, coefficient);
        if (ids.second != Instruction::kNone) factor = Vec{&builder_, ids.second} * factor;
        part = part + Vec{&builder_, ids.first} * factor;
      }
      total = total + part;
    }
    return total;
  }

  Vec take_fixed_part() {
    const Vec part = sum(builder_.integer(0), 0, 0);
    terms_.erase(0);
    return part;
  }

  [[nodiscard]] int depth() const { return terms_.empty() ? 0 : terms_.rbegin()->first; }
  [[nodiscard]] std::int64_t constant() const { return static_cast<std::int64_t>(constant_); }

 private:
  bool add_operands(Vec value, std::uint64_t coefficient, Vec stride) {
    const Code code = builder_.definition(value).code;
    if (code != Code::add && code != Code::subtract && code != Code::multiply) return false;
    Vec a = builder_.operand(value, 0);
    Vec b = builder_.operand(value, 1);
    if (code != Code::multiply) {
      add(a, coefficient, stride);
      add(b, code == Code::add ? coefficient : -coefficient, stride);
      return true;
    }
    if (builder_.known(a) || builder_.depth(a) < builder_.depth(b)) std::swap(a, b);
    if (const auto number = builder_.known(b)) {
      add(a, coefficient * *number, stride);
      return true;
    }
    if (builder_.depth(a) == builder_.depth(b)) return false;
    if (stride && builder_.depth(stride) >= builder_.depth(a)) return false;
    add(a, coefficient, stride ? stride * b : b);
    return true;
  }

  Builder& builder_;
  std::map<int, std::map<std::pair<int, int>, std::uint64_t>> terms_;  ///< By depth, then value and stride.
  std::uint64_t constant_ = 0;
  int steps_ = 0;
};

/// The lane, if it follows from scalars alone.
Vec scalar_lane(Vec value, int lane, int& steps) {
  Builder& builder = *value.builder;
  const Code code = builder.definition(value).code;
  if (code == Code::literal) return builder.slice(value, lane, 1);
  if (code == Code::shuffle && builder.operand(value, 0).lanes() == 1) return builder.slice(value, lane, 1);
  if (++steps > kMaxSteps) return {};
  if (code != Code::add && code != Code::subtract && code != Code::multiply && code != Code::convert) {
    return {};
  }
  const Vec a = scalar_lane(builder.operand(value, 0), lane, steps);
  if (!a) return {};
  if (code == Code::convert) return builder.make(code, value.type(), 1, {a});
  const Vec b = scalar_lane(builder.operand(value, 1), lane, steps);
  return b ? builder.make(code, value.type(), 1, {a, b}) : Vec{};
}

}  // namespace

ByteAddress regroup(Address address, int element_bytes) {
  Builder& builder = *address.base.builder;
  LinearForm form(builder);
  form.add(address.base, 1);
  // The part of the base that no loop changes starts the sum.
  Vec pointer = form.take_fixed_part();
  form.add(builder.cast(address.offset, Type::i64), element_bytes);
  const int innermost = std::max(form.depth(), 1);
  pointer = form.sum(pointer, 1, innermost - 1);
  // The rows of a tile differ in their fixed terms, so they share all that comes before these.
  pointer = form.sum(pointer, 0, 0);
  return {form.sum(pointer, innermost, innermost), form.constant()};
}

Vec lane_of(Vec value, int lane) {
  int steps = 0;
  const Vec scalar = scalar_lane(value, lane, steps);
  return scalar ? scalar : value.builder->slice(value, lane, 1);
}

}  // namespace sinter::codegen
