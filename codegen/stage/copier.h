#pragma once

#include <functional>
#include <map>
#include <optional>

#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

/// Copies parts of one stage into another, with new indices for its axes. Only what is asked for is copied,
/// so a copy has no dead expressions.
class Copier {
 public:
  /// Sees each expression once it is translated, and may put another of `to` in its place.
  using Rewrite = std::function<std::optional<ExprId>(const Expr&)>;

  Copier(const Stage& from, Stage& to, Indices axes, Rewrite rewrite = {});

  ExprId expr(ExprId id);
  Indices indices(const Indices& list);
  Store store(const Store& store);
  void copy_accumulators();
  /// Accumulators, stores and nodes.
  void copy_all();

 private:
  IndexExpr index(const IndexExpr& value);
  Guards guards(const Guards& list);

  const Stage& from_;
  Stage& to_;
  Indices axes_;
  Rewrite rewrite_;
  int first_accumulator_;
  std::map<ExprId, ExprId> copies_;
};

/// The same computation over new axes, in terms of which `old_axes` gives the old ones.
Stage with_axes(const Stage& stage, const Shape& extents, int rank, const Indices& old_axes);
/// A copy without dead expressions.
Stage rewritten(const Stage& stage,
                const std::function<std::optional<ExprId>(Stage& to, const Expr&)>& rewrite = {});

}  // namespace sinter::codegen
