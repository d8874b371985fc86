#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "sinter/tests/differential/case.h"

namespace sinter::testing {

struct Subject {
  std::string backend = "cpu";
  std::string target;
  bool counts_tactics = false;
};

/// Words of `sinter dump --stage schedule` that show a tactic, and the fewest graphs in a hundred that must
/// use it.
struct Tactic {
  std::string_view words;
  double least_percent;
};
inline constexpr std::array kTactics = {
    Tactic{"tiled by", 50},     Tactic{"halo", 1},
    Tactic{"partial sums", 10}, Tactic{"in blocks", 10},
    Tactic{"pairwise", 1},      Tactic{"as a contraction", 5},
    Tactic{"cut at its", 10},   Tactic{"overlapping tail", 20},
    Tactic{"scalar tail", 20},  Tactic{"streamed", 20},
    Tactic{"prefetch", 1},      Tactic{"kept while", 1},
    Tactic{"setup 0", 1},       Tactic{"over i24", 3},
    Tactic{"position(", 10},    Tactic{"+= v", 3},
    Tactic{">= 0)", 2},
};

struct Tally {
  std::int64_t graphs = 0;
  std::int64_t errors = 0;  ///< Runs that rightly failed.
  std::int64_t exact = 0;   ///< Elements, by their tolerance.
  std::int64_t bounded = 0;
  std::int64_t unchecked = 0;
  std::array<std::int64_t, kTactics.size()> tactics{};  ///< The graphs that used each, if they are counted.
};

/// Compiles the case three ways, and runs those on 1, 2 and 3 threads: as it is, with a random schedule, and
/// with static extents or else another random schedule. All must give the same bits. Returns what is wrong,
/// or nothing.
std::string compare_with_evaluator(const Case& test, const Subject& subject, Tally& tally);

/// A smaller case for which `fails` still holds.
Case shrink(Case test, const std::function<bool(const Case&)>& fails);

}  // namespace sinter::testing
