#pragma once

#include "sinter/codegen/schedule/schedule.h"

namespace sinter::codegen {

/// Throws `std::logic_error` unless the emitter can obey the schedule, and would keep the order of each sum.
void verify(const Schedule& schedule, const Pipeline& pipeline);

}  // namespace sinter::codegen
