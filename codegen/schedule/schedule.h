#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sinter/codegen/schedule/workload.h"
#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

/// The longest stride that is cheaper to load whole and thin out than to gather, for one field and for several.
constexpr int kMaxShuffledStride = 4;
constexpr int kMaxShuffledRecord = 8;

/// How a stage's loops use registers. The loops run in the order of the axes, and one iteration of the
/// innermost handles a register tile: `unroll[axis]` places along each axis, or vectors along `vector_axis`.
struct Nest {
  int vector_axis = -1;
  int lanes = 1;
  std::vector<int> unroll;
  /// When the vector axis is serial: the parallel axis along which finished sums are gathered into a vector.
  int result_axis = -1;
  /// The serial axis, or `kFoldVariable`, of which a dot instruction takes `dot_group` steps at once.
  int dot_axis = -1;
  int dot_group = 1;
  /// The registers that each result has along the last serial axis. Steps take them in rotation.
  int partial_sums = 1;
  std::vector<ExprId> packed;  ///< The loads that are worth a copy in the order of the loops.

  [[nodiscard]] int step(int axis) const { return unroll[axis] * (axis == vector_axis ? lanes : 1); }
};

/// Everything else that the emitter needs to be told about a stage's loops.
struct Loops {
  /// What becomes of the places that fill no whole vector.
  enum class Tail : std::uint8_t {
    masked,
    overlapping,  ///< The last vector moves back, and computes some results again.
    scalar,
  };

  Tail tail = Tail::masked;
  VariableSet cut_axes = 0;  ///< These loops are cut where a condition changes, so that no part has to ask.
  bool pairs_rows = false;   ///< Whether rows that fill no register tile go two at a time.
  bool interleaves = false;  ///< Whether long functions take several vectors at once.
  /// The loop that stops every `block_places` to poll, or to end a block of its sums.
  int block_axis = -1;
  std::int64_t block_places = 0;
  bool polls = false;  ///< Otherwise a whole task pays its fuel at once.
  IndexExpr streams = -1;  ///< Results bypass the caches where this is not negative.
  bool has_streaming_version = false;  ///< Whether those runs get a nest of their own, so that rows need not ask.
};

/// What a tile needs of one axis of a stage: for its places first to last, `scale * first + low` to
/// `scale * last + high`.
struct Link {
  int axis;
  std::int64_t scale = 1;
  std::int64_t low = 0;
  std::int64_t high = 0;

  [[nodiscard]] std::int64_t halo() const { return high - low + 1 - scale; }
  /// The length for a tile of `size` places.
  [[nodiscard]] IndexExpr length(const IndexExpr& size) const { return size * scale + halo(); }
  friend bool operator==(const Link&, const Link&) = default;
};

/// An element that a stage's innermost loop fetches into the second-level cache.
struct Prefetch {
  BufferId buffer;
  IndexExpr offset;
  /// It is fetched for each point of the register tile along these, else for the first.
  VariableSet axes = 0;
};

/// A stage in a group.
struct Member {
  Stage stage;
  std::vector<std::optional<Link>> links;  ///< By tile axis. The stage runs over the whole of its other axes.
  Workload workload;
  Nest nest;
  Loops loops;
  /// Set if the stage lacks a tile axis: its result is kept for as long as tasks agree in those that it has.
  std::optional<int> memo_slot;
  std::vector<Prefetch> prefetches;
  std::set<BufferId> fetched_when_masked;  ///< A masked access to these fetches ahead of itself.

  [[nodiscard]] VariableSet tiled_axes() const {
    VariableSet axes = 0;
    for (const auto& link : links) axes |= link ? bit(link->axis) : 0;
    return axes;
  }
};

struct TileAxis {
  IndexExpr extent;
  IndexExpr size;
  std::int64_t quantum = 1;  ///< The size is a multiple of this, so that only the last tile has remainders.

  [[nodiscard]] IndexExpr count() const { return size == extent ? 1 : ceil_div(extent, size); }
};

/// The stages of one kernel. A task runs each of them over its part of one tile.
struct Group {
  std::vector<Member> members;
  std::vector<TileAxis> axes;  ///< The last changes fastest from task to task.
  std::map<BufferId, IndexExpr> scratch_offsets;
  IndexExpr scratch_bytes;
  /// The most scratch that tiles whose sizes are formulas take by growing past their smallest.
  std::int64_t tile_growth_bytes = 0;
  std::vector<std::string> notes;  ///< Why producers were left out.

  [[nodiscard]] IndexExpr tile_index(int axis) const {
    return IndexExpr::variable(kFirstValueVariable + axis, axes[axis].count());
  }
  [[nodiscard]] IndexExpr tasks() const {
    IndexExpr count = 1;
    for (const TileAxis& axis : axes) count *= axis.count();
    return count;
  }
};

struct Schedule {
  std::vector<Group> setup;  ///< Each computes one constant.
  std::vector<Group> groups;
  std::map<BufferId, IndexExpr> arena_offsets;
  IndexExpr arena_bytes;
};

/// Takes the stages out of the pipeline, and adds to and lays out its buffers.
[[nodiscard]] Schedule make_schedule(Pipeline& pipeline);

}  // namespace sinter::codegen
