#include "sinter/runtime/plan_format.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "sinter/runtime/machine.h"
#include "sinter/runtime/routines.h"
#include "sinter/runtime/status.h"
#include "sinter/runtime/type.h"

namespace sinter {
namespace {

constexpr sinter_record_sizes kOwnSizes = SINTER_RECORD_SIZES;
constexpr sinter_record_sizes kVersion1Sizes = {120, 16, 88, 32, 8, 56, 32, 136};

/// What the plan needs and cannot have here, or nothing.
std::string unmet_needs(const sinter_plan& plan) {
  check_plan_version(plan.abi_version);
  if (plan.abi_version > 1 && (plan.capabilities & ~std::uint64_t{SINTER_KNOWN_CAPABILITIES}) != 0) {
    return "capabilities that only a newer runtime has";
  }
  return machine::missing_features(plan.features);
}

/// A copy of a plan whose records have other sizes than this runtime's. Fields that they lack are zero.
class Migration {
 public:
  explicit Migration(std::shared_ptr<const sinter_plan> original)
      : original_(std::move(original)),
        is_version_1_(original_->abi_version == 1),
        sizes_(is_version_1_ ? kVersion1Sizes : original_->sizes),
        plan_(*copy(original_.get(), 1, sizes_.plan, kVersion1Sizes.plan)) {
    const sinter_record_sizes& least = kVersion1Sizes;
    const int parameter_count = plan_.input_count + plan_.output_count + plan_.observed_count;
    plan_.abi_version = SINTER_PLAN_VERSION;
    plan_.sizes = kOwnSizes;
    plan_.formulas = copy(plan_.formulas, plan_.formula_count, sizes_.formula, least.formula);
    plan_.parameters = copy(plan_.parameters, parameter_count, sizes_.parameter, least.parameter);
    plan_.requirements =
        copy(plan_.requirements, plan_.requirement_count, sizes_.requirement, least.requirement);
    plan_.overwrites = copy(plan_.overwrites, plan_.overwrite_count, sizes_.overwrite, least.overwrite);
    plan_.steps = copy_steps(plan_.steps, plan_.step_count);
    sinter_constant* constants = copy(plan_.constants, plan_.constant_count, sizes_.constant, least.constant);
    for (sinter_constant& constant : std::span(constants, plan_.constant_count)) {
      if (constant.setup != nullptr) constant.setup = copy_steps(constant.setup, 1);
    }
    plan_.constants = constants;
  }

  [[nodiscard]] const sinter_plan& plan() const { return plan_; }

 private:
  template <class Record>
  Record* copy(const Record* table, int count, int size, int least_size) {
    if (size < least_size) throw Error("the plan does not give the sizes of its records");
    std::byte* records = tables_.emplace_back(count * sizeof(Record)).data();
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      std::memcpy(records + i * sizeof(Record), reinterpret_cast<const std::byte*>(table) + i * size,
                  std::min<std::size_t>(size, sizeof(Record)));
    }
    return reinterpret_cast<Record*>(records);
  }

  const sinter_step* copy_steps(const sinter_step* table, int count) {
    sinter_step* steps = copy(table, count, sizes_.step, kVersion1Sizes.step);
    for (sinter_step& step : std::span(steps, count)) {
      if (is_version_1_ && step.kernel == nullptr && step.argument_count == 4) {
        // It stands for the argsort of whole rows, so the count to keep is the length.
        const sinter_argument* old = step.arguments;
        const sinter_argument arguments[] = {old[0], old[1], old[2], old[3], old[2]};
        step.kind = SINTER_STEP_CALL;
        step.routine = "argsort";
        step.argument_count = std::size(arguments);
        step.arguments = copy(arguments, step.argument_count, kOwnSizes.argument, 0);
      } else {
        step.arguments = copy(step.arguments, step.argument_count, sizes_.argument, kVersion1Sizes.argument);
      }
    }
    return steps;
  }

  std::shared_ptr<const sinter_plan> original_;
  bool is_version_1_;
  sinter_record_sizes sizes_;
  std::vector<std::vector<std::byte>> tables_;
  sinter_plan& plan_;
};

void expect_known(const char* what, int value, int last) {
  if (value >= 0 && value <= last) return;
  (Status(Status::Code::error, "the plan needs a newer runtime: it has the unknown ") << what << " " << value)
      .check();
}

void check_step(const sinter_step& step) {
  expect_known("step kind", step.kind, SINTER_STEP_CALL);
  for (const sinter_argument& argument : std::span(step.arguments, step.argument_count)) {
    expect_known("argument kind", argument.kind, SINTER_ARGUMENT_SIZE);
  }
  if (step.kind == SINTER_STEP_KERNEL ? step.kernel == nullptr : step.routine == nullptr) {
    throw Error(std::string("the plan's step ") + step.name + " has no code");
  }
  if (step.kind == SINTER_STEP_CALL && find_routine(step) == nullptr) {
    (Status(Status::Code::error, "the plan needs a newer runtime: it calls the unknown routine '")
     << step.routine << "' with " << step.argument_count << " arguments")
        .check();
  }
}

void check_kinds(const sinter_plan& plan) {
  for (const sinter_formula& formula : std::span(plan.formulas, plan.formula_count)) {
    expect_known("formula kind", formula.kind, SINTER_FORMULA_MAX);
  }
  for (const sinter_parameter& parameter :
       std::span(plan.parameters, plan.input_count + plan.output_count + plan.observed_count)) {
    expect_known("element type", parameter.type, std::size(kTypes) - 1);
    expect_known("rank", parameter.rank, SINTER_MAX_RANK);
    expect_known("parameter flags", parameter.flags, SINTER_WRITTEN | SINTER_FITS_ROW_MAJOR);
  }
  for (const sinter_constant& constant : std::span(plan.constants, plan.constant_count)) {
    if (constant.setup != nullptr) check_step(*constant.setup);
  }
  std::for_each_n(plan.steps, plan.step_count, check_step);
}

}  // namespace

void check_plan_version(int version) {
  if (version >= 1 && version <= SINTER_PLAN_VERSION) return;
  (Status(Status::Code::error, "the kernels have ABI version ")
   << version << ", but this runtime takes versions 1 to " << SINTER_PLAN_VERSION)
      .check();
}

std::shared_ptr<const sinter_plan> accept_plan(std::shared_ptr<const sinter_plan> plan) {
  if (!plan) throw Error("the backend gave no plan");
  if (const std::string missing = unmet_needs(*plan); !missing.empty()) {
    throw Error(std::string("this CPU cannot run code for ") + plan->target + ": it lacks " + missing);
  }
  if (plan->abi_version != SINTER_PLAN_VERSION ||
      std::memcmp(&plan->sizes, &kOwnSizes, sizeof kOwnSizes) != 0) {
    const auto migration = std::make_shared<Migration>(std::move(plan));
    plan = {migration, &migration->plan()};
  }
  check_kinds(*plan);
  return plan;
}

const sinter_plan& best_variant(const sinter_function& function) {
  check_plan_version(function.abi_version);
  std::string missing;
  for (const sinter_plan* variant : std::span(function.variants, function.variant_count)) {
    missing = unmet_needs(*variant);
    if (missing.empty()) return *variant;
  }
  throw Error(std::string(function.name) + ": no variant suits this CPU, which lacks " + missing);
}

}  // namespace sinter
