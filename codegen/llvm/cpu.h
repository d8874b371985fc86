// The CPUs that LLVM knows, and this one.
#pragma once

#include <string>

#include "sinter/codegen/target/target.h"

namespace sinter::codegen {

/// Throws an `Error` that lists the known names.
Target find_target(const std::string& name);

/// Whether this machine can run code for the target.
bool can_run(const Target& target);

}  // namespace sinter::codegen
