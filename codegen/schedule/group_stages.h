#pragma once

#include "sinter/codegen/schedule/schedule.h"

namespace sinter::codegen {

/// Moves each stage into the kernel of its readers if a tile of theirs needs only a slice of it, so that an
/// intermediate shrinks to one tile, and if `estimate_time` says that they are then faster together.
///
///   before:  for i: top[i] = max(x[i, :])
///            for i: y[i, :] = x[i, :] - top[i]
///
///   after:   for each tile of i:  top[tile] = max(x[tile, :])
///                                 y[tile, :] = x[tile, :] - top[tile]
///
/// A group's tile axes are those that slice all of its members. Their sizes are left whole.
[[nodiscard]] std::vector<Group> group_stages(Pipeline& pipeline);

/// A group of one stage, which any of its parallel axes can tile.
[[nodiscard]] Group lone_group(Stage stage, const Pipeline& pipeline);

}  // namespace sinter::codegen
