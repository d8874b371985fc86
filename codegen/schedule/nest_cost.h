#pragma once

#include "sinter/codegen/schedule/schedule.h"
#include "sinter/codegen/schedule/stage_profile.h"

namespace sinter::codegen {

/// Whether a nest's accumulators, and the operands that its rows share, stay in registers.
bool fits_registers(const StageProfile& profile, const Nest& nest);

/// The loads that a nest would read from a packed copy. Absent if one needs a copy and cannot have it.
std::optional<std::vector<ExprId>> loads_to_pack(const StageProfile& profile, const Nest& nest);

/// The cycles that the whole stage would take, packing included, marked up a little for the size of the code.
double estimate_cost(const StageProfile& profile, const Nest& nest);

}  // namespace sinter::codegen
