#pragma once

#include <map>
#include <set>
#include <vector>

#include "sinter/codegen/loops/tile_values.h"

namespace sinter::codegen {

/// The places that a loop runs over.
struct AxisRange {
  IndexExpr start;
  IndexExpr extent;
  /// All the values that the extent can have, if they are known. Each remainder then gets exact code.
  std::set<std::int64_t> lengths;
  std::map<IndexExpr, bool> known_guards;
  std::int64_t longest = INT64_MAX;  ///< What the extent never exceeds.

  static AxisRange whole(const IndexExpr& extent);
};

/// The part of each of a member's axes that the current task computes.
std::vector<AxisRange> ranges_in_tile(const Group& group, const Member& member);

/// Cuts a range where some of the conditions change: where padding begins or pieces meet. The parts know those
/// conditions, on top of what the range knew.
std::vector<AxisRange> cut_at_conditions(const AxisRange& range, int axis, const IndexExpr& whole,
                                         const Indices& conditions);

/// Where along an axis the stage has anything to do, for the rows of a register tile. This is what skips the
/// masked half of a triangular product.
struct LiveEnds {
  IndexExpr all_rows;  ///< Before this place, `guards` hold in every row.
  IndexExpr any_row;   ///< From this place on, they hold in none.
  Guards guards;
};
std::optional<LiveEnds> live_ends(const Stage& stage, int axis, const RegisterTile& tile);

}  // namespace sinter::codegen
