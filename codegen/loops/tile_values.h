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

/// Whether a store could bypass the caches.
bool can_stream(const Store& store, const Stage& stage, const Pipeline& pipeline);

/// One step of a sum, product, minimum or maximum.
Vec combine(Op op, Vec accumulated, Vec value);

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
  /// `accumulated` with one more term. `by_dot` takes a group of steps from `point` on.
  Vec accumulate(Op op, Vec accumulated, ExprId term, const Point& point, bool by_dot);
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
  const Stage& stage_;
  const Nest& nest_;
  const std::vector<Prefetch>& prefetches_;
  const Dependence& dependence_;
  RegisterTile tile_;
  StateLookup states_;
  std::map<std::pair<ExprId, Point>, Vec> values_;
  std::map<std::pair<ExprId, Point>, Vec> groups_;
  std::map<int, IndexExpr> positions_;  ///< By the id of their value.
};

}  // namespace sinter::codegen
