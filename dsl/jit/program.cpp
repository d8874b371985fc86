#include "sinter/dsl/jit/program.h"

#include <map>

#include "sinter/codegen/plan/explain.h"
#include "sinter/runtime/memory.h"

namespace sinter {

/// The graph, for `explain`. It does not keep large constants alive.
struct Program::Source {
  struct Loose {
    codegen::NodeId node;
    std::weak_ptr<const codegen::ConstantData> data;
    i64 size;
  };

  codegen::Graph graph;
  std::vector<Loose> constants;
  std::string target;
};

Program::Program(detail::Compiled compiled, const detail::Traced& traced, const detail::Arguments& arguments,
                 Context& context)
    : plan_(std::move(compiled.plan)),
      input_count_(plan_.definition().input_count),
      output_count_(plan_.definition().output_count),
      words_(arguments.words, arguments.words + arguments.word_count),
      needs_separate_(traced.has_inouts || output_count_ > 1),
      uses_(traced.uses) {
  plan_.reserve(context, arguments.tensors).check();
  scratch_bytes_ = plan_.scratch_bytes(context, arguments.tensors);

  constexpr i64 kSmallBytes = 1024;
  auto source =
      std::make_shared<Source>(Source{.graph = std::move(compiled.graph), .target = context.options().target});
  for (codegen::NodeId id = 0; id < std::ssize(source->graph.nodes); ++id) {
    auto& data = source->graph.nodes[id].data;
    if (data == nullptr || data->size <= kSmallBytes) continue;
    source->constants.push_back({id, data, data->size});
    data = nullptr;
  }
  source_ = std::move(source);
}

std::string Program::explain(std::string_view stage) const {
  if (!source_) throw Error("the Program is empty: make one with compile or specialise");
  codegen::Graph graph = source_->graph;
  // Kernels do not depend on the values, so zeros can stand in for those that are gone.
  std::map<std::weak_ptr<const codegen::ConstantData>, std::shared_ptr<const codegen::ConstantData>,
           std::owner_less<>>
      restored;
  for (const auto& [node, original, size] : source_->constants) {
    auto& data = restored.try_emplace(original, original.lock()).first->second;
    if (!data) {
      data =
          std::make_shared<codegen::ConstantData>(codegen::ConstantData{allocate_shared(size, true), size});
    }
    graph.nodes[node].data = data;
  }
  return codegen::explain(graph, stage, source_->target);
}

Status Program::miscounted(int inputs, int outputs) const noexcept {
  if (!plan_) return {Status::Code::error, "the Program is empty: make one with compile or specialise"};
  if (inputs == input_count_ && outputs == output_count_) {
    return {Status::Code::error, detail::kTooManyArguments};
  }
  return Status(Status::Code::error, "the program takes ")
         << input_count_ << " tensors or numbers and gives " << output_count_
         << " results, but it was run with " << inputs << " and into(" << outputs << ")";
}

Status Program::mismatched() noexcept {
  return {Status::Code::error,
          "the arguments differ from those that the program was compiled with: in which are inout, in a "
          "Constant, in the size of a vector, or in a field that is not a tensor"};
}

}  // namespace sinter
