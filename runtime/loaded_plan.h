#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "sinter/runtime/plan.h"

namespace sinter {

/// A plan whose constants are ready.
struct LoadedPlan {
  /// Runs the setups whose results no other plan has, and frees each source after its last use. Throws.
  LoadedPlan(PlanSource source, Executor& executor, const RunOptions* options);
  LoadedPlan(const LoadedPlan&) = delete;
  LoadedPlan& operator=(const LoadedPlan&) = delete;
  ~LoadedPlan();

  std::size_t seat;      ///< Small, and unique among living plans: where each context keeps its binding.
  std::uint64_t serial;  ///< Never reused, and never zero.
  std::shared_ptr<const sinter_plan> definition;
  std::vector<std::shared_ptr<const void>> constants;  ///< Null where runs do not read one.
};

}  // namespace sinter
