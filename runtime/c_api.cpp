#include <algorithm>
#include <cstring>
#include <exception>
#include <optional>

#include "sinter/runtime/abi.h"
#include "sinter/runtime/executor.h"
#include "sinter/runtime/memory.h"

namespace sinter {
namespace {

/// An executor that works as one `sinter_call` asks.
class Call {
 public:
  explicit Call(const sinter_call* call) : executor_(&Context::thread_default().executor()) {
    // A work-stealing pool may start a second call on a thread that waits in the first.
    if (executor_->is_busy()) executor_ = &(spare_ = std::make_unique<Context>())->executor();
    if (call == nullptr) return;
    if (call->workers < 0 || call->workers > kMostThreads) throw Error("sinter_call.workers is out of range");
    if (call->should_stop != nullptr) {
      options_.emplace().should_stop = [call] { return call->should_stop(call->user) != 0; };
    }
    if (call->parallel_for != nullptr) {
      parallel_for_ = [call](int count, const std::function<void(int)>& task) {
        const auto run = [](void* data, std::int32_t i) {
          (*static_cast<std::function<void(int)>*>(data))(i);
        };
        call->parallel_for(call->user, count, run, const_cast<std::function<void(int)>*>(&task));
      };
    }
    const std::size_t gap = -reinterpret_cast<std::uintptr_t>(call->scratch) % kAlignment;
    const std::size_t bytes = std::clamp<std::size_t>(call->scratch_bytes, gap, INT64_MAX) - gap;
    executor_->borrow(call->workers, parallel_for_ ? &parallel_for_ : nullptr,
                      static_cast<std::byte*>(call->scratch) + gap, static_cast<std::int64_t>(bytes));
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { executor_->end_loan(); }

  [[nodiscard]] Executor& executor() const { return *executor_; }
  [[nodiscard]] const RunOptions* options() const { return options_ ? &*options_ : nullptr; }

 private:
  Executor* executor_;
  std::unique_ptr<Context> spare_;
  std::optional<RunOptions> options_;
  ParallelFor parallel_for_;
};

std::int32_t report(sinter_call* call, const Status& status) {
  if (call != nullptr) {
    call->error[0] = 0;
    if (!status.ok()) std::strcpy(call->error, status.message());
  }
  return static_cast<std::int32_t>(status.code());
}

template <class Work>
std::int32_t with_plan(const sinter_function& function, sinter_call* request,
                       const sinter_tensor* const* tensors, Work work) noexcept {
  if (request != nullptr && request->size < sizeof *request) {
    // A caller who forgot the size has the whole struct. One who gave a smaller size may not.
    return report(request->size == 0 ? request : nullptr,
                  {Status::Code::error, "sinter_call.size must be sizeof(sinter_call)"});
  }
  try {
    const Call call(request);
    const LoadedPlan& plan = LoadedPlan::of(function, call.executor(), call.options());
    const auto* end = tensors + plan.definition->input_count + plan.definition->output_count;
    if (std::find(tensors, end, nullptr) != end) {
      throw Error(std::string(function.name) + ": a tensor is null");
    }
    return report(request, work(call, plan));
  } catch (...) {
    return report(request, caught());
  }
}

}  // namespace
}  // namespace sinter

using sinter::Call;
using sinter::LoadedPlan;
using sinter::Status;

std::int32_t sinter_prepare(const sinter_function* function, sinter_call* request,
                            sinter_tensor* const* tensors) {
  return sinter::with_plan(*function, request, tensors, [&](const Call& call, const LoadedPlan& plan) {
    std::vector<sinter_tensor> outputs(plan.definition->output_count);
    if (const Status status = call.executor().infer_outputs(plan, tensors, outputs.data()); !status.ok()) {
      return status;
    }
    sinter_tensor* const* next = tensors + plan.definition->input_count;
    for (sinter_tensor& output : outputs) {
      output.data = (*next)->data;
      **next++ = output;
    }
    // The caller may set should_stop later, so there is always room to undo.
    std::int64_t bytes = 0;
    const Status status = call.executor().count_scratch(plan, tensors, bytes);
    if (request != nullptr) request->scratch_bytes = bytes > 0 ? bytes + sinter::kAlignment - 1 : 0;
    return status;
  });
}

std::int32_t sinter_run(const sinter_function* function, sinter_call* request,
                        const sinter_tensor* const* tensors) {
  return sinter::with_plan(*function, request, tensors, [&](const Call& call, const LoadedPlan& plan) {
    return call.executor().run(plan, tensors, call.options());
  });
}
