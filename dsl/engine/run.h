// The untyped half of a call.
#pragma once

#include "sinter/dsl/engine/cache.h"
#include "sinter/dsl/engine/storage.h"

namespace sinter::detail {

/// A result that is a Tensor, with its static extents. A View has no elements of its own.
struct Resizable {
  Elements* elements = nullptr;
  Extents extents;
};

/// Runs a plan after giving each result that is a Tensor the shape that it needs. `tensors` holds the inputs
/// and then the outputs, and is changed.
Status run_resizing(const Plan& plan, Context& context, const sinter_tensor** tensors,
                    std::span<const Resizable> results, const RunOptions* options) noexcept;

/// The same for results that have no shape yet. Throws.
void run_into_new(const Launch& launch, std::span<Elements* const> results, Context& context, const RunOptions* options);

/// Runs a jit function in the current context.
void run_call(Routine& routine, const Arguments& arguments, std::span<Elements* const> results);

}  // namespace sinter::detail
