#include "sinter/runtime/machine.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdint>
#include <fstream>

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace sinter::machine {
namespace {

struct Feature {
  std::string_view name;  ///< LLVM's.
  bool present;
};

#if defined(__x86_64__)
std::vector<Feature> known_features() {
  __builtin_cpu_init();
#define SINTER_FEATURE(name) {name, __builtin_cpu_supports(name) != 0}
  return {SINTER_FEATURE("sse3"),
          SINTER_FEATURE("ssse3"),
          SINTER_FEATURE("sse4.1"),
          SINTER_FEATURE("sse4.2"),
          SINTER_FEATURE("sse4a"),
          SINTER_FEATURE("popcnt"),
          SINTER_FEATURE("avx"),
          SINTER_FEATURE("avx2"),
          SINTER_FEATURE("fma"),
          SINTER_FEATURE("fma4"),
          SINTER_FEATURE("xop"),
          SINTER_FEATURE("f16c"),
          SINTER_FEATURE("bmi"),
          SINTER_FEATURE("bmi2"),
          SINTER_FEATURE("lzcnt"),
          SINTER_FEATURE("movbe"),
          SINTER_FEATURE("gfni"),
          SINTER_FEATURE("avxvnni"),
          SINTER_FEATURE("avx512f"),
          SINTER_FEATURE("avx512vl"),
          SINTER_FEATURE("avx512bw"),
          SINTER_FEATURE("avx512dq"),
          SINTER_FEATURE("avx512cd"),
          SINTER_FEATURE("avx512ifma"),
          SINTER_FEATURE("avx512vbmi"),
          SINTER_FEATURE("avx512vbmi2"),
          SINTER_FEATURE("avx512bitalg"),
          SINTER_FEATURE("avx512vnni"),
          SINTER_FEATURE("avx512bf16"),
          SINTER_FEATURE("avx512fp16"),
          SINTER_FEATURE("avx512vpopcntdq")};
#undef SINTER_FEATURE
}
#elif defined(__aarch64__)
std::vector<Feature> known_features() {
  const auto first = getauxval(AT_HWCAP);
  const auto second = getauxval(AT_HWCAP2);
  return {{"neon", (first & HWCAP_ASIMD) != 0},      {"fullfp16", (first & HWCAP_ASIMDHP) != 0},
          {"dotprod", (first & HWCAP_ASIMDDP) != 0}, {"sve", (first & HWCAP_SVE) != 0},
          {"sve2", (second & HWCAP2_SVE2) != 0},     {"i8mm", (second & HWCAP2_I8MM) != 0},
          {"bf16", (second & HWCAP2_BF16) != 0}};
}
#endif

bool lists(std::string_view list, std::string_view item) {
  return ("," + std::string(list) + ",").find("," + std::string(item) + ",") != std::string::npos;
}

/// Version 2 keeps "QUOTA PERIOD" in one file, where no quota is "max". Version 1 has two files, and -1.
std::optional<int> quota_in(const std::string& folder) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::min<std::int64_t>((quota - 1) / period + 1, INT_MAX);
}

}  // namespace

int affinity() {
  cpu_set_t allowed[8];  // Room for the 8,192 CPUs that Linux can have.
  return sched_getaffinity(0, sizeof allowed, allowed) == 0 ? CPU_COUNT_S(sizeof allowed, allowed) : 1;
}

std::optional<int> cgroup_quota(const std::string& root) {
  std::optional<int> tightest;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && !lists(controllers, "cpu")) continue;
    const std::string mount = root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // A container may see its own group at the mount point, whatever the path says.
    for (path += '/'; path.find('/') != std::string::npos;) {
      path.erase(path.rfind('/'));
      if (const auto quota = quota_in(mount + path)) tightest = std::min(*quota, tightest.value_or(INT_MAX));
    }
  }
  return tightest;
}

int default_threads() {
  static std::atomic<int> quota = 0;
  if (quota == 0) quota = cgroup_quota().value_or(INT_MAX);
  return std::min(affinity(), quota.load());
}

std::vector<std::string> features() {
  std::vector<std::string> names;
  for (const Feature& feature : known_features()) {
    if (feature.present) names.emplace_back(feature.name);
  }
  return names;
}

std::string missing_features(std::string_view wanted) {
  std::string missing;
  for (const auto& [name, present] : known_features()) {
    if (!present && lists(wanted, std::string("+").append(name))) {
      missing.append(missing.empty() ? "" : ", ").append(name);
    }
  }
  return missing;
}

std::string cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

}  // namespace sinter::machine
