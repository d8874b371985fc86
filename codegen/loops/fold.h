#pragma once

#include "sinter/codegen/loops/builder.h"

namespace sinter::codegen {

/// A simpler value that equals the pure `instruction`, or none. Integers, masks and lanes are folded here,
/// because the loop nests branch on them. Floating-point arithmetic is never rewritten.
///
///   less(ramp, 3)  ->  literal(1 1 1 0)        add(x, 0)  ->  x
Vec fold(Builder& builder, const Instruction& instruction);

/// The bits of `value` that an element of the type has, zero-extended.
std::int64_t stored_bits(Type type, std::int64_t value);

/// The bits of one lane of a literal, sign-extended if its type is signed.
std::int64_t lane_value(const Instruction& literal, int lane);

}  // namespace sinter::codegen
