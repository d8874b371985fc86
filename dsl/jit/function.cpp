#include "sinter/dsl/jit/function.h"

#include <fmt/core.h>

#include <algorithm>

#include "sinter/codegen/plan/compile.h"

namespace sinter::detail {

void record_updates(const Inputs& inputs, int position, int first, const codegen::Arrays& before,
                    const codegen::Arrays& after) {
  if (before.size() != after.size()) {
    throw Error(
        fmt::format("argument {} is an inout, but the function changes its number of tensors", position));
  }
  bool written = before.empty();
  for (int i = 0; i < std::ssize(before); ++i) {
    if (after[i].id() == before[i].id()) continue;
    const Array input = inputs.find(first + i);
    codegen::ShapeCheck check("inout", {input, after[i]});
    for (int axis = 0; axis < input.rank(); ++axis) {
      check.same(input.shape()[axis], after[i].shape()[axis], "an inout cannot change its shape");
    }
    input.builder().update(input, after[i]);
    written = true;
  }
  if (!written) {
    throw Error(fmt::format(
        "argument {} is an inout, but the function never writes it; is it taken by reference?", position));
  }
}

void add_output(Array value) {
  Trace& trace = Trace::current();
  const int position = trace.count_output();
  if (position == kMaxArguments) throw Error(kTooManyArguments);
  trace.builder().output(fmt::format("y{}", position), value);
}

void run_call(const Plan& plan, const Arguments& arguments, std::span<const Resizable> results) {
  auto** tensors = SINTER_STACK_ARRAY(const sinter_tensor*, arguments.tensor_count + results.size());
  std::copy_n(arguments.tensors, arguments.tensor_count, tensors);
  Context& context = Context::current();
  if (results.empty()) return plan.run(context, tensors, Context::current_options()).check();
  run_resizing(plan, context, tensors, results, Context::current_options()).check();
}

Program Programs::compile(const Arguments& arguments, const Recipe& recipe, Context& context,
                          const RunOptions* options) {
  std::shared_ptr<const Variant> keeper;
  const Variant& variant = find(arguments, recipe, context, options, keeper);
  return {variant.plan, graph_for(*variant.traced, arguments), arguments, context};
}

Program Programs::specialise(const Arguments& arguments, const Recipe& recipe, Context& context,
                             const RunOptions* options) const {
  codegen::Graph graph = specialised_graph(*traced(arguments, recipe), arguments);
  Plan plan = codegen::compile(graph, context, options, "specialise");
  return {std::move(plan), std::move(graph), arguments, context};
}

}  // namespace sinter::detail
