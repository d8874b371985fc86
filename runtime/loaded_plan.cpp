#include "sinter/runtime/loaded_plan.h"

#include <utility>

#include "sinter/runtime/constants.h"
#include "sinter/runtime/plan_format.h"
#include "sinter/runtime/process.h"

namespace sinter {
namespace {

struct Seats {
  std::vector<std::size_t> vacant;  ///< Has room for all, so that a destructor need not allocate.
  std::size_t count = 0;
  std::uint64_t serial = 0;
};

}  // namespace

LoadedPlan::LoadedPlan(PlanSource source, Executor& executor, const RunOptions* options)
    : definition(accept_plan(std::move(source.definition))),
      constants(load_constants(*definition, std::move(source.constants), executor, options)) {
  const auto lock = process::lock();
  auto& all = process::shared<Seats>();
  if (all.vacant.empty()) {
    if (all.vacant.capacity() <= all.count) all.vacant.reserve(2 * all.count + 1);
    all.vacant.push_back(all.count++);
  }
  seat = all.vacant.back();
  all.vacant.pop_back();
  serial = ++all.serial;
}

LoadedPlan::~LoadedPlan() {
  const auto lock = process::lock();
  process::shared<Seats>().vacant.push_back(seat);
}

}  // namespace sinter
