// The commands that run nothing.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "sinter/codegen/plan/explain.h"
#include "sinter/dsl/io/array.h"
#include "sinter/runtime/registry.h"
#include "sinter/tools/cli/options.h"
#include "sinter/tools/cli/source.h"
#include "sinter/tools/cli/terminal.h"

namespace sinter::cli {
namespace {

std::string describe(const Plan& plan, std::span<const sinter_parameter> parameters) {
  std::vector<std::string> descriptions;
  for (const sinter_parameter& parameter : parameters) {
    std::vector<std::int64_t> shape;
    for (const sinter_slot slot : std::span(parameter.shape, parameter.rank)) {
      const sinter_formula& extent = plan.definition().formulas[slot];
      shape.push_back(extent.kind == SINTER_FORMULA_CONSTANT ? extent.a : -1);
    }
    descriptions.push_back(
        fmt::format("{}: {}", parameter.name, io::describe(static_cast<Type>(parameter.type), shape)));
  }
  return fmt::format("({})", fmt::join(descriptions, ", "));
}

/// A library keeps no graph, only its functions' signatures and the names of their kernels.
void dump_library(const std::vector<std::string>& functions, const DumpOptions& options) {
  if ((options.stage != "graph" && options.stage != "fused") || !options.output_dir.empty() ||
      !options.target.empty()) {
    throw Error("a library is compiled already: it has only the stages graph and fused, for this CPU");
  }
  for (const std::string& name : functions) {
    const Plan plan = registry::find_plan(name);
    const sinter_plan& definition = plan.definition();
    fmt::print("{}{} -> {}  # {}\n", name, describe(plan, plan.inputs()), describe(plan, plan.outputs()),
               definition.target);
    if (options.stage != "fused") continue;
    for (const sinter_step& step : std::span(definition.steps, definition.step_count)) {
      fmt::print("  {}: {}\n", step.name, step.operations);
    }
  }
}

}  // namespace

void list_devices() {
  for (const registry::BackendInfo& backend : registry::backends()) {
    fmt::print("{}{}\n", backend.id, backend.problem.empty() ? "" : ": unusable: " + backend.problem);
    for (const Device& device : backend.devices) {
      fmt::print("  {}: {}, {} cores, {:.1f} GiB\n", device.id, device.name, device.cores,
                 static_cast<double>(device.memory_bytes) / (1 << 30));
      if (!device.features.empty()) fmt::print("     {}\n", fmt::join(device.features, " "));
    }
  }
}

void dump(const SourceOptions& source_options, const DumpOptions& options) {
  const Source source = load_source(source_options);
  if (!source.graph) {
    dump_library(source.functions, options);
    return;
  }
  std::string text;
  {
    const Progress progress("compiling");
    if (options.output_dir.empty()) {
      text = explain(*source.graph, options.stage, options.target);
    } else {
      write_stages(*source.graph, options.output_dir, options.target);
    }
  }
  fmt::print("{}", text);
}

}  // namespace sinter::cli
