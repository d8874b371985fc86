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

void run_into_new(const Launch& launch, std::span<Elements* const> results, Context& context, const RunOptions* options) {
  const sinter_tensor* layouts = launch.layouts.data();
  if (launch.layouts.size() != results.size()) {
    auto* inferred = static_cast<sinter_tensor*>(alloca((results.size() + 1) * sizeof(sinter_tensor)));
    launch.plan.infer_outputs(context, launch.tensors, inferred).check();
    layouts = inferred;
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    copy_layout(layouts[i], results[i]->tensor);
    results[i]->allocate(false);
    launch.outputs[i] = &results[i]->tensor;
  }
  launch.plan.run(context, launch.tensors, options).check();
}

void run_call(Routine& routine, const Arguments& arguments, std::span<Elements* const> results) {
  const Traced& traced = *routine.key.traced;
  if (traced.has_inouts && may_overlap(arguments)) check_overlaps(traced.uses, arguments).check();
  Context& context = Context::current();
  const RunOptions* options = Context::current_options();
  routine.call(arguments, context, options, [&](const Launch& launch) { run_into_new(launch, results, context, options); });
}

}  // namespace sinter::detail
