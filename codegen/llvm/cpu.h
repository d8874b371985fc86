#pragma once

#include <optional>
#include <string>
#include <vector>

namespace sinter::codegen {

/// A processor in LLVM's terms.
struct Cpu {
  std::string triple;
  std::string name;
  std::vector<std::string> features;  ///< Those that it has, sorted.
};

const Cpu& host_cpu();
std::optional<Cpu> find_cpu(const std::string& name);
std::vector<std::string> cpu_names();

}  // namespace sinter::codegen
