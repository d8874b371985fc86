#pragma once

#include <functional>
#include <vector>

#include "sinter/codegen/loops/scope.h"

namespace sinter::codegen {

/// Joins the totals of numbered blocks as the leaves of a balanced binary tree, in one pass. It works as a binary
/// counter does: scratch holds a stack with the finished left sibling of each subtree around the current block.
/// Blocks may be left out, and a sum that stays within its first block never touches the stack.
class BlockTotals {
 public:
  struct Total {
    Op op;
    Vec value;
  };
  using Totals = std::vector<Total>;

  /// The stack has room for `depth` entries, and starts `offset` bytes into the spare scratch.
  BlockTotals(Scope& scope, int depth, std::int64_t offset);

  /// Goes on to a block with this number, which never falls. If it is a new one, `restart` is asked to start
  /// the sums again, and for the totals of the block that has ended.
  void enter(Vec block, const std::function<Totals()>& restart);
  /// The totals of all blocks, given those of the last.
  Totals finish(Totals last);

 private:
  /// Where one entry of the stack keeps each total.
  std::vector<Address> entry(Vec position, const Totals& totals);
  /// Adds the top `count` entries of the stack.
  Totals absorb(Totals totals, Vec count);

  Scope& scope_;
  Builder& builder_;
  int depth_;
  std::int64_t offset_;
  Variable block_;
  Variable levels_;  ///< Bit k is set if the stack holds a subtree of 2^k blocks.
};

}  // namespace sinter::codegen
