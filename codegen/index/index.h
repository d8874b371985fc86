#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace sinter::codegen {

struct Atom;
struct Term;

/// An integer polynomial in canonical form. One algebra serves extents, strides, loop bounds and indices.
///
///   (i * n + j) / n   is   i,   because the variable j knows that it is below n.
///
/// Values are immutable and cheap to copy. Arithmetic that overflows throws `Error`.
class IndexExpr {
 public:
  IndexExpr(std::int64_t value = 0) : offset_(value) {}  // NOLINT(google-explicit-constructor)
  explicit IndexExpr(const Atom& atom);

  /// A number that is fixed for one run. Extents are never negative; strides and scalars may be.
  static IndexExpr symbol(int id, bool may_be_negative = false);
  /// A position in [0, extent).
  static IndexExpr variable(int id, const IndexExpr& extent);

  /// The value is `offset()` plus the sum of `terms()`.
  [[nodiscard]] std::int64_t offset() const { return offset_; }
  [[nodiscard]] std::span<const Term> terms() const;
  [[nodiscard]] std::optional<std::int64_t> constant() const {
    return terms_ ? std::nullopt : std::optional(offset_);
  }
  /// The atom, if the expression is nothing else.
  [[nodiscard]] const Atom* atom() const;

  friend IndexExpr operator+(const IndexExpr& a, const IndexExpr& b);
  friend IndexExpr operator*(const IndexExpr& a, const IndexExpr& b);
  friend IndexExpr operator-(const IndexExpr& a) { return a * -1; }
  friend IndexExpr operator-(const IndexExpr& a, const IndexExpr& b) { return a + -b; }
  IndexExpr& operator+=(const IndexExpr& other) { return *this = *this + other; }
  IndexExpr& operator*=(const IndexExpr& other) { return *this = *this * other; }

  /// Compares forms, for use as a key. `provably_less` and its kin compare values.
  friend std::strong_ordering compare(const IndexExpr& a, const IndexExpr& b);
  friend bool operator==(const IndexExpr& a, const IndexExpr& b) { return std::is_eq(compare(a, b)); }
  friend std::strong_ordering operator<=>(const IndexExpr& a, const IndexExpr& b) { return compare(a, b); }

 private:
  friend IndexExpr sum_of(std::vector<Term> terms, std::int64_t offset);

  std::int64_t offset_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;
};

struct Atom {
  // clang-format off
  enum class Kind : std::uint8_t {
    symbol, signed_symbol, variable, quotient, remainder, minimum, maximum, indicator,
  };
  // clang-format on

  Kind kind;
  int id = 0;   ///< Of a symbol or variable.
  IndexExpr a;  ///< The first operand, or a variable's extent.
  IndexExpr b;

  [[nodiscard]] bool is_symbol() const { return kind <= Kind::signed_symbol; }
  [[nodiscard]] bool is_variable() const { return kind == Kind::variable; }
  [[nodiscard]] bool is_leaf() const { return kind <= Kind::variable; }
  friend auto operator<=>(const Atom&, const Atom&) = default;
};

struct Term {
  std::vector<Atom> factors;
  std::int64_t coefficient;
};

using Shape = std::vector<IndexExpr>;
using Indices = std::vector<IndexExpr>;

IndexExpr sum_of(std::vector<Term> terms, std::int64_t offset);

/// Divisors are never negative. Dividing by zero, as indexing an empty tensor may, divides by one.
IndexExpr floor_div(const IndexExpr& a, const IndexExpr& b);
IndexExpr floor_mod(const IndexExpr& a, const IndexExpr& b);
IndexExpr ceil_div(const IndexExpr& a, const IndexExpr& b);
IndexExpr round_up(const IndexExpr& a, const IndexExpr& multiple);
IndexExpr min(const IndexExpr& a, const IndexExpr& b);
IndexExpr max(const IndexExpr& a, const IndexExpr& b);
/// 1 where the condition is not negative, else 0. It joins the pieces of an index that is linear in each.
IndexExpr indicator(const IndexExpr& condition);
/// A condition that is negative in the same places, with `i / k + 1` turned into `i + k`.
IndexExpr without_quotient(const IndexExpr& condition);

IndexExpr product(std::span<const IndexExpr> factors);
Indices row_major_strides(const Shape& shape);
/// The sum of `indices[i] * strides[i]`, in which the divisions of a reshape cancel.
IndexExpr linear_offset(const Indices& indices, const Indices& strides);

/// Replaces each symbol or variable for which `replacement` has a value, and simplifies.
using Replacement = std::function<std::optional<IndexExpr>(const Atom& leaf)>;
IndexExpr substitute(const IndexExpr& expr, const Replacement& replacement);
/// Gives variable k the value `axes[k]`.
IndexExpr replace_axes(const IndexExpr& expr, const Indices& axes);
/// Replaces each indicator whose condition `decide` has an answer for.
IndexExpr decide_indicators(const IndexExpr& expr,
                            const std::function<std::optional<bool>(const IndexExpr& condition)>& decide);
/// The atoms, at any depth.
int count_atoms(const IndexExpr& expr);
/// Whether `test` holds for some symbol or variable of the expression.
bool any_leaf(const IndexExpr& expr, const std::function<bool(const Atom& leaf)>& test);
bool uses_variable(const IndexExpr& expr, int id);
/// How far the expression moves when a variable grows by one, if that is the same everywhere.
std::optional<IndexExpr> slope(const IndexExpr& expr, int variable);
/// Symbols and variables are looked up by id.
std::int64_t evaluate(const IndexExpr& expr, std::span<const std::int64_t> symbols,
                      std::span<const std::int64_t> variables = {});

/// These say no when in doubt.
bool provably_nonnegative(const IndexExpr& expr);
inline bool provably_at_most(const IndexExpr& a, const IndexExpr& b) { return provably_nonnegative(b - a); }
inline bool provably_less(const IndexExpr& a, const IndexExpr& b) { return provably_nonnegative(b - a - 1); }
/// A constant that the expression never exceeds, if one is known.
std::optional<std::int64_t> constant_upper_bound(const IndexExpr& expr);

/// For example `2*n + div(m + 1, 2)`. Unnamed symbols print as s0, s1, ... and variables as i0, i1, ...
std::string to_string(const IndexExpr& expr, std::span<const std::string> symbol_names = {});
/// For example `[n, 768]`.
std::string to_string(const Shape& shape, std::span<const std::string> symbol_names = {});

}  // namespace sinter::codegen
