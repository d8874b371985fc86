// The variables of a stage and of its kernel share one range of ids, since the index algebra knows only those.
#pragma once

#include <cstdint>

#include "sinter/codegen/index/index.h"

namespace sinter::codegen {

enum class VariableKind : std::uint8_t {
  axis,      ///< Of a stage, counted from 0.
  fold,      ///< The steps of a short reduction inside an expression.
  position,  ///< The checked value of a `position` expression.
  lane,      ///< Of a vector.
  value,     ///< Something that a kernel computes, such as the number of its tile.
};

constexpr int kFoldVariable = 24;
constexpr int kFirstPositionVariable = 32;
constexpr int kLaneVariable = (1 << 20) - 1;
constexpr int kFirstValueVariable = 1 << 20;

constexpr VariableKind variable_kind(int id) {
  if (id <= kFoldVariable) return id < kFoldVariable ? VariableKind::axis : VariableKind::fold;
  if (id <= kLaneVariable) return id < kLaneVariable ? VariableKind::position : VariableKind::lane;
  return VariableKind::value;
}

inline bool is(const Atom& leaf, VariableKind kind) {
  return leaf.is_variable() && variable_kind(leaf.id) == kind;
}

inline IndexExpr position_variable(int expr, const IndexExpr& extent) {
  return IndexExpr::variable(kFirstPositionVariable + expr, extent);
}
/// The expression that gives a position its value.
inline int expr_of(const Atom& position) { return position.id - kFirstPositionVariable; }

/// One bit for each axis, and one for the fold.
using VariableSet = std::uint32_t;
constexpr VariableSet bit(int variable) { return VariableSet{1} << variable; }

}  // namespace sinter::codegen
