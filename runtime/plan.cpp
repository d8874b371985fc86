#include "sinter/runtime/plan.h"

#include "sinter/runtime/executor.h"
#include "sinter/runtime/plan_format.h"
#include "sinter/runtime/process.h"

namespace sinter {
namespace {

[[gnu::cold]] Status no_plan() {
  return {Status::Code::error, "the program is empty: it has not been compiled"};
}

}  // namespace

Plan::Plan(PlanSource source, Context& context, const RunOptions* options)
    : loaded_(std::make_shared<const LoadedPlan>(std::move(source), context.executor(), options)) {}

Plan::Plan(const sinter_function& function)
    : Plan({{process::hold_library(&function), &best_variant(function)}}, Context::thread_default()) {}

const sinter_plan& Plan::definition() const {
  if (!loaded_) no_plan().check();
  return *loaded_->definition;
}

std::span<const sinter_parameter> Plan::inputs() const {
  return {definition().parameters, static_cast<std::size_t>(definition().input_count)};
}

std::span<const sinter_parameter> Plan::outputs() const {
  return {definition().parameters + definition().input_count,
          static_cast<std::size_t>(definition().output_count)};
}

Status Plan::run(Context& context, const sinter_tensor* const* tensors,
                 const RunOptions* options) const noexcept {
  return loaded_ ? context.executor().run(*loaded_, tensors, options) : no_plan();
}

Status Plan::infer_outputs(Context& context, const sinter_tensor* const* inputs,
                           sinter_tensor* outputs) const noexcept {
  return loaded_ ? context.executor().infer_outputs(*loaded_, inputs, outputs) : no_plan();
}

std::size_t Plan::scratch_bytes(Context& context, const sinter_tensor* const* inputs) const {
  std::int64_t bytes = 0;
  (loaded_ ? context.executor().count_scratch(*loaded_, inputs, bytes) : no_plan()).check();
  return bytes;
}

Status Plan::reserve(Context& context, const sinter_tensor* const* inputs) const noexcept {
  std::int64_t bytes = 0;
  const Status status = loaded_ ? context.executor().count_scratch(*loaded_, inputs, bytes) : no_plan();
  return status.ok() ? context.executor().reserve(bytes) : status;
}

std::vector<const sinter_tensor*> pointers_to(std::span<const sinter_tensor> tensors) {
  std::vector<const sinter_tensor*> pointers;
  for (const sinter_tensor& tensor : tensors) pointers.push_back(&tensor);
  return pointers;
}

}  // namespace sinter
