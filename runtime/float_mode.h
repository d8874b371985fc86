#pragma once

#include <cstdint>

namespace sinter {

/// While it lives, the thread rounds to nearest and traps nothing. Writing the control register stalls the
/// pipeline, so that happens only if the thread's own mode is another.
class FloatMode {
 public:
  explicit FloatMode(bool flush_subnormals) : outer_(read()) {
    const std::uint32_t wanted = flush_subnormals ? kFlushing : kStandard;
    changed_ = (outer_ & kControlBits) != wanted;
    if (changed_) [[unlikely]] {
      write(wanted);
    }
  }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;
  ~FloatMode() {
    if (changed_) [[unlikely]] {
      write(outer_);
    }
  }

 private:
#if defined(__x86_64__)
  static constexpr std::uint32_t kControlBits = 0xffc0;
  static constexpr std::uint32_t kStandard = 0x1f80;
  static constexpr std::uint32_t kFlushing = kStandard | 0x8040;  // Results and operands.

  static std::uint32_t read() { return __builtin_ia32_stmxcsr(); }
  static void write(std::uint32_t mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
  static constexpr std::uint32_t kControlBits = ~0U;
  static constexpr std::uint32_t kStandard = 0;
  static constexpr std::uint32_t kFlushing = 1U << 24;

  static std::uint32_t read() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#error "Sinter runs on x86-64 and AArch64"
#endif

  std::uint32_t outer_;
  bool changed_;
};

}  // namespace sinter
