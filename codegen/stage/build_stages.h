#pragma once

#include "sinter/codegen/stage/choose_stored.h"

namespace sinter::codegen {

/// Gives each stored node a buffer and a stage, into which views fold as indices and the nodes that are
/// not stored as expressions.
///
///   t = permute(x); y = sum(t * w, axis 1)     for i:  for j: a += x[j, i] * w[j];  y[i] = a
///
/// Every buffer has its own storage: an inout gets its new value from a copy at the end.
void build_stages(const Graph& graph, const std::vector<Storage>& storage, Pipeline& pipeline);

}  // namespace sinter::codegen
