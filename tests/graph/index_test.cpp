// The index algebra against brute force.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

#include "sinter/codegen/graph/facts.h"
#include "sinter/codegen/graph/graph_builder.h"
#include "sinter/runtime/error.h"

namespace sinter::codegen {
namespace {

using Number = std::int64_t;

/// Symbols n, m and a signed k, and the variables i0 < n, i1 < 3 and i2 < m.
struct Point {
  std::array<Number, 3> symbols;
  std::array<Number, 3> variables;
};

/// An expression, and its value at each point as plain arithmetic gives it.
struct Sample {
  IndexExpr expr;
  std::vector<Number> values;
};

Number floored(Number a, Number b) { return (a - ((a % b) + b) % b) / b; }

class Sampler {
 public:
  explicit Sampler(unsigned seed) : random_(seed) {
    for (int k = 0; k < 40; ++k) {
      const Number n = between(1, 7);
      const Number m = between(1, 5);
      points.push_back({{n, m, between(-6, 6)}, {between(0, n - 1), between(0, 2), between(0, m - 1)}});
    }
  }

  Number between(Number low, Number high) { return low + static_cast<Number>(random_() % (high - low + 1)); }

  Sample sample(int depth) {
    if (depth == 0) return leaf(between(0, 7));
    const Number choice = between(0, 9);
    Sample a = sample(depth - 1);
    const Sample b = choice >= 7   ? divisor()
                     : choice == 3 ? leaf(between(0, 11))
                                   : sample(static_cast<int>(between(0, depth - 1)));
    const auto apply = [&](const IndexExpr& expr, Number (*plain)(Number, Number)) {
      std::ranges::transform(a.values, b.values, a.values.begin(), plain);
      return Sample{expr, a.values};
    };
    if (choice <= 1) return apply(a.expr + b.expr, [](Number x, Number y) { return x + y; });
    if (choice == 2) return apply(a.expr - b.expr, [](Number x, Number y) { return x - y; });
    if (choice <= 4) return apply(a.expr * b.expr, [](Number x, Number y) { return x * y; });
    if (choice == 5) return apply(min(a.expr, b.expr), [](Number x, Number y) { return std::min(x, y); });
    if (choice == 6) return apply(max(a.expr, b.expr), [](Number x, Number y) { return std::max(x, y); });
    if (choice <= 8) return apply(floor_div(a.expr, b.expr), floored);
    return apply(floor_mod(a.expr, b.expr), [](Number x, Number y) { return x - floored(x, y) * y; });
  }

  std::vector<Point> points;

 private:
  Sample plain(const IndexExpr& expr) {
    Sample result{expr};
    for (const Point& point : points) result.values.push_back(evaluate(expr, point.symbols, point.variables));
    return result;
  }
  Sample leaf(Number choice) {
    const IndexExpr n = IndexExpr::symbol(0);
    const IndexExpr m = IndexExpr::symbol(1);
    const std::array leaves = {n,
                               m,
                               IndexExpr::symbol(2, true),
                               IndexExpr::variable(0, n),
                               IndexExpr::variable(1, 3),
                               IndexExpr::variable(2, m)};
    return plain(choice < 6 ? leaves[choice] : between(-4, 8));
  }
  Sample divisor() {
    const IndexExpr n = IndexExpr::symbol(0);
    const IndexExpr m = IndexExpr::symbol(1);
    const std::array<IndexExpr, 10> divisors = {2, 3, 3, 4, 6, n, m, n * m, n + 1, m * 3};
    return plain(divisors[between(0, 9)]);
  }

  std::mt19937 random_;
};

TEST(Index, SimplificationsAndProofsHoldEverywhere) {
  int proofs = 0;
  for (unsigned seed = 0; seed < 6000; ++seed) {
    Sampler sampler(seed);
    const auto [expr, values] = sampler.sample(static_cast<int>(sampler.between(1, 4)));
    SCOPED_TRACE(std::to_string(seed) + ": " + to_string(expr));
    const bool nonnegative = provably_nonnegative(expr);
    const auto bound = constant_upper_bound(expr);
    const auto rise = slope(expr, 1);
    const IndexExpr pinned = substitute(expr, [](const Atom& leaf) -> std::optional<IndexExpr> {
      return leaf.is_variable() && leaf.id == 1 ? std::optional<IndexExpr>(0) : std::nullopt;
    });
    proofs += nonnegative ? 1 : 0;
    for (std::size_t k = 0; k < values.size(); ++k) {
      const auto& [symbols, variables] = sampler.points[k];
      ASSERT_EQ(evaluate(expr, symbols, variables), values[k]);
      ASSERT_TRUE(!nonnegative || values[k] >= 0);
      ASSERT_LE(values[k], bound.value_or(values[k]));
      ASSERT_TRUE(!rise || evaluate(pinned + *rise * variables[1], symbols, variables) == values[k]);
    }
  }
  EXPECT_GT(proofs, 1500);
}

TEST(Index, FactsHoldWhereverTheRequirementsDo) {
  int checked = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    Sampler sampler(seed);
    Facts facts;
    std::vector<bool> allowed(sampler.points.size(), true);
    for (int k = 0; k < 3; ++k) {
      const auto [expr, values] = sampler.sample(static_cast<int>(sampler.between(1, 2)));
      if (any_leaf(expr, &Atom::is_variable)) continue;
      const bool zero = sampler.between(0, 2) == 0;
      facts.learn({zero ? Requirement::Kind::zero : Requirement::Kind::nonnegative, expr});
      for (std::size_t p = 0; p < values.size(); ++p) {
        allowed[p] = allowed[p] && (zero ? values[p] == 0 : values[p] >= 0);
      }
    }
    const auto [expr, values] = sampler.sample(3);
    const IndexExpr reduced = facts.reduce(expr);
    const bool nonnegative = facts.nonnegative(expr);
    for (std::size_t p = 0; p < values.size(); ++p) {
      if (!allowed[p]) continue;
      checked += reduced != expr ? 1 : 0;
      ASSERT_EQ(evaluate(reduced, sampler.points[p].symbols, sampler.points[p].variables), values[p]) << seed;
      ASSERT_TRUE(!nonnegative || values[p] >= 0) << seed;
    }
  }
  EXPECT_GT(checked, 300);
}

TEST(Index, ReshapingThereAndBackLeavesNoDivision) {
  GraphBuilder builder;
  const IndexExpr n = builder.symbol("n");
  const IndexExpr m = builder.symbol("m");
  const Array x = builder.input("x", Type::f32, {n, 6, m});
  const Array merged = builder.add({.op = Op::reshape, .shape = {n * 2, 1, m * 3}}, {x});
  const Array back = builder.add({.op = Op::reshape, .shape = x.shape()}, {merged});
  const Graph graph = builder.snapshot();
  const Indices at = axis_variables(x.shape());
  EXPECT_EQ(operand_indices(graph, merged.node(), 0, operand_indices(graph, back.node(), 0, at)), at);
}

TEST(Index, ADiagonalWalkThroughRowsIsAffine) {
  const IndexExpr row = IndexExpr::variable(0, 100);
  const IndexExpr tap = IndexExpr::variable(1, 3);
  EXPECT_EQ(floor_div(row * 3 + tap * 2 + 2, 3), row + tap);
  EXPECT_EQ(floor_mod(row * 3 + tap * 2 + 2, 3), 2 - tap);
}

TEST(Index, OverflowIsAnError) { EXPECT_THROW(IndexExpr(Number{1} << 62) * 2, Error); }

}  // namespace
}  // namespace sinter::codegen
