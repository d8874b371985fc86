#pragma once

#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

/// The 8-bit dot instruction wants one unsigned and one signed factor. This flips the top bit of one where
/// both are alike, and subtracts a second sum that makes up for it.
[[nodiscard]] Stage mix_signs(const Stage& stage, const Pipeline& pipeline);

}  // namespace sinter::codegen
