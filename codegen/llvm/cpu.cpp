#include "sinter/codegen/llvm/cpu.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/X86TargetParser.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "sinter/runtime/error.h"
#include "sinter/runtime/machine.h"

namespace sinter::codegen {
namespace {

constexpr const char* kX86Triple = "x86_64-unknown-linux-gnu";

Cpu generic_aarch64() { return {"aarch64-unknown-linux-gnu", "generic", {"neon"}}; }

Cpu host_cpu() {
#ifdef __aarch64__
    return generic_aarch64();
#else
    Cpu cpu{kX86Triple, llvm::sys::getHostCPUName().str(), {}};
    for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
      if (feature.second) cpu.features.push_back(feature.first().str());
    }
    std::ranges::sort(cpu.features);
    return cpu;
#endif
}

std::optional<Cpu> find_cpu(const std::string& name) {
  if (name == "aarch64") return generic_aarch64();
  if (llvm::X86::parseArchX86(name, /*Only64Bit=*/true) == llvm::X86::CK_None) return std::nullopt;
  llvm::SmallVector<llvm::StringRef> listed;
  llvm::X86::getFeaturesForCPU(name, listed);
  llvm::StringMap<bool> implied;
  for (const llvm::StringRef feature : listed) llvm::X86::updateImpliedFeatures(feature, true, implied);
  for (const llvm::StringRef feature : listed) implied[feature] = true;
  Cpu cpu{kX86Triple, name, {}};
  for (const auto& feature : implied) cpu.features.push_back(feature.first().str());
  std::ranges::sort(cpu.features);
  return cpu;
}

std::vector<std::string> cpu_names() {
  llvm::SmallVector<llvm::StringRef> x86;
  llvm::X86::fillValidCPUArchList(x86, /*Only64Bit=*/true);
  std::vector<std::string> names(x86.begin(), x86.end());
  names.emplace_back("aarch64");
  std::ranges::sort(names);
  return names;
}

Target describe_host() {
  Target target = describe_target("host", host_cpu());
  const auto measure = [](std::int64_t& bytes, int level) {
    if (const std::int64_t reported = sysconf(level); reported > 0) bytes = reported;
  };
  measure(target.machine.l1_bytes, _SC_LEVEL1_DCACHE_SIZE);
  measure(target.machine.l2_bytes, _SC_LEVEL2_CACHE_SIZE);
  // For the third level, sysconf adds up chiplets that no one core can use.
  target.machine.threads = std::max(machine::default_threads(), 2);
  return target;
}

const Target& host_target() {
  static const Target& host = *new Target(describe_host());  // A compilation may outlast main.
  return host;
}

}  // namespace

Target find_target(const std::string& name) {
  if (name == "host") return host_target();
  if (const std::optional<Cpu> cpu = find_cpu(name)) return describe_target(name, *cpu);
  throw Error(
      fmt::format("unknown target '{}'; the targets are host, {}", name, fmt::join(cpu_names(), ", ")));
}

bool can_run(const Target& target) { return runs_on(target, host_target()); }

}  // namespace sinter::codegen
