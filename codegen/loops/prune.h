#pragma once

#include "sinter/codegen/loops/ir.h"

namespace sinter::codegen {

/// Keeps the stores, prefetches, polls and failures, and the values, variables, loops and branches that
/// they need.
[[nodiscard]] Kernel prune(Kernel kernel);

}  // namespace sinter::codegen
