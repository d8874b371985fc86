#pragma once

#include "sinter/codegen/schedule/schedule.h"

namespace sinter::codegen {

/// Gives each load in `Nest::packed` a stage that copies it, in its own type, into panels of one vector's
/// width that the nest reads front to back.
///
///   b[j, k]   becomes   p[j / 16, k, j % 16],   or with dot instructions   p[j / 16, k / 4, j % 16, k % 4]
///
/// The copy of a variable joins the group, and serves every task that needs the same slice. The copies of
/// constants are returned, to run once.
[[nodiscard]] std::vector<Member> pack_operands(Group& group, Pipeline& pipeline);

}  // namespace sinter::codegen
