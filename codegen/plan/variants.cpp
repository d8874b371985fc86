#include "sinter/codegen/plan/variants.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "sinter/codegen/stage/analysis.h"

namespace sinter::codegen {
namespace {

constexpr double kTypicalExtent = 1024;
constexpr int kFewRows = 4;
/// A smaller operand is quick to pack, and not worth two threads for a few rows.
constexpr double kLargeOperand = 1 << 15;

/// The symbols that count the rows which share the large operand along a contraction's last parallel axis.
std::set<int> row_symbols(const Stage& stage, const Pipeline& pipeline) {
  const Dependence dependence(stage);
  std::set<int> symbols;
  for (const Access& load : stage.rank < 2 ? std::vector<Access>() : stage.loads()) {
    const VariableSet axes = dependence.of(load.indices);
    if ((axes & bit(stage.rank - 1)) == 0 || (axes & stage.serial_axes()) == 0 ||
        pipeline.estimate_product(pipeline.buffers[load.buffer].shape) < kLargeOperand) {
      continue;
    }
    for (int axis = 0; axis < stage.rank; ++axis) {
      const Atom* extent = stage.extents[axis].atom();
      if ((axes & bit(axis)) != 0 || extent == nullptr || !extent->is_symbol()) continue;
      // An operand that shrinks with the rows is not large when they are few.
      if (std::ranges::count(pipeline.buffers[load.buffer].shape, stage.extents[axis]) == 0) {
        symbols.insert(extent->id);
      }
    }
  }
  return symbols;
}

}  // namespace

IndexExpr Variant::within_reach(const IndexExpr& size) const {
  return substitute(size, [&](const Atom& leaf) {
    const bool is_small = leaf.is_symbol() && std::ranges::count(small_symbols, leaf.id) > 0;
    return is_small ? std::optional(min(IndexExpr(leaf), kFewRows)) : std::nullopt;
  });
}

Variant usual_variant(const Graph& graph) { return {std::vector(graph.symbols.size(), kTypicalExtent)}; }

std::vector<Variant> choose_variants(const Graph& graph, const Pipeline& pipeline) {
  std::set<int> symbols;
  for (const Stage& stage : pipeline.stages) {
    if (is_contraction(stage, pipeline)) symbols.merge(row_symbols(stage, pipeline));
  }
  Variant many = usual_variant(graph);
  if (symbols.empty() || symbols.size() > 2) return {many};

  Variant few = many;
  few.small_symbols = {symbols.begin(), symbols.end()};
  IndexExpr rows = 1;
  for (const int symbol : symbols) {
    few.typical[symbol] = symbol == *symbols.rbegin() ? 2 : 1;
    rows *= max(IndexExpr::symbol(symbol), 1);
  }
  few.is_chosen = min(max(kFewRows + 1 - rows, 0), 1);
  many.is_chosen = 1 - few.is_chosen;
  few.title = fmt::format("{} <= {}", to_string(rows, graph.symbols), kFewRows);
  many.title = fmt::format("{} > {}", to_string(rows, graph.symbols), kFewRows);
  return {many, few};
}

}  // namespace sinter::codegen
