#include "sinter/codegen/graph/facts.h"

#include <algorithm>
#include <utility>

#include "sinter/runtime/error.h"

namespace sinter::codegen {
namespace {

using Kind = Atom::Kind;

/// A proof may lean on this many facts about other expressions, which keeps building linear in time.
constexpr int kFactsTried = 12;

IndexExpr without_offset(const IndexExpr& expr) { return expr - expr.offset(); }

}  // namespace

bool Facts::learn(const Requirement& requirement) {
  if (!learnt_.emplace(requirement.kind, requirement.value).second) return false;
  IndexExpr value = reduce(requirement.value);
  if (requirement.kind == Requirement::Kind::zero) {
    if (equal(value, 0)) return false;
    if (!eliminate_symbol(value)) zeros_.insert(value);
    return true;
  }
  if (proves(value)) return false;
  const IndexExpr bare = without_offset(value);
  const Atom* atom = bare.atom();
  // max(0, n - 2) >= 1 says that n - 2 >= 1.
  if (atom != nullptr && atom->kind == Kind::maximum && provably_less(atom->a + value.offset(), 0)) {
    value = atom->b + value.offset();
  }
  lower_bounds_[without_offset(value)] = (-IndexExpr(value.offset())).offset();
  // A signed symbol turns into one that every later proof knows not to be negative.
  if (atom != nullptr && atom->kind == Kind::signed_symbol && value.offset() <= 0) {
    replace(atom->id, IndexExpr::symbol(atom->id));
  }
  return true;
}

bool Facts::nonnegative(const IndexExpr& expr) const {
  return provably_nonnegative(expr) || proves(reduce(expr));
}

bool Facts::equal(const IndexExpr& a, const IndexExpr& b) const {
  const IndexExpr difference = reduce(a - b);
  return difference == 0 || zeros_.contains(difference) || zeros_.contains(-difference);
}

IndexExpr Facts::reduce(const IndexExpr& expr) const {
  if (expr.constant() || (replacements_.empty() && lower_bounds_.empty())) return expr;
  const auto reduce_atom = [this](const Atom& atom) {
    if (atom.is_symbol()) return replace_symbols(IndexExpr(atom));
    const IndexExpr a = reduce(atom.a);
    const IndexExpr b = reduce(atom.b);
    switch (atom.kind) {
      case Kind::variable:
        return IndexExpr::variable(atom.id, a);
      case Kind::quotient:
        return proves(a) && proves(b - a - 1) ? IndexExpr(0) : floor_div(a, b);
      case Kind::remainder:
        return proves(a) && proves(b - a - 1) ? a : floor_mod(a, b);
      case Kind::minimum:
        return proves(b - a) ? a : proves(a - b) ? b : min(a, b);
      default:
        return proves(b - a) ? b : proves(a - b) ? a : max(a, b);
    }
  };
  IndexExpr result = expr.offset();
  for (const Term& term : expr.terms()) {
    IndexExpr value = term.coefficient;
    for (const Atom& atom : term.factors) value *= reduce_atom(atom);
    result += value;
  }
  return result;
}

IndexExpr Facts::replace_symbols(const IndexExpr& expr) const {
  return substitute(expr, [this](const Atom& leaf) -> std::optional<IndexExpr> {
    const auto found = replacements_.find(leaf.id);
    if (!leaf.is_symbol() || found == replacements_.end()) return std::nullopt;
    return found->second;
  });
}

bool Facts::proves(const IndexExpr& expr) const {
  if (expr.constant()) return expr.offset() >= 0;
  if (provably_nonnegative(expr)) return true;
  const auto follows_from = [&](const auto& fact) {
    return provably_at_most(fact.first - fact.second, expr);
  };
  const auto same_terms = lower_bounds_.find(without_offset(expr));
  if (same_terms != lower_bounds_.end() && follows_from(*same_terms)) return true;
  return std::any_of(lower_bounds_.begin(),
                     std::ranges::next(lower_bounds_.begin(), kFactsTried, lower_bounds_.end()),
                     follows_from);
}

bool Facts::eliminate_symbol(const IndexExpr& zero) {
  // Later symbols go first, and signed ones sort last, so extents keep the names of the first inputs.
  for (auto k = std::ssize(zero.terms()) - 1; k >= 0; --k) {
    const Term& term = zero.terms()[k];
    const Atom& symbol = term.factors.front();
    if (term.factors.size() != 1 || !symbol.is_symbol() ||
        (term.coefficient != 1 && term.coefficient != -1)) {
      continue;
    }
    const IndexExpr value = IndexExpr(symbol) - zero * term.coefficient;
    if (any_leaf(value, [&](const Atom& leaf) { return leaf == symbol; })) continue;
    if (symbol.kind == Kind::symbol && !provably_nonnegative(value)) continue;
    replace(symbol.id, value);
    return true;
  }
  return false;
}

void Facts::replace(int symbol, const IndexExpr& value) {
  replacements_[symbol] = value;
  for (auto& entry : replacements_) entry.second = replace_symbols(entry.second);
  for (const IndexExpr& old : std::exchange(zeros_, {})) zeros_.insert(replace_symbols(old));
  for (const auto& [old, bound] : std::exchange(lower_bounds_, {})) {
    const IndexExpr fact = replace_symbols(old) - bound;
    if (!fact.constant() && !proves(fact)) lower_bounds_[without_offset(fact)] = (-fact).offset();
  }
}

std::string describe_failure(const Requirement& requirement,
                             const std::function<std::string(const IndexExpr&)>& show) {
  std::string text;
  std::size_t done = 0;
  for (const IndexExpr& value : requirement.shown) {
    const std::size_t hole = requirement.message.find("{}", done);
    if (hole == std::string::npos) break;
    text += requirement.message.substr(done, hole - done) + show(value);
    done = hole + 2;
  }
  return text + requirement.message.substr(done);
}

void Facts::refuse_if_false(const Requirement& requirement, std::span<const std::string> symbol_names) const {
  const IndexExpr value = reduce(requirement.value);
  const bool zero = requirement.kind == Requirement::Kind::zero;
  if (provably_less(value, 0) || (zero && provably_less(0, value))) {
    throw Error(describe_failure(requirement,
                                 [&](const IndexExpr& x) { return to_string(reduce(x), symbol_names); }));
  }
}

}  // namespace sinter::codegen
