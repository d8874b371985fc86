#pragma once

#include <cstdint>
#include <string>

#include "sinter/runtime/type.h"

namespace sinter::codegen {

/// One element as stored, zero-extended.
using Bits = std::uint64_t;
/// Holds every value of every integer type.
__extension__ using Wide = __int128;

Bits load_element(Type type, const void* address);
void store_element(Type type, void* address, Bits bits);

/// Exact for floats; 64-bit integers round.
double to_real(Type type, Bits bits);
/// Of a bool or an integer.
Wide to_integer(Type type, Bits bits);
/// Rounds once to a float, or saturates to an integer, with NaN giving 0.
Bits from_real(Type type, double value);
/// Rounds once to a float, or wraps to an integer.
Bits from_integer(Type type, Wide value);
/// The meaning of `Op::cast`.
Bits cast_element(Type from, Type to, Bits bits);

/// The least and greatest values, which for floats are the infinities.
Bits lowest_element(Type type);
Bits highest_element(Type type);

/// The shortest text that reads back as the same bits.
std::string element_to_string(Type type, Bits bits);

}  // namespace sinter::codegen
