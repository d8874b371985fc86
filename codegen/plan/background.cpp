#include "sinter/codegen/plan/background.h"

#include <future>
#include <system_error>
#include <thread>

#include "sinter/codegen/plan/generate.h"
#include "sinter/runtime/process.h"

namespace sinter::codegen {
namespace {

using namespace std::chrono_literals;

constexpr auto kPollInterval = 100us;
/// An abandoned result holds its constants, so it must not stay for good.
constexpr auto kKeptFor = 10s;

struct Compilation {
  Graph graph;
  int key;
  int generation = process::generation;
  std::promise<PlanSource> promise;
  std::shared_future<PlanSource> result = promise.get_future().share();
  std::promise<void> collected;
  std::once_flag collect_once;

  [[nodiscard]] bool is_for(const Graph& other, int other_key) const {
    return key == other_key && generation == process::generation && Outline(graph) == Outline(other);
  }
};

/// Needs the process lock.
std::vector<std::weak_ptr<Compilation>>& abandoned() {
  static auto* const list = new std::vector<std::weak_ptr<Compilation>>;
  return *list;
}

std::shared_ptr<Compilation> find_abandoned(const Graph& graph, int key) {
  auto lock = process::lock();
  std::erase_if(abandoned(), [](const auto& entry) { return entry.expired(); });
  const auto candidates = abandoned();
  lock.unlock();
  for (const auto& candidate : candidates) {
    if (auto compilation = candidate.lock(); compilation && compilation->is_for(graph, key)) {
      return compilation;
    }
  }
  return nullptr;
}

std::shared_ptr<Compilation> start(const Graph& graph, int key,
                                   std::function<PlanSource(const Graph&)> compile) {
  process::keep_loaded(&kKeptFor);
  auto compilation = std::make_shared<Compilation>(graph, key);
  const auto work = [compile = std::move(compile)](Compilation& job) {
    try {
      job.promise.set_value(compile(job.graph));
    } catch (...) {
      job.promise.set_exception(std::current_exception());
    }
  };
  try {
    std::thread([work, compilation, collected = compilation->collected.get_future()] {
      work(*compilation);
      collected.wait_for(kKeptFor);
    }).detach();
  } catch (const std::system_error&) {
    work(*compilation);  // No thread is to be had.
  }
  return compilation;
}

void throw_if_aborted(const RunOptions& options) {
  if (options.stop.stop_requested() || (options.should_stop && options.should_stop())) {
    throw Aborted("aborted: a stop was requested");
  }
  if (RunOptions::Clock::now() >= options.deadline) throw Aborted("aborted: the deadline has passed");
}

}  // namespace

PlanSource compile_abortably(const Graph& graph, int key, const RunOptions* options,
                             std::function<PlanSource(const Graph&)> compile) {
  std::shared_ptr<Compilation> compilation = find_abandoned(graph, key);
  const bool is_new = !compilation;
  if (options != nullptr && options->can_abort()) {
    throw_if_aborted(*options);
    if (is_new) compilation = start(graph, key, std::move(compile));
    try {
      while (compilation->result.wait_for(kPollInterval) != std::future_status::ready) {
        throw_if_aborted(*options);
      }
    } catch (...) {
      const auto lock = process::lock();
      if (is_new) abandoned().push_back(compilation);
      throw;
    }
  } else if (is_new) {
    return compile(graph);
  }
  compilation->result.wait();
  std::call_once(compilation->collect_once, [&] { compilation->collected.set_value(); });
  return compilation->result.get();
}

}  // namespace sinter::codegen
