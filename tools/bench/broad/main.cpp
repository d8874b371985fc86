#include <fmt/format.h>

#include <cmath>
#include <cstdio>
#include <set>

#include "harness.h"

namespace sinter::broad {
namespace {

using Names = std::set<std::string_view>;

Outcome run_case(const Case& program, Options options) try {
  Trial trial(program.name, options);
  program.run(trial);
  return trial.outcome();
} catch (const std::exception& error) {
  fmt::print("{:<22} {:>7} THROWS  # {}\n", program.name, "-", error.what());
  return {};
}

// Runs the selected cases, or all of them if there is no selection, and tells whether they were right.
bool run_batch(const Batch& batch, const Names& selection, Options options) {
  int rows = 0;
  int wrong = 0;
  std::vector<std::pair<double, std::string_view>> ratios;
  for (const Case& program : batch.cases) {
    if (!selection.empty() && !selection.contains(batch.name) && !selection.contains(program.name)) continue;
    const Outcome outcome = run_case(program, options);
    std::fflush(stdout);
    ++rows;
    wrong += !outcome.correct;
    if (outcome.ratio) ratios.emplace_back(*outcome.ratio, program.name);
  }
  if (rows == 0) return true;
  fmt::print("{}: {} wrong of {}", batch.name, wrong, rows);
  if (!ratios.empty()) {
    double logs = 0;
    for (const auto& [ratio, name] : ratios) logs += std::log(ratio);
    const auto [ratio, name] = std::ranges::min(ratios);
    fmt::print("; geometric mean {:.3f}, worst {:.3f} ({})", std::exp(logs / double(ratios.size())), ratio,
               name);
  }
  fmt::print("\n\n");
  return wrong == 0;
}

int run(Names selection) {
  const Options options{.check_only = selection.erase("--check") > 0,
                        .profile = selection.erase("--profile") > 0};
  const std::vector<Batch> batches = {fields_batch(), commerce_batch(), signals_batch(), sciences_batch()};
  Names unknown = selection;
  for (const Batch& batch : batches) {
    unknown.erase(batch.name);
    for (const Case& program : batch.cases) unknown.erase(program.name);
  }
  if (!unknown.empty()) {
    fmt::print(
        stderr,
        "There is no batch or case '{}'.\nUsage: sinter-broad [--check] [--profile] [BATCH or CASE ...]\n",
        *unknown.begin());
    return 2;
  }
  bool correct = true;
  for (const Batch& batch : batches) correct &= run_batch(batch, selection, options);
  return correct ? 0 : 1;
}

}  // namespace
}  // namespace sinter::broad

int main(int argc, char** argv) { return sinter::broad::run({argv + 1, argv + argc}); }
