#pragma once

#include <functional>
#include <string>

#include "sinter/codegen/llvm/compile.h"

namespace llvm {
class Module;
}  // namespace llvm

namespace sinter::codegen {

/// Has `fill` write an empty module for the target, and translates that.
[[nodiscard]] std::string compile_module(const Target& target, CodeForm form,
                                         const std::function<void(llvm::Module&)>& fill);

}  // namespace sinter::codegen
