#include "sinter/codegen/llvm/cpu.h"
#include "sinter/codegen/plan/compile.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <set>
#include <utility>

#include "sinter/codegen/graph/simplify.h"
#include "sinter/codegen/plan/background.h"
#include "sinter/codegen/plan/explain.h"
#include "sinter/codegen/plan/faults.h"
#include "sinter/codegen/plan/gate.h"
#include "sinter/codegen/plan/generate.h"
#include "sinter/codegen/plan/host_plan.h"
#include "sinter/runtime/process.h"

namespace sinter {

Counters counters() {
  const auto lock = process::lock();
  return process::shared<Counters>();
}

}  // namespace sinter

namespace sinter::codegen {
namespace {

class OwnToolchain : public Toolchain {
 public:
  OwnToolchain(std::string target, int observed) : target_(std::move(target)), observed_(observed) {}

  [[nodiscard]] PlanSource generate(const Graph& graph) const override {
    const Target target = find_target(target_);
    if (!can_run(target)) throw Error("this machine cannot run code for the target " + target.name);
    return generate_plan(graph, target, observed_);
  }

  [[nodiscard]] PlanSource interpret(const Graph& graph) const override {
    return wrap(graph, interpreter_of(graph));
  }

  [[nodiscard]] PlanSource wrap(const Graph& graph, Function function) const override {
    return wrap_function(graph, std::move(function), observed_);
  }

 private:
  std::string target_;
  int observed_;
};

/// Makes an output of each named value that the observer wants, and says how many there are.
int expose(Graph& graph, const Observer& observer) {
  if (!observer.receive) return 0;
  const std::size_t before = graph.outputs.size();
  std::set<std::string> known;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const std::string& name = graph.nodes[id].name;
    if (name.empty()) continue;
    known.insert(name);
    const bool wanted = observer.names.empty() ? graph.nodes[id].op != Op::input
                                               : std::ranges::count(observer.names, name) > 0;
    if (wanted) graph.outputs.push_back({name, id});
  }
  for (const std::string& name : observer.names) {
    if (known.contains(name)) continue;
    throw Error(
        fmt::format("cannot observe '{}': the graph's named values are [{}]", name, fmt::join(known, ", ")));
  }
  return static_cast<int>(graph.outputs.size() - before);
}

void check_support(const Graph& graph, const Backend& backend) {
  Status refusal = backend.can_run(graph);
  if (!backend.capabilities().f16 && std::ranges::count(graph.nodes, Type::f16, &Node::type) > 0) {
    refusal = Status(Status::Code::error, "it does not support f16");
  }
  if (!refusal.ok()) {
    throw Error(fmt::format("backend '{}' cannot run this graph: {}", backend.id(), refusal.message()));
  }
}

/// Has the backend compile a graph that suits it, and keeps the books.
PlanSource hand_over(const Graph& graph, Backend& backend, const std::string& target, int observed,
                     const std::string& reason) {
  const CompilerInUse in_use;
  const auto start = std::chrono::steady_clock::now();
  check_support(graph, backend);
  std::int64_t number = 0;
  {
    const auto lock = process::lock();
    number = ++process::shared<Counters>().compilations;
    ++process::shared<Counters>().reasons[reason];
  }
  if (const char* folder = std::getenv("SINTER_DUMP"); folder != nullptr && *folder != 0) {
    write_stages(graph, fmt::format("{}/{}-{:04}", folder, getpid(), number), target);
  }
  PlanSource source = backend.compile(graph, OwnToolchain(target, observed));
  const auto lock = process::lock();
  process::shared<Counters>().seconds +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return source;
}

/// Bridges what the backend lacks, and adds what the observer wants.
PlanSource adapt_and_compile(const Graph& original, Backend& backend, const ContextOptions& options,
                             const std::string& reason) {
  const CompilerInUse in_use;
  const Capabilities capabilities = backend.capabilities();
  Graph graph;
  int observed = 0;
  if (options.observer.receive || !capabilities.permuted_layouts) {
    graph = original;
    observed = expose(graph, options.observer);
    if (!capabilities.permuted_layouts) {  // The executor copies what does not have a plan's strides.
      for (Parameter& input : graph.inputs) input.strides.clear();
      for (Parameter& output : graph.outputs) output.strides.clear();
    }
    graph = simplify(graph);
  } else {
    graph = simplify(original);
  }
  const std::string target = options.target.empty() ? "host" : options.target;
  if (capabilities.dynamic_shapes || graph.symbols.empty()) {
    return hand_over(graph, backend, target, observed, reason);
  }

  check_support(graph, backend);
  const auto compile_fixed = [&backend, target](const Graph& fixed) {
    return with_faults_as_errors([&] {
      return hand_over(fixed, backend, target, 0, "new sizes, on a backend without dynamic shapes");
    });
  };
  return wrap_function(graph, specialiser_of(graph, options, compile_fixed), observed);
}

}  // namespace

Plan compile(Graph graph, Context& context, const RunOptions* options, std::string_view reason) {
  return with_faults_as_errors([&] {
    // This holds copies, because it may outlive the context.
    const auto make = [&backend = context.backend(), settings = context.options(),
                       reason = std::string(reason)](Graph given, Context& packer) {
      PlanSource source = adapt_and_compile(std::exchange(given, {}), backend, settings, reason);
      return Plan(std::move(source), packer);
    };
    return make_abortably(std::move(graph), context, options, make);
  });
}

}  // namespace sinter::codegen
