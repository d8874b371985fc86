#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sinter/codegen/loops/builder.h"
#include "sinter/codegen/schedule/schedule.h"

namespace sinter::codegen {

/// What a kernel's argument stands for: a buffer's address, or else a size.
struct KernelArgument {
  BufferId buffer = -1;
  IndexExpr size;

  friend bool operator==(const KernelArgument&, const KernelArgument&) = default;
};

/// Gives the indices and buffers of one kernel their values in the vector IR.
class Scope {
 public:
  Scope(const Group& group, const Pipeline& pipeline);

  /// Gives a tile variable its value.
  void define(int variable, Vec value);
  /// A new variable for an i64 that is never negative, and below `limit` if there is one. The index algebra
  /// then need not look into how it came about.
  IndexExpr name(Vec value, std::optional<std::int64_t> limit = std::nullopt);
  IndexExpr name(const IndexExpr& value);

  /// A vector if the index uses `kLaneVariable` or a named vector. Arithmetic in a narrower type wraps.
  Vec lower(const IndexExpr& index, Type type = Type::i64);
  /// Whether the index is not negative.
  Vec holds(const IndexExpr& guard);
  /// How far the index moves from lane to lane, if that is the same for all of them.
  [[nodiscard]] std::optional<IndexExpr> lane_stride(const IndexExpr& index) const;
  Vec address_of(BufferId buffer);
  /// Scratch beyond the group's buffers, which one register tile at a time may use.
  Vec spare_scratch(std::int64_t bytes);

  const Pipeline& pipeline;
  Builder builder;
  std::vector<KernelArgument> arguments;
  std::int64_t spare_bytes = 0;

 private:
  Vec argument(const KernelArgument& wanted);
  Vec scratch_at(const IndexExpr& offset);
  Vec lower(const Atom& atom);

  const Group& group_;
  std::map<int, Vec> variables_;
  int next_variable_;
};

IndexExpr lane_variable(int lanes);
/// The index in one lane.
IndexExpr at_lane(const IndexExpr& index, const IndexExpr& lane);

}  // namespace sinter::codegen
