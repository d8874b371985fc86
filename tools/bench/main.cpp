#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cstdlib>

#include "sinter/tools/bench/options.h"

int main(int argc, char** argv) {
  using namespace sinter::bench;
  Options options;
  CLI::App app(
      "Times one workload by the protocol of tools/bench/peers/README.md, or measures this machine.");
  app.footer(fmt::format("Workloads: {}", fmt::join(workload_names(), ", ")));
  app.add_option("workload", options.workload,
                 "A workload, or 'limits' for this machine's peaks and bandwidths")
      ->required();
  app.add_option("--data", options.data, "The folder of in0.npy, in1.npy, ..., and of the results");
  app.add_option("--threads", options.threads, "By default, all that the process may use")
      ->check(CLI::PositiveNumber);
  app.add_option("--interface", options.interface, "How the workload is called")
      ->check(CLI::IsMember({"jit", "expression", "specialise", "compile"}))
      ->envname("SINTER_BENCH_INTERFACE")
      ->capture_default_str();
  app.add_option("--dump", options.dump,
                 "Prints a stage instead: graph, fused, schedule, loops, llvm, asm or dot");
  app.add_flag("--profile", options.profile, "Also prints the time of each kernel");
  CLI11_PARSE(app, argc, argv);

  setenv("SINTER_CACHE_MB", "0", 1);
  try {
    if (options.workload != "limits") return run_workload(options);
    print_limits(options.threads);
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "sinter-bench: {}\n", error.what());
    return 1;
  }
}
