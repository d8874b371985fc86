#pragma once

#include "sinter/codegen/graph/graph.h"

namespace sinter::codegen {

/// Throws an `Error` that names the first malformed node or parameter, or a symbol that gets no value.
void verify(const Graph& graph);

/// The part of that which a `GraphBuilder` does not ensure: parameters and symbols.
void verify_interface(const Graph& graph);

}  // namespace sinter::codegen
