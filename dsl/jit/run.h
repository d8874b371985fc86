// The untyped half of an assignment or a call.
#pragma once

#include <string>
#include <string_view>

#include "sinter/dsl/jit/cache.h"
#include "sinter/dsl/jit/trace.h"

namespace sinter::detail {

/// A result that is a Tensor, with its static extents. A View has no body.
struct Resizable {
  TensorBody* body = nullptr;
  Extents extents;
};

/// Runs a plan after giving each result that is a Tensor the shape that it needs. `tensors` holds the inputs
/// and then the outputs, and is changed.
Status run_resizing(const Plan& plan, Context& context, const sinter_tensor** tensors,
                    std::span<const Resizable> results, const RunOptions* options) noexcept;

/// What is the same in every run of one assignment statement.
struct Assignment {
  Type type;
  Extents extents;  ///< The destination's static ones.
  bool resizes;     ///< Otherwise the destination keeps its shape, and is updated in place.
  Array (*lower)(const void* expression, Inputs& inputs);
};

/// Argument 0 is the destination, and `resizable` its body if the assignment resizes.
void run_assignment(Cache& cache, const Assignment& assignment, const void* expression, Arguments& arguments,
                    TensorBody* resizable);

codegen::Graph assignment_graph(const Assignment& assignment, const void* expression,
                                const Arguments& arguments);

/// Copies without compiling anything if both are dense and have one shape.
bool try_copy(const sinter_tensor& source, const sinter_tensor& destination);

}  // namespace sinter::detail
