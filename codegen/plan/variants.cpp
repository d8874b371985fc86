#include "sinter/codegen/plan/variants.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "sinter/codegen/stage/analysis.h"

namespace sinter::codegen {
namespace {

/// What an unknown extent counts as. An unknown integer, such as a slice's bound or a shift, counts as a few.
constexpr double kTypicalExtent = 1024;
constexpr double kTypicalInteger = 128;
/// Extents up to this fill no vector, and are worth code of their own.
constexpr int kShortExtent = 16;
constexpr int kFewRows = 4;
constexpr int kFewColumns = 16;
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

/// The symbol that counts a contraction's columns, if one does.
std::set<int> column_symbols(const Stage& stage) {
  const Atom* extent = stage.rank < 2 ? nullptr : stage.extents[stage.rank - 1].atom();
  return extent != nullptr && extent->is_symbol() ? std::set{extent->id} : std::set<int>();
}

/// The expected values of the symbols that make an extent short: by themselves, or as the channels that each
/// group of a convolution gets.
std::map<int, std::int64_t> short_extents(const Graph& graph) {
  std::vector<std::int64_t> values(graph.symbols.size());
  for (const auto& [symbol, value] : graph.expected) values[symbol] = value;
  const auto is_unknown = [&](const Atom& leaf) { return values[leaf.id] < 1; };
  for (const Parameter& input : graph.inputs) {
    if (input.symbol) values[*input.symbol] = 0;
  }
  std::map<int, std::int64_t> extents;
  for (const Node& node : graph.nodes) {
    for (const IndexExpr& extent : node.shape) {
      const Atom* atom = extent.atom();
      const bool is_short_share = atom != nullptr && atom->kind == Atom::Kind::quotient &&
                                  !any_leaf(extent, is_unknown) && evaluate(extent, values) <= kShortExtent;
      any_leaf(extent, [&](const Atom& leaf) {
        const std::int64_t value = values[leaf.id];
        if (value > 0 && (value <= kShortExtent || is_short_share)) extents[leaf.id] = value;
        return false;
      });
    }
  }
  return extents;
}

/// Takes from the usual variant the runs that have these values.
Variant split_off(Variant& usual, const std::map<int, std::int64_t>& values, const Graph& graph) {
  Variant exact = usual;
  exact.fixed = values;
  IndexExpr distance = 0;
  std::vector<std::string> equations;
  for (const auto& [symbol, value] : values) {
    distance += max(IndexExpr::symbol(symbol) - value, value - IndexExpr::symbol(symbol));
    equations.push_back(fmt::format("{} = {}", graph.symbols[symbol], value));
    exact.typical[symbol] = static_cast<double>(value);
  }
  exact.is_chosen = indicator(-distance);
  exact.title = fmt::format("{}", fmt::join(equations, ", "));
  usual.is_chosen = 1 - exact.is_chosen;
  usual.title = fmt::format("not ({})", exact.title);
  return exact;
}

/// Takes from the usual variant the runs in which the symbols multiply to at most `limit`.
Variant split_off(Variant& usual, const std::set<int>& symbols, int limit, int typical, const Graph& graph) {
  Variant small = usual;
  IndexExpr size = 1;
  for (const int symbol : symbols) {
    small.typical[symbol] = symbol == *symbols.rbegin() ? typical : 1;
    size *= max(IndexExpr::symbol(symbol), 1);
  }
  const IndexExpr fits = indicator(limit - size);
  const std::string name = (usual.title.empty() ? "" : " and ") + to_string(size, graph.symbols);
  small.is_chosen *= fits;
  small.title += fmt::format("{} <= {}", name, limit);
  usual.is_chosen *= 1 - fits;
  usual.title += fmt::format("{} > {}", name, limit);
  return small;
}

}  // namespace

Variant usual_variant(const Graph& graph) {
  Variant usual{std::vector(graph.symbols.size(), kTypicalExtent)};
  for (const Parameter& input : graph.inputs) {
    if (input.symbol) usual.typical[*input.symbol] = kTypicalInteger;
  }
  const std::map<int, std::int64_t> unknown =
      graph.is_final ? short_extents(graph) : std::map<int, std::int64_t>();
  for (const auto& [symbol, value] : graph.expected) {
    if (!unknown.contains(symbol)) usual.typical[symbol] = static_cast<double>(value);
  }
  return usual;
}

std::vector<Variant> choose_variants(const Graph& graph, const Pipeline& pipeline) {
  Variant usual = usual_variant(graph);
  if (!graph.is_final) return {usual};
  std::set<int> rows;
  std::set<int> columns;
  int contractions = 0;
  for (const Stage& stage : pipeline.stages) {
    if (reuse_of(stage, Dependence(stage), pipeline) == 1) continue;
    ++contractions;
    rows.merge(row_symbols(stage, pipeline));
    columns.merge(column_symbols(stage));
  }
  std::vector<Variant> variants;
  if (const auto extents = short_extents(graph); !extents.empty())
    variants.push_back(split_off(usual, extents, graph));
  if (!rows.empty() && rows.size() <= 2) variants.push_back(split_off(usual, rows, kFewRows, 2, graph));
  // A variant repeats the whole graph, which is too much to compile for one contraction of many.
  if (contractions == 1 && !columns.empty()) {
    variants.push_back(split_off(usual, columns, kFewColumns, kFewColumns, graph));
  }
  variants.insert(variants.begin(), usual);
  return variants;
}

}  // namespace sinter::codegen
