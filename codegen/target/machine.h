#pragma once

#include <cstdint>
#include <string_view>

namespace sinter::codegen {

/// What things cost on one family of cores, in its cycles. `tools/bench/fit_machine.py` measures a row.
struct Machine {
  std::string_view family;
  int vector_bytes;  ///< The width of the vectors that the next four are for.

  // From one instruction to the next, when none waits for another.
  double arithmetic;
  double load;
  double store;
  double shuffle;
  double latency;  ///< Of a multiply-add.

  std::int64_t l1_bytes;
  std::int64_t l2_bytes;
  std::int64_t l3_bytes;  ///< What one core can reach.
  // For each byte that one core reads from there, while the others do the same.
  double l2_byte;
  double l3_byte;
  double memory_byte;

  int threads;  ///< How many a plan is tuned for.
  double fork;  ///< What a step loses by running on more than one.

  /// For each byte of data that is used again after `footprint` bytes, on top of the instruction that loads it.
  [[nodiscard]] double cycles_per_byte(double footprint) const;
  /// The time that this much work takes, when it comes in so many equal tasks.
  [[nodiscard]] double elapsed(double cycles, double tasks) const;
};

/// The row for one of LLVM's names, or else that of the commonest core with such vectors.
Machine find_machine(std::string_view cpu, int vector_bytes, bool is_x86);

}  // namespace sinter::codegen
