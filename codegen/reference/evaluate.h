#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "sinter/codegen/graph/graph.h"
#include "sinter/runtime/abi.h"

namespace sinter::codegen {

struct EvaluationHooks {
  /// Asked every few thousand elements.
  std::function<bool()> should_stop;
  /// Receives each named node, borrowed for the call.
  std::function<void(const std::string& name, const sinter_tensor& value)> observe;
};

/// How a run ended, in the terms of a kernel.
struct Outcome {
  sinter_kernel_status status = SINTER_KERNEL_OK;
  std::int64_t index = 0;   ///< The bad index,
  std::int64_t length = 0;  ///< and the length of its axis.
};

/// The values of the symbols, from the inputs and perhaps the outputs. Throws an `Error` if a type or shape
/// is wrong or a requirement fails.
std::vector<std::int64_t> bind_symbols(const Graph& graph, std::span<const sinter_tensor> arguments);

/// The type, shape and row-major strides of each output, with no data.
std::vector<sinter_tensor> describe_outputs(const Graph& graph, std::span<const sinter_tensor> inputs);

/// Runs a graph in the plainest way, which defines what each operation means. The arguments are the inputs
/// and then the outputs, with any strides and any overlap: nothing is written until everything is computed,
/// and nothing at all unless the outcome is OK. Floating sums and products accumulate in extra precision.
/// Throws like `bind_symbols`.
[[nodiscard]] Outcome evaluate_graph(const Graph& graph, std::span<const sinter_tensor> arguments,
                                     const EvaluationHooks& hooks = {});

}  // namespace sinter::codegen
