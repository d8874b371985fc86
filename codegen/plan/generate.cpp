#include "sinter/codegen/plan/generate.h"

#include <fmt/core.h>

#include <map>
#include <unordered_map>
#include <utility>

#include "sinter/codegen/llvm/jit.h"
#include "sinter/codegen/plan/image.h"
#include "sinter/codegen/text/text.h"
#include "sinter/runtime/process.h"

namespace sinter::codegen {
namespace {

/// A plan but for its constants, none of which it keeps alive.
struct Mould {
  static constexpr int kMadeBySetup = -1;

  std::string key;
  PlanImage image;
  std::vector<std::shared_ptr<const LoadedKernel>> code;
  std::vector<int> origins;  ///< For each constant of the plan, its position in the outline.
};

/// Needs the process lock.
std::weak_ptr<const Mould>& place_for(std::size_t hash) {
  static auto& moulds = *new std::unordered_map<std::size_t, std::weak_ptr<const Mould>>;
  static std::size_t sweep_at = 0;
  if (moulds.size() > sweep_at) {
    std::erase_if(moulds, [](const auto& entry) { return entry.second.expired(); });
    sweep_at = 2 * moulds.size();
  }
  return moulds[hash];
}

Mould make_mould(const Graph& graph, const Outline& outline, const Target& target, int observed,
                 std::string key) {
  const Blueprint blueprint = make_blueprint(graph, target);
  Mould mould{std::move(key), make_image(graph, blueprint, target, observed)};
  std::vector<NamedKernel> kernels;
  for (const Step* step : std::exchange(mould.image.kernels, {})) {
    kernels.push_back({&*step->kernel, step->name});
  }
  mould.code = load_kernels(kernels, target);

  std::map<const ConstantData*, int> positions = {{nullptr, Mould::kMadeBySetup}};
  for (int i = 0; i < std::ssize(outline.constants); ++i) positions[outline.constants[i].get()] = i;
  for (const PlanConstant& constant : blueprint.constants) {
    mould.origins.push_back(positions.at(constant.data.get()));
  }
  return mould;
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
  std::string key = fmt::format("{} {} {}", target.name, observed, outline.structure);
  const std::size_t hash = std::hash<std::string>()(key);
  auto lock = process::lock();
  std::shared_ptr<const Mould> mould = place_for(hash).lock();
  lock.unlock();
  if (!mould || mould->key != key) {
    mould = std::make_shared<const Mould>(make_mould(graph, outline, target, observed, std::move(key)));
    lock.lock();
    place_for(hash) = mould;
    lock.unlock();
  }

  std::vector<sinter_kernel> entries;
  for (const auto& kernel : mould->code) entries.push_back(kernel->entry);
  std::vector<std::shared_ptr<const ConstantData>> constants;
  for (const int origin : mould->origins) {
    constants.push_back(origin == Mould::kMadeBySetup ? nullptr : outline.constants[origin]);
  }
  return link(mould->image, entries, constants, mould);
}

}  // namespace sinter::codegen
