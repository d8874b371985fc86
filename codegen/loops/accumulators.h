#pragma once

#include <map>

#include "sinter/codegen/loops/block_totals.h"
#include "sinter/codegen/loops/tile_values.h"

namespace sinter::codegen {

/// The registers that carry one register tile's reductions and scans through the serial loops, in the order
/// that `Blocking` defines.
///
/// Each result has a ring of `Nest::partial_sums` registers. A step adds to the first few and then turns the ring,
/// so every term meets its own partial sum however the loop is unrolled or cut.
class Accumulators {
 public:
  Accumulators(Scope& scope, const Member& member, const Dependence& dependence, const RegisterTile& tile);

  /// The body of the innermost serial loop.
  void step(const RegisterTile& tile);
  /// Turns the ring back over the lanes that the last step left idle, before more steps follow.
  void reclaim_lanes(const IndexExpr& idle);
  /// The steps that follow belong to the block with this number.
  void enter_block(Vec block);
  /// Combines what is left across registers and lanes, and does the stores that follow the serial loops.
  void finish(Vec streams);

 private:
  using Key = std::pair<int, Point>;
  struct Partial {
    Vec value;
    Vec winner;  ///< Of argmin and argmax.
  };
  struct Registers {
    Variable value;
    Variable winner;
  };
  using Ring = std::vector<Registers>;

  [[nodiscard]] bool is_ordered(int accumulator) const;
  [[nodiscard]] bool is_in_lanes(int accumulator) const;
  Ring& ring_of(int accumulator, const Point& point);
  Vec identity(int accumulator);
  /// Absent where a partial sum in lanes is known to be still empty.
  Vec read(int accumulator, const Registers& registers);
  Partial advance(int accumulator, const Registers& registers, TileValues& values, const Point& point);
  void turn(int registers);
  Partial around_ring(int accumulator, const Point& point);
  Partial across_lanes(int accumulator, const Point& point);
  /// For a point of `results_`.
  Partial result(int accumulator, const Point& point);
  /// Those of the accumulators that have an order, by `ordered_results_`.
  BlockTotals::Totals block_totals();
  [[nodiscard]] Partial merge(int accumulator, const Partial& a, const Partial& b) const;

  Scope& scope_;
  Builder& builder_;
  const Member& member_;
  const Stage& stage_;
  const Dependence& dependence_;
  const RegisterTile& tile_;
  const bool is_horizontal_;
  RegisterTile results_;  ///< The tile once a serial vector axis has been reduced.
  Type winner_type_ = Type::i64;
  std::map<Key, Ring> rings_;
  std::vector<Key> ordered_results_;
  std::optional<BlockTotals> blocks_;
};

}  // namespace sinter::codegen
