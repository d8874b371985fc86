#include "sinter/codegen/llvm/jit.h"

#include <fmt/format.h>
#include <llvm-c/Core.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <future>
#include <mutex>
#include <set>

#include "sinter/codegen/llvm/compile.h"
#include "sinter/codegen/llvm/disk_cache.h"
#include "sinter/codegen/llvm/link.h"
#include "sinter/runtime/machine.h"
#include "sinter/runtime/weak_table.h"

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

/// Everything besides the kernel that decides its code.
std::string describe_compiler(const Target& target) {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return fmt::format("{} {}.{}.{} {} {} {}\n", SINTER_EMITTER_ID, major, minor, patch, target.triple,
                     target.cpu, target.features);
}

struct Request {
  const NamedKernel* source;
  std::string key;
  std::shared_ptr<Slot> slot;
};

class KernelLoader {
 public:
  explicit KernelLoader(const Target& target) : target_(target) {}

  /// Fills the request's slot, unless that takes a compilation and `may_compile` is false.
  bool load(const Request& request, bool may_compile) const {
    const std::lock_guard lock(request.slot->mutex);
    if (request.slot->code) {
      ++memory_count;
      return true;
    }
    std::optional<std::string> object = disk_.read(request.key);
    if (object) {
      ++disk_count;
    } else {
      if (!may_compile) return false;
      object = compile_kernel(*request.source->kernel, kSymbol, target_, CodeForm::object);
      disk_.write(request.key, *object);
      ++compiled_count;
    }
    request.slot->code = link_kernel(*object, kSymbol);
    if (const char* wanted = secure_getenv("SINTER_PERF_MAP"); wanted != nullptr && *wanted == '1') {
      name_for_perf(*request.slot->code, *object, request.source->name);
    }
    return true;
  }

  void compile_all(std::vector<Request> requests) const {
    // The longest first, so that the threads end together.
    std::ranges::sort(requests, std::greater(),
                      [](const Request& request) { return request.source->kernel->instructions.size(); });
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
      for (std::size_t i = next++; i < requests.size(); i = next++) load(requests[i], /*may_compile=*/true);
    };
    const std::size_t threads =
        requests.size() > 1 ? std::min<std::size_t>(requests.size(), machine::default_threads()) : 1;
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
  const KernelLoader loader(target);
  const std::string compiler = describe_compiler(target);
  std::vector<std::shared_ptr<Slot>> slots;
  std::set<const Slot*> seen;
  std::vector<Request> misses;
  for (const NamedKernel& named : kernels) {
    const std::string key = digest(compiler + canonical_bytes(*named.kernel));
    const Request request = {&named, key,
                             slots.emplace_back(WeakTable<Slot>::share(key, std::make_shared<Slot>()))};
    if (seen.insert(request.slot.get()).second && !loader.load(request, /*may_compile=*/false))
      misses.push_back(request);
  }
  loader.compile_all(std::move(misses));
  std::vector<std::shared_ptr<const LoadedKernel>> loaded;
  for (const std::shared_ptr<Slot>& slot : slots) loaded.emplace_back(slot, slot->code.get());
  return loaded;
}

CodeCounters code_counters() { return {compiled_count, disk_count, memory_count}; }

}  // namespace sinter::codegen
