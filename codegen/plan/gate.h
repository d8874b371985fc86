#pragma once

#include "sinter/runtime/float_mode.h"

namespace sinter::codegen {

/// While one lives, `fork` and `exit` on other threads wait. A child would inherit the compiler's locks from
/// a thread that it does not have, and `exit` destroys LLVM's static objects. They may nest.
class CompilerInUse {
 public:
  CompilerInUse();
  CompilerInUse(const CompilerInUse&) = delete;
  CompilerInUse& operator=(const CompilerInUse&) = delete;
  ~CompilerInUse();

 private:
  /// Literals fold alike whatever the caller's mode, which -ffast-math changes for a whole program.
  FloatMode mode_{/*flush_subnormals=*/false};
};

}  // namespace sinter::codegen
