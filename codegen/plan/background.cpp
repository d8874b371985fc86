#include "sinter/codegen/plan/background.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <system_error>
#include <thread>

#include "sinter/codegen/plan/generate.h"
#include "sinter/runtime/crew.h"
#include "sinter/runtime/weak_table.h"

namespace sinter::codegen {
namespace {

using namespace std::chrono_literals;

constexpr auto kPollInterval = 100us;
/// An abandoned result holds its constants, so it must not stay for good.
constexpr auto kKeptFor = 10s;

/// While there is none, a caller who cannot be aborted has no need to look for one.
constinit std::atomic<int> living_compilations = 0;

class Compilation {
 public:
  explicit Compilation(const Outline& outline)
      : constants_(outline.constants.begin(), outline.constants.end()) {
    ++living_compilations;
  }
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  ~Compilation() { --living_compilations; }

  /// The key has their addresses, which others may have taken since.
  [[nodiscard]] bool has_constants_of(const Compilation& other) const {
    return std::ranges::equal(constants_, other.constants_, [](const auto& a, const auto& b) {
      return !a.owner_before(b) && !b.owner_before(a);
    });
  }

  void run(Graph graph, const ContextOptions& options, const MakePlan& make) {
    try {
      Context context(options);
      promise_.set_value(make(std::move(graph), context));
    } catch (...) {
      fail();
    }
  }

  void fail() { promise_.set_exception(std::current_exception()); }

  void linger() const { is_collected_.wait_for(kKeptFor); }

  /// A result that is ready is taken even after the deadline, or a retry that is late each time would never
  /// get it.
  Plan collect(const RunOptions* options) {
    for (auto wait = 0us; options != nullptr && result_.wait_for(wait) != std::future_status::ready;
         wait = kPollInterval) {
      check_abort(*options).check();
    }
    result_.wait();
    if (!has_been_collected_.exchange(true)) collected_.set_value();
    return result_.get();
  }

 private:
  std::vector<std::weak_ptr<const ConstantData>>
      constants_;  ///< Weak, so that each is freed once it is packed.
  std::promise<Plan> promise_;
  std::shared_future<Plan> result_ = promise_.get_future().share();
  std::promise<void> collected_;
  std::future<void> is_collected_ = collected_.get_future();
  std::atomic<bool> has_been_collected_ = false;
};

/// A forked child has lost the threads of its parent's compilations, so the generation is part of the key.
std::pair<std::string, std::shared_ptr<Compilation>> describe(const Graph& graph, const Context& context) {
  const Outline outline(graph);
  std::string key =
      fmt::format("{} {} {}", process::generation.load(), context.compilation_key(), outline.structure);
  for (const auto& constant : outline.constants) key += fmt::format(" {}", fmt::ptr(constant.get()));
  return {std::move(key), std::make_shared<Compilation>(outline)};
}

void start(const std::shared_ptr<Compilation>& compilation, Graph graph, const ContextOptions& caller,
           MakePlan make) {
  process::keep_loaded(&living_compilations);
  // The caller's own pool and allocator may be gone before the work is done.
  const ContextOptions options{.threads = caller.parallel_for ? 1 : caller.threads,
                               .flush_subnormals = caller.flush_subnormals};
  const auto work = [compilation, options, make = std::move(make),
                     given = std::make_shared<Graph>(std::move(graph))] {
    compilation->run(std::move(*given), options, make);
  };
  try {
    const process::SignalsBlocked blocked;
    std::thread([work, compilation] {
      work();
      compilation->linger();
    }).detach();
  } catch (const std::system_error&) {
    work();  // No thread is to be had.
  }
}

}  // namespace

Plan make_abortably(Graph graph, Context& context, const RunOptions* options, MakePlan make) {
  const bool can_abort = options != nullptr && options->can_abort();
  if (!can_abort && living_compilations == 0) return make(std::move(graph), context);
  if (can_abort && options->stop.stop_requested()) check_abort(*options).check();

  const auto [key, fresh] = describe(graph, context);
  const auto is_same = [&own = *fresh](const Compilation& known) { return known.has_constants_of(own); };
  if (!can_abort) {
    const auto known = WeakTable<Compilation>::find(key);
    return known && is_same(*known) ? known->collect(nullptr) : make(std::move(graph), context);
  }
  const auto compilation = WeakTable<Compilation>::share(key, fresh, is_same);
  if (compilation == fresh) {
    try {
      start(fresh, std::move(graph), context.options(), std::move(make));
    } catch (...) {
      fresh->fail();  // Others may be waiting already.
      throw;
    }
    check_abort(*options).check();
  }
  return compilation->collect(options);
}

}  // namespace sinter::codegen
