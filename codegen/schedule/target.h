#pragma once

#include <cstdint>
#include <string>

namespace sinter::codegen {

/// What the compiler knows of a CPU.
struct Target {
  std::string name;      ///< As the user spells it: host, x86-64, x86-64-v3, x86-64-v4, znver5, aarch64.
  std::string triple;    ///< For LLVM, like the next two.
  std::string cpu;       ///< What to tune for.
  std::string features;  ///< Every extension that code may use: "+avx,+avx2,".

  int vector_bytes = 16;
  int vector_registers = 16;
  bool has_fma = false;
  bool has_masks = false;        ///< Predicated loads, stores and arithmetic cost no more than plain ones.
  bool has_bf16_dot = false;     ///< `Builder::dot` takes pairs of bf16.
  bool has_int8_dot = false;     ///< `Builder::dot` takes four u8 and four i8.
  bool has_float_tools = false;  ///< AVX-512's instructions for exponents, estimates and small tables.
  bool has_rounding = false;     ///< Floats round to whole numbers in one instruction.
  bool has_f16_casts = false;

  std::int64_t l1_bytes = std::int64_t{32} << 10;
  std::int64_t l2_bytes = std::int64_t{512} << 10;
  std::int64_t l3_bytes = std::int64_t{32} << 20;

  [[nodiscard]] bool is_x86() const { return triple.starts_with("x86"); }
  [[nodiscard]] bool has(const std::string& feature) const;
};

/// Throws an `Error` that lists the known names.
Target find_target(const std::string& name);

/// Whether this machine can run code for the target.
bool can_run(const Target& target);

}  // namespace sinter::codegen
