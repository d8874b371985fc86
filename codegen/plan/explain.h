#pragma once

#include <array>
#include <string>
#include <string_view>

#include "sinter/runtime/run_options.h"

namespace sinter::codegen {

struct Graph;

inline constexpr std::array<std::string_view, 8> kDumpStages = {"graph", "fused", "schedule", "choices", "loops",
                                                                "llvm",  "asm",   "dot"};

/// What the compiler makes of a graph at one of `kDumpStages`. An empty target is $SINTER_TARGET, else this
/// machine.
[[nodiscard]] std::string explain(const Graph& graph, std::string_view stage, const std::string& target = {});

/// Writes one file for each pass into a folder, which it makes if need be. `compile` does this for every
/// graph, in a numbered folder under $SINTER_DUMP.
void write_stages(const Graph& graph, const std::string& folder, const std::string& target = {});

}  // namespace sinter::codegen

namespace sinter {

/// A table of each kernel's time, GB/s, GFLOP/s and operations.
[[nodiscard]] std::string to_string(const Profile& profile);
/// JSON for chrome://tracing and Perfetto.
[[nodiscard]] std::string chrome_trace(const Profile& profile);

}  // namespace sinter
