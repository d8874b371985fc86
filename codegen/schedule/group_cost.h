#pragma once

#include <set>

#include "sinter/codegen/schedule/schedule.h"

namespace sinter::codegen {

/// Starting a task, for each of its stages.
constexpr double kTaskCycles = 30;

/// The time that a kernel would take with its best tiles: its arithmetic, the bytes that it brings from each
/// level of memory, and the threads that its tasks can keep busy. Only a tile of each `kept` buffer is stored.
double estimate_time(const Group& group, const std::set<BufferId>& kept, const Pipeline& pipeline);

}  // namespace sinter::codegen
