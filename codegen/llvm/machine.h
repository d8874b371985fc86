#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sinter/codegen/llvm/compile.h"

namespace llvm {
class Module;
}  // namespace llvm

namespace sinter::codegen {

/// Has `fill` write an empty module for the target, and translates that.
[[nodiscard]] std::string compile_module(const Target& target, CodeForm form,
                                         const std::function<void(llvm::Module&)>& fill);

/// Passes are skipped by name, so one that LLVM renames would come back unnoticed. This lists the names that
/// the target's code generator does not have.
[[nodiscard]] std::vector<std::string> skipped_passes_not_met(const Target& target);

}  // namespace sinter::codegen
