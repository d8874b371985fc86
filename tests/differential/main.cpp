// Compares a backend with the evaluator on seeded random graphs. The graphs run in child processes, so a
// crash or a hang is reported like a wrong value.

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <array>
#include <cstring>
#include <fstream>

#include "sinter/codegen/text/text.h"
#include "sinter/tests/differential/compare.h"
#include "sinter/tests/differential/generator.h"

namespace sinter::testing {
namespace {

constexpr unsigned kSecondsForEachGraph = 60;

struct Options {
  std::uint64_t first = 1;
  std::uint64_t count = 300;
  int max_failures = 3;
  std::string backend = "cpu";
  std::vector<std::string> targets;
  bool every_target = false;
  bool in_process = false;
  bool no_shrinking = false;
  bool has_floors = false;
  std::string save;
  std::vector<std::string> graphs;
  GeneratorOptions generator;
};

/// What a child leaves for its parent.
struct Shared {
  Tally tally;
  std::uint64_t run = 0;
  std::array<char, 2048> message{};
};

std::vector<std::string> runnable_targets() {
  std::vector<std::string> targets = {"host"};
#ifdef __x86_64__
  targets.emplace_back("x86-64");
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) targets.emplace_back("x86-64-v3");
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    targets.emplace_back("x86-64-v4");
  }
#endif
  return targets;
}

class Campaign {
 public:
  explicit Campaign(Options options)
      : options_(std::move(options)),
        runs_per_seed_(options_.every_target ? options_.targets.size() : 1),
        shared_(*new (mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
                           0)) Shared) {}

  int run() {
    int failures = 0;
    for (const std::uint64_t runs = options_.count * runs_per_seed_;
         shared_.run < runs && failures < options_.max_failures; ++shared_.run) {
      const std::string problem = isolate([&] {
        for (; shared_.run < runs; ++shared_.run) {
          alarm(options_.in_process ? 0 : kSecondsForEachGraph);
          std::string found = compare_with_evaluator(current(), subject(), shared_.tally);
          if (!found.empty()) return found;
        }
        return std::string();
      });
      if (problem.empty()) break;
      ++failures;
      report(problem);
    }
    const Tally& tally = shared_.tally;
    fmt::print(
        "{} graphs, {} failed, {} were meant to give errors. Elements: {} exact, {} bounded, {} unchecked.\n",
        tally.graphs, failures, tally.errors, tally.exact, tally.bounded, tally.unchecked);
    return failures == 0 && (!options_.has_floors || reaches_floors(tally)) ? 0 : 1;
  }

 private:
  static bool reaches_floors(const Tally& tally) {
    bool reaches = 10 * tally.unchecked < tally.exact + tally.bounded;
    for (std::size_t k = 0; k < kTactics.size(); ++k) {
      const double percent =
          100.0 * static_cast<double>(tally.tactics[k]) / static_cast<double>(tally.graphs);
      fmt::print("{:5.1f}% of graphs have '{}', and {}% must\n", percent, kTactics[k].words,
                 kTactics[k].least_percent);
      reaches = reaches && percent >= kTactics[k].least_percent;
    }
    return reaches;
  }

  [[nodiscard]] std::uint64_t seed() const { return options_.first + shared_.run / runs_per_seed_; }
  [[nodiscard]] Case current() const {
    return options_.graphs.empty() ? random_case(seed(), options_.generator)
                                   : load_case(options_.graphs[seed()]);
  }
  [[nodiscard]] Subject subject() const {
    return {options_.backend,
            options_.targets[(options_.every_target ? shared_.run : seed()) % options_.targets.size()],
            options_.has_floors};
  }

  /// What `work` returns or throws, or how its process died.
  std::string isolate(const std::function<std::string()>& work) {
    if (options_.in_process) return work();
    std::fflush(stdout);
    shared_.message = {};
    const pid_t child = fork();
    if (child == 0) {
      alarm(kSecondsForEachGraph);
      std::string message;
      try {
        message = work();
      } catch (const std::exception& error) {
        message = std::string("exception: ") + error.what();
      }
      message.copy(shared_.message.data(), shared_.message.size() - 1);
      _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status)) return std::string("signal: ") + strsignal(WTERMSIG(status));
    return status == 0 ? shared_.message.data() : "the process exited early";
  }

  void report(std::string problem) {
    fmt::print(
        "FAILED {} --targets {}: {}\n",
        options_.graphs.empty() ? fmt::format("--first {} --count 1", seed()) : options_.graphs[seed()],
        subject().target, problem);
    if (options_.no_shrinking || !isolate([&] { return static_cast<void>(current()), ""; }).empty()) return;
    const Case small = shrink(current(), [&](const Case& candidate) {
      Tally unused;
      const std::string found = isolate([&] { return compare_with_evaluator(candidate, subject(), unused); });
      if (!found.empty()) problem = found;
      return !found.empty();
    });
    std::string values;
    for (std::size_t k = 0; k < small.graph.symbols.size(); ++k) {
      values += fmt::format(" {}={}", small.graph.symbols[k], small.symbols[k]);
    }
    const std::string heading = fmt::format("# {}\n{}", problem, values.empty() ? "" : "#" + values + "\n");
    fmt::print("{}{}\n", heading, codegen::to_text(small.graph, false));
    if (!options_.save.empty()) {
      std::ofstream(fmt::format("{}/{}.sir", options_.save, seed()))
          << heading << codegen::to_text(small.graph);
    }
  }

  Options options_;
  std::uint64_t runs_per_seed_;
  Shared& shared_;
};

int run(int argc, char** argv) {
  Options options{.targets = runnable_targets()};
  std::vector<std::string> names;
  for (const Recipe& recipe : recipes()) names.emplace_back(recipe.name);

  CLI::App app("Compares compiled code with the evaluator on random graphs.");
  app.option_defaults()->always_capture_default()->delimiter(',');
  app.add_option("graphs", options.graphs, "Files from --save, to run in place of random graphs")
      ->check(CLI::ExistingFile);
  app.add_option("--first", options.first, "The first seed")->envname("SINTER_FIRST_SEED");
  app.add_option("--count", options.count, "How many seeds")->envname("SINTER_SEED_COUNT");
  app.add_option("--only", options.generator.recipes, "The kinds of operation to use")
      ->check(CLI::IsMember(names));
  app.add_option("--steps", options.generator.max_steps, "The most operations in a graph")
      ->check(CLI::PositiveNumber);
  app.add_option("--elements", options.generator.max_elements, "Roughly the largest tensor")
      ->check(CLI::PositiveNumber);
  app.add_option("--backend", options.backend);
  app.add_option("--targets", options.targets, "Each seed takes the next of these");
  app.add_flag("--every-target", options.every_target, "Run each seed on all the targets");
  app.add_option("--max-failures", options.max_failures);
  app.add_option("--save", options.save, "Where to write failing graphs")->check(CLI::ExistingDirectory);
  app.add_flag("--floors", options.has_floors, "Fail unless each tactic is reached often enough");
  app.add_flag("--no-shrink", options.no_shrinking);
  app.add_flag("--in-process", options.in_process, "Do not fork, for a debugger");
  CLI11_PARSE(app, argc, argv);
  if (!options.graphs.empty()) std::tie(options.first, options.count) = std::pair(0, options.graphs.size());
  return Campaign(std::move(options)).run();
}

}  // namespace
}  // namespace sinter::testing

int main(int argc, char** argv) {
  setenv("SINTER_CACHE_DIR", "", 1);
  return sinter::testing::run(argc, argv);
}
