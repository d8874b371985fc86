#pragma once

#include <cstdint>
#include <span>

#include "sinter/runtime/plan_abi.h"

/// How much memory a run needs, from the values of its plan's formulas.
namespace sinter {

/// Rounds up so that neighbours in a workspace share no cache line. Saturates, at a size that nobody has.
[[nodiscard]] std::int64_t padded(std::int64_t bytes, std::int64_t times = 1);
/// From one worker's scratch to the next one's.
[[nodiscard]] std::int64_t scratch_stride(std::int64_t bytes);

/// The arena, and the scratch of the workers.
[[nodiscard]] std::int64_t working_bytes(const sinter_plan& plan, std::span<const std::int64_t> values,
                                         int threads);
/// The copies of what a run overwrites.
[[nodiscard]] std::int64_t undo_bytes(const sinter_plan& plan, std::span<const std::int64_t> values);

/// Enough for both, in every valid run whose extents and integers lie between zero and those of this one. A
/// smaller run may need more: it can take another schedule, or larger tiles.
[[nodiscard]] std::int64_t most_bytes_up_to(const sinter_plan& plan, std::span<const std::int64_t> values,
                                            int threads);

}  // namespace sinter
