#include "sinter/codegen/plan/host_plan.h"

#include <map>
#include <mutex>

#include "sinter/codegen/graph/simplify.h"
#include "sinter/codegen/plan/formulas.h"
#include "sinter/codegen/plan/image.h"
#include "sinter/codegen/reference/evaluate.h"
#include "sinter/runtime/crew.h"

namespace sinter::codegen {
namespace {

/// The arguments are the function, the number of tensors, and the data, type, rank, shape and strides of
/// each.
std::int32_t call_function(const std::int64_t* arguments, std::int64_t /*begin*/, std::int64_t /*end*/,
                           sinter_worker* worker) {
  try {
    const auto& function = *reinterpret_cast<const Toolchain::Function*>(*arguments++);
    std::vector<sinter_tensor> tensors(*arguments++);
    for (sinter_tensor& tensor : tensors) {
      tensor.data = reinterpret_cast<void*>(*arguments++);
      tensor.type = static_cast<int>(*arguments++);
      tensor.rank = static_cast<int>(*arguments++);
      for (int axis = 0; axis < tensor.rank; ++axis) tensor.shape[axis] = *arguments++;
      for (int axis = 0; axis < tensor.rank; ++axis) tensor.strides[axis] = *arguments++;
    }
    bool stopped = false;
    function(tensors, [&] { return stopped = stopped || worker->poll(worker) != 0; });
    return stopped ? SINTER_KERNEL_STOPPED : SINTER_KERNEL_OK;
  } catch (...) {
    thread_local Status failure;
    failure = caught();
    worker->fault[0] = reinterpret_cast<std::int64_t>(failure.message());
    return failure.aborted() ? SINTER_KERNEL_STOPPED : SINTER_KERNEL_FAILED;
  }
}

class Specialiser {
 public:
  Specialiser(Graph graph, ContextOptions options, std::function<PlanSource(const Graph&)> compile)
      : graph_(std::move(graph)), options_(std::move(options)), compile_(std::move(compile)) {}

  void run(std::span<const sinter_tensor> tensors, const std::function<bool()>& should_stop) {
    const RunOptions options{.should_stop = should_stop};
    const std::vector<std::int64_t> symbols = bind_symbols(graph_, tensors);
    std::unique_ptr<Context> context;  // The caller's is busy with the run that this is a step of.
    Plan plan;
    {
      const std::lock_guard lock(mutex_);
      if (const auto known = plans_.find(symbols); known != plans_.end()) plan = known->second;
      context = std::move(idle_);
    }
    if (!context) context = std::make_unique<Context>(options_);
    if (!plan) {
      std::map<int, std::int64_t> values;
      for (int id = 0; id < std::ssize(symbols); ++id) values[id] = symbols[id];
      plan = Plan(compile_(specialise(graph_, values)), *context, &options);
    }
    const Status status = plan.run(*context, pointers_to(tensors).data(), &options);
    const std::lock_guard lock(mutex_);
    if (plans_.size() == kMostPlans && !plans_.contains(symbols)) plans_.clear();
    plans_[symbols] = plan;
    idle_ = std::move(context);
    status.check();
  }

 private:
  static constexpr std::size_t kMostPlans = 64;

  Graph graph_;
  ContextOptions options_;
  std::function<PlanSource(const Graph&)> compile_;
  std::mutex mutex_;
  std::map<std::vector<std::int64_t>, Plan> plans_;
  std::unique_ptr<Context> idle_;
};

}  // namespace

PlanSource wrap_function(const Graph& graph, Toolchain::Function function, int observed) {
  const auto held = std::make_shared<const Toolchain::Function>(std::move(function));
  Blueprint blueprint{.can_fail = true};
  Step step{.name = "whole_graph", .operations = "all", .kernel = Kernel(), .tasks = 1};
  const auto pass = [&](const Indices& sizes) {
    for (const IndexExpr& size : sizes) step.arguments.push_back({Argument::Kind::size, 0, size});
  };
  const auto parameters = parameters_of(graph);
  pass({reinterpret_cast<std::int64_t>(held.get()), std::ssize(parameters)});
  for (int i = 0; i < std::ssize(parameters); ++i) {
    const Node& node = graph.nodes[parameters[i]->node];
    const std::size_t rank = node.shape.size();
    step.arguments.push_back({Argument::Kind::parameter, i});
    pass({static_cast<int>(node.type), std::ssize(node.shape)});
    pass(node.shape);
    pass(strides_of(graph, *parameters[i]));
    step.bytes += product(node.shape) * size_of(node.type);
    if (parameters[i]->updated) {
      blueprint.overwrites.push_back({i, Indices(rank), std::vector<std::int64_t>(rank, 1), node.shape});
    }
  }
  blueprint.steps.push_back(std::move(step));
  const sinter_kernel kernel = call_function;
  return link(make_image(graph, blueprint, {.name = "host"}, observed), {&kernel, 1}, {}, held);
}

Toolchain::Function interpreter_of(const Graph& graph) {
  return [graph](std::span<const sinter_tensor> tensors, const std::function<bool()>& should_stop) {
    const Outcome outcome = evaluate_graph(graph, tensors, {.should_stop = should_stop});
    if (outcome.status != SINTER_KERNEL_OK) failure_of(outcome.status, outcome.index, outcome.length).check();
  };
}

Toolchain::Function specialiser_of(const Graph& graph, ContextOptions options,
                                   std::function<PlanSource(const Graph&)> compile) {
  // The plan may outlive what the options refer to.
  options.allocator = nullptr;
  options.parallel_for = {};
  options.observer = {};
  return std::bind_front(&Specialiser::run,
                         std::make_shared<Specialiser>(graph, std::move(options), std::move(compile)));
}

}  // namespace sinter::codegen
