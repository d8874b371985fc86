#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "sinter/codegen/graph/element.h"
#include "sinter/codegen/graph/op.h"
#include "sinter/runtime/type.h"

namespace sinter::codegen {

/// A set of element types.
enum class Types : std::uint8_t {
  boolean = 1,
  integer = 2,
  floating = 4,
  bitwise = boolean | integer,
  numeric = integer | floating,
  any = boolean | numeric,
};

constexpr bool contains(Types set, Type type) {
  const Types kind = is_float(type) ? Types::floating : is_integer(type) ? Types::integer : Types::boolean;
  return (static_cast<int>(set) & static_cast<int>(kind)) != 0;
}

/// The fields of `Node` that an operation is given. Its type and shape are otherwise inferred.
enum Field : std::uint8_t { kType = 1, kShape = 2, kAxes = 4, kIndices = 8, kSteps = 16, kPadding = 32 };

inline constexpr int kVariadic = -1;

/// Everything about one primitive but its machine code and its derivative.
struct OpInfo {
  Op op;
  std::string_view name;
  OpKind kind = OpKind::elementwise;
  int arity = 1;
  Types accepts = Types::any;
  int fields = 0;
  bool gives_bool = false;
  /// How far compiled code may be from the true value. Zero means correctly rounded.
  int max_ulp = 0;
  /// Roughly the vector instructions for one register of floats, counted in `sinter dump --stage loops`.
  int instructions = 1;
  bool divides = false;  ///< Whether it fails on integers when its second operand is zero.
  /// The elementwise operation that takes a reduction one step further.
  std::optional<Op> combiner;
  /// The meaning of an elementwise operation, before the result is rounded or wrapped to its type.
  double (*real)(double a, double b) = nullptr;
  Wide (*integer)(Wide a, Wide b) = nullptr;
  int (*count)(Bits a, int width) = nullptr;
};

/// In the order of `Op`.
std::span<const OpInfo> op_table();
const OpInfo& info(Op op);
inline std::string_view name_of(Op op) { return info(op).name; }
std::optional<Op> find_op(std::string_view name);

inline bool is_division(Op op) { return info(op).divides; }

/// The meaning of an elementwise operation. `operand_type` is that of the last operand. Halves compute in
/// f32 and round again, except that nextafter steps in their own precision. A zero integer divisor gives
/// zero.
Bits evaluate_element(Op op, Type result_type, Type operand_type, const std::array<Bits, 3>& operands);

}  // namespace sinter::codegen
