#pragma once

#include <span>

#include "sinter/tests/differential/case.h"

namespace sinter::testing {

/// A tensor whose first or last byte lies against an inaccessible page. Its gaps hold a pattern.
class Guarded {
 public:
  /// Empty strides are row-major.
  Guarded(const Strided& like, std::span<const std::int64_t> strides, bool at_start);

  [[nodiscard]] const Strided& elements() const { return elements_; }
  /// Whether nothing but the elements was written. This overwrites them.
  [[nodiscard]] bool gaps_are_intact() const;

 private:
  Strided elements_;
  std::span<std::byte> pages_;
};

}  // namespace sinter::testing
