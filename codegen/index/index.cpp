#include "sinter/codegen/index/index.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "sinter/runtime/error.h"

namespace sinter::codegen {
namespace {

using Kind = Atom::Kind;

/// Multiplying out sums takes exponential time, so it has to stop somewhere.
constexpr std::size_t kMaxProductTerms = 16384;

[[noreturn]] void overflow() { throw Error("a size overflows 64 bits"); }

std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) overflow();
  return a;
}

std::int64_t checked_multiply(std::int64_t a, std::int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) overflow();
  return a;
}

std::int64_t floored(std::int64_t a, std::int64_t b) { return b <= 1 ? a : a / b - (a % b < 0 ? 1 : 0); }

/// The terms, with the offset as one that has no factors.
std::vector<Term> all_terms(const IndexExpr& expr) {
  std::vector<Term> terms(expr.terms().begin(), expr.terms().end());
  if (expr.offset() != 0) terms.push_back({{}, expr.offset()});
  return terms;
}

/// `expr` as `divisor * whole + rest`.
struct Division {
  IndexExpr whole;
  IndexExpr rest;
};

Division divide_terms(const IndexExpr& expr, const IndexExpr& divisor) {
  const std::vector<Term> divisor_terms = all_terms(divisor);
  const Term& lead =
      *std::ranges::max_element(divisor_terms, {}, [](const Term& t) { return t.factors.size(); });
  std::vector<Term> whole;
  for (const Term& term : expr.terms()) {
    if (term.coefficient % lead.coefficient != 0 || !std::ranges::includes(term.factors, lead.factors)) {
      continue;
    }
    whole.push_back({{}, term.coefficient / lead.coefficient});
    std::ranges::set_difference(term.factors, lead.factors, std::back_inserter(whole.back().factors));
  }
  const IndexExpr quotient =
      sum_of(std::move(whole), divisor.constant() ? floored(expr.offset(), lead.coefficient) : 0);
  const IndexExpr rest = expr - quotient * divisor;
  if (rest.terms().size() > expr.terms().size()) return {0, expr};
  return {quotient, rest};
}

bool within(const IndexExpr& expr, const IndexExpr& limit) {
  return provably_nonnegative(expr) && provably_less(expr, limit);
}

struct Factored {
  IndexExpr factor;
  IndexExpr cofactor;  ///< What is left of the divisor.
  Division parts;
};

/// Finds a factor of `divisor` such that `expr` is `factor * whole + rest`, with rest below it. The factors
/// tried are the strides of the variables.
std::optional<Factored> divide_by_factor(const IndexExpr& expr, const IndexExpr& divisor) {
  for (const Term& term : expr.terms()) {
    const auto variable = std::ranges::find_if(term.factors, &Atom::is_variable);
    IndexExpr factor = variable == term.factors.end() ? 1 : slope(expr, variable->id).value_or(1);
    if (factor.constant() || divisor.constant()) {
      factor = std::gcd(term.coefficient, divisor.offset());
      for (const Term& part : divisor.terms()) factor = std::gcd(factor.offset(), part.coefficient);
    }
    if (factor == 1 || factor == divisor || any_leaf(factor, &Atom::is_variable)) continue;
    const auto [cofactor, misfit] = divide_terms(divisor, factor);
    if (misfit != 0) continue;
    if (Division parts = divide_terms(expr, factor); within(parts.rest, factor)) {
      return Factored{factor, cofactor, parts};
    }
  }
  return std::nullopt;
}

/// Rounds each coefficient to a multiple of the constant `divisor`, if that leaves a rest below it.
/// With j below 3, 2*j + 2 is 3*j + (2 - j).
std::optional<Division> divide_by_rounding(const IndexExpr& expr, const IndexExpr& divisor) {
  if (!divisor.constant()) return std::nullopt;
  std::vector<Term> terms(expr.terms().begin(), expr.terms().end());
  for (Term& term : terms) {
    term.coefficient = floored(checked_add(term.coefficient, divisor.offset() / 2), divisor.offset());
  }
  const IndexExpr whole = sum_of(std::move(terms), 0);
  if (whole == 0) return std::nullopt;
  const IndexExpr rest = expr - whole * divisor;
  return within(rest, divisor) ? std::optional(Division{whole, rest}) : std::nullopt;
}

IndexExpr combine(Kind kind, const IndexExpr& a, const IndexExpr& b) {
  switch (kind) {
    case Kind::quotient:
      return floor_div(a, b);
    case Kind::remainder:
      return floor_mod(a, b);
    case Kind::minimum:
      return min(a, b);
    case Kind::maximum:
      return max(a, b);
    default:
      return indicator(a);
  }
}

