#include "sinter/dsl/engine/routine.h"

#include <algorithm>
#include <set>

#include "sinter/codegen/plan/compile.h"
#include "sinter/runtime/process.h"

namespace sinter::detail {
namespace {

using Clock = std::chrono::steady_clock;

/// Versions from the background, for one routine.
constexpr int kMostSuccessors = 8;
/// Each version may pack the Constants in a way of its own, so large ones leave room for fewer.
constexpr i64 kMostPackedBytes = i64{256} << 20;
/// After this many waits for the compiler, only a call that no version admits waits again.
constexpr int kMostStalls = 3;
/// And after this many, `compile` takes a version that was scheduled for other sizes.
constexpr int kMostGeneralVersions = 16;

/// From this many elements a first call guesses what to fix. A wrong guess costs a second compilation.
constexpr i64 kLargeCall = 1 << 14;
/// From this many, a schedule for quite other sizes can lose as much time as compiling takes.
constexpr i64 kHugeCall = 1 << 19;

/// A version is hot once it has run for this part of the time that compiling took. It can be less than the
/// whole, because the caller does not wait.
constexpr double kHotFraction = 0.25;
/// Code from the disk cache comes at once, which says little about the next.
constexpr double kLeastHotSeconds = 4e-3;

/// A thread times one call in about this many nanoseconds of them, which costs it about a thousandth.
constexpr i64 kSamplingPeriod = 1 << 17;
/// So that a large call is noticed after many small ones: about the fastest that a kernel goes.
constexpr i64 kElementsPerNanosecond = 16;

constinit thread_local i64 until_sample = 0;

/// Irregular, or the samples could keep step with a loop and see only some of its calls.
i64 next_period() {
  static constinit thread_local u32 state = 1;
  state = state * 1664525 + 1013904223;
  return kSamplingPeriod / 2 + (state >> 8) % kSamplingPeriod;
}

i64 count_elements(const Arguments& arguments) {
  u64 count = 0;
  for (int i = 0; i < arguments.tensor_count; ++i) {
    if (arguments.tensors[i]->rank > 0) count += element_count(shape_of(*arguments.tensors[i]));
  }
  return static_cast<i64>(std::min<u64>(count, INT64_MAX));
}

int successors_for(const codegen::Graph& graph) {
  std::set<const codegen::ConstantData*> seen;
  i64 bytes = 1;
  for (const codegen::Node& node : graph.nodes) {
    if (node.data && seen.insert(node.data.get()).second) bytes += node.data->size;
  }
  return static_cast<int>(std::clamp<i64>(kMostPackedBytes / bytes, 1, kMostSuccessors));
}

/// Other backends gain nothing or do it themselves, and folding would change what an observer sees.
bool gains_from_specialising(const Context& context) {
  return context.options().backend == "cpu" && !context.options().observer.receive;
}

/// Those of the outputs, if no run can change any.
std::vector<sinter_tensor> fixed_layouts(const codegen::Graph& graph) {
  std::vector<sinter_tensor> layouts;
  for (const codegen::Parameter& output : graph.outputs) {
    const codegen::Node& node = graph.nodes[output.node];
    std::vector<i64> shape;
    for (const codegen::IndexExpr& extent : node.shape) {
      if (extent.constant().value_or(-1) < 0) return {};
      shape.push_back(extent.offset());
    }
    layouts.push_back(make_layout(node.type, shape, shape));
  }
  return layouts;
}

bool is_general(const Assumptions& assumptions) { return count_certain(assumptions) == 0; }

}  // namespace

Routine::Routine(RoutineKey routine_key, const Arguments& arguments, const Context& context,
                 const char* reason)
    : key(std::move(routine_key)),
      outputs_(key.traced->graph.outputs.size()),
      probes_(find_probes(strided_graph(), key.traced->sources, arguments)),
      may_specialise_(gains_from_specialising(context)),
      reason_(reason),
      history_(probes_),
      successors_left_(may_specialise_ ? successors_for(key.traced->graph) : 0) {}

codegen::Graph Routine::strided_graph() const {
  return with_strides(key.traced->graph, key.traced->sources, key.patterns);
}

codegen::Graph Routine::graph_for(const Arguments& arguments) const {
  return assume(strided_graph(), probes_, expecting(read_probes(probes_, arguments)));
}

template <class Test>
Routine::Version* Routine::find(Test test) const {
  Version* version = first_.load(std::memory_order_acquire);
  while (version != nullptr && !test(*version)) version = version->next.load(std::memory_order_acquire);
  return version;
}

/// Compiles until `find_existing` has a version. Threads that need one at the same time wait for each other.
template <class Find, class Choose>
Routine::Version& Routine::obtain(Find find_existing, Choose choose_assumptions, bool is_final,
                                  Context& context, const RunOptions* options) {
  while (true) {
    if (Version* version = find_existing()) return *version;
    auto lock = process::lock();
    if (Version* version = find_existing()) return *version;
    const bool is_new = !awaited_;
    Job::Work work;
    if (is_new) {
      work = [self = shared_from_this(), assumptions = choose_assumptions(), is_final](Context& in) {
        self->add_awaited_version(assumptions, is_final, in);
      };
      awaited_ = std::make_shared<Job>();
    }
    const std::shared_ptr<Job> job = awaited_;
    lock.unlock();
    if (is_new) job->start(context, options, std::move(work));
    job->wait(options);
    lock.lock();
    if (awaited_ == job) awaited_ = nullptr;
    lock.unlock();
    job->check();
  }
}

Routine::Version& Routine::choose_slowly(const Arguments& arguments, Context& context,
                                         const RunOptions* options) {
  const bool specialises = may_specialise_ && context.options().auto_specialise;
  const i64 elements = specialises ? count_elements(arguments) : 0;
  const auto is_worth_a_stall = [&] { return elements >= kHugeCall && stalls_ < kMostStalls; };
  return obtain(
      [&] {
        return find([&, must_suit = is_worth_a_stall()](const Version& version) {
          return (specialises ? version.guard.admits(arguments) : version.is_general) &&
                 (!must_suit || version.guard.suits(arguments, /*only_extents=*/true));
        });
      },
      [&] {
        const Values values = read_probes(probes_, arguments);
        history_.note_call(values);
        const bool guesses = is_worth_a_stall() || (stalls_ == 0 && elements >= kLargeCall);
        // The integers of an expression are mostly literals, and those of a jit function mostly not.
        return guesses ? history_.guess(values, key.traced->is_assignment) : expecting(values);
      },
      /*is_final=*/!specialises, context, options);
}

Compiled Routine::general(const Arguments& arguments, Context& context, const RunOptions* options) {
  const Version& version = obtain(
      [&] {
        return find([&](const Version& each) {
          return each.is_general && each.is_final &&
                 (stalls_ >= kMostGeneralVersions || each.guard.suits(arguments, /*only_extents=*/true));
        });
      },
      [&] { return expecting(read_probes(probes_, arguments)); }, /*is_final=*/true, context, options);
  return {version.plan, assume(strided_graph(), probes_, version.assumptions)};
}

Compiled Routine::exact(const Arguments& arguments, Context& context, const RunOptions* options) {
  Assumptions assumptions = expecting(read_probes(probes_, arguments));
  for (std::size_t i = 0; i < probes_.size(); ++i) assumptions[i].is_fixed = !probes_[i].is_number();
  const auto has_same_sizes = [](const Assumption& a, const Assumption& b) { return !a.is_fixed || a == b; };
  while (true) {
    const auto fresh = std::make_shared<Request>(Request{assumptions});
    std::shared_ptr<Request> replaced;
    auto lock = process::lock();
    if (!request_ || !std::ranges::equal(request_->assumptions, assumptions, has_same_sizes)) {
      replaced = std::exchange(request_, fresh);
    }
    const std::shared_ptr<Request> request = request_;
    lock.unlock();
    if (request == fresh) {
      request->job->start(context, options, [self = shared_from_this(), request](Context& in) {
        codegen::Graph graph = assume(self->strided_graph(), self->probes_, request->assumptions);
        request->result = {codegen::compile(graph, in, nullptr, "specialise"), std::move(graph)};
      });
    }
    request->job->wait(options);
    lock.lock();
    if (request_ == request) request_ = nullptr;
    lock.unlock();
    request->job->check();
    if (request->result.plan) return request->result;
  }
}

void Routine::add_version(const Assumptions& assumptions, bool is_final, Context& context,
                          const char* reason) {
  const Clock::time_point start = Clock::now();
  const int certain = count_certain(assumptions);
  codegen::Graph graph = assume(strided_graph(), probes_, assumptions);
  graph.is_final = is_final;
  std::unique_ptr<Version> version(
      new Version{.guard = Guard(probes_, assumptions),
                  .plan = codegen::compile(graph, context, nullptr, reason),
                  .sources = remaining_sources(key.traced->sources, probes_, assumptions),
                  .layouts = fixed_layouts(graph),
                  .may_improve = may_specialise_ && !std::ranges::all_of(assumptions, &Assumption::is_fixed),
                  .is_general = certain == 0,
                  .is_final = is_final || graph.expected.empty(),
                  .nanoseconds = kSamplingPeriod * 2,
                  .assumptions = assumptions});

  const auto lock = process::lock();
  compile_seconds_ = std::chrono::duration<double>(Clock::now() - start).count();
  Version* added = versions_.emplace_back(std::move(version)).get();
  std::atomic<Version*>* link = &first_;
  while (link->load() != nullptr && count_certain(link->load()->assumptions) > certain)
    link = &link->load()->next;
  added->next = link->load();
  *link = added;
}

void Routine::add_awaited_version(const Assumptions& assumptions, bool is_final, Context& context) {
  const char* reason = stalls_ == 0 ? reason_ : "new sizes";
  try {
    add_version(assumptions, is_final, context, reason);
  } catch (const Error&) {
    // The values may be wrong ones. The general code says so in the same words as on any other call.
    if (is_general(assumptions)) throw;
    Assumptions open = assumptions;
    for (Assumption& assumption : open) assumption = {assumption.value};
    add_version(open, is_final, context, reason);
  }
  ++stalls_;
}

// Calls are picked in proportion to their cost, so each sample stands for about the same time.
void Routine::start_if_due(std::optional<Stopwatch>& stopwatch, const Version& version,
                           const Arguments& arguments, const Context& context) const {
  const i64 cost = std::max(version.nanoseconds.load(std::memory_order_relaxed),
                            count_elements(arguments) / kElementsPerNanosecond);
  if ((until_sample -= cost) >= 0 || !context.options().auto_specialise) return;
  until_sample = next_period();
  stopwatch = {read_probes(probes_, arguments), std::max(1.0, 1.0 * kSamplingPeriod / cost), Clock::now()};
}

void Routine::record(Version& version, Stopwatch& stopwatch, const Context& context) noexcept try {
  const std::chrono::nanoseconds taken = Clock::now() - stopwatch.start;
  version.nanoseconds.store(std::max<i64>(taken.count(), 1), std::memory_order_relaxed);
  // A small call that was interrupted must not count as thousands of slow ones.
  const double seconds = std::chrono::duration<double>(taken).count();
  const double represented = std::max(seconds, std::min(seconds * stopwatch.calls, 2e-9 * kSamplingPeriod));

  std::optional<Assumptions> assumptions;
  std::shared_ptr<Job> job;
  {
    const auto lock = process::lock();
    history_.note_call(stopwatch.values);
    version.samples.add(std::move(stopwatch.values), represented);
    if (!is_hot(version) || !Job::is_spare_free()) return;
    assumptions = successor_of(version, context);
    if (!assumptions) return;
    job = Job::claim_spare();
  }
  job->start_spare(context, [self = shared_from_this(), assumptions = *std::move(assumptions)](Context& in) {
    self->add_version(assumptions, /*is_final=*/false, in, "hot sizes or numbers");
  });
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the call itself has succeeded.
}

bool Routine::is_hot(const Version& version) const {
  return version.samples.calls().size() > 1 &&
         version.samples.seconds() >= std::max(kLeastHotSeconds, kHotFraction * compile_seconds_);
}

/// Needs the process lock.
std::optional<Assumptions> Routine::successor_of(Version& version, const Context& context) {
  version.samples.spend();
  if (successors_left_ == 0) {
    version.may_improve = false;
    return std::nullopt;
  }
  // Folding would not flush subnormal numbers as the kernels do.
  Assumptions assumptions = history_.propose(
      version.samples,
      {.fixes_reals = !context.options().flush_subnormals, .is_last = successors_left_ == 1});
  const auto does_as_well = [&](const Version& other) {
    return count_certain(other.assumptions) >= count_certain(assumptions) &&
           serves(probes_, other.assumptions, version.samples.calls().back());
  };
  if (find(does_as_well) != nullptr) return std::nullopt;
  --successors_left_;
  history_.note_version(assumptions);
  return assumptions;
}

}  // namespace sinter::detail
