#pragma once

#include <map>
#include <set>

#include "sinter/codegen/graph/graph.h"

namespace sinter::codegen {

/// What the requirements of a graph let it assume about its symbols.
class Facts {
 public:
  /// Returns false if the requirement adds nothing to those before it.
  bool learn(const Requirement& requirement);
  /// Throws the requirement's message if it cannot hold.
  void refuse_if_false(const Requirement& requirement, std::span<const std::string> symbol_names) const;
  [[nodiscard]] bool nonnegative(const IndexExpr& expr) const;
  [[nodiscard]] bool equal(const IndexExpr& a, const IndexExpr& b) const;
  /// The same value, with one symbol for each set of equal ones, and without decided minima and maxima.
  [[nodiscard]] IndexExpr reduce(const IndexExpr& expr) const;

 private:
  [[nodiscard]] IndexExpr replace_symbols(const IndexExpr& expr) const;
  [[nodiscard]] bool proves(const IndexExpr& expr) const;
  bool eliminate_symbol(const IndexExpr& zero);
  void replace(int symbol, const IndexExpr& value);

  std::set<std::pair<Requirement::Kind, IndexExpr>> learnt_;  ///< As they were given.
  std::map<int, IndexExpr> replacements_;
  std::set<IndexExpr> zeros_;
  std::map<IndexExpr, std::int64_t> lower_bounds_;  ///< Of expressions that have no offset.
};

/// The requirement's message, with its values filled in.
std::string describe_failure(const Requirement& requirement,
                             const std::function<std::string(const IndexExpr&)>& show);

}  // namespace sinter::codegen