/// Rebuilds the polynomial from new values of its atoms.
template <class Map>
IndexExpr map_atoms(const IndexExpr& expr, const Map& map) {
  if (expr.constant()) return expr;
  std::vector<Term> terms;
  for (const Term& term : expr.terms()) {
    IndexExpr value = term.coefficient;
    for (const Atom& atom : term.factors) value *= map(atom);
    terms.insert(terms.end(), value.terms().begin(), value.terms().end());
    terms.push_back({{}, value.offset()});
  }
  return sum_of(std::move(terms), expr.offset());
}

std::int64_t evaluate(const Atom& atom, std::span<const std::int64_t> symbols,
                      std::span<const std::int64_t> variables) {
  if (atom.is_leaf()) return atom.is_symbol() ? symbols[atom.id] : variables[atom.id];
  const std::int64_t a = evaluate(atom.a, symbols, variables);
  const std::int64_t b = evaluate(atom.b, symbols, variables);
  switch (atom.kind) {
    case Kind::quotient:
      return floored(a, b);
    case Kind::remainder:
      return b <= 1 ? 0 : a - floored(a, b) * b;
    case Kind::minimum:
      return std::min(a, b);
    case Kind::maximum:
      return std::max(a, b);
    default:
      return a >= 0 ? 1 : 0;
  }
}

std::string to_string(const Atom& atom, std::span<const std::string> names) {
  if (atom.is_variable()) return fmt::format("i{}", atom.id);
  if (atom.is_symbol()) return atom.id < std::ssize(names) ? names[atom.id] : fmt::format("s{}", atom.id);
  if (atom.kind == Kind::indicator) return fmt::format("({} >= 0)", to_string(atom.a, names));
  constexpr std::array kNames = {"div", "mod", "min", "max"};
  return fmt::format("{}({}, {})", kNames[static_cast<int>(atom.kind) - static_cast<int>(Kind::quotient)],
                     to_string(atom.a, names), to_string(atom.b, names));
}

}  // namespace

IndexExpr::IndexExpr(const Atom& atom) : terms_(std::make_shared<std::vector<Term>>(1, Term{{atom}, 1})) {}

IndexExpr IndexExpr::symbol(int id, bool may_be_negative) {
  return IndexExpr(Atom{.kind = may_be_negative ? Kind::signed_symbol : Kind::symbol, .id = id});
}

IndexExpr IndexExpr::variable(int id, const IndexExpr& extent) {
  return extent == 1 ? IndexExpr(0) : IndexExpr(Atom{.kind = Kind::variable, .id = id, .a = extent});
}

std::span<const Term> IndexExpr::terms() const {
  return terms_ ? std::span(*terms_) : std::span<const Term>();
}

const Atom* IndexExpr::atom() const {
  if (offset_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.data() : nullptr;
}

IndexExpr sum_of(std::vector<Term> terms, std::int64_t offset) {
  std::ranges::sort(terms, {}, &Term::factors);
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      offset = checked_add(offset, term.coefficient);
    } else if (!merged.empty() && merged.back().factors == term.factors) {
      merged.back().coefficient = checked_add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  IndexExpr result = offset;
  if (!merged.empty()) result.terms_ = std::make_shared<std::vector<Term>>(std::move(merged));
  return result;
}

IndexExpr operator+(const IndexExpr& a, const IndexExpr& b) {
  const std::int64_t offset = checked_add(a.offset_, b.offset_);
  if (a.constant() || b.constant()) {
    IndexExpr result = a.constant() ? b : a;
    result.offset_ = offset;
    return result;
  }
  std::vector<Term> terms = *a.terms_;
  terms.insert(terms.end(), b.terms_->begin(), b.terms_->end());
  return sum_of(std::move(terms), offset);
}

IndexExpr operator*(const IndexExpr& a, const IndexExpr& b) {
  if (a.constant() && b.constant()) return checked_multiply(a.offset_, b.offset_);
  if (a == 1 || b == 0) return b;
  if (b == 1 || a == 0) return a;
  if (a.terms().size() * b.terms().size() > kMaxProductTerms) {
    throw Error(fmt::format("a product of sizes is over the limit of {} terms", kMaxProductTerms));
  }
  std::vector<Term> terms;
  const std::vector<Term> right = all_terms(b);
  for (const Term& x : all_terms(a)) {
    for (const Term& y : right) {
      terms.push_back({{}, checked_multiply(x.coefficient, y.coefficient)});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(terms.back().factors));
    }
  }
  return sum_of(std::move(terms), 0);
}

std::strong_ordering compare(const IndexExpr& a, const IndexExpr& b) {
  if (a.terms_ != b.terms_) {
    const auto order = std::lexicographical_compare_three_way(
        a.terms().begin(), a.terms().end(), b.terms().begin(), b.terms().end(),
        [](const Term& x, const Term& y) {
          return std::tie(x.factors, x.coefficient) <=> std::tie(y.factors, y.coefficient);
        });
    if (std::is_neq(order)) return order;
  }
  return a.offset_ <=> b.offset_;
}

