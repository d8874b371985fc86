#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sinter/codegen/loops/scope.h"

namespace sinter::codegen {

/// Where one vector, or one scalar, lies in a buffer.
struct Place {
  IndexExpr offset;                 ///< Uses `kLaneVariable` if the lanes differ.
  std::optional<IndexExpr> active;  ///< How many lanes count, if not all. At least one does.
  Vec mask;                         ///< A further condition, if there is one.
};

/// Turns the places of a register tile into the cheapest loads and stores that touch no other elements:
/// whole vectors, shuffles for short strides, a transposition where neighbours interleave, else gathers.
class BufferAccess {
 public:
  BufferAccess(Scope& scope, BufferId buffer, int lanes, bool fetches_when_masked);

  /// Gives a scalar where the lanes agree.
  Vec load(const Place& place);
  std::vector<Vec> load(std::span<const Place> places);
  void store(const Place& place, Vec value);
  void store(std::span<const Place> places, std::span<const Vec> values);
  void add(const Place& place, Vec value);
  /// Bypasses the caches if `wanted` holds and the places are whole, aligned vectors.
  void stream(std::span<const Place> places, std::span<const Vec> values, Vec wanted);
  /// `group` neighbours for each lane, as a dot instruction takes them.
  Vec load_groups(const Place& place, int group);

  /// Whether neighbouring places could share their loads.
  [[nodiscard]] bool is_strided(const Place& place) const;

 private:
  /// Places at consecutive offsets, by position in the list.
  using Run = std::vector<int>;

  [[nodiscard]] std::vector<Run> find_runs(std::span<const Place> places, bool loads) const;
  std::vector<Vec> load_run(const Place& first, int count);
  std::vector<Vec> load_fields(const IndexExpr& first, int stride, int count);
  void store_run(const Place& first, std::vector<Vec> values);
  Address address(const IndexExpr& offset);
  /// The address of consecutive elements under a mask, which may be absent.
  Address stretch(const IndexExpr& offset, Vec mask);
  Vec mask_of(const Place& place);
  /// The lanes below `count`, which may be absent.
  Vec first_lanes(const std::optional<IndexExpr>& count, int lanes);

  Scope& scope_;
  Builder& builder_;
  Vec base_;
  Type type_;
  int lanes_;
  bool fetches_when_masked_;
};

/// Both conditions, either of which may be absent.
Vec both(Vec a, Vec b);

}  // namespace sinter::codegen
