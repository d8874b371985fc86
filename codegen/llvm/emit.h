#pragma once

#include <string>

#include "sinter/codegen/loops/ir.h"
#include "sinter/codegen/target/target.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace sinter::codegen {

/// Adds the kernel to the module as a `sinter_kernel`, in SSA form and in the kernel's own order, so that
/// it needs no optimisation pass.
llvm::Function* emit_kernel(const Kernel& kernel, const std::string& symbol, const Target& target,
                            llvm::Module& module);

}  // namespace sinter::codegen
