#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sinter/codegen/graph/graph.h"
#include "sinter/codegen/loops/ir.h"
#include "sinter/codegen/target/target.h"

namespace sinter::codegen {

/// One entry of a kernel's argument array.
struct Argument {
  enum class Kind : std::uint8_t {
    parameter,  ///< The data of parameter `index`: the inputs come first, then the outputs.
    constant,   ///< The bytes of `Blueprint::constants[index]`.
    arena,      ///< The arena, `value` bytes in. Aligned to 64 bytes.
    size,       ///< `value` itself.
  };

  Kind kind;
  int index = 0;
  IndexExpr value;
};

/// One parallel loop. A step starts when the one before it has ended.
struct Step {
  std::string name;        ///< An identifier made of its operations, for profiles.
  std::string operations;  ///< For people.
  std::optional<Kernel> kernel;
  std::string routine;  ///< Without a kernel, the step calls this one of those in runtime/routines.h.
  std::vector<Argument> arguments;
  IndexExpr tasks;          ///< Any split of them gives the same bits. Zero skips the step.
  IndexExpr scratch_bytes;  ///< For each worker.
  IndexExpr cycles;         ///< A rough total, to decide how many threads are worth waking.
  IndexExpr bytes;          ///< Read and written outside scratch.
  IndexExpr flops;
};

/// Bytes that every run reads: the user's own, or a form of them, such as packed weights.
struct PlanConstant {
  std::shared_ptr<const ConstantData> data;  ///< Null when `setup` makes it.
  std::int64_t size = 0;
  /// Runs once, when the plan is loaded. It has only constant sizes, reads earlier constants and writes this
  /// one. Equal kernels on the same sources give equal bytes, so programs share the result.
  std::optional<Step> setup;
};

/// The slice of an inout that a run may write. The executor keeps a copy when the run can abort or fail.
struct Overwrite {
  int parameter;
  Indices starts;
  std::vector<std::int64_t> steps;
  Shape shape;
};

/// A plan before it has machine code: sizes are still formulas in the graph's symbols. It assumes that the
/// graph's requirements hold, and that what a run writes overlaps no other parameter.
struct Blueprint {
  std::vector<PlanConstant> constants;
  std::vector<Step> steps;
  std::vector<Overwrite> overwrites;
  IndexExpr arena_bytes;
  bool can_fail = false;  ///< Whether a kernel checks indices or divisors once an inout has been written.

  std::string fusion_report;      ///< Which operations share a kernel, and why others do not.
  std::string schedule_report;    ///< Tiles, placement and vector tactics.
  std::string choices;            ///< Every decision, as `Choices` reads it.
  std::vector<int> step_of_node;  ///< For drawing; -1 where no step computes the node.
};

/// Fuses, schedules and lowers a simplified graph, without looking at the bytes of its constants.
/// The reports are written only if `explain` is set.
[[nodiscard]] Blueprint make_blueprint(const Graph& graph, const Target& target, bool explain = false);

}  // namespace sinter::codegen
