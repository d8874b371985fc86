#pragma once

#include "sinter/codegen/graph/graph.h"

namespace sinter::codegen {

/// Throws an `Error` that names the first malformed node or parameter, or a symbol that gets no value.
void verify(const Graph& graph);

}  // namespace sinter::codegen
