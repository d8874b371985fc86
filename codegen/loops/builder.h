#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "sinter/codegen/graph/op.h"
#include "sinter/codegen/loops/ir.h"
#include "sinter/codegen/schedule/target.h"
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
  /// Fetches the line at `address`, whose offset counts bytes, into cache level 1 or 2.
  void prefetch(Address address, int level);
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
};

// Shorthands for `apply`. A number takes the type of the other operand.
Vec operator+(Vec a, Vec b);
Vec operator-(Vec a, Vec b);
Vec operator*(Vec a, Vec b);
Vec operator<(Vec a, Vec b);
Vec operator<=(Vec a, Vec b);
Vec operator&(Vec a, Vec b);
Vec operator|(Vec a, Vec b);
Vec operator~(Vec a);
Vec equal(Vec a, Vec b);
Vec select(Vec condition, Vec a, Vec b);

}  // namespace sinter::codegen
