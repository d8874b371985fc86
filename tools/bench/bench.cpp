#include "sinter/tools/bench/bench.h"

namespace sinter::bench {
namespace {

Workloads all_workloads() {
  Workloads workloads = fused_workloads();
  workloads.merge(contraction_workloads());
  return workloads;
}

/// Runs for long enough that calls are found hot, and waits for the code that they then get.
void warm_up(const Batch& batch, std::chrono::duration<double> first_call) {
  median_nanoseconds(batch, std::chrono::milliseconds(20) + std::chrono::duration_cast<Clock::duration>(first_call));
  detail::Job::wait_for_spare();
}

}  // namespace

std::string Bench::path(std::string_view prefix, int position) const {
  return fmt::format("{}/{}{}.npy", options_.data, prefix, position);
}

Context& Bench::start() {
  start_ = Clock::now();
  if (options_.threads != 0 && options_.threads != Context::current().threads()) {
    scope_.emplace(context_.emplace(ContextOptions{.threads = options_.threads}));
  }
  return Context::current();
}

bool Bench::dump(const std::function<std::string()>& text) {
  if (!options_.dump.empty()) report_ = text();
  return report_.has_value();
}

void Bench::measure(const Batch& batch) {
  batch(1);
  const std::chrono::duration<double, std::milli> first_call = Clock::now() - start_;
  if (options_.interface == "jit" || options_.interface == "expression") warm_up(batch, first_call);
  report_ = fmt::format("{{\"ns\": {:.1f}, \"first_call_ms\": {:.3f}}}\n",
                        median_nanoseconds(batch, std::chrono::milliseconds(250)), first_call.count());
}

void Bench::profile(const std::function<void(const RunOptions&)>& run) const {
  if (!options_.profile) return;
  Profile profile;
  run({.profile = &profile});
  fmt::print("{}", to_string(profile));
}

int Bench::finish() const {
  if (!report_) return kUnsupported;
  fmt::print("{}", *report_);
  return 0;
}

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  for (const auto& [name, workload] : all_workloads()) names.push_back(name);
  return names;
}

int run_workload(const Options& options) {
  const Workloads workloads = all_workloads();
  if (!workloads.contains(options.workload)) {
    fmt::print(stderr, "sinter-bench: there is no workload {}; --help lists them\n", options.workload);
    return kUnsupported;
  }
  if (options.data.empty()) throw Error("--data is required");
  Bench bench(options);
  workloads.at(options.workload)(bench);
  return bench.finish();
}

}  // namespace sinter::bench
