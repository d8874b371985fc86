#include "sinter/runtime/exported.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "sinter/runtime/executor.h"
#include "sinter/runtime/plan_format.h"
#include "sinter/runtime/process.h"

namespace sinter {
namespace {

using namespace std::chrono_literals;

class ExportedFunction : public sinter_loaded {
 public:
  explicit ExportedFunction(const sinter_function& function)
      : sinter_loaded{unload}, function_(function), variant_(best_variant(function)) {
    // Packed constants are known by the addresses of their sources, so those must not be reused unannounced.
    if (function.abi_version == 1) process::keep_loaded(&function);
  }
  ExportedFunction(const ExportedFunction&) = delete;
  ExportedFunction& operator=(const ExportedFunction&) = delete;
  ~ExportedFunction() {
    is_unloading_ = true;
    join_packer();
    delete plan_.load();
  }

  const LoadedPlan& plan(Executor& executor, const RunOptions* options) {
    if (const LoadedPlan* known = plan_.load(std::memory_order_acquire)) return *known;
    while (packing_in_ == process::generation) {
      if (options != nullptr) check_abort(*options).check();
      std::this_thread::sleep_for(100us);
    }
    try {
      if (plan_ == nullptr) load(executor, options);
    } catch (const Aborted&) {
      start_packer();
      throw;
    }
    return *plan_;
  }

 private:
  static void unload(sinter_loaded* loaded) {
    if (process::is_exiting()) return;
    const std::unique_ptr<ExportedFunction> self(static_cast<ExportedFunction*>(loaded));
    *self->function_.loaded = nullptr;
  }

  void load(Executor& executor, const RunOptions* options) {
    const LoadedPlan* none = nullptr;
    const auto* made = new LoadedPlan({{std::shared_ptr<void>(), &variant_}}, executor, options);
    if (!plan_.compare_exchange_strong(none, made)) delete made;
  }

  void start_packer() {
    if (const int now = process::generation; packing_in_.exchange(now) == now) return;
    join_packer();
    const process::SignalsBlocked blocked;
    const auto lock = process::lock();  // The thread takes it too, so it cannot end before it is noted.
    started_in_ = pthread_create(&packer_, nullptr, pack, this) == 0 ? process::generation.load() : 0;
    if (started_in_ == 0) packing_in_ = 0;
  }

  static void* pack(void* data) {
    auto& self = *static_cast<ExportedFunction*>(data);
    try {
      const ContextOptions alone{.threads = 1};
      Executor executor(alone, nullptr, /*is_default=*/false);
      const RunOptions options{.should_stop = [&self] { return self.is_unloading_.load(); }};
      self.load(executor, &options);
    } catch (...) {  // The next call meets the failure itself, and reports it.
    }
    const auto lock = process::lock();
    self.packing_in_ = 0;
    return nullptr;
  }

  void join_packer() {
    if (std::exchange(started_in_, 0) == process::generation) pthread_join(packer_, nullptr);
  }

  const sinter_function& function_;
  const sinter_plan& variant_;
  std::atomic<const LoadedPlan*> plan_ = nullptr;
  std::atomic<bool> is_unloading_ = false;
  pthread_t packer_{};
  // Process generations or zero, because a forked child has lost the thread.
  std::atomic<int> packing_in_ = 0;
  int started_in_ = 0;
};

}  // namespace

const LoadedPlan& exported_plan(const sinter_function& function, Executor& executor,
                                const RunOptions* options) {
  check_plan_version(function.abi_version);
  const std::atomic_ref<void*> word(*function.loaded);
  void* known = word.load(std::memory_order_acquire);
  if (known == nullptr) {
    auto made = std::make_unique<ExportedFunction>(function);
    if (word.compare_exchange_strong(known, made.get(), std::memory_order_acq_rel)) known = made.release();
  }
  return static_cast<ExportedFunction*>(known)->plan(executor, options);
}

}  // namespace sinter
