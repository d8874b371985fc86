#pragma once

#include <memory>
#include <vector>

#include "sinter/runtime/plan.h"

namespace sinter {

/// The bytes of each constant that the plan's steps read, and null for the others.
///
/// What a setup makes is shared, for as long as any plan holds it, with every plan that applies the same
/// recipe to the same sources. Each source is let go after its last use. Throws.
[[nodiscard]] std::vector<std::shared_ptr<const void>> load_constants(
    const sinter_plan& plan, std::vector<PlanSource::Constant> sources, Executor& executor,
    const RunOptions* options);

}  // namespace sinter
