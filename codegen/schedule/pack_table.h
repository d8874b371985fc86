#pragma once

#include <optional>

#include "sinter/codegen/schedule/schedule.h"

namespace sinter::codegen {

/// If the stage scatters rows into a table, often enough to pay for copying it: the axis of those rows.
std::optional<int> packable_table_axis(const Stage& stage, const Pipeline& pipeline);

/// Has each task of such a scatter work on a copy of its columns. In the table itself they would share cache
/// lines with another thread's, and fall into only some of the cache's sets.
///
///   before:  for i: t[p[i], columns] += x[i, columns]
///   after:   c = t[:, columns];  for i: c[p[i], :] += x[i, columns];  t[:, columns] = c
void pack_table(Group& group, Pipeline& pipeline, const Target& target);

}  // namespace sinter::codegen
