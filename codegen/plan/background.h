#pragma once

#include <functional>

#include "sinter/codegen/graph/graph.h"
#include "sinter/runtime/plan.h"

namespace sinter::codegen {

/// Compiles a graph, and packs its constants on the context that it is given.
using MakePlan = std::function<Plan(Graph, Context&)>;

/// Calls `make`, on another thread and with a context of its own if the options can abort the wait, which
/// throws `Aborted`.
///
/// The work goes on all the same. For a while its result is kept for a caller with an equal graph and a like
/// context: one who tries again with a short deadline each time gets there in the end.
[[nodiscard]] Plan make_abortably(Graph graph, Context& context, const RunOptions* options, MakePlan make);

}  // namespace sinter::codegen
