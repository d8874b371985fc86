#include "sinter/codegen/llvm/cpu.h"
#include "sinter/codegen/plan/explain.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "sinter/codegen/graph/simplify.h"
#include "sinter/codegen/llvm/compile.h"
#include "sinter/codegen/plan/blueprint.h"
#include "sinter/codegen/plan/faults.h"
#include "sinter/codegen/plan/gate.h"
#include "sinter/codegen/text/text.h"
#include "sinter/runtime/error.h"

namespace sinter::codegen {
namespace {

std::string target_name(const std::string& requested) {
  if (!requested.empty()) return requested;
  const char* forced = std::getenv("SINTER_TARGET");
  return forced != nullptr && *forced != 0 ? forced : "host";
}

class Explainer {
 public:
  Explainer(const Graph& graph, const std::string& target)
      : target_(find_target(target_name(target))), graph_(simplify(graph)) {}

  std::string text(std::string_view stage) {
    if (stage == "graph") return to_text(graph_, false);
    if (!blueprint_) blueprint_ = make_blueprint(graph_, target_, true);
    if (stage == "fused") return blueprint_->fusion_report;
    if (stage == "schedule") return blueprint_->schedule_report;
    if (stage == "choices") return blueprint_->choices;
    if (stage == "dot") {
      std::vector<std::string> names;
      for (const Step& step : blueprint_->steps) names.push_back(step.name);
      return to_dot(graph_, blueprint_->step_of_node, names);
    }
    std::string text;
    for (std::size_t i = 0; i < blueprint_->constants.size(); ++i) {
      if (const auto& setup = blueprint_->constants[i].setup) {
        text += code(*setup, fmt::format("constant{}", i), stage);
      }
    }
    for (std::size_t i = 0; i < blueprint_->steps.size(); ++i) {
      text += code(blueprint_->steps[i], fmt::format("step{}", i), stage);
    }
    return text;
  }

 private:
  [[nodiscard]] std::string describe(const Argument& argument) const {
    std::string value = to_string(argument.value, graph_.symbols);
    const int output = argument.index - static_cast<int>(graph_.inputs.size());
    switch (argument.kind) {
      case Argument::Kind::parameter:
        return output < 0 ? fmt::format("input {}", argument.index) : fmt::format("output {}", output);
      case Argument::Kind::constant:
        return fmt::format("constant {}", argument.index);
      case Argument::Kind::arena:
        return "arena + " + value;
      default:
        return value;
    }
  }

  [[nodiscard]] std::string code(const Step& step, const std::string& place, std::string_view stage) const {
    const std::string symbol = place + "_" + step.name;
    const char* comment = stage == "llvm" ? ";" : stage == "asm" && !target_.is_x86() ? "//" : "#";
    std::vector<std::string> arguments;
    for (const Argument& argument : step.arguments) arguments.push_back(describe(argument));
    const std::string body = !step.kernel ? fmt::format("{} the runtime's {}\n", comment, step.routine)
                             : stage == "loops"
                                 ? to_string(*step.kernel)
                                 : compile_kernel(*step.kernel, symbol, target_,
                                                  stage == "llvm" ? CodeForm::llvm_ir : CodeForm::assembly);
    return fmt::format("{0} {1}({2})\n{0} tasks: {3}\n{4}\n", comment, symbol, fmt::join(arguments, ", "),
                       to_string(step.tasks, graph_.symbols), body);
  }

  CompilerInUse in_use_;
  Target target_;
  Graph graph_;
  std::optional<Blueprint> blueprint_;
};

}  // namespace

std::string explain(const Graph& graph, std::string_view stage, const std::string& target) {
  if (std::ranges::count(kDumpStages, stage) == 0) {
    throw Error(
        fmt::format("there is no stage '{}'; the stages are {}", stage, fmt::join(kDumpStages, ", ")));
  }
  return with_faults_as_errors([&] { return Explainer(graph, target).text(stage); });
}

void write_stages(const Graph& graph, const std::string& folder, const std::string& target) try {
  constexpr std::array<const char*, kDumpStages.size()> kFiles = {
      "1-graph.sir", "2-fused.txt", "3-schedule.txt", "3-choices.txt", "4-loops.txt", "5-llvm.ll", "6-asm.s", "kernels.dot"};
  Explainer explainer(graph, target);
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw Error(fmt::format("cannot make the folder {}: {}", folder, error.message()));
  for (std::size_t i = 0; i < kFiles.size(); ++i) {
    const std::string text = explainer.text(kDumpStages[i]);
    const std::string path = folder + "/" + kFiles[i];
    if (!(std::ofstream(path) << text << std::flush)) throw Error("cannot write " + path);
  }
} catch (...) {
  rethrow_as_error();
}

}  // namespace sinter::codegen
