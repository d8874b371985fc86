// Proofs about index expressions, by replacing one atom at a time with its bound.

#include <algorithm>

#include "sinter/codegen/index/index.h"
#include "sinter/runtime/error.h"

namespace sinter::codegen {
namespace {

using Kind = Atom::Kind;

/// Proofs branch at each minimum and maximum, so they give up after this many steps.
constexpr int kProofSteps = 64;

class Prover {
 public:
  /// A constant that `expr` never falls below.
  std::optional<std::int64_t> lower_bound(const IndexExpr& expr) {
    if (expr.constant()) return expr.offset();
    if (--steps_ < 0) return std::nullopt;
    const Atom* atom = next_atom(expr);
    if (atom == nullptr) {
      const bool grows = std::ranges::all_of(expr.terms(), [](const Term& term) {
        return term.coefficient > 0 &&
               std::ranges::count(term.factors, Kind::signed_symbol, &Atom::kind) == 0;
      });
      return grows ? std::optional(expr.offset()) : std::nullopt;
    }

    // expr = scale * atom + rest
    std::vector<Term> scale_terms;
    for (Term term : expr.terms()) {
      if (const auto found = std::ranges::find(term.factors, *atom); found != term.factors.end()) {
        term.factors.erase(found);
        scale_terms.push_back(std::move(term));
      }
    }
    const IndexExpr scale = sum_of(std::move(scale_terms), 0);
    const IndexExpr rest = expr - scale * IndexExpr(*atom);
    const bool rising = nonnegative(scale);
    if (!rising && !nonnegative(-scale)) return std::nullopt;
    return eliminate(*atom, scale, rest, rising);
  }

  bool nonnegative(const IndexExpr& expr) { return lower_bound(expr).value_or(-1) >= 0; }

 private:
  /// The bounds of an atom mention only atoms of a smaller depth.
  static int depth(const Atom& atom) {
    if (atom.is_symbol()) return 0;
    int deepest = 0;
    for (const IndexExpr* operand : {&atom.a, &atom.b}) {
      for (const Term& term : operand->terms()) {
        for (const Atom& inner : term.factors) deepest = std::max(deepest, depth(inner));
      }
    }
    return deepest + 1;
  }

  static const Atom* next_atom(const IndexExpr& expr) {
    const Atom* best = nullptr;
    int best_depth = 0;
    for (const Term& term : expr.terms()) {
      for (const Atom& atom : term.factors) {
        if (const int d = depth(atom); d > best_depth) std::tie(best, best_depth) = std::pair(&atom, d);
      }
    }
    return best;
  }

  std::optional<std::int64_t> eliminate(const Atom& atom, const IndexExpr& scale, const IndexExpr& rest,
                                        bool rising) {
    const auto with = [&](const IndexExpr& value) { return lower_bound(scale * value + rest); };
    switch (atom.kind) {
      case Kind::variable:
        return with(rising ? 0 : atom.a - 1);
      case Kind::remainder:
        return with(rising ? 0 : atom.b - 1);
      case Kind::indicator:
        return with(rising ? 0 : 1);
      case Kind::quotient: {
        if (!atom.b.constant()) return nonnegative(atom.a) ? with(rising ? 0 : atom.a) : std::nullopt;
        // b * (a / b) lies in (a - b, a].
        const std::int64_t b = atom.b.offset();
        const auto scaled = lower_bound(scale * (rising ? atom.a - (b - 1) : atom.a) + rest * b);
        const auto bound = scaled ? ceil_div(*scaled, b).constant() : std::nullopt;
        if (bound.value_or(-1) >= 0 || !rising || !nonnegative(atom.a)) return bound;
        return std::max(bound, with(0));
      }
      default: {
        const auto first = with(atom.a);
        const bool either_bounds_it = rising == (atom.kind == Kind::maximum);
        if (!first && !either_bounds_it) return std::nullopt;
        return either_bounds_it ? std::max(first, with(atom.b)) : std::min(first, with(atom.b));
      }
    }
  }

  int steps_ = kProofSteps;
};

std::optional<std::int64_t> constant_lower_bound(const IndexExpr& expr) {
  try {
    return Prover().lower_bound(expr);
  } catch (const Error&) {
    return std::nullopt;  // The bound overflowed, which the value itself need not.
  }
}

}  // namespace

bool provably_nonnegative(const IndexExpr& expr) { return constant_lower_bound(expr).value_or(-1) >= 0; }

std::optional<std::int64_t> constant_upper_bound(const IndexExpr& expr) {
  const auto bound = constant_lower_bound(-expr);
  return bound ? (-IndexExpr(*bound)).constant() : std::nullopt;
}

}  // namespace sinter::codegen
