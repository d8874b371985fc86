#pragma once

#include <cstdint>
#include <string>

#include "sinter/codegen/loops/ir.h"
#include "sinter/codegen/target/target.h"

namespace sinter::codegen {

enum class CodeForm : std::uint8_t { llvm_ir, assembly, object };

/// Translates a kernel into a function named `symbol`. An object is ELF, and has no undefined symbols.
[[nodiscard]] std::string compile_kernel(const Kernel& kernel, const std::string& symbol,
                                         const Target& target, CodeForm form);

}  // namespace sinter::codegen
