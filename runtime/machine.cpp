#include "sinter/runtime/machine.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdint>
#include <fstream>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "sinter/runtime/process.h"

namespace sinter::machine {
namespace {

struct Feature {
  std::string_view name;  ///< LLVM's.
  bool present;
};

#if defined(__x86_64__)
/// __builtin_cpu_supports finds nothing on CPUs that are neither Intel's nor AMD's.
std::vector<Feature> detect_features() {
  struct Leaf {
    unsigned eax, ebx, ecx, edx;
  };
  const auto ask = [](unsigned number, unsigned subleaf) {
    Leaf leaf{};
    __get_cpuid_count(number, subleaf, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
    return leaf;
  };
  const Leaf basic = ask(1, 0);
  const Leaf newer = ask(7, 0);
  const Leaf newest = newer.eax >= 1 ? ask(7, 1) : Leaf{};
  const Leaf amd = ask(0x8000'0001, 0);
  // The operating system must also save the wide registers.
  unsigned saved = 0;
  if ((basic.ecx & bit_OSXSAVE) != 0) asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  const auto has = [](unsigned word, unsigned bit) { return (word & bit) != 0; };
  const auto ymm = [&](unsigned word, unsigned bit) { return (saved & 0x06) == 0x06 && has(word, bit); };
  const auto zmm = [&](unsigned word, unsigned bit) { return (saved & 0xe6) == 0xe6 && has(word, bit); };
  return {{"sse2", true},
          {"sse3", has(basic.ecx, bit_SSE3)},
          {"ssse3", has(basic.ecx, bit_SSSE3)},
          {"sse4.1", has(basic.ecx, bit_SSE4_1)},
          {"sse4.2", has(basic.ecx, bit_SSE4_2)},
          {"sse4a", has(amd.ecx, bit_SSE4a)},
          {"popcnt", has(basic.ecx, bit_POPCNT)},
          {"avx", ymm(basic.ecx, bit_AVX)},
          {"avx2", ymm(newer.ebx, bit_AVX2)},
          {"fma", ymm(basic.ecx, bit_FMA)},
          {"fma4", ymm(amd.ecx, bit_FMA4)},
          {"xop", ymm(amd.ecx, bit_XOP)},
          {"f16c", ymm(basic.ecx, bit_F16C)},
          {"bmi", has(newer.ebx, bit_BMI)},
          {"bmi2", has(newer.ebx, bit_BMI2)},
          {"lzcnt", has(amd.ecx, bit_LZCNT)},
          {"movbe", has(basic.ecx, bit_MOVBE)},
          {"gfni", has(newer.ecx, bit_GFNI)},
          {"avxvnni", ymm(newest.eax, bit_AVXVNNI)},
          {"avx512f", zmm(newer.ebx, bit_AVX512F)},
          {"avx512vl", zmm(newer.ebx, bit_AVX512VL)},
          {"avx512bw", zmm(newer.ebx, bit_AVX512BW)},
          {"avx512dq", zmm(newer.ebx, bit_AVX512DQ)},
          {"avx512cd", zmm(newer.ebx, bit_AVX512CD)},
          {"avx512ifma", zmm(newer.ebx, bit_AVX512IFMA)},
          {"avx512vbmi", zmm(newer.ecx, bit_AVX512VBMI)},
          {"avx512vbmi2", zmm(newer.ecx, bit_AVX512VBMI2)},
          {"avx512bitalg", zmm(newer.ecx, bit_AVX512BITALG)},
          {"avx512vnni", zmm(newer.ecx, bit_AVX512VNNI)},
          {"avx512bf16", zmm(newest.eax, bit_AVX512BF16)},
          {"avx512fp16", zmm(newer.edx, bit_AVX512FP16)},
          {"avx512vpopcntdq", zmm(newer.ecx, bit_AVX512VPOPCNTDQ)}};
}
#elif defined(__aarch64__)
std::vector<Feature> detect_features() {
  const auto first = getauxval(AT_HWCAP);
  const auto second = getauxval(AT_HWCAP2);
  return {{"neon", (first & HWCAP_ASIMD) != 0},      {"fullfp16", (first & HWCAP_ASIMDHP) != 0},
          {"dotprod", (first & HWCAP_ASIMDDP) != 0}, {"sve", (first & HWCAP_SVE) != 0},
          {"sve2", (second & HWCAP2_SVE2) != 0},     {"i8mm", (second & HWCAP2_I8MM) != 0},
          {"bf16", (second & HWCAP2_BF16) != 0}};
}
#endif

/// Detected once, because a virtual machine takes many microseconds to answer.
const std::vector<Feature>& known_features() {
  struct Known {
    std::vector<Feature> features = detect_features();
  };
  const auto lock = process::lock();
  return process::shared<Known>().features;
}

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
  const std::vector<Feature>& known = known_features();
  while (!wanted.empty()) {
    std::string_view name = wanted.substr(0, wanted.find(','));
    wanted.remove_prefix(std::min(name.size() + 1, wanted.size()));
    if (name.empty() || name.starts_with('-')) continue;
    if (name.starts_with('+')) name.remove_prefix(1);
    const auto feature = std::ranges::find(known, name, &Feature::name);
    if (feature != known.end() && feature->present) continue;
    missing.append(missing.empty() ? "" : ", ").append(name);
    if (feature == known.end()) missing.append(" (unknown to this runtime)");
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
