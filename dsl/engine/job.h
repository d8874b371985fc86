#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <memory>

#include "sinter/runtime/context.h"

namespace sinter::detail {

/// Tracing or compiling that one thread does, and any may wait for. It goes on when they stop waiting.
class Job : public std::enable_shared_from_this<Job> {
 public:
  using Work = std::function<void(Context& context)>;

  Job();

  /// Works on this thread.
  void run(const std::function<void()>& work) noexcept;
  /// Works on this thread, unless the options could abort the wait.
  void start(Context& context, const RunOptions* options, Work work);
  /// Throws `Aborted` if the options ask for it before the job is over.
  void wait(const RunOptions* options) const;
  /// Throws what the work threw.
  void check() const;
  /// In a forked child, the jobs of the parent's other threads are over without having been done.
  [[nodiscard]] bool is_over() const;

  // A spare job is one that nobody waits for. The process has one at a time, on a single thread of its own.

  /// These two need the process lock.
  static bool is_spare_free();
  static std::shared_ptr<Job> claim_spare();
  void start_spare(const Context& context, Work work);
  static void wait_for_spare();

 private:
  /// The work gets a context like this one, because the caller's is busy or may be gone.
  void start_thread(const Context& context, int threads, Work work);

  std::atomic<bool> is_done_ = false;
  std::exception_ptr error_;
  int generation_;
};

}  // namespace sinter::detail
