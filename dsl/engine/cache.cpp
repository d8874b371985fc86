#include "sinter/dsl/engine/cache.h"

#include <algorithm>
#include <thread>
#include <unordered_map>

#include "sinter/codegen/plan/faults.h"
#include "sinter/runtime/process.h"

namespace sinter::detail {
namespace {

constexpr std::size_t kListedRoutines = 16;
constexpr std::size_t kTabledRoutines = 1024;
/// After this many strided layouts of one trace, a routine that takes any strides serves the rest.
constexpr int kStridePatterns = 4;

/// A thread that is tracing a call.
struct Claim {
  const void* signature;
  std::vector<i64> words;
  std::thread::id thread = std::this_thread::get_id();
  std::shared_ptr<Job> job = std::make_shared<Job>();
};

struct Entry {
  std::vector<std::shared_ptr<Routine>>
      routines;  ///< The listed ones, and then the others from the oldest on.
  std::size_t listed = 0;
  std::vector<Claim> claims;
};

/// Guarded by `process::lock`. Dropping a routine may take that lock too, so it happens outside.
auto& table() { return process::shared<std::unordered_map<const Cache*, Entry>>(); }

/// Needs the process lock. One that takes any strides is the last resort.
std::shared_ptr<Routine> look_up(const Entry& entry, const Call& call) {
  std::shared_ptr<Routine> found;
  for (const auto& routine : entry.routines) {
    if (!call.fits(routine->key)) continue;
    found = routine;
    if (!found->key.takes_any_strides) break;
  }
  return found;
}

/// Needs the process lock.
std::shared_ptr<Job> other_threads_trace(Entry& entry, const Arguments& arguments, const Recipe& recipe) {
  std::erase_if(entry.claims, [](const Claim& claim) { return claim.job->is_over(); });
  const auto found = std::ranges::find_if(entry.claims, [&](const Claim& claim) {
    return claim.signature == recipe.signature && arguments.has_words(claim.words) &&
           claim.thread != std::this_thread::get_id();
  });
  return found == entry.claims.end() ? nullptr : found->job;
}

}  // namespace

Routine& Cache::find_slowly(const Arguments& arguments, const Recipe& recipe, const Context& context,
                            const RunOptions* options, std::shared_ptr<Routine>& keeper) {
  const Call call{arguments, recipe, context.compilation_key()};
  while (true) {
    auto lock = process::lock();
    Entry& entry = table()[this];
    keeper = look_up(entry, call);
    if (keeper) return *keeper;
    if (const std::shared_ptr<Job> job = other_threads_trace(entry, arguments, recipe)) {
      lock.unlock();
      job->wait(options);
      continue;
    }
    entry.claims.push_back({recipe.signature, {arguments.words, arguments.words + arguments.word_count}});
    const std::shared_ptr<Job> job = entry.claims.back().job;
    lock.unlock();
    job->run([&] {
      try {
        keeper = add(arguments, recipe, context);
      } catch (const std::bad_alloc&) {  // Any other exception is the traced function's own.
        codegen::rethrow_as_error();
      }
    });
    job->check();
    return *keeper;
  }
}

std::shared_ptr<Routine> Cache::add(const Arguments& arguments, const Recipe& recipe,
                                    const Context& context) {
  RoutineKey key{.context_key = context.compilation_key(), .patterns = patterns_of(arguments)};
  int strided_layouts = 0;
  const char* reason = "first use";
  bool may_guess = context.options().auto_specialise;
  auto lock = process::lock();
  for (const auto& routine : table()[this].routines) {
    const RoutineKey& other = routine->key;
    if (!key.traced && fits_trace(*other.traced, arguments, recipe)) key.traced = other.traced;
    if (!other.traced->literals.empty() && arguments.has_words(other.traced->words)) may_guess = false;
    const bool same_trace = other.traced == key.traced;
    const bool same_context = other.context_key == key.context_key;
    strided_layouts += same_trace && same_context && !other.patterns.empty();
    if (same_trace || !key.traced) {
      reason = !same_trace ? "new types, aliasing or settings" : same_context ? "new layout" : "new context";
    }
  }
  lock.unlock();

  if (!key.traced) {
    auto traced = std::make_shared<Traced>(recipe.trace(recipe.subject, arguments, may_guess));
    traced->signature = recipe.signature;
    traced->words.assign(arguments.words, arguments.words + arguments.word_count);
    key.traced = std::move(traced);
  }
  if (strided_layouts >= kStridePatterns && !key.patterns.empty()) {
    key.takes_any_strides = true;
    std::ranges::fill(key.patterns, kAnyStrides);
  }
  auto fresh = std::make_shared<Routine>(std::move(key), arguments, context, reason);

  std::shared_ptr<Routine> evicted;
  const auto relocked = process::lock();
  auto& [routines, listed, claims] = table()[this];
  if (routines.size() == kTabledRoutines) {
    evicted = std::move(routines[listed]);
    routines.erase(routines.begin() + static_cast<std::ptrdiff_t>(listed));
  }
  if (listed == kListedRoutines || !fresh->key.traced->constants.empty()) return routines.emplace_back(fresh);
  routines.insert(routines.begin() + static_cast<std::ptrdiff_t>(listed), fresh);
  ++listed;
  fresh->next = first_;
  first_.store(fresh.get(), std::memory_order_release);
  return fresh;
}

void Cache::clear() {
  first_ = nullptr;
  const auto dropped = [this] {
    const auto lock = process::lock();
    return table().extract(this);
  }();
}

void forget_constant(i64 id) {
  std::vector<std::shared_ptr<Routine>> dropped;
  const auto lock = process::lock();
  for (auto& [cache, entry] : table()) {
    std::erase_if(entry.routines, [&](const auto& routine) {
      return std::ranges::count(routine->key.traced->constants, id) > 0 && dropped.emplace_back(routine);
    });
  }
}

}  // namespace sinter::detail
