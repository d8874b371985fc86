#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "sinter/runtime/plan.h"

namespace sinter::testing {

inline sinter_tensor vector_of(std::vector<std::int64_t>& values) {
  return {values.data(), SINTER_I64, 1, {std::ssize(values)}, {1}};
}

/// A plan made by hand, so that these tests need no compiler: it updates an i64 vector, a task for each
/// element.
struct TinyPlan {
  using Kernel =
      std::function<int(std::span<std::int64_t> elements, std::int64_t begin, sinter_worker& worker)>;
  enum Slot : sinter_slot { length, zero, one, cycles, scratch, self };

  static std::int32_t call(const std::int64_t* arguments, std::int64_t begin, std::int64_t end,
                           sinter_worker* worker) {
    auto* elements = reinterpret_cast<std::int64_t*>(arguments[0]);
    return reinterpret_cast<TinyPlan*>(arguments[1])
        ->kernel({elements + begin, elements + end}, begin, *worker);
  }

  explicit TinyPlan(Kernel kernel) : kernel(std::move(kernel)) {}
  TinyPlan(const TinyPlan&) = delete;

  [[nodiscard]] PlanSource source() const { return {{std::shared_ptr<void>(), &plan}}; }

  Status run(Context& context, std::vector<std::int64_t>& values, const RunOptions& options = {}) const {
    const sinter_tensor tensor = vector_of(values);
    const sinter_tensor* pointer = &tensor;
    return Plan(source(), context).run(context, &pointer, &options);
  }

  Kernel kernel;
  sinter_formula formulas[6] = {{.kind = SINTER_FORMULA_EXTENT},       {0}, {1}, {100'000'000}, {256},
                                {reinterpret_cast<std::int64_t>(this)}};
  sinter_parameter parameter{"x",  SINTER_I64, 1,    SINTER_WRITTEN | SINTER_FITS_ROW_MAJOR,
                             zero, {length},   {one}};
  std::vector<sinter_argument> arguments = {
      {SINTER_ARGUMENT_PARAMETER, 0}, {SINTER_ARGUMENT_SIZE, self}, {SINTER_ARGUMENT_SIZE, zero}};
  sinter_step step{"tiny", "one operation", call,   arguments.data(), 3,
                   length, scratch,         cycles, length,           length};
  sinter_overwrite overwrite{{1}, {zero}, {length}, 0};
  sinter_plan plan{.abi_version = SINTER_PLAN_VERSION,
                   .name = "tiny",
                   .target = "host",
                   .features = "",
                   .formulas = formulas,
                   .parameters = &parameter,
                   .steps = &step,
                   .overwrites = &overwrite,
                   .formula_count = 6,
                   .input_count = 1,
                   .step_count = 1,
                   .overwrite_count = 1,
                   .arena_bytes = zero,
                   .sizes = SINTER_RECORD_SIZES};
};

inline int increment(std::span<std::int64_t> elements, std::int64_t /*begin*/, sinter_worker& worker) {
  for (std::int64_t& element : elements) {
    ++element;
    if (worker.poll(&worker) != 0) return SINTER_KERNEL_STOPPED;
  }
  return SINTER_KERNEL_OK;
}

}  // namespace sinter::testing
