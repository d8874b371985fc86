#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "sinter/codegen/graph/graph.h"
#include "sinter/runtime/plan_abi.h"

namespace sinter::codegen {

/// Turns expressions in a graph's symbols into the straight-line table of a plan, sharing what repeats.
///
///   4*n + 1, where n is the extent of x:   0: extent x, 0   1: 4   2: multiply 0, 1   3: 1   4: add 2, 3
class Formulas {
 public:
  explicit Formulas(const Graph& graph);

  sinter_slot slot(const IndexExpr& expr);
  [[nodiscard]] const std::vector<sinter_formula>& table() const { return table_; }

 private:
  sinter_slot slot(const Atom& atom);
  sinter_slot add(sinter_formula_kind kind, std::int64_t a, int b = 0);

  std::vector<std::optional<sinter_formula>> sources_;  ///< By symbol.
  std::vector<sinter_formula> table_;
  std::map<std::tuple<int, std::int64_t, int>, sinter_slot> known_;
  std::map<Atom, sinter_slot> atoms_;
};

/// The inputs, then the outputs.
std::vector<const Parameter*> parameters_of(const Graph& graph);
/// With row-major ones spelled out.
Indices strides_of(const Graph& graph, const Parameter& parameter);

}  // namespace sinter::codegen
