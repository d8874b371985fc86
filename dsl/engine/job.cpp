#include "sinter/dsl/engine/job.h"

#include <thread>
#include <utility>

#include "sinter/codegen/plan/gate.h"
#include "sinter/runtime/crew.h"
#include "sinter/runtime/process.h"

namespace sinter::detail {
namespace {

using namespace std::chrono_literals;

/// Naps, because nothing wakes a thread for a `should_stop`, and condition variables do not survive a fork.
constexpr auto kNap = 100us;

/// Needs the process lock.
std::shared_ptr<Job>& spare_job() { return process::shared<std::shared_ptr<Job>>(); }

}  // namespace

Job::Job() : generation_(process::generation) {}

void Job::run(const std::function<void()>& work) noexcept {
  try {
    work();
  } catch (...) {
    error_ = std::current_exception();
  }
  is_done_ = true;
}

void Job::start(Context& context, const RunOptions* options, Work work) {
  if (options != nullptr && options->can_abort()) {
    try {
      return start_thread(context, context.options().parallel_for ? 1 : context.threads(), work);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): without a thread, this one works.
    }
  }
  run([&] { work(context); });
}

void Job::start_thread(const Context& context, int threads, Work work) {
  ContextOptions options = context.options();
  options.threads = threads;
  options.allocator = nullptr;
  options.parallel_for = nullptr;
  process::keep_loaded(&kNap);
  const process::SignalsBlocked blocked;
  std::thread([job = shared_from_this(), options = std::move(options), work = std::move(work)]() mutable {
    const codegen::CompilerInUse in_use;  // So exit and fork wait, also while plans and Constants are freed.
    job->run([&] {
      Context own(std::move(options));
      std::exchange(work, nullptr)(own);
    });
  }).detach();
}

void Job::wait(const RunOptions* options) const {
  for (; !is_over(); std::this_thread::sleep_for(kNap)) {
    if (options != nullptr) check_abort(*options).check();
  }
}

void Job::check() const {
  if (is_done_ && error_) std::rethrow_exception(error_);
}

bool Job::is_over() const { return is_done_ || generation_ != process::generation; }

bool Job::is_spare_free() { return !spare_job() || spare_job()->is_over(); }

std::shared_ptr<Job> Job::claim_spare() { return spare_job() = std::make_shared<Job>(); }

void Job::start_spare(const Context& context, Work work) {
  try {
    start_thread(context, 1, std::move(work));
  } catch (const std::exception&) {
    is_done_ = true;
  }
}

void Job::wait_for_spare() {
  auto lock = process::lock();
  const std::shared_ptr<Job> job = spare_job();
  lock.unlock();
  if (job) job->wait(nullptr);
}

}  // namespace sinter::detail