IndexExpr floor_div(const IndexExpr& a, const IndexExpr& b) {
  if (b.constant() && b.offset() <= 1) return a;
  if (a.constant() && b.constant()) return floored(a.offset(), b.offset());
  const auto [whole, rest] = divide_terms(a, b);
  if (rest == 0 || within(rest, b)) return whole;
  if (const auto rounded = divide_by_rounding(rest, b)) return whole + rounded->whole;
  if (const auto factored = divide_by_factor(rest, b)) {
    return whole + floor_div(factored->parts.whole, factored->cofactor);
  }
  if (const Atom* inner = rest.atom(); inner != nullptr && inner->kind == Kind::quotient) {
    return whole + floor_div(inner->a, inner->b * b);
  }
  return whole + IndexExpr(Atom{.kind = Kind::quotient, .a = rest, .b = b});
}

IndexExpr floor_mod(const IndexExpr& a, const IndexExpr& b) {
  if (b.constant() && b.offset() <= 1) return 0;
  IndexExpr rest = divide_terms(a, b).rest;
  if (rest == 0 || within(rest, b)) return rest;
  if (const auto rounded = divide_by_rounding(rest, b)) return rounded->rest;
  if (const auto factored = divide_by_factor(rest, b)) {
    const auto& [factor, cofactor, parts] = *factored;
    return floor_mod(parts.whole, cofactor) * factor + parts.rest;
  }
  return IndexExpr(Atom{.kind = Kind::remainder, .a = rest, .b = b});
}

IndexExpr ceil_div(const IndexExpr& a, const IndexExpr& b) { return floor_div(a + b - 1, b); }

IndexExpr round_up(const IndexExpr& a, const IndexExpr& multiple) { return ceil_div(a, multiple) * multiple; }

IndexExpr min(const IndexExpr& a, const IndexExpr& b) {
  if (provably_at_most(a, b)) return a;
  if (provably_at_most(b, a)) return b;
  return IndexExpr(Atom{.kind = Kind::minimum, .a = std::min(a, b), .b = std::max(a, b)});
}

IndexExpr max(const IndexExpr& a, const IndexExpr& b) {
  if (provably_at_most(a, b)) return b;
  if (provably_at_most(b, a)) return a;
  return IndexExpr(Atom{.kind = Kind::maximum, .a = std::min(a, b), .b = std::max(a, b)});
}

IndexExpr indicator(const IndexExpr& condition) {
  if (provably_nonnegative(condition)) return 1;
  if (provably_less(condition, 0)) return 0;
  // Plans evaluate what depends on symbols alone, and have no formula for an indicator.
  if (!any_leaf(condition, &Atom::is_variable)) return min(max(condition + 1, 0), 1);
  return IndexExpr(Atom{.kind = Kind::indicator, .a = without_quotient(condition)});
}

IndexExpr without_quotient(const IndexExpr& condition) {
  for (const Term& term : condition.terms()) {
    const Atom& atom = term.factors.front();
    if (term.factors.size() != 1 || atom.kind != Kind::quotient || std::abs(term.coefficient) != 1) continue;
    const IndexExpr rest = condition - IndexExpr(atom) * term.coefficient;
    if (!any_leaf(atom.a, &Atom::is_variable) || any_leaf(rest, &Atom::is_variable)) continue;
    const IndexExpr divisor = max(atom.b, 1);
    return term.coefficient > 0 ? atom.a + rest * divisor : (rest + 1) * divisor - 1 - atom.a;
  }
  return condition;
}

IndexExpr product(std::span<const IndexExpr> factors) {
  if (std::ranges::find(factors, IndexExpr(0)) != factors.end()) return 0;
  return std::accumulate(factors.begin(), factors.end(), IndexExpr(1), std::multiplies<>());
}

