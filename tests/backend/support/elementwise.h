#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "sinter/codegen/graph/element.h"
#include "sinter/codegen/llvm/jit.h"
#include "sinter/codegen/loops/builder.h"
#include "sinter/tests/backend/support/emulator.h"

namespace sinter::codegen::test {

/// The x86 levels that this machine runs, oldest first, or else just the host.
const std::vector<Target>& runnable_targets();

/// Those, and AArch64 if it can be emulated.
const std::vector<Target>& testable_targets();

std::shared_ptr<const LoadedKernel> load(const Kernel& kernel, const Target& target);

inline std::int64_t address_of(const void* pointer) { return reinterpret_cast<std::int64_t>(pointer); }

/// Runs tasks [0, end) on a worker that never stops them.
int run(const LoadedKernel& kernel, const std::vector<std::int64_t>& arguments, std::int64_t end = 1);

using Column = std::vector<Bits>;
using Formula = std::function<std::vector<Vec>(Builder&, std::span<const Vec>)>;

/// A kernel that maps arrays of one type to arrays of results. Each task is one vector.
struct Elementwise {
  Elementwise(const Target& target, Type type, int arity, int lanes, const Formula& formula);

  /// The columns have one length, a multiple of the lane count.
  [[nodiscard]] std::vector<Column> operator()(std::span<const Column> inputs) const;

  Type type;
  int lanes;
  std::vector<Type> result_types;
  std::shared_ptr<const LoadedKernel> kernel;
  std::shared_ptr<const Emulated> emulated;  ///< In its place, for a target that this machine cannot run.
};

/// The elements of a type at which operations go wrong: limits, ties, zeros, NaN.
Column awkward_elements(Type type);

/// Every combination of `arity` awkward elements, thinned if they are too many, and `random` seeded others.
/// The length is a multiple of 64.
std::vector<Column> sample_operands(Type type, int arity, int random);

}  // namespace sinter::codegen::test
