#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "sinter/runtime/type.h"

namespace sinter::codegen {

// clang-format off
/// What an instruction does. Comments list its operands. Each is about one machine instruction for each
/// register: `Builder` has already expanded whatever the target lacks. No arithmetic takes a half.
enum class Code : std::uint8_t {
  // Pure.
  literal,        ///< `data` has the bits of each lane, or one entry for all of them.
  table,          ///< The address of the 64-bit words in `data`.
  argument,       ///< `data[0]` is its position.
  begin, end, scratch, memo,
  sink,           ///< The address of `data[0]` bytes that nothing reads.
  shuffle,        ///< (a, b or none); `data` has the picks.
  extract,        ///< (vector, lane)
  insert,         ///< (vector, scalar, lane)
  reinterpret,
  convert,        ///< As in C++. Never to bool; a float that the integer type cannot hold gives any value.
  select,
  add, subtract, multiply,
  divide,         ///< Integers truncate, and must not trap.
  multiply_high,  ///< The upper half of an integer product.
  fma, negate, abs, sqrt, floor, ceil, trunc, round,
  minimum, maximum,  ///< Of floats, the second operand if they are equal or either is NaN.
  equal, not_equal, less, less_equal,
  bit_and, bit_or, bit_xor,
  shift_left, shift_right,  ///< By less than the width.
  popcount, leading_zeros,
  any,
  dot,            ///< (sum, a, b), as `Builder::dot`.

  // Pure, and only with `Target::has_float_tools`.
  scale,           ///< (x, n): x * 2^floor(n).
  exponent,        ///< floor(log2 |x|), as a float.
  mantissa,        ///< x scaled into [0.75, 1.5); 1 for zero and infinity, NaN below zero.
  rsqrt_estimate,  ///< To 14 bits.
  lookup,          ///< (index, one register of entries, another or none). Only the index's low bits count.

  // Memory, at `data[0]` bytes past an address. An address with several lanes gathers or scatters.
  load,      ///< (address, mask or none)
  store,     ///< (address, mask or none, value)
  stream,    ///< (address, none, value)
  prefetch,  ///< (address); `data[1]` is the cache level.
  forget_loads,

  variable,  ///< (initial value)
  get,       ///< (variable)
  set,       ///< (variable, value)

  loop,       ///< (count, at least 1). Its value is the index.
  branch,     ///< (condition); `data[0]` is 1 if it is rarely taken.
  otherwise,
  close,      ///< Ends the innermost loop or branch.
  poll,       ///< (cycles)
  fail,       ///< (first, second); `data[0]` is the status.
};
// clang-format on

constexpr bool is_pure(Code code) { return code < Code::load; }

struct Instruction {
  static constexpr int kNone = -1;

  Code code;
  Type type = Type::i64;
  int lanes = 1;
  std::array<int, 3> operands = {kNone, kNone, kNone};  ///< Positions of earlier instructions.
  std::vector<std::int64_t> data;

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

struct InstructionHash {
  std::size_t operator()(const Instruction& instruction) const;
};

/// The body of one `sinter_kernel`, for the target that it was built for. Loops and branches nest, and a
/// value is visible until the one that it was made in closes.
struct Kernel {
  std::vector<Instruction> instructions;

  friend bool operator==(const Kernel&, const Kernel&) = default;
};

/// The kernel made of the instructions at these positions, in this order.
Kernel rearrange(std::vector<Instruction> instructions, const std::vector<int>& order);

std::string to_string(const Kernel& kernel);

/// Bytes that are equal exactly when the kernels are.
std::string canonical_bytes(const Kernel& kernel);

}  // namespace sinter::codegen
