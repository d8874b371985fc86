#include "sinter/codegen/schedule/target.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "sinter/codegen/llvm/cpu.h"
#include "sinter/runtime/error.h"

namespace sinter::codegen {
namespace {

/// The extensions that kernels may use. Leaving out the rest, such as those for cryptography, lets a
/// library run on every CPU that has these.
// clang-format off
constexpr std::array kUsefulFeatures = {
    "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "popcnt", "avx", "avx2", "fma", "f16c", "bmi", "bmi2",
    "avxvnni", "avx512f", "avx512vl", "avx512bw", "avx512dq", "avx512vbmi", "avx512vnni", "avx512bf16", "neon"};
// clang-format on

Target describe(const std::string& name, const Cpu& cpu) {
  const auto present = [&](const std::string& feature) {
    return std::ranges::binary_search(cpu.features, feature);
  };
  const bool avx512 = present("avx512vl") && present("avx512bw") && present("avx512dq");
  Target target{.name = name, .triple = cpu.triple, .cpu = cpu.name};
  for (const std::string feature : kUsefulFeatures) {
    if (present(feature) && (avx512 || !feature.starts_with("avx512"))) {
      target.features += "+" + feature + ",";
    }
  }
  const bool neon = target.has("neon");
  const bool avx2 = target.has("avx2");
  if (avx2) target.vector_bytes = avx512 ? 64 : 32;
  target.vector_registers = avx512 || neon ? 32 : 16;
  target.has_fma = neon || target.has("fma");
  target.has_masks = target.has_float_tools = avx512;
  target.has_bf16_dot = target.has("avx512bf16");
  target.has_int8_dot = target.has(avx512 ? "avx512vnni" : "avxvnni");
  target.has_rounding = neon || target.has("sse4.1");
  target.has_f16_casts = neon || target.has("f16c");
  if (avx512) target.l2_bytes = std::int64_t{1} << 20;
  return target;
}

Target describe_host() {
  Target target = describe("host", host_cpu());
  const auto measure = [](std::int64_t& bytes, int level) {
    if (const std::int64_t reported = sysconf(level); reported > 0) bytes = reported;
  };
  measure(target.l1_bytes, _SC_LEVEL1_DCACHE_SIZE);
  measure(target.l2_bytes, _SC_LEVEL2_CACHE_SIZE);
  // For the third level, sysconf adds up chiplets that no one core can use.
  return target;
}

const Target& host_target() {
  static const Target& host = *new Target(describe_host());  // A compilation may outlast main.
  return host;
}

}  // namespace

bool Target::has(const std::string& feature) const {
  return features.find("+" + feature + ",") != std::string::npos;
}

Target find_target(const std::string& name) {
  if (name == "host") return host_target();
  if (const std::optional<Cpu> cpu = find_cpu(name)) return describe(name, *cpu);
  throw Error(
      fmt::format("unknown target '{}'; the targets are host, {}", name, fmt::join(cpu_names(), ", ")));
}

bool can_run(const Target& target) {
  const Target& host = host_target();
  return target.triple == host.triple && std::ranges::all_of(kUsefulFeatures, [&](const char* feature) {
           return host.has(feature) || !target.has(feature);
         });
}

}  // namespace sinter::codegen
