// One trace for one kind of context and one layout of the arguments, and the versions of its code.
#pragma once

#include <alloca.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "sinter/dsl/engine/history.h"
#include "sinter/dsl/engine/job.h"
#include "sinter/dsl/engine/overlap.h"
#include "sinter/dsl/engine/strides.h"
#include "sinter/runtime/plan.h"

namespace sinter::detail {

/// One trace, with row-major inputs.
struct Traced {
  codegen::Graph graph;
  std::vector<int> sources;  ///< For each input, its argument.
  /// Each tensor among the operands of an assignment, and the first argument that is the same tensor. The
  /// destination is argument 0.
  std::vector<std::pair<int, int>> aliases;
  std::vector<std::pair<int, i64>>
      literals;                ///< The arguments that are no inputs, and the values that they must have.
  std::vector<i64> constants;  ///< The ids of the Constants among the arguments.
  std::shared_ptr<const void> results;  ///< What a jit function returned, for its structure.
  std::vector<InputUse> uses;           ///< For each input of a jit function.
  bool has_inouts = false;
  bool is_assignment = false;
  bool moves_destination = false;  ///< An assignment reads it at other places than it writes.
  const void* signature = nullptr;
  std::vector<i64> words;
};

/// The calls that a routine is for.
struct RoutineKey {
  std::shared_ptr<const Traced> traced;
  int context_key = 0;
  StridePatterns patterns;
  bool takes_any_strides = false;
};

/// Code, and the graph that it came from.
struct Compiled {
  Plan plan;
  codegen::Graph graph;
};

/// A plan, and the arguments of one run of it.
struct Launch {
  const Plan& plan;
  std::span<const sinter_tensor> layouts;  ///< Of the outputs. Empty unless they are the same in every run.
  const sinter_tensor** tensors;           ///< The inputs, and room for the outputs.
  const sinter_tensor** outputs;
};

/// A call runs the most specialised version that admits it. Now and then one is timed, and a version that has
/// taken a good part of the time that compiling does gets a successor, from another thread. Versions last as
/// long as the routine, so choosing one takes no lock.
class Routine : public std::enable_shared_from_this<Routine> {
 public:
  /// Compiles nothing yet. `reason` is for the counters.
  Routine(RoutineKey routine_key, const Arguments& arguments, const Context& context, const char* reason);

  /// Calls `run` with a `Launch` of the best plan for these arguments. It compiles first if there is none.
  template <class Run>
  [[gnu::always_inline]] void call(const Arguments& arguments, Context& context, const RunOptions* options,
                                   Run run) {
    Version& version = choose(arguments, context, options);
    std::optional<Stopwatch> stopwatch;
    if (version.may_improve.load(std::memory_order_relaxed))
      start_if_due(stopwatch, version, arguments, context);
    const std::size_t inputs = version.sources.size();
    auto** tensors = static_cast<const sinter_tensor**>(alloca((inputs + outputs_ + 1) * sizeof(void*)));
    for (std::size_t i = 0; i < inputs; ++i) tensors[i] = arguments.tensors[version.sources[i]];
    run(Launch{version.plan, version.layouts, tensors, tensors + inputs});
    if (stopwatch) [[unlikely]] {
      record(version, *stopwatch, context);
    }
  }

  /// For any sizes, and scheduled for ones like these.
  Compiled general(const Arguments& arguments, Context& context, const RunOptions* options);
  /// For just these extents and strides.
  Compiled exact(const Arguments& arguments, Context& context, const RunOptions* options);
  /// That of `general`.
  [[nodiscard]] codegen::Graph graph_for(const Arguments& arguments) const;

  const RoutineKey key;
  Routine* next = nullptr;  ///< In its cache.

 private:
  struct Version {
    Guard guard;
    Plan plan;
    std::vector<int> sources;
    std::vector<sinter_tensor> layouts;
    std::atomic<Version*> next = nullptr;
    std::atomic<bool> may_improve;
    bool is_general;
    bool is_final;                 ///< Whether it is also fit for sizes far from those that it expects.
    std::atomic<i64> nanoseconds;  ///< Of the last call that was timed.
    Assumptions assumptions;
    Samples samples;
  };

  struct Stopwatch {
    Values values;
    double calls;  ///< That this one stands for.
    std::chrono::steady_clock::time_point start;
  };

  /// A `specialise` that is under way, or whose caller stopped waiting.
  struct Request {
    Assumptions assumptions;
    std::shared_ptr<Job> job = std::make_shared<Job>();
    Compiled result;
  };

  [[gnu::always_inline]] Version& choose(const Arguments& arguments, Context& context,
                                         const RunOptions* options) {
    if (context.options().auto_specialise) [[likely]] {
      for (Version* version = first_.load(std::memory_order_acquire); version != nullptr;
           version = version->next.load(std::memory_order_acquire)) {
        if (version->guard.admits(arguments) && version->guard.suits(arguments)) return *version;
      }
    }
    return choose_slowly(arguments, context, options);
  }
  Version& choose_slowly(const Arguments& arguments, Context& context, const RunOptions* options);
  template <class Test>
  Version* find(Test test) const;
  template <class Find, class Choose>
  Version& obtain(Find find_existing, Choose choose_assumptions, bool is_final, Context& context,
                  const RunOptions* options);

  void start_if_due(std::optional<Stopwatch>& stopwatch, const Version& version, const Arguments& arguments,
                    const Context& context) const;
  void record(Version& version, Stopwatch& stopwatch, const Context& context) noexcept;
  [[nodiscard]] bool is_hot(const Version& version) const;
  std::optional<Assumptions> successor_of(Version& version, const Context& context);

  [[nodiscard]] codegen::Graph strided_graph() const;
  void add_version(const Assumptions& assumptions, bool is_final, Context& context, const char* reason);
  void add_awaited_version(const Assumptions& assumptions, bool is_final, Context& context);

  std::atomic<Version*> first_ = nullptr;  ///< The most specialised first, and then the newest.
  const std::size_t outputs_;
  const std::vector<Probe> probes_;
  const bool may_specialise_;
  const char* const reason_;
  std::atomic<int> stalls_ = 0;  ///< The versions that a caller has waited for.

  // Guarded by `process::lock`, as are the samples.
  std::vector<std::unique_ptr<Version>> versions_;
  History history_;
  int successors_left_;
  double compile_seconds_ = 0;
  std::shared_ptr<Job> awaited_;
  std::shared_ptr<Request> request_;
};

}  // namespace sinter::detail
