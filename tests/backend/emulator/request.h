#pragma once

#include <cstdint>

#include "sinter/runtime/abi.h"

// The file that the host and the emulated runner both rewrite: a `Request`, then each `Block` and its bytes.
namespace sinter::codegen::test {

struct Request {
  /// Runs this many tasks of the library's `kernel`, on the blocks. If negative, runs its exported function.
  std::int64_t tasks;
  std::int64_t block_count;
  std::int64_t status;
  char error[SINTER_MESSAGE_BYTES];
};

struct Block {
  sinter_tensor tensor;
  std::int64_t origin;  ///< Where the tensor's data is, among the bytes.
  std::int64_t bytes;
};

}  // namespace sinter::codegen::test
