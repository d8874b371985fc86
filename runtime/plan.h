#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "sinter/runtime/context.h"
#include "sinter/runtime/plan_abi.h"
#include "sinter/runtime/status.h"

namespace sinter {

/// A plan as a backend hands it over, before its constants are packed.
struct PlanSource {
  struct Constant {
    std::shared_ptr<const void> owner;  ///< Of the bytes. Its address is their identity.
    bool mapped = false;                ///< Their pages can be read from a file again.
  };

  /// Keeps the kernels alive too.
  std::shared_ptr<const sinter_plan> definition;
  /// By position in the plan. Empty when the definition holds all the bytes.
  std::vector<Constant> constants;
};

struct LoadedPlan;

/// A compiled function without static types. Copies are cheap, and any threads may share one.
///
/// A run takes the inputs and then the outputs. Whatever overlaps, it reads before it writes. It updates
/// its inouts wholly or not at all.
class Plan {
 public:
  Plan() = default;
  /// Packs the constants on the context's threads, and lets go of each source once it is packed. Throws.
  Plan(PlanSource source, Context& context, const RunOptions* options = nullptr);
  /// The best variant that this CPU supports. Its library stays loaded while the plan lives. Throws.
  explicit Plan(const sinter_function& function);

  explicit operator bool() const { return loaded_ != nullptr; }
  [[nodiscard]] const sinter_plan& definition() const;
  [[nodiscard]] std::span<const sinter_parameter> inputs() const;
  [[nodiscard]] std::span<const sinter_parameter> outputs() const;

  // Each of these takes one pointer for each input and output.

  /// Checks everything. A tensor whose strides the plan was not compiled for goes through a copy.
  Status run(Context& context, const sinter_tensor* const* tensors,
             const RunOptions* options = nullptr) const noexcept;
  /// Takes only the inputs, and gives each output its type, shape and row-major strides. Of the data, it
  /// reads only that of integers that sizes depend on.
  Status infer_outputs(Context& context, const sinter_tensor* const* inputs,
                       sinter_tensor* outputs) const noexcept;
  /// Enough for a run on inputs of these sizes or smaller ones, with room to undo its updates. Throws.
  [[nodiscard]] std::size_t scratch_bytes(Context& context, const sinter_tensor* const* inputs) const;
  /// After this, runs up to these sizes allocate nothing, unless operands overlap or must be laid out anew.
  Status reserve(Context& context, const sinter_tensor* const* inputs) const noexcept;

 private:
  std::shared_ptr<const LoadedPlan> loaded_;
};

/// For a caller who keeps its tensors side by side.
[[nodiscard]] std::vector<const sinter_tensor*> pointers_to(std::span<const sinter_tensor> tensors);

}  // namespace sinter
