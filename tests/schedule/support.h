#pragma once

#include "sinter/codegen/graph/simplify.h"
#include "sinter/codegen/llvm/cpu.h"
#include "sinter/codegen/plan/blueprint.h"
#include "sinter/tests/plan/support.h"

namespace sinter::testing {

using codegen::Blueprint;

inline Blueprint blueprint_of(const Graph& graph, const std::string& target = "x86-64-v4") {
  return codegen::make_blueprint(codegen::simplify(graph), codegen::find_target(target), /*explain=*/true);
}

inline Blueprint blueprint_of(const std::function<void(GraphBuilder&)>& build) { return blueprint_of(graph_of(build)); }

/// The arena, and the largest scratch of a step that has tasks.
inline std::int64_t memory_of(const Blueprint& blueprint, const std::vector<std::int64_t>& symbols) {
  std::int64_t scratch = 0;
  for (const codegen::Step& step : blueprint.steps) {
    if (evaluate(step.tasks, symbols) > 0) scratch = std::max(scratch, evaluate(step.scratch_bytes, symbols));
  }
  return evaluate(blueprint.arena_bytes, symbols) + scratch;
}

}  // namespace sinter::testing
