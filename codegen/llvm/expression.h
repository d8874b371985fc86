#pragma once

#include <llvm/IR/IRBuilder.h>

#include <array>

#include "sinter/codegen/loops/ir.h"
#include "sinter/codegen/target/target.h"

namespace sinter::codegen {

/// Halves are held as their bits.
llvm::Type* llvm_type(llvm::IRBuilder<>& ir, Type type, int lanes);

/// A pure instruction that needs nothing but its operands. `from` is the type of the first.
llvm::Value* emit_expression(llvm::IRBuilder<>& ir, const Target& target, const Instruction& instruction,
                             Type from, const std::array<llvm::Value*, 3>& operands);

}  // namespace sinter::codegen
