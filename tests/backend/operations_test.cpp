#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "sinter/codegen/graph/op_table.h"
#include "sinter/tests/backend/support/accuracy.h"

namespace sinter::codegen::test {
namespace {

std::vector<Type> all_types() {
  std::vector<Type> types;
  for (std::size_t i = 0; i < kTypes.size(); ++i) types.push_back(static_cast<Type>(i));
  return types;
}

bool is_nan(Type type, Bits bits) { return is_float(type) && std::isnan(to_real(type, bits)); }

/// Compares the bits of each result with `expected(row)`, except where that is unspecified.
void expect_column(Type type, const Column& got, const std::string& label, std::span<const Column> operands,
                   const std::function<std::optional<Bits>(std::size_t)>& expected) {
  for (std::size_t i = 0; i < got.size(); ++i) {
    const std::optional<Bits> wanted = expected(i);
    if (!wanted || got[i] == *wanted || (is_nan(type, got[i]) && is_nan(type, *wanted))) continue;
    std::string shown;
    for (const Column& column : operands) shown += fmt::format(" {:#x}", column[i]);
    FAIL() << fmt::format("{} of{} gives {:#x}, not {:#x}", label, shown, got[i], *wanted);
  }
}

std::optional<Bits> reference(Op op, Type result, Type type, const std::array<Bits, 3>& x) {
  if (is_division(op) && !is_float(type) && x[1] == 0) return std::nullopt;
  const bool both_zero = is_float(type) && to_real(type, x[0]) == 0 && to_real(type, x[1]) == 0;
  if ((op == Op::minimum || op == Op::maximum) && both_zero) return x[0];
  // A NaN has no sign to copy.
  if (op == Op::copysign && is_nan(type, x[1])) return std::nullopt;
  return evaluate_element(op, result, type, x);
}

/// Runs `check` on every target, with a lane count that differs from one call to the next.
void on_each_target(Type type, const std::function<void(const Target&, int)>& check) {
  static int turn = 0;
  ++turn;
  for (const Target& target : testable_targets()) {
    const int choices[] = {target.vector_bytes / size_of(type), 1, target.vector_bytes / 4, 2, 16};
    const int lanes = std::min(choices[turn++ % 5], 32);
    SCOPED_TRACE(fmt::format("{} lanes of {} on {}", lanes, name_of(type), target.name));
    check(target, lanes);
  }
}

TEST(Operations, ExactOnesMatchTheEvaluator) {
  for (const Type type : all_types()) {
    std::vector<OpInfo> ops;
    for (const OpInfo& row : op_table()) {
      const bool is_exact = row.max_ulp == 0 || row.op == Op::floor_divide;
      if (row.op > Op::where && is_exact && row.arity <= 2 && contains(row.accepts, type)) ops.push_back(row);
    }
    const std::vector<Column> x = sample_operands(type, 2, 1000);
    on_each_target(type, [&](const Target& target, int lanes) {
      const Elementwise kernel(target, type, 2, lanes, [&](Builder& builder, std::span<const Vec> operands) {
        std::vector<Vec> results;
        for (const OpInfo& row : ops) results.push_back(builder.apply(row.op, operands.first(row.arity)));
        return results;
      });
      const std::vector<Column> got = kernel(x);
      for (std::size_t k = 0; k < ops.size(); ++k) {
        const Type result = kernel.result_types[k];
        expect_column(result, got[k], std::string(ops[k].name), x,
                      [&](std::size_t i) { return reference(ops[k].op, result, type, {x[0][i], x[1][i]}); });
      }
    });
  }
}

TEST(Operations, LiteralOperandsChangeNothing) {
  for (const Type type : {Type::i8, Type::u16, Type::i32, Type::u32, Type::i64, Type::u64, Type::f32}) {
    const std::vector<Column> x = sample_operands(type, 1, 300);
    struct Case {
      Op op;
      Bits literal;
      bool is_first;
    };
    std::vector<Case> cases;
    for (const Op op : {Op::divide, Op::floor_divide, Op::remainder, Op::shift_right, Op::maximum}) {
      if (is_float(type) && op != Op::maximum) continue;
      for (const int number : {0, 1, -1, 7, -7, 64}) cases.push_back({op, from_integer(type, number), false});
      for (const int number : {0, -7}) cases.push_back({op, from_integer(type, number), true});
    }
    on_each_target(type, [&](const Target& target, int lanes) {
      const Elementwise kernel(target, type, 1, std::min(lanes, 4),
                               [&](Builder& builder, std::span<const Vec> operands) {
                                 std::vector<Vec> results;
                                 for (const auto& [op, bits, is_first] : cases) {
                                   const Vec literal = builder.literal(type, bits);
                                   results.push_back(is_first ? compute(op, {literal, operands[0]})
                                                              : compute(op, {operands[0], literal}));
                                 }
                                 return results;
                               });
      const std::vector<Column> got = kernel(x);
      for (std::size_t k = 0; k < cases.size(); ++k) {
        const Case& c = cases[k];
        expect_column(
            type, got[k], fmt::format("{} with {:#x}", name_of(c.op), c.literal), x, [&](std::size_t i) {
              return reference(c.op, type, type,
                               {c.is_first ? c.literal : x[0][i], c.is_first ? x[0][i] : c.literal});
            });
      }
    });
  }
}

TEST(Operations, CastsMatchTheEvaluator) {
  const std::vector<Type> types = all_types();
  for (const Type from : types) {
    const std::vector<Column> x = sample_operands(from, 1, 3000);
    on_each_target(from, [&](const Target& target, int lanes) {
      const std::vector<Column> got =
          Elementwise(target, from, 1, lanes, [&](Builder& builder, std::span<const Vec> operands) {
            std::vector<Vec> results;
            for (const Type to : types) results.push_back(builder.cast(operands[0], to));
            return results;
          })(x);
      for (std::size_t k = 0; k < types.size(); ++k) {
        expect_column(types[k], got[k], fmt::format("cast to {}", name_of(types[k])), x,
                      [&](std::size_t i) { return cast_element(from, types[k], x[0][i]); });
      }
    });
  }
}

TEST(Operations, FmaRoundsOnceOnEveryTarget) {
  for (const Type type : {Type::f32, Type::f64}) {
    std::vector<Column> x = sample_operands(type, 3, 4000);
    // Sums that cancel, and subnormal results whose first rounding would land on a tie.
    std::mt19937_64 random(1);
    const int digits = type == Type::f32 ? 23 : 52;
    const int least = type == Type::f32 ? -149 : -1074;
    const auto small = [&] { return static_cast<double>(random() % 7) - 3; };
    for (int i = 0; i < 8192; ++i) {
      const int exponent = i % 2 == 0 ? least - 1 + static_cast<int>(random() % 3) : 0;
      const double a = std::ldexp(1 + std::ldexp(small(), -digits), exponent / 2);
      const double b = std::ldexp(1 + std::ldexp(small(), -digits), exponent - exponent / 2);
      const double c = std::ldexp(static_cast<double>(random() >> (63 - digits) >> random() % digits),
                                  exponent == 0 ? 1 : least);
      x[0].push_back(from_real(type, a));
      x[1].push_back(from_real(type, i % 8 < 4 ? b : -b));
      x[2].push_back(from_real(type, i % 4 == 1 ? -a * b : c));
    }
    on_each_target(type, [&](const Target& target, int lanes) {
      const Elementwise kernel(target, type, 3, lanes, [](Builder& builder, std::span<const Vec> operands) {
        return std::vector{builder.apply(Op::fma, operands)};
      });
      expect_column(type, kernel(x)[0], "fma", x, [&](std::size_t i) {
        return reference(Op::fma, type, type, {x[0][i], x[1][i], x[2][i]});
      });
    });
  }
}

TEST(Math, IsWithinFourUlpOfMpfr) {
  const std::vector<Target>& targets = testable_targets();
  for (const MathFunction& function : math_functions()) {
    for (const Type type : {Type::f32, Type::f64}) {
      const std::vector<Worst> worst = measure(function, type, hard_operands(function, type, 4000), targets);
      for (std::size_t k = 0; k < targets.size(); ++k) {
        EXPECT_LE(worst[k].ulp, 4) << fmt::format("{} {}({:a}, {:a}) on {}", name_of(type), function.name,
                                                  worst[k].a, worst[k].b, targets[k].name);
      }
    }
  }
}

TEST(Math, HasTheSameBitsAtAnyLaneCount) {
  const std::vector<Target>& targets = runnable_targets();
  for (const Target& target : {targets.front(), targets.back()}) {
    for (const Type type : {Type::f32, Type::f64}) {
      const std::vector<Column> x = sample_operands(type, 2, 1000);
      const auto compute_all = [&](int lanes) {
        return Elementwise(target, type, 2, lanes, [](Builder& builder, std::span<const Vec> operands) {
          std::vector<Vec> results;
          for (const MathFunction& f : math_functions()) {
            results.push_back(builder.apply(f.op, operands.first(f.arity)));
          }
          return results;
        })(x);
      };
      const std::vector<Column> scalar = compute_all(1);
      const std::vector<Column> wide = compute_all(type == Type::f32 ? 4 : target.vector_bytes / 4);
      for (std::size_t k = 0; k < wide.size(); ++k) {
        expect_column(type, wide[k], math_functions()[k].name + " on " + target.name, x,
                      [&](std::size_t i) { return scalar[k][i]; });
      }
    }
  }
}

TEST(Math, GivesTheValuesThatPeopleRelyOn) {
  const double infinity = HUGE_VAL;
  const struct {
    Op op;
    double x;
    double expected;
  } cases[] = {{Op::exp, 0, 1},     {Op::exp, -infinity, 0}, {Op::exp2, 10, 1024},  {Op::log2, 1024, 10},
               {Op::cos, 0, 1},     {Op::cosh, 0, 1},        {Op::sigmoid, 0, 0.5}, {Op::sigmoid, 50, 1},
               {Op::tanh, -30, -1}, {Op::erf, 7, 1},         {Op::rsqrt, 4, 0.5},   {Op::log, 1, 0}};
  for (const Target& target : runnable_targets()) {
    for (const Type type : {Type::f32, Type::f64}) {
      std::vector<Column> x;
      for (const auto& c : cases) x.push_back({from_real(type, c.x)});
      const std::vector<Column> got = Elementwise(target, type, static_cast<int>(x.size()), 1,
                                                  [&](Builder&, std::span<const Vec> operands) {
                                                    std::vector<Vec> results;
                                                    for (std::size_t k = 0; k < x.size(); ++k) {
                                                      results.push_back(compute(cases[k].op, {operands[k]}));
                                                    }
                                                    return results;
                                                  })(x);
      for (std::size_t k = 0; k < x.size(); ++k) {
        EXPECT_EQ(to_real(type, got[k][0]), cases[k].expected)
            << name_of(cases[k].op) << " on " << target.name;
      }
    }
  }
}

TEST(Math, WholePowersAndTheirLogarithmsAreExact) {
  for (const Target& target : runnable_targets()) {
    for (const Type type : {Type::f32, Type::f64}) {
      std::vector<Column> x(3);  // Base, exponent and power.
      for (int base = 2; base <= 40; ++base) {
        double power = base;
        for (int n = 1; power < (type == Type::f32 ? 0x1p24 : 0x1p53); ++n, power *= base) {
          x[0].push_back(from_real(type, base));
          x[1].push_back(from_real(type, n));
          x[2].push_back(from_real(type, power));
        }
      }
      const std::vector<Column> got = Elementwise(target, type, 3, 1, [](Builder&, std::span<const Vec> v) {
        return std::vector{compute(Op::pow, {v[0], v[1]}), compute(Op::log10, {v[2]})};
      })(x);
      expect_column(type, got[0], "pow on " + target.name, x, [&](std::size_t i) { return x[2][i]; });
      expect_column(type, got[1], "log10 on " + target.name, x, [&](std::size_t i) {
        return x[0][i] == from_real(type, 10) ? std::optional(x[1][i]) : std::nullopt;
      });
    }
  }
}

TEST(Math, ErfKeepsTheNegativeTailOfGeluWithinItsBound) {
  // Nearer to zero, x / 2 does not magnify the error.
  std::vector<Column> x(1);
  for (int i = 0; i < 6 * 4096; ++i) x[0].push_back(from_real(Type::f32, -2 - i / 4096.0));
  for (const Target& target : runnable_targets()) {
    const Column got = Elementwise(target, Type::f32, 1, 16, [](Builder&, std::span<const Vec> v) {
      return std::vector{v[0] * 0.5 * (1 + compute(Op::erf, {v[0] * std::sqrt(0.5)}))};
    })(x)[0];
    for (std::size_t i = 0; i < got.size(); ++i) {
      const double value = to_real(Type::f32, x[0][i]);
      ASSERT_NEAR(to_real(Type::f32, got[i]), value * std::erfc(-value * std::sqrt(0.5)) / 2, 2e-7)
          << value << " on " << target.name;
    }
  }
}

}  // namespace
}  // namespace sinter::codegen::test
