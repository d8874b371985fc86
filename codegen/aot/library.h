#pragma once

#include <span>
#include <string>

#include "sinter/codegen/graph/graph.h"

namespace sinter::codegen {

struct Library {
  /// Defines `NAME` and `NAME_plan` for each graph. It needs `sinter_run` and `sinter_prepare`, and no more.
  std::string object;
  std::string header;
};

/// Compiles each graph into a C function of its name, with a variant for each target; none means the host.
/// With `is_loadable`, the object also defines the `sinter_exports` of a shared library, so only one such
/// object fits in a program.
[[nodiscard]] Library compile_library(std::span<const Graph> graphs, std::span<const std::string> targets,
                                      bool is_loadable = false);

}  // namespace sinter::codegen
