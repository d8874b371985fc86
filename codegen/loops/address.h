#pragma once

#include "sinter/codegen/loops/builder.h"

namespace sinter::codegen {

struct ByteAddress {
  Vec pointer;
  std::int64_t displacement = 0;
};

/// Regroups `base + offset * element_bytes`, all scalar, from the outermost loop in, so that most of it can
/// be hoisted, and what remains fits the machine's addressing mode.
///
///   a + ((row + 1) * stride + k + 2) * 4   ->   ((a + row * (stride * 4)) + stride * 4) + k * 4, and 8
ByteAddress regroup(Address address, int element_bytes);

/// One lane of a value. What is affine in a splat or a ramp is computed as a scalar, not extracted.
Vec lane_of(Vec value, int lane);

}  // namespace sinter::codegen
