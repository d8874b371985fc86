#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "sinter/codegen/loops/buffer_access.h"
#include "sinter/codegen/stage/analysis.h"

namespace sinter::codegen {

/// The part of a stage's domain that one pass through the innermost loop body handles.
struct RegisterTile {
  struct Axis {
    IndexExpr start;
    int copies = 1;  ///< Places, or vectors along the vector axis.
  };

  std::vector<Axis> axes;
  int vector_axis = -1;
  int lanes = 1;
  std::optional<IndexExpr> active;  ///< The places that exist along the vector axis, if not all.
  std::map<IndexExpr, bool> known_guards;

  /// The places that the tile spans along an axis.
  [[nodiscard]] int span(int axis) const { return axes[axis].copies * (axis == vector_axis ? lanes : 1); }
};

/// Which copy along each axis, the fold's last.
using Point = std::array<std::uint8_t, kFoldVariable + 1>;

/// The tile's points that differ along the given axes. The vector axis changes fastest.
std::vector<Point> points_of(const RegisterTile& tile, VariableSet axes);
Point project(Point point, VariableSet axes);

/// The index with the indicators of known conditions decided.
IndexExpr with_known(const IndexExpr& index, const std::map<IndexExpr, bool>& conditions);

/// One step of a reduction. An absent operand is the identity.
Vec combine(Op reduction, Vec accumulated, Vec value);
/// Ends a reduction `in_lanes`: combines a power of two of partial sums, each with the one half way round.
Vec combine_halves(Op reduction, std::vector<Vec> partials);
/// Partial sums that start from their first term, and not from zero, differ only in the sign of a zero.
Vec without_negative_zero(Op reduction, Vec total);

/// Evaluates a stage's expressions over a register tile, each once for the points that it tells apart. That
/// alone makes a product's tile a microkernel: a row's broadcast and a column's load are shared.
class TileValues {
 public:
  /// Gives the `state` and `winner` expressions their values.
  using StateLookup = std::function<Vec(const Expr&, const Point&)>;

  TileValues(Scope& scope, const Member& member, const Dependence& dependence, RegisterTile tile,
             StateLookup states = {});

  [[nodiscard]] const RegisterTile& tile() const { return tile_; }
  Vec get(ExprId id, const Point& point);
  /// An `index` expression or a load of positions, in an integer type that is known to hold it.
  Vec get_as(Type type, ExprId id, const Point& point);
  /// `accumulated`, which may be absent, with one more term.
  Vec accumulate(Op op, Order order, Vec accumulated, ExprId term, const Point& point);
  /// The same with a whole group of steps from `point` on.
  Vec accumulate_dot(Vec accumulated, ExprId term, const Point& point);
  /// Absent if the guards always hold.
  Vec holds(const Guards& guards, const Point& point);
  /// Absent if all lanes exist.
  Vec live_lanes(const Point& point);

  /// Reads all values before it writes any, so that a stage can work in place. Results bypass the caches
  /// where `streams` holds.
  void store(bool each_step, Vec streams = {});

 private:
  void prefetch();
  Vec evaluate(ExprId id, const Point& point);
  Vec map(ExprId id, const Point& point);
  [[nodiscard]] bool can_interleave(ExprId id) const;
  Vec interleaved(ExprId id, const Point& point);
  Vec shifted_load(ExprId id, const Point& point, const Place& place);
  Vec load(ExprId id, const Point& point);
  void load_records(BufferId buffer, VariableSet serial_axes);
  BufferAccess memory_of(BufferId buffer);
  Vec position(ExprId id, const Point& point);
  Vec fold(ExprId id, const Point& point);
  Vec groups(ExprId id, const Point& point);
  /// The lanes in which a checked expression must be right.
  Vec checked_lanes(ExprId id, const Point& point);
  IndexExpr index_at(const IndexExpr& index, const Point& point);
  Place place_of(const Access& access, const Guards& guards, const Point& point);
  [[nodiscard]] std::optional<IndexExpr> active_at(const Point& point) const;

  Scope& scope_;
  Builder& builder_;
  const Member& member_;
  const Stage& stage_;
  const Nest& nest_;
  const Dependence& dependence_;
  RegisterTile tile_;
  StateLookup states_;
  std::map<std::pair<ExprId, Point>, Vec> values_;
  std::map<std::pair<ExprId, Point>, Vec> groups_;
  std::map<int, IndexExpr> positions_;  ///< By the id of their value.
};

}  // namespace sinter::codegen
