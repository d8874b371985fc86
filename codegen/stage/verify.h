#pragma once

#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

// These throw `std::logic_error` for what only a fault of the compiler can cause. They are cheap, and always run.

void verify(const Stage& stage, const Pipeline& pipeline);
/// Also that each temporary is written before it is read.
void verify(const Pipeline& pipeline);

/// Names the broken invariant.
void ensure(bool invariant, const char* statement);

}  // namespace sinter::codegen
