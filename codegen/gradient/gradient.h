#pragma once

#include "sinter/codegen/graph/graph_builder.h"

namespace sinter::codegen {

bool has_derivative(Op op);

/// Reverse mode. Adds the nodes that compute the gradient of `sum(seeds[k] * results[k])`, over all k, by
/// each of `inputs`, and returns them in the types and shapes of the inputs.
///
///   y = exp(x) * w   gives   dx = (seed * w) * exp(x)
///
/// The new nodes are ordinary ones, so they fuse, and can be differentiated again. Nothing flows past an
/// input, or through a value that is not floating. Throws an `Error` that names an operation with no
/// derivative.
Arrays backpropagate(const Arrays& results, const Arrays& seeds, const Arrays& inputs);

/// For a result that is a floating scalar.
Arrays gradients(Array result, const Arrays& inputs);

/// A new node with the same value. Differentiating by it ignores the other uses of `x`.
Array alias(Array x);

}  // namespace sinter::codegen
