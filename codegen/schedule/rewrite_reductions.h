#pragma once

#include "sinter/codegen/target/target.h"
#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

/// Cuts a reduction into chunks where it would leave threads idle, or stride through more memory than the
/// cache holds. The chunks depend on the shapes alone, so results do not depend on the number of threads.
///
///   before:  for j: a += x[j];  y = a
///   after:   for c:  for j in chunk c: a += x[j];  part[c] = a
///            for c: a += part[c];  y = a
///
/// A scatter that adds integers is cut likewise, with a table for each chunk.
void split_reductions(Pipeline& pipeline, const Target& target);

/// The 8-bit dot instruction wants one unsigned and one signed factor. This flips the top bit of one where
/// both are alike, and subtracts a second sum that makes up for it.
[[nodiscard]] Stage mix_signs(const Stage& stage, const Pipeline& pipeline, const Target& target);

}  // namespace sinter::codegen
