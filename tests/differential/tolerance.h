#pragma once

#include "sinter/tests/differential/case.h"

namespace sinter::testing {

/// A graph with the same inputs that gives, as f64, how far each element of each of the `result_nodes` may be
/// from the evaluator's. Reductions and math functions start errors, and every other node carries them along.
///
/// Zero demands the same bits, or any NaN for a NaN. Infinity allows anything, as after comparing two values
/// that are closer than their errors.
Graph tolerance_graph(const Graph& graph);

/// Whether an element is within its tolerance.
bool agrees(Type type, codegen::Bits got, codegen::Bits wanted, double tolerance);

}  // namespace sinter::testing
