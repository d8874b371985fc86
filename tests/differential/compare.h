#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "sinter/tests/differential/case.h"

namespace sinter::testing {

struct Subject {
  std::string backend = "cpu";
  std::string target;
};

struct Tally {
  std::int64_t graphs = 0;
  std::int64_t errors = 0;  ///< Runs that rightly failed.
  std::int64_t exact = 0;   ///< Elements, by their tolerance.
  std::int64_t bounded = 0;
  std::int64_t unchecked = 0;
};

/// Compiles the case and runs it on 1, 2 and 3 threads. Returns what is wrong, or nothing.
std::string compare_with_evaluator(const Case& test, const Subject& subject, Tally& tally);

/// A smaller case for which `fails` still holds.
Case shrink(Case test, const std::function<bool(const Case&)>& fails);

}  // namespace sinter::testing
