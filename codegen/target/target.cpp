#include "sinter/codegen/target/target.h"

#include <algorithm>
#include <array>

namespace sinter::codegen {
namespace {

/// The extensions that kernels may use. Leaving out the rest, such as those for cryptography, lets a
/// library run on every CPU that has these.
// clang-format off
constexpr std::array kUsefulFeatures = {
    "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "popcnt", "avx", "avx2", "fma", "f16c", "bmi", "bmi2",
    "avxvnni", "avx512f", "avx512vl", "avx512bw", "avx512dq", "avx512vbmi", "avx512vnni", "avx512bf16", "neon"};
// clang-format on

}  // namespace

Target describe_target(const std::string& name, const Cpu& cpu) {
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
  target.machine = find_machine(cpu.name, target.vector_bytes, target.is_x86());
  return target;
}

bool Target::has(const std::string& feature) const {
  return features.find("+" + feature + ",") != std::string::npos;
}

bool runs_on(const Target& target, const Target& other) {
  return target.triple == other.triple && std::ranges::all_of(kUsefulFeatures, [&](const char* feature) {
           return other.has(feature) || !target.has(feature);
         });
}

}  // namespace sinter::codegen
