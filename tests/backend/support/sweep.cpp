// Measures the error of the math functions on each target that this machine runs:
//
//   sinter-accuracy sweep [FUNCTION...]     every f32 input of the one-argument functions
//   sinter-accuracy sample [FUNCTION...]    200,000 inputs of each function, in f32 and f64
//
// Prints the rows of the tables in docs/accuracy.md, and exits with 1 if an error is over 4 ULP.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sinter/codegen/llvm/cpu.h"
#include "sinter/codegen/loops/math/toolkit.h"
#include "sinter/tests/backend/support/accuracy.h"

namespace sinter::codegen::test {
namespace {

constexpr int kBlock = 4096;
constexpr int kLanes = 16;

/// From (f32 results, f64 references) to the greatest error in each lane, in ULP.
std::shared_ptr<const LoadedKernel> compile_comparison(const Target& host) {
  Builder builder(host);
  const Variable worst = builder.variable(builder.real(0, Type::f64, kLanes));
  builder.loop(builder.end(), [&](Vec task) {
    const Vec got = builder.load(Type::f32, kLanes, {builder.argument(0), task * kLanes});
    const Vec truth = builder.load(Type::f64, kLanes, {builder.argument(1), task * kLanes});
    const Vec nearest = builder.cast(truth, Type::f32);
    const Vec binade =
        math::from_bits(math::bits_of(truth) & math::bits_of(math::like(truth, math::kInfinity)), truth);
    const Vec error =
        math::abs(builder.cast(got, Type::f64) - truth) / (math::at_least(binade, 0x1p-126) * 0x1p-23);
    const Vec is_same =
        equal(math::bits_of(got), math::bits_of(nearest)) | (math::is_nan(got) & math::is_nan(nearest));
    const Vec is_comparable =
        math::is_finite(got) & math::is_finite(nearest) & equal(math::sign_bit(got), math::sign_bit(nearest));
    const Vec judged = select(is_comparable, error, select(is_same, math::like(error, 0), math::kInfinity));
    builder.set(worst, compute(Op::maximum, {builder.get(worst), judged}));
  });
  builder.store(builder.get(worst), {builder.argument(2), builder.integer(0)});
  return load(std::move(builder).finish(), host);
}

/// MPFR would take days. The f64 function, which `sample` holds to MPFR, finds the worst block of inputs
/// instead, and MPFR then measures that block.
std::vector<Worst> sweep(const MathFunction& function, std::span<const Target> targets) {
  const Target host = find_target("host");
  const auto compare = compile_comparison(host);
  const Elementwise reference(host, Type::f32, 1, kLanes, [&](Builder& builder, std::span<const Vec> x) {
    return std::vector{compute(function.op, {builder.cast(x[0], Type::f64)})};
  });
  std::vector<Elementwise> tested;
  for (const Target& target : targets) tested.push_back(compile_function(function, Type::f32, target));

  std::vector<std::uint32_t> inputs(kBlock);
  std::vector<float> results(kBlock);
  std::vector<double> truths(kBlock);
  std::vector<double> errors(kLanes);
  std::vector<std::pair<double, std::uint32_t>> worst_blocks(targets.size());
  for (std::uint64_t first = 0; first < std::uint64_t{1} << 32; first += kBlock) {
    std::iota(inputs.begin(), inputs.end(), first);
    run(*reference.kernel, {address_of(inputs.data()), address_of(truths.data())}, kBlock / kLanes);
    for (std::size_t k = 0; k < targets.size(); ++k) {
      run(*tested[k].kernel, {address_of(inputs.data()), address_of(results.data())},
          kBlock / tested[k].lanes);
      run(*compare, {address_of(results.data()), address_of(truths.data()), address_of(errors.data())},
          kBlock / kLanes);
      worst_blocks[k] = std::max(worst_blocks[k], {std::ranges::max(errors), inputs[0]});
    }
  }
  std::vector<Worst> worst;
  for (std::size_t k = 0; k < targets.size(); ++k) {
    Column block(kBlock);
    std::iota(block.begin(), block.end(), worst_blocks[k].second);
    worst.push_back(measure(function, Type::f32, {&block, 1}, targets.subspan(k, 1))[0]);
    worst.back().ulp = std::max(worst.back().ulp, worst_blocks[k].first);
  }
  return worst;
}

/// Returns whether the errors are within the promise.
bool report(const MathFunction& function, Type type, const std::vector<Worst>& worst) {
  fmt::print("| {} | {} |", function.name, name_of(type));
  for (const Worst& found : worst) fmt::print(" {:.2f} |", std::ceil(found.ulp * 100) / 100);
  const Worst overall = std::ranges::max(worst, {}, &Worst::ulp);
  fmt::print(" {:a}{} |\n", overall.a, function.arity == 2 ? fmt::format(", {:a}", overall.b) : "");
  std::fflush(stdout);
  return overall.ulp <= 4;
}

int measure_all(const std::vector<std::string>& words) {
  if (words.empty() || (words[0] != "sweep" && words[0] != "sample")) {
    fmt::print(stderr, "usage: sinter-accuracy sweep|sample [FUNCTION...]\n");
    return 1;
  }
  const std::vector<Target>& targets = words[0] == "sweep" ? runnable_targets() : testable_targets();
  fmt::print("| Function | Type |");
  for (const Target& target : targets) fmt::print(" {} |", target.name);
  fmt::print(" Worst input |\n");
  bool passed = true;
  for (const MathFunction& function : math_functions()) {
    if (words.size() > 1 && std::ranges::count(words, function.name) == 0) continue;
    if (words[0] == "sweep") {
      if (function.arity == 1) passed &= report(function, Type::f32, sweep(function, targets));
      continue;
    }
    for (const Type type : {Type::f32, Type::f64}) {
      passed &=
          report(function, type, measure(function, type, hard_operands(function, type, 200'000), targets));
    }
  }
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace sinter::codegen::test

int main(int count, char** words) { return sinter::codegen::test::measure_all({words + 1, words + count}); }
