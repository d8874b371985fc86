#pragma once

#include <functional>

#include "sinter/runtime/plan.h"

namespace sinter::codegen {

struct Graph;

/// Calls `compile`, on another thread if the options can abort the wait, which throws `Aborted`.
///
/// LLVM cannot be interrupted, so the work goes on. For a while it is kept for a caller with an equal graph
/// and `key`: one who tries again with a short deadline each time gets there in the end.
[[nodiscard]] PlanSource compile_abortably(const Graph& graph, int key, const RunOptions* options,
                                           std::function<PlanSource(const Graph&)> compile);

}  // namespace sinter::codegen
