#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "sinter/codegen/graph/graph.h"
#include "sinter/runtime/plan.h"

namespace sinter {

/// The graphs that this process has compiled.
struct Counters {
  std::int64_t compilations = 0;
  std::map<std::string, std::int64_t> reasons;  ///< How many there were for each.
  double seconds = 0;
};

[[nodiscard]] Counters counters();

}  // namespace sinter

namespace sinter::codegen {

/// Simplifies a graph, compiles it for the context's backend, target and observer, and packs its constants.
/// Throws `Error`, or `Aborted` as soon as `options` ask for it. The plan keeps nothing of the graph but the
/// constants that runs read, so those of a graph that is moved in are freed one by one as they are packed.
/// `reason` is for the counters.
[[nodiscard]] Plan compile(Graph graph, Context& context, const RunOptions* options = nullptr,
                           std::string_view reason = "first use");

}  // namespace sinter::codegen
