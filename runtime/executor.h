#pragma once

#include <atomic>
#include <vector>

#include "sinter/runtime/binding.h"
#include "sinter/runtime/block.h"

namespace sinter {

/// The inside of a `Context`, and the one place where plans run: for the JIT and for C callers alike.
class Executor {
 public:
  /// A default context's executor belongs to one thread, and shares its pool with the others. Only
  /// profiles need the backend.
  Executor(const ContextOptions& options, Backend* backend, bool is_default);

  // As in `Plan` and `Context`. Each reports `busy` while another is at work.
  Status run(const LoadedPlan& plan, const sinter_tensor* const* tensors, const RunOptions* options) noexcept;
  Status infer_outputs(const LoadedPlan& plan, const sinter_tensor* const* inputs,
                       sinter_tensor* outputs) noexcept;
  Status count_scratch(const LoadedPlan& plan, const sinter_tensor* const* inputs,
                       std::int64_t& bytes) noexcept;
  Status reserve(std::int64_t bytes) noexcept;
  Status release_memory() noexcept;
  [[nodiscard]] std::int64_t scratch_bytes() const { return scratch_.size() + copies_.size(); }
  [[nodiscard]] bool flushes_subnormals() const { return crew_.flushes_subnormals(); }

  /// Runs a job that belongs to no run, such as the packing of a constant.
  Status run_once(Job job, std::int64_t scratch_bytes, const RunOptions* options) noexcept;

  /// Works with a C caller's threads and memory until the next such call. For null, it uses its own.
  void borrow(int threads, const ParallelFor* parallel_for, std::span<std::byte> memory);

 private:
  template <class Work>
  Status exclusively(Work work) noexcept;
  Binding* binding_of(const LoadedPlan& plan);
  Status measure(const LoadedPlan& plan, const sinter_tensor* const* tensors, int count);
  Status grow(std::int64_t bytes, bool exact);

  Status dispatch(const LoadedPlan& plan, const sinter_tensor* const* tensors, const RunOptions* options);
  Status bind_and_run(const LoadedPlan& plan, const sinter_tensor* const* tensors, const RunOptions* options);
  Status run_on_copies(const LoadedPlan& plan, const sinter_tensor* const* tensors,
                       const RunOptions* options);
  Status run_with_undo(Binding& binding, const RunOptions* options, bool undoable);
  bool copy_overwrites(const Binding& binding, bool restore);
  bool run_profiled(Binding& binding, std::size_t job, Profile& profile);
  Status check_observed(const sinter_plan& plan) const;
  void observe(const Binding& binding);

  std::atomic<bool> busy_ = false;
  bool is_default_;
  bool memory_is_borrowed_ = false;
  bool on_copies_ = false;
  Workspace workspace_;
  std::vector<Binding> bindings_;  ///< By seat.
  const ContextOptions& options_;
  Backend* backend_;
  Block scratch_;
  Block copies_;  ///< Of operands that overlap or have other strides.
  Crew crew_;
};

}  // namespace sinter
