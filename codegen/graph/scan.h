#pragma once

#include <functional>

#include "sinter/codegen/graph/graph_builder.h"

namespace sinter::codegen {

using ScanStep = std::function<Arrays(const Arrays& states, const Arrays& elements)>;

struct TracedScan {
  Arrays histories;
  // The step as it was written, which stays behind in the builder as dead nodes from `first` on.
  NodeId first = 0;
  Arrays arguments;  ///< What stood for each operand of the scan.
  Arrays next;
};

/// Adds one scan node for each state. `step` maps rank-0 states and elements to the next states, in the same
/// builder. Its nodes move into the scan's body, and the arrays that it takes from outside become sequences.
TracedScan trace_scan(const Arrays& initial, const Arrays& sequences, int axis, const ScanStep& step);

}  // namespace sinter::codegen
