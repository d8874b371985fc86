#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sinter/codegen/loops/ir.h"
#include "sinter/codegen/target/target.h"
#include "sinter/runtime/abi.h"

namespace sinter::codegen {

struct NamedKernel {
  const Kernel* kernel;
  std::string name;  ///< For `perf`. It does not affect the code.
};

/// Machine code in this process, which is unmapped when the last handle to it is dropped.
struct LoadedKernel {
  sinter_kernel entry = nullptr;
};

/// Returns code for each kernel, in order. Equal kernels share their code. Those that are neither in memory
/// nor in the disk cache are compiled, on several threads. Any thread may call this.
[[nodiscard]] std::vector<std::shared_ptr<const LoadedKernel>> load_kernels(
    std::span<const NamedKernel> kernels, const Target& target);

/// Where the distinct kernels of each `load_kernels` call have come from, since the process began.
struct CodeCounters {
  std::int64_t compiled = 0;
  std::int64_t from_disk = 0;
  std::int64_t from_memory = 0;
};

CodeCounters code_counters();

}  // namespace sinter::codegen