Indices row_major_strides(const Shape& shape) {
  Indices strides(shape.size(), 1);
  for (auto axis = std::ssize(shape) - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

IndexExpr linear_offset(const Indices& indices, const Indices& strides) {
  const IndexExpr plain = std::inner_product(indices.begin(), indices.end(), strides.begin(), IndexExpr(0));
  const IndexExpr expanded = map_atoms(plain, [](const Atom& atom) {
    return atom.kind == Kind::remainder ? atom.a - floor_div(atom.a, atom.b) * atom.b : IndexExpr(atom);
  });
  const auto divisions = [](const IndexExpr& expr) {
    return std::ranges::count_if(
        expr.terms(), [](const Term& term) { return !std::ranges::all_of(term.factors, &Atom::is_leaf); });
  };
  return divisions(expanded) < divisions(plain) ? expanded : plain;
}

IndexExpr substitute(const IndexExpr& expr, const Replacement& replacement) {
  return map_atoms(expr, [&](const Atom& atom) {
    if (!atom.is_leaf()) {
      const IndexExpr a = substitute(atom.a, replacement);
      const IndexExpr b = substitute(atom.b, replacement);
      return a == atom.a && b == atom.b ? IndexExpr(atom) : combine(atom.kind, a, b);
    }
    if (std::optional<IndexExpr> value = replacement(atom)) return *std::move(value);
    return atom.is_variable() ? IndexExpr::variable(atom.id, substitute(atom.a, replacement))
                              : IndexExpr(atom);
  });
}

IndexExpr replace_axes(const IndexExpr& expr, const Indices& axes) {
  return substitute(expr, [&](const Atom& leaf) {
    return leaf.is_variable() && leaf.id < std::ssize(axes) ? std::optional(axes[leaf.id]) : std::nullopt;
  });
}

IndexExpr decide_indicators(const IndexExpr& expr,
                            const std::function<std::optional<bool>(const IndexExpr&)>& decide) {
  const auto is_plain = [](const Term& term) { return std::ranges::all_of(term.factors, &Atom::is_leaf); };
  if (std::ranges::all_of(expr.terms(), is_plain)) return expr;
  return map_atoms(expr, [&](const Atom& atom) {
    if (atom.is_leaf()) return IndexExpr(atom);
    const IndexExpr a = decide_indicators(atom.a, decide);
    const IndexExpr b = decide_indicators(atom.b, decide);
    const std::optional<bool> holds = atom.kind == Kind::indicator ? decide(a) : std::nullopt;
    if (holds) return IndexExpr(*holds ? 1 : 0);
    return a == atom.a && b == atom.b ? IndexExpr(atom) : combine(atom.kind, a, b);
  });
}

int count_atoms(const IndexExpr& expr) {
  int size = 0;
  for (const Term& term : expr.terms()) {
    for (const Atom& atom : term.factors) size += atom.is_leaf() ? 1 : 1 + count_atoms(atom.a) + count_atoms(atom.b);
  }
  return size;
}

bool any_leaf(const IndexExpr& expr, const std::function<bool(const Atom&)>& test) {
  for (const Term& term : expr.terms()) {
    for (const Atom& atom : term.factors) {
      if (atom.is_leaf() ? test(atom) : any_leaf(atom.a, test) || any_leaf(atom.b, test)) return true;
    }
  }
  return false;
}

bool uses_variable(const IndexExpr& expr, int id) {
  return any_leaf(expr, [id](const Atom& leaf) { return leaf.is_variable() && leaf.id == id; });
}

std::optional<IndexExpr> slope(const IndexExpr& expr, int variable) {
  std::vector<Term> terms;
  for (const Term& term : expr.terms()) {
    Term rest{{}, term.coefficient};
    for (const Atom& atom : term.factors) {
      if (!atom.is_leaf() && (uses_variable(atom.a, variable) || uses_variable(atom.b, variable))) return {};
      if (!atom.is_variable() || atom.id != variable) rest.factors.push_back(atom);
    }
    if (rest.factors.size() + 1 < term.factors.size()) return {};
    if (rest.factors.size() < term.factors.size()) terms.push_back(std::move(rest));
  }
  return sum_of(std::move(terms), 0);
}

std::int64_t evaluate(const IndexExpr& expr, std::span<const std::int64_t> symbols,
                      std::span<const std::int64_t> variables) {
  std::int64_t total = expr.offset();
  for (const Term& term : expr.terms()) {
    std::int64_t value = term.coefficient;
    for (const Atom& atom : term.factors) value = checked_multiply(value, evaluate(atom, symbols, variables));
    total = checked_add(total, value);
  }
  return total;
}

std::string to_string(const IndexExpr& expr, std::span<const std::string> symbol_names) {
  std::string text;
  for (const Term& term : all_terms(expr)) {
    std::string digits = std::to_string(term.coefficient);
    if (term.coefficient < 0) digits.erase(0, 1);
    std::vector<std::string> parts;
    if (digits != "1" || term.factors.empty()) parts.push_back(digits);
    for (const Atom& atom : term.factors) parts.push_back(to_string(atom, symbol_names));
    if (!text.empty()) {
      text += term.coefficient < 0 ? " - " : " + ";
    } else if (term.coefficient < 0) {
      text += '-';
    }
    text += fmt::format("{}", fmt::join(parts, "*"));
  }
  return text.empty() ? "0" : text;
}

std::string to_string(const Shape& shape, std::span<const std::string> symbol_names) {
  std::vector<std::string> extents;
  for (const IndexExpr& extent : shape) extents.push_back(to_string(extent, symbol_names));
  return fmt::format("[{}]", fmt::join(extents, ", "));
}

}  // namespace sinter::codegen
