#pragma once

#include <string>
#include <vector>

#include "sinter/codegen/target/machine.h"

namespace sinter::codegen {

/// A processor in LLVM's terms.
struct Cpu {
  std::string triple;
  std::string name;
  std::vector<std::string> features;  ///< Those that it has, sorted.
};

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

  Machine machine;

  [[nodiscard]] bool is_x86() const { return triple.starts_with("x86"); }
  [[nodiscard]] bool has(const std::string& feature) const;
};

Target describe_target(const std::string& name, const Cpu& cpu);

/// Whether code for the target uses nothing that the other lacks.
bool runs_on(const Target& target, const Target& other);

}  // namespace sinter::codegen
