#pragma once

#include <functional>

#include "sinter/codegen/graph/graph_builder.h"

namespace sinter::codegen {

/// Adds one scan node for each state. `step` maps rank-0 states and elements to the next states, in the same
/// builder. Its nodes move into the scan's body, and the arrays that it takes from outside become sequences.
Arrays trace_scan(const Arrays& initial, const Arrays& sequences, int axis,
                  const std::function<Arrays(const Arrays& states, const Arrays& elements)>& step);

}  // namespace sinter::codegen
