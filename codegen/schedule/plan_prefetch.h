#pragma once

#include "sinter/codegen/schedule/schedule.h"

namespace sinter::codegen {

/// Has the group's busiest loops fetch what the next task will read from beyond the second-level cache. The
/// hardware follows a stream by itself, but not while a later stage, or a reread panel, keeps it waiting.
void plan_prefetch(Group& group, const Pipeline& pipeline);

}  // namespace sinter::codegen
