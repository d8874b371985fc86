#include "sinter/runtime/executor.h"

#include <algorithm>

#include "sinter/runtime/backend.h"
#include "sinter/runtime/copy.h"
#include "sinter/runtime/float_mode.h"

namespace sinter {
namespace {

bool can_abort(const RunOptions* options) { return options != nullptr && options->can_abort(); }

bool needs_undo(const sinter_plan& plan, bool abortable) {
  return plan.overwrite_count > 0 && (abortable || plan.can_fail || plan.observed_count > 0);
}

/// Whether a run is more than its jobs.
bool needs_care(const sinter_plan& plan, const RunOptions* options) {
  return needs_undo(plan, false) || plan.observed_count > 0 ||
         (options != nullptr && (options->profile != nullptr || options->can_abort()));
}

std::span<const sinter_parameter> observed_in(const sinter_plan& plan) {
  return {plan.parameters + plan.input_count + plan.output_count,
          static_cast<std::size_t>(plan.observed_count)};
}

/// Lets the options abort the crew's jobs for as long as it lives.
class Watch {
 public:
  Watch(Crew& crew, const RunOptions* options) : crew_(crew) {
    crew.watch(can_abort(options) ? options : nullptr);
  }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() { crew_.watch(nullptr); }

 private:
  Crew& crew_;
};

}  // namespace

Executor::Executor(const ContextOptions& options, Backend* backend, bool is_default)
    : is_default_(is_default),
      options_(options),
      backend_(backend),
      scratch_(options.allocator),
      copies_(options.allocator),
      crew_(options, is_default) {
  workspace_.threads = crew_.usable(options.threads);
}

template <class Work>
[[gnu::always_inline]] inline Status Executor::exclusively(Work work) noexcept {
  // Only a callback can find a default context busy, so it needs no atomic exchange.
  if (is_default_ ? busy_.load(std::memory_order_relaxed) : busy_.exchange(true, std::memory_order_acquire))
      [[unlikely]] {
    return {Status::Code::busy, "the context is busy with another run"};
  }
  if (is_default_) busy_.store(true, std::memory_order_relaxed);
  struct Leave {
    std::atomic<bool>& busy;
    ~Leave() { busy.store(false, std::memory_order_release); }
  } const leave{busy_};
  try {
    return work();
  } catch (...) {
    return caught();
  }
}

inline Binding* Executor::binding_of(const LoadedPlan& plan) {
  return plan.seat < bindings_.size() && bindings_[plan.seat].serves(plan) ? &bindings_[plan.seat] : nullptr;
}

[[gnu::always_inline]] inline Status Executor::dispatch(const LoadedPlan& plan,
                                                        const sinter_tensor* const* tensors,
                                                        const RunOptions* options) {
  Binding* binding = binding_of(plan);
  if (binding == nullptr || !binding->is_measured_for(tensors, binding->parameter_count()) ||
      !binding->is_placed_in(workspace_) || needs_care(binding->plan(), options) ||
      !binding->point_at(tensors)) [[unlikely]] {
    return bind_and_run(plan, tensors, options);
  }
  const FloatMode mode(crew_.flushes_subnormals());
  for (Job& job : binding->jobs()) {
    if (!crew_.run(job)) [[unlikely]] {
      return crew_.take_failure();
    }
  }
  return {};
}

Status Executor::run(const LoadedPlan& plan, const sinter_tensor* const* tensors,
                     const RunOptions* options) noexcept {
  return exclusively([&]() __attribute__((always_inline)) { return dispatch(plan, tensors, options); });
}

Status Executor::measure(const LoadedPlan& plan, const sinter_tensor* const* tensors, int count) {
  if (binding_of(plan) == nullptr) {
    if (const Status status = check_observed(*plan.definition); !status.ok()) return status;
    if (plan.seat >= bindings_.size()) bindings_.resize(plan.seat + 1);
    bindings_[plan.seat] = Binding(plan);
    crew_.expect_new_jobs();
  }
  Binding& binding = bindings_[plan.seat];
  return binding.is_measured_for(tensors, count) ? Status() : binding.measure(tensors, count);
}

Status Executor::grow(std::int64_t bytes, bool exact) {
  if (bytes <= workspace_.bytes) return {};
  if (memory_is_borrowed_) {
    return Status(Status::Code::error, "the scratch is too small: these sizes need ")
           << bytes << " bytes from a 64-byte boundary on, and there are " << workspace_.bytes;
  }
  Status status = scratch_.grow(bytes, exact);
  workspace_.memory = scratch_.data();
  workspace_.bytes = scratch_.size();
  return status;
}

Status Executor::bind_and_run(const LoadedPlan& plan, const sinter_tensor* const* tensors,
                              const RunOptions* options) {
  const sinter_plan& definition = *plan.definition;
  if (const Status status = measure(plan, tensors, definition.input_count + definition.output_count);
      !status.ok()) {
    return status;
  }
  Binding& binding = bindings_[plan.seat];
  const bool undoable = needs_undo(definition, can_abort(options));
  const std::int64_t working =
      binding.is_placed_in(workspace_) ? binding.undo_offset() : binding.bytes_needed(workspace_.threads);
  if (const Status status = grow(working + (undoable ? binding.undo_bytes() : 0), false); !status.ok()) {
    return status;
  }
  if (!binding.is_placed_in(workspace_)) binding.place(workspace_, crew_);
  if (!binding.point_at(tensors)) return run_on_copies(plan, tensors, options);
  return run_with_undo(binding, options, undoable);
}

Status Executor::run_with_undo(Binding& binding, const RunOptions* options, bool undoable) {
  const auto undone = [&](const Status& failure) {
    crew_.watch(nullptr);
    if (undoable) copy_overwrites(binding, true);
    return failure;
  };
  Profile* profile = options != nullptr ? options->profile : nullptr;
  const Watch watch(crew_, options);
  if (!crew_.may_go_on() || (undoable && !copy_overwrites(binding, false))) return crew_.take_failure();
  try {
    for (std::size_t job = 0; job < binding.jobs().size(); ++job) {
      const FloatMode mode(crew_.flushes_subnormals());
      if ((job > 0 && !crew_.may_go_on()) ||
          !(profile != nullptr ? run_profiled(binding, job, *profile) : crew_.run(binding.jobs()[job]))) {
        return undone(crew_.take_failure());
      }
    }
    if (binding.plan().observed_count > 0) observe(binding);
  } catch (...) {
    return undone(caught());
  }
  return {};
}

bool Executor::copy_overwrites(const Binding& binding, bool restore) {
  std::byte* next = workspace_.memory + binding.undo_offset();
  for (const sinter_overwrite& overwrite : binding.overwrites()) {
    const sinter_tensor live = binding.slice(overwrite, binding.tensor(overwrite.parameter));
    sinter_tensor saved = live;
    saved.data = next;
    layout::make_row_major(saved);
    next += padded(layout::element_count(saved) * layout::element_bytes(saved));
    if (restore) {
      copy_surely(crew_, workspace_.threads, saved, live);
    } else if (!copy_tensor(crew_, workspace_.threads, live, saved)) {
      return false;
    }
  }
  return true;
}

/// Kernels assume their own strides, and that nothing else lies where they write. Copies make that true.
Status Executor::run_on_copies(const LoadedPlan& plan, const sinter_tensor* const* tensors,
                               const RunOptions* options) {
  const Binding& binding = bindings_[plan.seat];
  const sinter_plan& definition = binding.plan();
  if (const Status status = binding.check_addresses(); !status.ok()) return status;

  struct StandIn {
    int parameter;
    std::int64_t offset;
    sinter_tensor tensor;
  };
  std::vector<StandIn> stand_ins;
  std::int64_t bytes = 0;
  for (int i = 0; i < binding.parameter_count(); ++i) {
    if (!binding.needs_copy(i)) continue;
    if (on_copies_) {
      return binding.complaint(i) << "must have the strides of the arguments that it shares them with";
    }
    sinter_tensor tensor = binding.tensor(i);
    if (definition.parameters[i].flags & SINTER_FITS_ROW_MAJOR) layout::make_row_major(tensor);
    const layout::Reach reach = layout::reach(tensor).value_or(layout::Reach{0, INT64_MAX});
    stand_ins.push_back({i, bytes - reach.begin, tensor});
    bytes = padded(bytes + padded(reach.end - reach.begin));
  }
  if (const Status status = copies_.grow(bytes, false); !status.ok()) return status;

  std::vector<const sinter_tensor*> actual(tensors, tensors + binding.parameter_count());
  for (auto& [parameter, offset, tensor] : stand_ins) {
    tensor.data = copies_.data() + offset;
    actual[parameter] = &tensor;
    const Watch watch(crew_, options);
    if (parameter < definition.input_count &&
        !copy_tensor(crew_, workspace_.threads, *tensors[parameter], tensor)) {
      return crew_.take_failure();
    }
  }
  {
    struct Nested {
      bool& on_copies;
      ~Nested() { on_copies = false; }
    } const nested{on_copies_ = true};
    if (const Status status = bind_and_run(plan, actual.data(), options); !status.ok()) return status;
  }
  for (const auto& [parameter, offset, tensor] : stand_ins) {
    const sinter_tensor& original = *tensors[parameter];
    if (parameter >= definition.input_count) copy_surely(crew_, workspace_.threads, tensor, original);
    for (const sinter_overwrite& overwrite : binding.overwrites()) {
      if (overwrite.parameter != parameter) continue;
      copy_surely(crew_, workspace_.threads, binding.slice(overwrite, tensor),
                  binding.slice(overwrite, original));
    }
  }
  return {};
}

bool Executor::run_profiled(Binding& binding, std::size_t job, Profile& profile) {
  const sinter_step& step = binding.step_of(job);
  backend_->synchronize(options_.device);
  const auto start = backend_->now();
  if (!crew_.run(binding.jobs()[job])) return false;
  backend_->synchronize(options_.device);
  const auto duration = backend_->now() - start;
  profile.events.push_back({step.name, step.operations, start, duration, binding.value(step.bytes),
                            binding.value(step.flops), binding.jobs()[job].shares});
  return true;
}

Status Executor::check_observed(const sinter_plan& plan) const {
  for (const std::string& name : options_.observer.names) {
    if (std::ranges::none_of(observed_in(plan), [&](const auto& value) { return value.name == name; })) {
      return Status(Status::Code::error, "the program was not compiled to show '")
             << name << "': compile it with the context that observes";
    }
  }
  return {};
}

void Executor::observe(const Binding& binding) {
  const auto& [names, receive] = options_.observer;
  if (!receive) return;
  const auto observed = observed_in(binding.plan());
  for (int i = 0; i < std::ssize(observed); ++i) {
    if (names.empty() || std::ranges::count(names, observed[i].name) > 0) {
      receive(observed[i].name, binding.observed(i));
    }
  }
}

Status Executor::infer_outputs(const LoadedPlan& plan, const sinter_tensor* const* inputs,
                               sinter_tensor* outputs) noexcept {
  return exclusively([&] {
    const sinter_plan& definition = *plan.definition;
    Status status = measure(plan, inputs, definition.input_count);
    for (int i = 0; i < definition.output_count && status.ok(); ++i) {
      const int parameter = definition.input_count + i;
      void* data = outputs[i].data;
      outputs[i] = bindings_[plan.seat].tensor(parameter);
      outputs[i].data = data;
      if (definition.parameters[parameter].flags & SINTER_FITS_ROW_MAJOR) layout::make_row_major(outputs[i]);
    }
    return status;
  });
}

Status Executor::count_scratch(const LoadedPlan& plan, const sinter_tensor* const* inputs,
                               std::int64_t& bytes) noexcept {
  return exclusively([&] {
    Status status = measure(plan, inputs, plan.definition->input_count);
    if (status.ok()) bytes = bindings_[plan.seat].most_bytes_needed(workspace_.threads);
    return status;
  });
}

Status Executor::reserve(std::int64_t bytes) noexcept {
  return exclusively([&] {
    crew_.start(workspace_.threads);
    return grow(bytes, true);
  });
}

Status Executor::release_memory() noexcept {
  return exclusively([&] {
    scratch_.release();
    copies_.release();
    workspace_ = {.threads = workspace_.threads};
    return Status();
  });
}

Status Executor::run_once(Job job, std::int64_t scratch_bytes, const RunOptions* options) noexcept {
  return exclusively([&]() -> Status {
    if (job.tasks <= 0) return {};
    crew_.assign(job, workspace_.threads);
    if (const Status status = copies_.grow(padded(scratch_bytes, job.shares), true); !status.ok()) {
      return status;
    }
    job.scratch = copies_.data();
    job.scratch_stride = padded(scratch_bytes);
    const FloatMode mode(crew_.flushes_subnormals());
    const Watch watch(crew_, options);
    return crew_.may_go_on() && crew_.run(job) ? Status() : crew_.take_failure();
  });
}

void Executor::borrow(int threads, const ParallelFor* parallel_for, std::span<std::byte> memory) {
  crew_.use(parallel_for);
  memory_is_borrowed_ = memory.data() != nullptr;
  workspace_ = memory_is_borrowed_ ? Workspace{memory.data(), std::ssize(memory), threads}
                                   : Workspace{scratch_.data(), scratch_.size(), threads};
}

}  // namespace sinter
