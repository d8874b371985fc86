#pragma once

#include "sinter/runtime/loaded_plan.h"

namespace sinter {

/// The plan of an exported function, loaded by its first call and kept in its word until its library is
/// unloaded. That word belongs to the runtime that the function was linked with, so a loader of libraries
/// does not use it.
///
/// If the options abort the packing of constants, a thread takes that over, so a later call gets there.
/// Throws.
const LoadedPlan& exported_plan(const sinter_function& function, Executor& executor,
                                const RunOptions* options);

}  // namespace sinter
