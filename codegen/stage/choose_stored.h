#pragma once

#include <string_view>
#include <vector>

#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

struct Storage {
  std::string_view reason;  ///< Why the node gets a stage of its own. Empty if its users compute it.
  Guards needed;            ///< On the node's indices. No user reads the other elements.
};

/// Decides for each node whether its users compute it, element by element, or read it from a buffer, by pricing
/// both. Users are decided first, so a node knows every place at which it is read.
///
///   e = exp(x - max(x))     x - max(x) is inlined into its one use; max(x) is a reduction;
///   y = e / sum(e)          e is stored, because two stages would each have to compute it.
[[nodiscard]] std::vector<Storage> choose_stored(const Graph& graph, const Pipeline& pipeline);

}  // namespace sinter::codegen
