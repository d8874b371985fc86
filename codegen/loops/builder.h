#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <type_traits>
#include <unordered_map>
#include <vector>

#include "sinter/codegen/graph/op.h"
#include "sinter/codegen/loops/ir.h"
#include "sinter/codegen/target/target.h"
#include "sinter/runtime/abi.h"

namespace sinter::codegen {

class Builder;

/// A value of a kernel: `lanes` elements of one type. One lane is a scalar. A default `Vec` is no value.
struct Vec {
  Builder* builder = nullptr;
  int id = -1;

  [[nodiscard]] Type type() const;
  [[nodiscard]] int lanes() const;
  explicit operator bool() const { return builder != nullptr; }
  friend bool operator==(const Vec&, const Vec&) = default;
};

/// `base` (an i64 address) plus `offset` elements. An offset with several lanes gathers or scatters.
struct Address {
  Vec base;
  Vec offset;
};

/// A value that loops and branches may change. It lives in a register.
struct Variable {
  int id = -1;
};

/// Writes a `Kernel` in the vector IR.
///
/// Pure instructions are folded when their operands are literals, shared when they repeat, and placed
/// outside every loop that they do not depend on. Loads are shared too, until the next `forget_loads`:
/// stores do not end that. A load leaves the loops that it does not depend on, but never runs unless it
/// would have, and never moves above a `forget_loads`.
class Builder {
 public:
  explicit Builder(const Target& target);
  [[nodiscard]] const Target& target() const;
  /// Drops the instructions that nothing needs.
  [[nodiscard]] Kernel finish() &&;

  // The arguments of `sinter_kernel`, all i64.
  Vec argument(int position);
  Vec begin();
  Vec end();
  Vec scratch();
  /// The address of `sinter_worker::memo`.
  Vec memo();

  Vec literal(Type type, std::uint64_t bits, int lanes = 1);
  Vec integer(std::int64_t value, Type type = Type::i64, int lanes = 1);
  Vec real(double value, Type type, int lanes = 1);
  /// 0, 1, 2, ...
  Vec ramp(Type type, int lanes);
  /// Repeats a scalar. A value that has that many lanes already is returned as it is.
  Vec splat(Vec value, int lanes);
  /// Picks lanes of `a` followed by `b`, which may be absent; -1 is any value. One pick gives a scalar.
  Vec shuffle(Vec a, Vec b, std::span<const int> picks);
  /// `count` lanes, from `first` on.
  Vec slice(Vec value, int first, int count);
  /// The same bytes as another type, with as many lanes as that takes.
  Vec reinterpret(Vec value, Type type);

  /// An elementwise operation with the graph's meaning, on any type. Scalar operands are splatted. Integer
  /// division by zero gives any value and does not trap.
  Vec apply(Op op, std::span<const Vec> operands);
  Vec cast(Vec value, Type type);
  /// `a * b + c`, rounded once or twice, whichever is faster.
  Vec multiply_add(Vec a, Vec b, Vec c);
  /// Adds to each lane of `sum` the products of its group of lanes: 2 bf16 into f32, or 4 u8 and i8 into i32.
  /// Takes one full register, on a target that has the instruction.
  Vec dot(Vec sum, Vec a, Vec b);
  /// Whether any lane of a bool vector is set.
  Vec any(Vec mask);

  /// Lanes that a bool `mask` clears touch no memory and read zero. A scalar mask covers all lanes.
  Vec load(Type type, int lanes, Address address, Vec mask = {});
  void store(Vec value, Address address, Vec mask = {});
  /// Stores around the caches, to an address aligned to the value's size. The kernel ends with a fence.
  void stream(Vec value, Address address);
  /// Fetches the line at `address` into cache level 1 or 2.
  void prefetch(Address address, int element_bytes, int level);
  void forget_loads();

  Variable variable(Vec initial);
  Vec get(Variable variable);
  void set(Variable variable, Vec value);

  /// Runs the body for the i64 values 0, 1, ... below `count`, which may be negative. A literal count of
  /// 0 or 1 makes no loop. Values made in the body are not visible after it.
  void loop(Vec count, const std::function<void(Vec)>& body);
  void branch(Vec condition, const std::function<void()>& then, const std::function<void()>& otherwise = {});
  /// Spends fuel, and leaves the kernel if the executor wants to stop.
  void poll(Vec cycles);
  /// Leaves the kernel, with two i64 scalars for the message.
  void fail(sinter_kernel_status status, Vec first, Vec second);

