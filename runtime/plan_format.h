#pragma once

#include <memory>

#include "sinter/runtime/plan_abi.h"

namespace sinter {

/// Throws unless this runtime takes plans of that version.
void check_plan_version(int version);

/// The plan in this runtime's layout: itself, or a copy that keeps it alive. Throws if it has anything that
/// this runtime does not know, or needs what this CPU lacks.
[[nodiscard]] std::shared_ptr<const sinter_plan> accept_plan(std::shared_ptr<const sinter_plan> plan);

/// The most demanding variant that this runtime and this CPU support. Throws.
[[nodiscard]] const sinter_plan& best_variant(const sinter_function& function);

}  // namespace sinter
