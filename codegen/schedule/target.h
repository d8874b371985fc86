#pragma once

#include <cstdint>
#include <string>

namespace sinter::codegen {

/// What the compiler knows of a CPU.
struct Target {
  std::string name;    ///< As the user spells it: host, x86-64, x86-64-v3, x86-64-v4, znver5, aarch64.
  std::string triple;  ///< For LLVM, like the next two.
  std::string cpu;
  std::string features;

  int vector_bytes = 16;
  int vector_registers = 16;
  bool has_fma = false;
  bool has_masks = false;     ///< Predicated loads, stores and arithmetic cost no more than plain ones.
  bool has_bf16_dot = false;  ///< `Builder::dot` takes pairs of bf16.
  bool has_int8_dot = false;  ///< `Builder::dot` takes four u8 and four i8.

  std::int64_t l1_bytes = std::int64_t{32} << 10;
  std::int64_t l2_bytes = std::int64_t{512} << 10;
  std::int64_t l3_bytes = std::int64_t{32} << 20;
};

/// Throws an `Error` that lists the known names.
Target find_target(const std::string& name);

}  // namespace sinter::codegen
