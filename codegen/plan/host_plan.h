#pragma once

#include "sinter/runtime/backend.h"

namespace sinter::codegen {

/// A plan of one step, which calls a C++ function. See `make_image` for `observed`.
[[nodiscard]] PlanSource wrap_function(const Graph& graph, Toolchain::Function function, int observed);

/// The reference evaluator on a copy of the graph.
[[nodiscard]] Toolchain::Function interpreter_of(const Graph& graph);

/// For a backend without dynamic shapes: compiles the graph anew, with `compile`, for each set of sizes.
[[nodiscard]] Toolchain::Function specialiser_of(const Graph& graph, ContextOptions options,
                                                 std::function<PlanSource(const Graph&)> compile);

}  // namespace sinter::codegen
