#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "sinter/runtime/abi.h"

namespace sinter::codegen::test {

/// Whether the build found QEMU and the cross compiler.
bool has_emulator();

/// An AArch64 object, which runs under QEMU on copies of the tensors.
class Emulated {
 public:
  explicit Emulated(const std::string& object);
  Emulated(const Emulated&) = delete;
  Emulated& operator=(const Emulated&) = delete;
  ~Emulated();

  /// Runs that many tasks of `kernel`, or by default the exported function. Throws the `Error` of a failure.
  void run(std::span<const sinter_tensor> tensors, std::int64_t tasks = -1) const;

 private:
  std::string folder_;
};

}  // namespace sinter::codegen::test
