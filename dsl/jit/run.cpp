#include "sinter/dsl/jit/run.h"

#include <alloca.h>

#include <algorithm>

#include "sinter/dsl/ops/views.h"

namespace sinter::detail {
namespace {

struct Statement {
  const Assignment& assignment;
  const void* expression;
};

std::vector<int> find_aliases(const Arguments& arguments) {
  std::vector<int> aliases(arguments.tensor_count);
  for (int i = 0; i < arguments.tensor_count; ++i) {
    while (!same_tensor(*arguments.tensors[aliases[i]], *arguments.tensors[i])) ++aliases[i];
  }
  return aliases;
}

Traced trace_assignment(const void* subject, const Arguments& arguments) {
  const auto& [assignment, expression] = *static_cast<const Statement*>(subject);
  std::vector<int> aliases = find_aliases(arguments);
  Trace trace("assignment");
  codegen::GraphBuilder& builder = trace.builder();
  Inputs inputs(aliases, 1);
  if (!assignment.resizes) inputs.tensor_at(0, assignment.type, assignment.extents);
  Array value = assignment.lower(expression, inputs);
  if (assignment.resizes) value = conform(value, assignment.extents);

  const Array destination = inputs.find(0);
  const auto equal = [&](const IndexExpr& a, const IndexExpr& b) { return builder.facts().equal(a, b); };
  if (!assignment.resizes || (destination && std::ranges::equal(destination.shape(), value.shape(), equal))) {
    builder.update(destination, ops::stretch(value, destination.shape()));
  } else {
    builder.output("y", value);
  }
  return {std::move(builder).finish(), inputs.sources(), std::move(aliases), inputs.constants()};
}

}  // namespace

Status run_resizing(const Plan& plan, Context& context, const sinter_tensor** tensors,
                    std::span<const Resizable> results, const RunOptions* options) noexcept {
  const sinter_tensor** outputs = tensors + plan.definition().input_count;
  auto* layouts = static_cast<sinter_tensor*>(alloca((results.size() + 1) * sizeof(sinter_tensor)));
  Status status = plan.infer_outputs(context, tensors, layouts);
  if (!status.ok()) return status;

  // A result may be an input as well, so it keeps its old shape and memory until the run has ended.
  std::vector<std::pair<TensorBody*, Elements>> grown;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto [body, extents] = results[i];
    // The run will say what is wrong with one that cannot take the shape.
    if (body == nullptr || !compatible(extents, shape_of(layouts[i])) ||
        (body->tensor.rank >= 0 && body->tensor.type != layouts[i].type)) {
      continue;
    }
    layouts[i].data = body->memory.get();
    outputs[i] = &layouts[i];
    if (byte_count(layouts[i]) <= body->capacity) continue;
    try {
      layouts[i].data = grown.emplace_back(body, allocate_elements(layouts[i], false)).second.tensor.data;
    } catch (const std::exception& error) {
      return {Status::Code::out_of_memory, error.what()};
    }
  }
  status = plan.run(context, tensors, options);
  if (!status.ok()) return status;
  for (auto& [body, elements] : grown) std::swap<Elements>(*body, elements);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].body != nullptr) results[i].body->tensor = layouts[i];
  }
  return status;
}

void run_assignment(Cache& cache, const Assignment& assignment, const void* expression, Arguments& arguments,
                    TensorBody* resizable) {
  Context& context = Context::current();
  const RunOptions* options = Context::current_options();
  const Statement statement{assignment, expression};
  std::shared_ptr<const Variant> keeper;
  const Variant& variant =
      cache.find(arguments, {&assignment, &statement, trace_assignment}, context, options, keeper);

  const std::vector<int>& sources = variant.traced->sources;
  auto** tensors = static_cast<const sinter_tensor**>(alloca((sources.size() + 1) * sizeof(void*)));
  for (std::size_t i = 0; i < sources.size(); ++i) tensors[i] = arguments.tensors[sources[i]];
  tensors[sources.size()] = arguments.tensors[0];
  if (arguments.tensors[0]->rank >= 0 || resizable == nullptr) [[likely]] {
    const Status status = variant.plan.run(context, tensors, options);
    if (status.code() != Status::Code::wrong_output_shape) [[likely]] {
      return status.check();
    }
  }
  const Resizable result{resizable, assignment.extents};
  run_resizing(variant.plan, context, tensors, {&result, variant.traced->graph.outputs.size()}, options)
      .check();
}

codegen::Graph assignment_graph(const Assignment& assignment, const void* expression,
                                const Arguments& arguments) {
  const Statement statement{assignment, expression};
  return graph_for(trace_assignment(&statement, arguments), arguments);
}

bool try_copy(const sinter_tensor& source, const sinter_tensor& destination) {
  if (source.rank < 0 || !std::ranges::equal(shape_of(source), shape_of(destination)) || !is_dense(source) ||
      !is_dense(destination)) {
    return false;
  }
  if (const i64 bytes = byte_count(source); bytes > 0) std::memmove(destination.data, source.data, bytes);
  return true;
}

}  // namespace sinter::detail