  // Single instructions, for the expansions in math/.

  /// A pure instruction, folded or shared if it can be. Absent operands are left out.
  Vec make(Code code, Type type, int lanes, std::initializer_list<Vec> operands,
           std::vector<std::int64_t> data = {});
  /// A literal with these bits in its lanes.
  Vec literal_lanes(Type type, std::vector<std::int64_t> lanes);
  /// A `branch` that is kept out of the way: nothing in it is computed beforehand.
  void rarely(Vec condition, const std::function<void()>& then);
  /// The reference lasts until the next instruction is made.
  [[nodiscard]] const Instruction& definition(Vec value) const { return kernel_.instructions[value.id]; }
  [[nodiscard]] Vec operand(Vec value, int position) { return {this, definition(value).operands[position]}; }
  /// The bits of a literal whose lanes are all equal, sign-extended if its type is signed.
  [[nodiscard]] std::optional<std::int64_t> known(Vec value) const;
  /// How many of the loops around a value it depends on.
  [[nodiscard]] int depth(Vec value) const { return origins_[value.id].depth; }

 private:
  struct Origin {
    int region;
    int depth;
  };

  Vec append(Instruction instruction);
  Vec share(Instruction instruction, int not_before = 0);
  void enclose(Instruction opener, const std::function<void(Vec)>& body);
  Vec access(Code code, Vec value, Address address, Vec mask);
  Vec access_parts(Code code, Vec value, Address address, Vec mask, int part_lanes);

  Target target_;
  Kernel kernel_;
  std::vector<Origin> origins_;
  std::unordered_map<Instruction, int, InstructionHash> shared_;
  std::unordered_map<int, Vec> variable_values_;  ///< Those known since the last loop or branch.
  std::vector<bool> is_open_ = {true};            ///< For each region: the body of a loop or branch.
  int region_ = 0;
  int loop_depth_ = 0;
  int first_shareable_load_ = 0;
};

/// A value, or a number that takes the type of the other operands.
struct Operand {
  Operand(Vec vec) : value(vec) {}
  template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>
  Operand(Number number) : real(static_cast<double>(number)) {
    if constexpr (std::is_integral_v<Number>) integer = static_cast<std::int64_t>(number);
  }

  /// The value, or the number as a scalar of the type of `other`.
  [[nodiscard]] Vec like(Vec other) const;

  Vec value;
  double real = 0;
  std::optional<std::int64_t> integer;
};

// Shorthands for `Builder::apply`.
Vec compute(Op op, std::initializer_list<Operand> operands);
inline Vec operator+(Operand a, Operand b) { return compute(Op::add, {a, b}); }
inline Vec operator-(Operand a, Operand b) { return compute(Op::subtract, {a, b}); }
inline Vec operator*(Operand a, Operand b) { return compute(Op::multiply, {a, b}); }
inline Vec operator/(Operand a, Operand b) { return compute(Op::divide, {a, b}); }
inline Vec operator<(Operand a, Operand b) { return compute(Op::less, {a, b}); }
inline Vec operator<=(Operand a, Operand b) { return compute(Op::less_equal, {a, b}); }
inline Vec operator&(Operand a, Operand b) { return compute(Op::bitwise_and, {a, b}); }
inline Vec operator|(Operand a, Operand b) { return compute(Op::bitwise_or, {a, b}); }
inline Vec operator^(Operand a, Operand b) { return compute(Op::bitwise_xor, {a, b}); }
inline Vec operator<<(Vec a, Operand b) { return compute(Op::shift_left, {a, b}); }
inline Vec operator>>(Vec a, Operand b) { return compute(Op::shift_right, {a, b}); }
inline Vec operator-(Vec a) { return compute(Op::negative, {a}); }
inline Vec operator~(Vec a) { return compute(Op::bitwise_invert, {a}); }
inline Vec equal(Operand a, Operand b) { return compute(Op::equal, {a, b}); }
inline Vec not_equal(Operand a, Operand b) { return compute(Op::not_equal, {a, b}); }
inline Vec select(Vec condition, Operand a, Operand b) { return compute(Op::where, {condition, a, b}); }

}  // namespace sinter::codegen
