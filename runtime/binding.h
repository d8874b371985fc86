#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "sinter/runtime/crew.h"
#include "sinter/runtime/layout.h"
#include "sinter/runtime/loaded_plan.h"
#include "sinter/runtime/scratch.h"

namespace sinter {

/// What a context lends to a run. The memory holds the arena, then the workers' scratch, then undo copies.
struct Workspace {
  std::byte* memory = nullptr;
  std::int64_t bytes = 0;
  int threads = 0;

  friend bool operator==(const Workspace&, const Workspace&) = default;
};

/// A plan as one context last ran it. Each layer is worked out again only when what it rests on changes:
///
///   measure    shapes, strides and integers  ->  the formulas' values, checked
///   place      the workspace                 ->  jobs, and their arguments
///   point_at   addresses                     ->  the remaining arguments, and what overlaps
class Binding {
 public:
  Binding() = default;
  /// Makes every allocation that the binding will need.
  explicit Binding(const LoadedPlan& loaded);

  [[nodiscard]] bool serves(const LoadedPlan& loaded) const { return serial_ == loaded.serial; }
  [[nodiscard]] const sinter_plan& plan() const { return *plan_; }
  [[nodiscard]] int parameter_count() const { return parameter_count_; }

  /// Takes all the parameters, or only the inputs, and then infers the outputs.
  Status measure(const sinter_tensor* const* tensors, int count);
  [[nodiscard]] bool is_measured_for(const sinter_tensor* const* tensors, int count) const {
    for (int i = 0; i < count; ++i) {
      const sinter_tensor& known = operands_[i].tensor;
      const sinter_tensor& given = *tensors[i];
      if (given.type != known.type || given.rank != known.rank) return false;
      for (int axis = 0; axis < known.rank; ++axis) {
        if (given.shape[axis] != known.shape[axis] || given.strides[axis] != known.strides[axis]) {
          return false;
        }
      }
    }
    return measured_ && (scalars_.empty() || has_scalars_of(tensors));
  }
  [[nodiscard]] std::int64_t value(sinter_slot slot) const { return values_[slot]; }
  [[nodiscard]] const sinter_tensor& tensor(int parameter) const { return operands_[parameter].tensor; }
  [[nodiscard]] std::int64_t bytes_needed(int threads) const {
    return working_bytes(*plan_, values_, threads);
  }
  /// With room to undo, for these sizes and all smaller ones.
  [[nodiscard]] std::int64_t most_bytes_needed(int threads);
  [[nodiscard]] std::int64_t undo_bytes() const { return undo_bytes_; }

  void place(const Workspace& workspace, Crew& crew);
  [[nodiscard]] bool is_placed_in(const Workspace& workspace) const { return workspace_ == workspace; }
  [[nodiscard]] std::span<Job> jobs() { return jobs_; }
  [[nodiscard]] const sinter_step& step_of(std::size_t job) const { return *steps_[job]; }
  /// Where the undo copies start in the workspace.
  [[nodiscard]] std::int64_t undo_offset() const { return undo_offset_; }
  [[nodiscard]] sinter_tensor observed(int i) const;

  /// Whether the kernels can work on these tensors as they are.
  bool point_at(const sinter_tensor* const* tensors) {
    for (int i = 0; i < parameter_count_; ++i) {
      if (tensors[i]->data != operands_[i].tensor.data) return point_anew(tensors);
    }
    return direct_ || point_anew(tensors);
  }
  /// After `point_at` has said no: whether some address is of no use at all.
  Status check_addresses() const;
  [[nodiscard]] bool needs_copy(int parameter) const;
  [[nodiscard]] std::span<const sinter_overwrite> overwrites() const;
  /// That slice of a tensor that is shaped like its parameter.
  [[nodiscard]] sinter_tensor slice(const sinter_overwrite& overwrite, const sinter_tensor& whole) const;

  /// Starts a message about one parameter.
  Status complaint(int parameter, Status::Code code = Status::Code::error) const;

 private:
  struct BoundTensor {
    sinter_tensor tensor;
    layout::Reach reach;
    std::uintptr_t alignment_mask;
    bool written;
    bool has_other_strides;  ///< Than those that the kernels use.
  };

  /// An argument that is the address of a parameter.
  struct Patch {
    int argument;
    int parameter;
  };

  Status take(const sinter_tensor& given, int parameter);
  Status evaluate();
  Status check_shape(int parameter) const;
  Status check_requirements() const;
  Status check_layout(int parameter);
  Status infer_outputs();
  [[nodiscard]] sinter_tensor described(int parameter) const;
  [[nodiscard]] bool has_scalars_of(const sinter_tensor* const* tensors) const;
  [[nodiscard]] bool is_addressable(const BoundTensor& operand) const;
  [[nodiscard]] bool overlaps_another(const BoundTensor& operand) const;
  bool point_anew(const sinter_tensor* const* tensors);

  std::uint64_t serial_ = 0;
  const LoadedPlan* loaded_ = nullptr;
  const sinter_plan* plan_ = nullptr;
  int parameter_count_ = 0;
  bool measured_ = false;
  bool direct_ = false;
  bool reads_output_strides_ = false;
  Workspace workspace_;
  std::vector<BoundTensor> operands_;
  std::vector<Job> jobs_;  ///< For the steps that have tasks.
  std::vector<sinter_slot> scalars_;
  std::vector<const sinter_step*> steps_;
  std::vector<std::int64_t> values_;
  std::vector<std::int64_t> arguments_;
  std::vector<Patch> patches_;
  std::vector<Grain> grains_;  ///< By step, so that they outlast a change of sizes.
  std::int64_t most_bytes_ = 0;
  int most_bytes_threads_ = 0;  ///< Zero until `most_bytes_` is worked out.
  std::int64_t undo_offset_ = 0;
  std::int64_t undo_bytes_ = 0;
};

}  // namespace sinter
