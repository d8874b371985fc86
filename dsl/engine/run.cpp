#include "sinter/dsl/engine/run.h"

#include <alloca.h>

#include <algorithm>

namespace sinter::detail {

Status run_resizing(const Plan& plan, Context& context, const sinter_tensor** tensors,
                    std::span<const Resizable> results, const RunOptions* options) noexcept {
  const sinter_tensor** outputs = tensors + plan.definition().input_count;
  auto* layouts = static_cast<sinter_tensor*>(alloca((results.size() + 1) * sizeof(sinter_tensor)));
  Status status = plan.infer_outputs(context, tensors, layouts);
  if (!status.ok()) return status;

  // A result may be an input as well, so it keeps its old shape and memory until the run has ended.
  std::vector<std::pair<Elements*, Elements>> grown;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto [elements, extents] = results[i];
    // The run will say what is wrong with one that cannot take the shape.
    if (elements == nullptr || !compatible(extents, shape_of(layouts[i])) ||
        (elements->tensor.rank >= 0 && elements->tensor.type != layouts[i].type)) {
      continue;
    }
    layouts[i].data = elements->tensor.data;
    outputs[i] = &layouts[i];
    if (byte_count(layouts[i]) <= elements->capacity()) continue;
    try {
      layouts[i].data = grown.emplace_back(elements, Elements(layouts[i], false)).second.tensor.data;
    } catch (const std::exception& error) {
      return {Status::Code::out_of_memory, error.what()};
    }
  }
  status = plan.run(context, tensors, options);
  if (!status.ok()) return status;
  for (auto& [elements, fresh] : grown) elements->replace(std::move(fresh));
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].elements != nullptr) results[i].elements->reshape(layouts[i]);
  }
  return status;
}

void run_call(Routine& routine, const Arguments& arguments, std::span<Elements* const> results) {
  const Traced& traced = *routine.key.traced;
  if (traced.has_inouts) check_overlaps(traced.uses, arguments).check();
  Context& context = Context::current();
  const RunOptions* options = Context::current_options();
  auto* layouts = static_cast<sinter_tensor*>(alloca((results.size() + 1) * sizeof(sinter_tensor)));
  routine.call(arguments, context, options, [&](const Plan& plan, const sinter_tensor** tensors, const sinter_tensor** outputs) {
    if (!results.empty()) plan.infer_outputs(context, tensors, layouts).check();
    for (std::size_t i = 0; i < results.size(); ++i) {
      results[i]->tensor = layouts[i];
      results[i]->allocate(false);
      outputs[i] = &results[i]->tensor;
    }
    plan.run(context, tensors, options).check();
  });
}

}  // namespace sinter::detail
