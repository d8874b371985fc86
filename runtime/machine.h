#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sinter::machine {

/// How many CPUs this thread may run on.
[[nodiscard]] int affinity();
/// The tightest CPU quota of this process's cgroup and those above it, rounded up. Tests set `root`.
[[nodiscard]] std::optional<int> cgroup_quota(const std::string& root = {});
/// The lesser of the two.
[[nodiscard]] int default_threads();

/// The instruction sets that kernels can use, and that both the CPU and the operating system support.
[[nodiscard]] std::vector<std::string> features();
/// Those of a list such as "+avx2,+fma,-xop" that this machine lacks or this runtime does not know, joined
/// with commas.
[[nodiscard]] std::string missing_features(std::string_view wanted);
[[nodiscard]] std::string cpu_name();

}  // namespace sinter::machine
