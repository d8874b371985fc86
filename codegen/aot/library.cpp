#include "sinter/codegen/aot/library.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <map>

#include "sinter/codegen/aot/header.h"
#include "sinter/codegen/aot/names.h"
#include "sinter/codegen/graph/simplify.h"
#include "sinter/codegen/llvm/cpu.h"
#include "sinter/codegen/llvm/object.h"
#include "sinter/codegen/plan/faults.h"
#include "sinter/codegen/plan/gate.h"
#include "sinter/codegen/plan/image.h"
#include "sinter/runtime/abi.h"
#include "sinter/runtime/error.h"

namespace sinter::codegen {
namespace {

using Pointer = ObjectContents::Pointer;

/// Code reaches its data by 32-bit offsets, and the rest of the program needs room too.
constexpr std::int64_t kMaxConstantBytes = std::int64_t{3} << 29;

/// The most demanding first, which is the order in which the runtime tries them.
std::vector<Target> find_variants(std::span<const std::string> names) {
  std::vector<Target> targets;
  for (const std::string& name : names) {
    Target target = find_target(name);
    if (!targets.empty() && target.triple != targets[0].triple) {
      throw Error(fmt::format("{} and {} are different architectures, and need a library each",
                              targets[0].name, name));
    }
    if (std::ranges::count(targets, target.features, &Target::features) == 0) {
      targets.push_back(std::move(target));
    }
  }
  if (targets.empty()) targets.push_back(find_target("host"));
  std::ranges::sort(targets, std::greater(), [](const Target& target) {
    return std::pair(std::ranges::count(target.features, '+'), target.name);
  });
  return targets;
}

/// Local symbols have a dot, so they never meet a function's name.
class Packager {
 public:
  void add_function(const Graph& graph, std::span<const Target> targets) {
    const std::string& name = graph.name;
    std::vector<std::string> plans;
    for (const Target& target : targets) plans.push_back(add_plan(graph, target));
    add_pointers(name + ".variants", plans);
    add_data(name + ".name", name + '\0');
    add_data(name + ".loaded", std::string(sizeof(void*), '\0')).is_writable = true;
    contents_.released.push_back(name + ".loaded");
    const sinter_function function = {SINTER_PLAN_VERSION, static_cast<std::int32_t>(plans.size())};
    const std::string& descriptor = descriptors_.emplace_back(name + ".function");
    add_data(descriptor, bytes_of(function)).pointers = {
        {offsetof(sinter_function, name), name + ".name"},
        {offsetof(sinter_function, variants), name + ".variants"},
        {offsetof(sinter_function, loaded), name + ".loaded"}};
    const std::size_t tensors = graph.inputs.size() + graph.outputs.size();
    contents_.entries.push_back({name, "sinter_run", descriptor, tensors});
    contents_.entries.push_back({name + "_plan", "sinter_prepare", descriptor, tensors});
  }

  void add_exports() {
    add_pointers("sinter.functions", descriptors_);
    const sinter_library library = {SINTER_PLAN_VERSION, static_cast<std::int32_t>(descriptors_.size())};
    ObjectContents::Data& data = add_data("sinter_exports", bytes_of(library));
    data.pointers = {{offsetof(sinter_library, functions), "sinter.functions"}};
    data.is_exported = true;
  }

  [[nodiscard]] const ObjectContents& contents() const { return contents_; }

 private:
  template <class T>
  static std::string bytes_of(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }

  ObjectContents::Data& add_data(const std::string& symbol, std::string bytes) {
    contents_.data.push_back({symbol, storage_.emplace_back(std::move(bytes))});
    return contents_.data.back();
  }

  void add_pointers(const std::string& symbol, const std::vector<std::string>& pointees) {
    ObjectContents::Data& data = add_data(symbol, std::string(pointees.size() * sizeof(void*), '\0'));
    for (const std::string& pointee : pointees) {
      data.pointers.push_back({data.pointers.size() * sizeof(void*), pointee});
    }
  }

  std::string add_plan(const Graph& graph, const Target& target) {
    const Blueprint blueprint = make_blueprint(graph, target);
    const PlanImage image = make_image(graph, blueprint, target);
    const std::string symbol = fmt::format("{}.{}.plan", graph.name, target.name);
    std::vector<Pointer> pointers;
    for (const auto& [offset, kind, index] : image.pointers) {
      using Kind = PlanImage::Pointer::Kind;
      if (kind == Kind::image) pointers.push_back({offset, symbol, index});
      if (kind == Kind::kernel) pointers.push_back({offset, add_kernel(*image.kernels[index], target)});
      if (kind == Kind::constant) pointers.push_back({offset, add_constant(blueprint.constants[index].data)});
    }
    add_data(symbol, {reinterpret_cast<const char*>(image.bytes.data()), image.bytes.size()}).pointers =
        std::move(pointers);
    return symbol;
  }

  std::string add_kernel(const Step& step, const Target& target) {
    std::string& symbol = kernels_[target.name + canonical_bytes(*step.kernel)];
    if (symbol.empty()) {
      symbol = fmt::format("sinter.{}.{}.{}", step.name, target.name, kernels_.size());
      contents_.code.push_back({symbol, *step.kernel, &target});
    }
    return symbol;
  }

  /// Functions and variants share one copy.
  std::string add_constant(const std::shared_ptr<const ConstantData>& data) {
    std::string& symbol = constants_[data];
    if (symbol.empty()) {
      constant_bytes_ += data->size;
      if (constant_bytes_ > kMaxConstantBytes) {
        throw Error("the constants pass a library's limit of 1.5 GiB; make the largest ones inputs");
      }
      symbol = fmt::format("sinter.constant.{}", constants_.size());
      const std::string_view bytes(reinterpret_cast<const char*>(data->bytes.get()), data->size);
      contents_.data.push_back({.symbol = symbol, .bytes = bytes, .alignment = 64});
    }
    return symbol;
  }

  ObjectContents contents_;
  std::deque<std::string> storage_;
  std::vector<std::string> descriptors_;
  std::map<std::string, std::string> kernels_;
  std::map<std::shared_ptr<const ConstantData>, std::string> constants_;
  std::int64_t constant_bytes_ = 0;
};

}  // namespace

Library compile_library(std::span<const Graph> graphs, std::span<const std::string> targets,
                        bool is_loadable) {
  return with_faults_as_errors([&]() -> Library {
    const CompilerInUse in_use;
    const std::vector<Target> variants = find_variants(targets);
    check_function_names(graphs);
    Packager packager;
    for (const Graph& graph : graphs) packager.add_function(simplify(graph), variants);
    if (is_loadable) packager.add_exports();
    return {write_object(packager.contents(), variants[0]), write_header(graphs, variants)};
  });
}

}  // namespace sinter::codegen
