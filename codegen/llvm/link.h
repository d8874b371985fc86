#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "sinter/codegen/llvm/jit.h"

namespace sinter::codegen {

/// Maps an object into this process, with `symbol` as its entry.
[[nodiscard]] std::shared_ptr<const LoadedKernel> link_kernel(std::string_view object,
                                                              const std::string& symbol);

/// Tells `perf` the name of the code that was linked from `object`.
void name_for_perf(const LoadedKernel& kernel, std::string_view object, const std::string& name);

}  // namespace sinter::codegen
