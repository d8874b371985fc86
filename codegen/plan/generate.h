#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sinter/codegen/graph/graph.h"
#include "sinter/codegen/target/target.h"
#include "sinter/runtime/plan.h"

namespace sinter::codegen {

/// A graph, told apart from the bytes of its constants.
struct Outline {
  explicit Outline(const Graph& graph);
  friend bool operator==(const Outline&, const Outline&) = default;

  std::string structure;                                       ///< Equal if only the constants differ.
  std::vector<std::shared_ptr<const ConstantData>> constants;  ///< Distinct, in order of appearance.
};

/// Machine code for a simplified graph. While a plan lives, a graph of the same structure, such as another
/// layer of one model, takes its tables and code. See `make_image` for `observed`.
[[nodiscard]] PlanSource generate_plan(const Graph& graph, const Target& target, int observed);

}  // namespace sinter::codegen
