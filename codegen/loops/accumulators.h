#pragma once

#include <map>

#include "sinter/codegen/loops/tile_values.h"

namespace sinter::codegen {

/// The registers that carry one register tile's reductions and scans through the serial loops.
class Accumulators {
 public:
  /// `totals` is the type in which sums of floats collect their blocks, if they have blocks.
  Accumulators(Scope& scope, const Member& member, const Dependence& dependence, const RegisterTile& tile,
               std::optional<Type> totals);

  /// The body of the innermost serial loop.
  void step(const RegisterTile& tile);
  /// Moves the sums into their totals in scratch and starts them again, which keeps rounding errors from
  /// piling up. Sums that stay within one block never pay for this.
  void end_block();
  /// Combines what is left across registers and lanes, and does the stores that follow the serial loops.
  void finish(Vec streams);

 private:
  using Key = std::pair<int, Point>;
  struct Registers {
    Variable value;
    Variable winner;                    ///< Of argmin and argmax.
    std::optional<std::int64_t> total;  ///< Its place in the spare scratch.
  };
  struct Partial {
    Vec value;
    Vec winner;
  };

  [[nodiscard]] Key key_of(int accumulator, const Point& point) const;
  Vec identity(int accumulator);
  /// Does something for each sum that has a total, with the total's type and address.
  void for_each_total(const std::function<void(const Key&, Variable, Type, Address)>& visit);
  Partial advance(int accumulator, TileValues& values, const Point& point);
  Partial result(int accumulator, Point point);
  Partial across_lanes(int accumulator, const Point& point, int rows);
  [[nodiscard]] Partial merge(int accumulator, const Partial& a, const Partial& b) const;

  Scope& scope_;
  Builder& builder_;
  const Member& member_;
  const Stage& stage_;
  const Dependence& dependence_;
  RegisterTile tile_;
  bool is_horizontal_;
  Type winner_type_ = Type::i64;
  std::map<Key, Registers> registers_;
  std::optional<Type> total_type_;
  std::int64_t total_bytes_ = 0;
  Variable has_totals_;
};

}  // namespace sinter::codegen
