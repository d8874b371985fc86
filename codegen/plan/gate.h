#pragma once

namespace sinter::codegen {

/// While one lives, `fork` and `exit` on other threads wait. A child would inherit the compiler's locks from
/// a thread that it does not have, and `exit` destroys LLVM's static objects. They may nest.
class CompilerInUse {
 public:
  CompilerInUse();
  CompilerInUse(const CompilerInUse&) = delete;
  CompilerInUse& operator=(const CompilerInUse&) = delete;
  ~CompilerInUse();
};

}  // namespace sinter::codegen
