#include "sinter/runtime/loaded_plan.h"

#include <atomic>
#include <string>

#include "sinter/runtime/constants.h"
#include "sinter/runtime/machine.h"
#include "sinter/runtime/process.h"

namespace sinter {
namespace {

struct Seats {
  std::vector<std::size_t> vacant;  ///< Has room for all, so that a destructor need not allocate.
  std::size_t count = 0;
  std::uint64_t serial = 0;
};

/// Needs the process lock.
Seats& seats() {
  static auto* const seats = new Seats;
  return *seats;
}

void check_version(int version) {
  if (version == SINTER_ABI_VERSION) return;
  (Status(Status::Code::error, "the kernels have ABI version ")
   << version << ", but this runtime has version " << SINTER_ABI_VERSION)
      .check();
}

}  // namespace

PlanSource best_variant(const sinter_function& function) {
  check_version(function.abi_version);
  process::keep_loaded(&function);
  std::string missing;
  for (const sinter_plan* variant : std::span(function.variants, function.variant_count)) {
    missing = machine::missing_features(variant->features);
    if (missing.empty()) return {{std::shared_ptr<void>(), variant}};
  }
  throw Error(std::string(function.name) + ": no variant suits this CPU, which lacks " + missing);
}

LoadedPlan::LoadedPlan(const PlanSource& source, Executor& executor, const RunOptions* options)
    : definition(source.definition) {
  if (!definition) throw Error("the backend gave no plan");
  check_version(definition->abi_version);
  if (const std::string missing = machine::missing_features(definition->features); !missing.empty()) {
    throw Error(std::string("this CPU cannot run code for ") + definition->target + ": it lacks " + missing);
  }
  constants = load_constants(source, executor, options);

  const auto lock = process::lock();
  Seats& all = seats();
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
  seats().vacant.push_back(seat);
}

const LoadedPlan& LoadedPlan::of(const sinter_function& function, Executor& executor,
                                 const RunOptions* options) {
  check_version(function.abi_version);
  const std::atomic_ref<void*> word(*function.loaded);
  void* known = word.load(std::memory_order_acquire);
  if (known == nullptr) {
    auto loaded = std::make_unique<LoadedPlan>(best_variant(function), executor, options);
    if (word.compare_exchange_strong(known, loaded.get(), std::memory_order_acq_rel)) {
      known = loaded.release();
    }
  }
  return *static_cast<LoadedPlan*>(known);
}

}  // namespace sinter
