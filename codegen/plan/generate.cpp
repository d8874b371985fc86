#include "sinter/codegen/plan/generate.h"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "sinter/codegen/llvm/jit.h"
#include "sinter/codegen/plan/image.h"
#include "sinter/codegen/text/text.h"
#include "sinter/runtime/weak_table.h"

namespace sinter::codegen {
namespace {

/// What all graphs of one outline have in common. It keeps no constant alive.
struct SharedImage {
  static constexpr int kMadeBySetup = -1;

  PlanImage image;
  std::vector<std::shared_ptr<const LoadedKernel>> code;
  std::vector<int> origins;  ///< For each constant of the plan, its position in the outline.
};

SharedImage make_shared_image(const Graph& graph, const Outline& outline, const Target& target,
                              int observed) {
  const Blueprint blueprint = make_blueprint(graph, target);
  SharedImage shared{make_image(graph, blueprint, target, observed)};
  std::vector<NamedKernel> kernels;
  for (const Step* step : std::exchange(shared.image.kernels, {})) {
    kernels.push_back({&*step->kernel, step->name});
  }
  shared.code = load_kernels(kernels, target);

  std::map<const ConstantData*, int> positions = {{nullptr, SharedImage::kMadeBySetup}};
  for (int i = 0; i < std::ssize(outline.constants); ++i) positions[outline.constants[i].get()] = i;
  for (const PlanConstant& constant : blueprint.constants) {
    shared.origins.push_back(positions.at(constant.data.get()));
  }
  return shared;
}

}  // namespace

Outline::Outline(const Graph& graph) : structure(to_text(graph, false)) {
  structure += fmt::format("{:d}{}", graph.is_final, graph.choices);
  for (const auto& [symbol, value] : graph.expected) structure += fmt::format(" {}={}", symbol, value);
  std::map<const ConstantData*, std::size_t> positions;
  for (const Node& node : graph.nodes) {
    if (node.op == Op::literal) {
      structure += fmt::format(" {:x}", node.bits);  // The text has one NaN for all.
    }
    if (node.order != Order()) structure += fmt::format(" {}{:d}", static_cast<int>(node.order.kind), node.order.fuses);
    if (!node.data) continue;
    const auto [entry, is_new] = positions.try_emplace(node.data.get(), constants.size());
    if (is_new) constants.push_back(node.data);
    structure += fmt::format(" {}:{}", entry->second, node.data->size);
  }
}

PlanSource generate_plan(const Graph& graph, const Target& target, int observed) {
  const Outline outline(graph);
  const std::string key = fmt::format("{} {} {}", target.name, observed, outline.structure);
  std::shared_ptr<const SharedImage> shared = WeakTable<const SharedImage>::find(key);
  if (!shared) {
    shared = WeakTable<const SharedImage>::share(
        key, std::make_shared<const SharedImage>(make_shared_image(graph, outline, target, observed)));
  }

  std::vector<sinter_kernel> entries;
  for (const auto& kernel : shared->code) entries.push_back(kernel->entry);
  std::vector<std::shared_ptr<const ConstantData>> constants;
  for (const int origin : shared->origins) {
    constants.push_back(origin == SharedImage::kMadeBySetup ? nullptr : outline.constants[origin]);
  }
  return link(shared->image, entries, constants, shared);
}

}  // namespace sinter::codegen
