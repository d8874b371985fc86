#pragma once

#include <string_view>

#include "sinter/codegen/schedule/schedule.h"

namespace sinter::codegen {

/// Why a legal group would be slower than its first member and the rest apart, or nothing if it would not.
/// Fusion costs only where it leaves fewer axes to cut into tiles.
[[nodiscard]] std::string_view objection_to(const Group& group, const Pipeline& pipeline,
                                            const Target& target);

}  // namespace sinter::codegen
