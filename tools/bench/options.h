#pragma once

#include <string>
#include <vector>

namespace sinter::bench {

struct Options {
  std::string workload;
  std::string data;
  int threads = 0;
  std::string interface = "jit";
  std::string dump;
  bool profile = false;
};

/// The protocol's exit status for a workload that a program does not have.
inline constexpr int kUnsupported = 3;

std::vector<std::string> workload_names();
/// Gives the exit status.
int run_workload(const Options& options);
/// Prints this machine's peak rates of arithmetic and its bandwidths, as JSON.
void print_limits(int threads);

}  // namespace sinter::bench
