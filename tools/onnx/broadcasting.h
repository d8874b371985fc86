#pragma once

#include <map>
#include <utility>

#include "sinter/codegen/graph/graph_builder.h"
#include "sinter/tools/onnx/decisions.h"

namespace sinter::onnx {

/// ONNX stretches any extent that is 1 at run time, and a graph only a static 1. This bridges the two with a
/// clamped read, but only where some sizes that the model accepts need it:
///
///   n and n             are equal
///   min(n, 512) and n   must be equal, since neither is ever 1 without the other
///   min(n, 1) and n     give n, and only the first stretches
///   m and n             both stretch, until a later node shows that one cannot
///
/// What does not stretch is required to be equal, so a wrong judgement could only ever be an error.
class Broadcaster {
 public:
  Broadcaster(codegen::GraphBuilder& builder, Decisions& decisions)
      : builder_(builder), decisions_(decisions) {}

  /// The extent that two broadcast to. What uses it checks that they do.
  codegen::IndexExpr meet(const codegen::IndexExpr& a, const codegen::IndexExpr& b);
  codegen::Shape meet(codegen::Shape a, const codegen::Shape& b);
  /// Stretches the dynamic extents of `x` to those of `shape`, aligned at the right. A static 1 stays.
  codegen::Array stretch(codegen::Array x, const codegen::Shape& shape);
  /// Stretches them against each other, but for their last `own_axes` axes.
  codegen::Arrays together(codegen::Arrays operands, int own_axes = 0);

  /// Throws `Restart` if the requirements so far rule out a stretch that was allowed for.
  void reconsider();
  [[nodiscard]] bool has_stretched() const;

 private:
  bool may_stretch(const codegen::IndexExpr& from, const codegen::IndexExpr& to);

  codegen::GraphBuilder& builder_;
  Decisions& decisions_;
  std::map<std::pair<codegen::IndexExpr, codegen::IndexExpr>, bool> verdicts_;
  std::map<codegen::IndexExpr, std::set<codegen::IndexExpr>> parts_;  ///< Of the extents that `meet` made.
};

/// The ids of the symbols in an expression.
std::set<int> symbols_of(const codegen::IndexExpr& expr);

}  // namespace sinter::onnx
