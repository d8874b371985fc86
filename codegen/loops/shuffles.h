#pragma once

#include <functional>
#include <span>
#include <vector>

#include "sinter/codegen/loops/builder.h"

namespace sinter::codegen {

/// A vector whose lane k is lane `pick(k)` of the sources laid end to end; any value where that is negative.
Vec pick_lanes(std::span<const Vec> sources, int lanes, const std::function<int(int)>& pick);

/// A power of two of vectors, end to end.
Vec concatenate(std::span<const Vec> parts);

/// From n vectors that hold records of n fields end to end, one vector for each field. With as many fields
/// as lanes, this is a transposition.
std::vector<Vec> deinterleave(std::vector<Vec> records);
/// The inverse.
std::vector<Vec> interleave(std::vector<Vec> fields);

}  // namespace sinter::codegen
