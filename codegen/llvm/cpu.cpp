#include "sinter/codegen/llvm/cpu.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include <algorithm>

namespace sinter::codegen {
namespace {

constexpr const char* kX86Triple = "x86_64-unknown-linux-gnu";

Cpu generic_aarch64() { return {"aarch64-unknown-linux-gnu", "generic", {"neon"}}; }

}  // namespace

const Cpu& host_cpu() {
  // Never destroyed: a compilation may outlast main.
  static const Cpu& host = *new Cpu([] {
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
  }());
  return host;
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

}  // namespace sinter::codegen
