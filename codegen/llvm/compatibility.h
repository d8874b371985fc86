#pragma once

// Everything that differs between the versions of LLVM that Sinter builds with.

#include <llvm/Config/llvm-config.h>
#include <llvm/TargetParser/Triple.h>

#include <string>

#if LLVM_VERSION_MAJOR >= 21
#define SINTER_SELF_EXECUTOR_HEADER <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>
#else
#define SINTER_SELF_EXECUTOR_HEADER <llvm/ExecutionEngine/Orc/ExecutorProcessControl.h>
#endif

namespace sinter::codegen {

/// A triple in the form that modules and the target registry take.
inline auto triple_argument(const std::string& triple) {
#if LLVM_VERSION_MAJOR >= 21
  return llvm::Triple(triple);
#else
  return triple;
#endif
}

}  // namespace sinter::codegen
