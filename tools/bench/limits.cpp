// What the hardware can do at best, measured without Sinter's compiler or threads.

#include <fmt/format.h>

#include <barrier>
#include <cstring>
#include <numeric>
#include <thread>

#include "sinter/runtime/context.h"
#include "sinter/runtime/error.h"
#include "sinter/runtime/memory.h"
#include "sinter/tools/bench/options.h"
#include "sinter/tools/bench/timing.h"

#ifdef __x86_64__
#include <immintrin.h>

namespace sinter::bench {
namespace {

using std::int64_t;
using namespace std::chrono_literals;

/// The work of a call over its time in nanoseconds, summed over threads that all run at once.
double total_rate(int threads, double work, const std::function<Batch()>& prepare) {
  std::vector<double> rates(threads);
  std::barrier ready(threads);
  {
    std::vector<std::jthread> team;
    for (double& rate : rates) {
      team.emplace_back([&] {
        const Batch batch = prepare();
        ready.arrive_and_wait();
        rate = work / median_nanoseconds(batch, 50ms);
      });
    }
  }
  return std::reduce(rates.begin(), rates.end());
}

/// Enough independent sums to hide the latency of every unit.
constexpr int kChains = 14;

// clang-format off
#define SINTER_CHAINS(instruction, width)                                                       \
  [](int64_t calls) {                                                                           \
    asm volatile("vzeroall\n1:\n.irp sum,0,1,2,3,4,5,6,7,8,9,10,11,12,13\n"                     \
                 instruction " %%" width "14, %%" width "15, %%" width "\\sum\n"                \
                 ".endr\ndec %0\njnz 1b\nvzeroupper"                                            \
                 : "+r"(calls) : : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", \
                   "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"); \
  }
// clang-format on

struct Peak {
  const char* name;
  bool supported;
  int operations;  ///< Of one instruction.
  Batch batch;
};

std::vector<Peak> peaks() {
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = __builtin_cpu_supports("avx512f");
  return {{"f32 avx2", avx2, 16, SINTER_CHAINS("vfmadd231ps", "ymm")},
          {"f64 avx2", avx2, 8, SINTER_CHAINS("vfmadd231pd", "ymm")},
          {"int8 avx2", __builtin_cpu_supports("avxvnni") != 0, 64, SINTER_CHAINS("%{vex%} vpdpbusd", "ymm")},
          {"f32 avx512", avx512, 32, SINTER_CHAINS("vfmadd231ps", "zmm")},
          {"f64 avx512", avx512, 16, SINTER_CHAINS("vfmadd231pd", "zmm")},
          {"bf16 avx512", __builtin_cpu_supports("avx512bf16") != 0, 64, SINTER_CHAINS("vdpbf16ps", "zmm")},
          {"int8 avx512", __builtin_cpu_supports("avx512vnni") != 0, 128, SINTER_CHAINS("vpdpbusd", "zmm")}};
}

using Line = int64_t __attribute__((vector_size(64)));

/// In four streams, which keeps more misses in flight than one does.
[[gnu::target_clones("avx512f", "avx2", "default")]] void read(Line* lines, int64_t count) {
  Line sums[4] = {};
  const int64_t part = count / 4;
  for (int64_t i = 0; i < part; ++i) {
#pragma GCC unroll 4
    for (int stream = 0; stream < 4; ++stream) sums[stream] ^= lines[stream * part + i];
  }
  lines[0] = sums[0] ^ sums[1] ^ sums[2] ^ sums[3];
}

[[gnu::target_clones("avx512f", "avx2", "default")]] void copy(Line* lines, int64_t count) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count / 2; ++i) lines[count / 2 + i] = ~lines[i];
}

void copy_past_caches(Line* lines, int64_t count) {
  auto* words = reinterpret_cast<__m128i*>(lines);
#pragma GCC unroll 4
  for (int64_t i = 0; i < 2 * count; ++i) _mm_stream_si128(words + 2 * count + i, words[i]);
  _mm_sfence();
}

double bandwidth(int threads, int64_t bytes, void (*pass)(Line*, int64_t)) {
  const int64_t count = bytes / threads / (4 * 64) * 4;
  return total_rate(threads, static_cast<double>(count) * 64, [=]() -> Batch {
    const auto memory = allocate_shared(count * 64);
    std::memset(memory.get(), 1, count * 64);
    return [=](int64_t calls) {
      while (calls-- > 0) pass(reinterpret_cast<Line*>(memory.get()), count);
    };
  });
}

}  // namespace

void print_limits(int threads) {
  if (threads == 0) threads = Context::current().threads();
  std::vector<std::string> rates;
  for (const Peak& peak : peaks()) {
    if (!peak.supported) continue;
    rates.push_back(fmt::format("\"{}\": {:.1f}", peak.name,
                                total_rate(threads, kChains * peak.operations, [&] { return peak.batch; })));
  }
  std::vector<std::string> bandwidths;
  for (int64_t bytes = 16 << 10; bytes <= 256 << 20; bytes *= 2) {
    bandwidths.push_back(
        fmt::format(R"({{"bytes": {}, "read": {:.1f}, "copy": {:.1f}, "non_temporal_copy": {:.1f}}})", bytes,
                    bandwidth(threads, bytes, read), bandwidth(threads, bytes, copy),
                    bandwidth(threads, bytes, copy_past_caches)));
  }
  fmt::print("{{\"threads\": {},\n \"gop_per_s\": {{{}}},\n \"gb_per_s\": [\n  {}]}}\n", threads,
             fmt::join(rates, ", "), fmt::join(bandwidths, ",\n  "));
}

}  // namespace sinter::bench

#else

void sinter::bench::print_limits(int /*threads*/) { throw Error("limits can be measured only on x86-64"); }

#endif
