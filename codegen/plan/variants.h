#pragma once

#include <map>
#include <string>
#include <vector>

#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

/// One way to fuse and schedule a whole graph, and the runs that take it.
struct Variant {
  std::vector<double> typical;  ///< For `Pipeline::typical`.
  IndexExpr is_chosen = 1;      ///< 1 or 0.
  std::string title;
  std::map<int, int> limits;  ///< The most that some symbols are in the runs that take the variant.

  /// A size as it is in the nearest run that takes the variant, so that others need not make room for it.
  [[nodiscard]] IndexExpr within_reach(const IndexExpr& size) const;
};

/// Takes every dynamic extent to be large.
Variant usual_variant(const Graph& graph);

/// The usual variant, whose pipeline is given, and then those that dynamic contractions need. One for few
/// rows packs no variable operand, and has threads share columns instead of rows. One for few columns has
/// tall register tiles.
std::vector<Variant> choose_variants(const Graph& graph, const Pipeline& pipeline);

}  // namespace sinter::codegen
