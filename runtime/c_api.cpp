#include <algorithm>
#include <cstring>
#include <exception>
#include <forward_list>
#include <optional>

#include "sinter/runtime/abi.h"
#include "sinter/runtime/executor.h"
#include "sinter/runtime/exported.h"
#include "sinter/runtime/machine.h"
#include "sinter/runtime/memory.h"
#include "sinter/runtime/process.h"

namespace sinter {
namespace {

/// Fields that come after `error` may be read only from a call whose size covers them.
constexpr std::size_t kVersion1CallBytes = offsetof(sinter_call, error) + SINTER_MESSAGE_BYTES;

/// An executor that serves one C call at a time. No thread owns one, because a thread that ends would have to
/// run the code of a library that may be gone by then.
struct Server {
  const ContextOptions options{.threads = 1};
  Executor executor{options, nullptr, /*is_default=*/true};
  std::atomic<bool> is_taken = true;
};

struct Caller {
  Server* last_server = nullptr;
  int cores = 0;
  int default_threads = 0;
};

constinit thread_local Caller caller;

Server& take_server() {
  const auto take = [](Server& server) { return !server.is_taken.exchange(true, std::memory_order_acquire); };
  if (caller.last_server == nullptr) {
    caller = {nullptr, machine::affinity(), machine::default_threads()};
    process::watch_exit();
  } else if (take(*caller.last_server)) {
    return *caller.last_server;
  }
  using Servers = std::forward_list<Server>;
  auto lock = process::lock();
  auto& servers = process::shared<Servers>();
  if (const auto idle = std::ranges::find_if(servers, take); idle != servers.end())
    return *(caller.last_server = &*idle);
  lock.unlock();
  Servers fresh(1);
  lock.lock();
  servers.splice_after(servers.before_begin(), fresh);
  return *(caller.last_server = &servers.front());
}

/// An executor that works as one `sinter_call` asks.
class Loan {
 public:
  explicit Loan(const sinter_call* call) : server_(take_server()) {
    int threads = call != nullptr && call->workers > 0 ? call->workers : caller.default_threads;
    std::span<std::byte> scratch;
    if (call != nullptr && call->should_stop != nullptr) {
      options_.emplace().should_stop = [call] { return call->should_stop(call->user) != 0; };
    }
    if (call != nullptr && call->parallel_for != nullptr) {
      parallel_for_ = [call](int count, const std::function<void(int)>& task) {
        const auto run = [](void* data, std::int32_t i) {
          (*static_cast<std::function<void(int)>*>(data))(i);
        };
        call->parallel_for(call->user, count, run, const_cast<std::function<void(int)>*>(&task));
      };
    } else {
      threads = std::min(threads, caller.cores);
    }
    if (call != nullptr && call->scratch != nullptr) {
      const std::size_t gap = -reinterpret_cast<std::uintptr_t>(call->scratch) % kAlignment;
      scratch = {static_cast<std::byte*>(call->scratch) + gap,
                 std::clamp<std::size_t>(call->scratch_bytes, gap, INT64_MAX) - gap};
    }
    server_.executor.borrow(threads, parallel_for_ ? &parallel_for_ : nullptr, scratch);
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { server_.is_taken.store(false, std::memory_order_release); }

  [[nodiscard]] Executor& executor() const { return server_.executor; }
  [[nodiscard]] const RunOptions* options() const { return options_ ? &*options_ : nullptr; }

 private:
  Server& server_;
  std::optional<RunOptions> options_;
  ParallelFor parallel_for_;
};

void check_request(const sinter_call& call) {
  if (call.workers < 0 || call.workers > kMostThreads) throw Error("sinter_call.workers is out of range");
  const char* bytes = reinterpret_cast<const char*>(&call);
  if (call.size > sizeof call && std::any_of(bytes + sizeof call, bytes + call.size, std::identity())) {
    throw Error("the sinter_call sets a field that only a newer runtime has");
  }
}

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
  if (request != nullptr && request->size < kVersion1CallBytes) {
    // A caller who forgot the size has the whole struct. One who gave a smaller size may not.
    return report(request->size == 0 ? request : nullptr,
                  {Status::Code::error, "sinter_call.size must be sizeof(sinter_call)"});
  }
  try {
    if (request != nullptr) check_request(*request);
    const Loan call(request);
    const LoadedPlan& plan = exported_plan(function, call.executor(), call.options());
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

using sinter::LoadedPlan;
using sinter::Loan;
using sinter::Status;

std::int32_t sinter_prepare(const sinter_function* function, sinter_call* request,
                            sinter_tensor* const* tensors) {
  return sinter::with_plan(*function, request, tensors, [&](const Loan& call, const LoadedPlan& plan) {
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
  return sinter::with_plan(*function, request, tensors, [&](const Loan& call, const LoadedPlan& plan) {
    return call.executor().run(plan, tensors, call.options());
  });
}
