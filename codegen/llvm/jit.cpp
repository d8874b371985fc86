#include "sinter/codegen/llvm/jit.h"

#include <fmt/format.h>
#include <llvm-c/Core.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <future>
#include <map>
#include <mutex>
#include <set>

#include "sinter/codegen/llvm/compile.h"
#include "sinter/codegen/llvm/disk_cache.h"
#include "sinter/codegen/llvm/link.h"
#include "sinter/runtime/machine.h"
#include "sinter/runtime/process.h"

namespace sinter::codegen {
namespace {

constexpr const char* kSymbol = "kernel";

std::atomic<std::int64_t> compiled_count;
std::atomic<std::int64_t> disk_count;
std::atomic<std::int64_t> memory_count;

/// The place of one kernel's code, which the first thread to want it fills while the others wait.
struct Slot {
  std::mutex mutex;
  std::shared_ptr<const LoadedKernel> code;
};

/// The table holds no code itself, so memory is bounded by the programs that are alive.
std::shared_ptr<Slot> find_slot(const std::string& key) {
  static auto& slots = *new std::map<std::string, std::weak_ptr<Slot>>;
  static std::size_t next_sweep = 0;
  const auto lock = process::lock();
  if (slots.size() > next_sweep) {
    std::erase_if(slots, [](const auto& entry) { return entry.second.expired(); });
    next_sweep = 2 * slots.size();
  }
  std::weak_ptr<Slot>& entry = slots[key];
  std::shared_ptr<Slot> slot = entry.lock();
  if (!slot) entry = slot = std::make_shared<Slot>();
  return slot;
}

/// Everything besides the kernel that decides its code.
std::string describe_compiler(const Target& target) {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return fmt::format("{} {}.{}.{} {} {} {}\n", SINTER_EMITTER_ID, major, minor, patch, target.triple,
                     target.cpu, target.features);
}

struct Job {
  const NamedKernel* source;
  std::string key;
  std::shared_ptr<Slot> slot;
};

class Loader {
 public:
  explicit Loader(const Target& target) : target_(target) {}

  /// Fills the job's slot, unless that takes a compilation and `may_compile` is false.
  bool load(const Job& job, bool may_compile) const {
    const std::lock_guard lock(job.slot->mutex);
    if (job.slot->code) {
      ++memory_count;
      return true;
    }
    std::optional<std::string> object = disk_.read(job.key);
    if (object) {
      ++disk_count;
    } else {
      if (!may_compile) return false;
      object = compile_kernel(*job.source->kernel, kSymbol, target_, CodeForm::object);
      disk_.write(job.key, *object);
      ++compiled_count;
    }
    job.slot->code = link_kernel(*object, kSymbol);
    if (const char* wanted = secure_getenv("SINTER_PERF_MAP"); wanted != nullptr && *wanted == '1') {
      name_for_perf(*job.slot->code, *object, job.source->name);
    }
    return true;
  }

  void compile_all(std::vector<Job> jobs) const {
    // The longest first, so that the threads end together.
    std::ranges::sort(jobs, std::greater(),
                      [](const Job& job) { return job.source->kernel->instructions.size(); });
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
      for (std::size_t i = next++; i < jobs.size(); i = next++) load(jobs[i], /*may_compile=*/true);
    };
    const std::size_t threads =
        jobs.size() > 1 ? std::min<std::size_t>(jobs.size(), machine::default_threads()) : 1;
    // A helper that gets no thread is deferred, and finds nothing left to do.
    std::vector<std::future<void>> helpers;
    while (helpers.size() + 1 < threads) {
      helpers.push_back(std::async(std::launch::async | std::launch::deferred, work));
    }
    work();
    for (std::future<void>& helper : helpers) helper.get();
  }

 private:
  const Target& target_;
  DiskCache disk_ = DiskCache::from_environment();
};

}  // namespace

std::vector<std::shared_ptr<const LoadedKernel>> load_kernels(std::span<const NamedKernel> kernels,
                                                              const Target& target) {
  const Loader loader(target);
  const std::string compiler = describe_compiler(target);
  std::vector<std::shared_ptr<Slot>> slots;
  std::set<const Slot*> seen;
  std::vector<Job> misses;
  for (const NamedKernel& named : kernels) {
    const std::string key = digest(compiler + canonical_bytes(*named.kernel));
    const Job job = {&named, key, slots.emplace_back(find_slot(key))};
    if (seen.insert(job.slot.get()).second && !loader.load(job, /*may_compile=*/false)) misses.push_back(job);
  }
  loader.compile_all(std::move(misses));
  std::vector<std::shared_ptr<const LoadedKernel>> loaded;
  for (const std::shared_ptr<Slot>& slot : slots) loaded.emplace_back(slot, slot->code.get());
  return loaded;
}

CodeCounters code_counters() { return {compiled_count, disk_count, memory_count}; }

}  // namespace sinter::codegen
