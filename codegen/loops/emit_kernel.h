#pragma once

#include <vector>

#include "sinter/codegen/loops/scope.h"

namespace sinter::codegen {

struct EmittedKernel {
  Kernel kernel;
  IndexExpr scratch_bytes;
  std::vector<KernelArgument> arguments;  ///< In the order of first use, so that like groups give equal kernels.
};

/// Writes the loop over a group's tasks, and in it the nest of each member.
[[nodiscard]] EmittedKernel emit_kernel(const Group& group, const Pipeline& pipeline);

}  // namespace sinter::codegen
