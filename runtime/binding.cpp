#include "sinter/runtime/binding.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "sinter/runtime/routines.h"

namespace sinter {
namespace {

template <class T>
std::optional<std::int64_t> load_integer(const void* data) {
  T value;
  std::memcpy(&value, data, sizeof value);
  return std::in_range<std::int64_t>(value) ? std::optional<std::int64_t>(value) : std::nullopt;
}

std::optional<std::int64_t> integer_in(const sinter_tensor& tensor) {
  if (tensor.data == nullptr) return std::nullopt;
  switch (tensor.type) {
    case SINTER_I8:
      return load_integer<std::int8_t>(tensor.data);
    case SINTER_I16:
      return load_integer<std::int16_t>(tensor.data);
    case SINTER_U16:
      return load_integer<std::uint16_t>(tensor.data);
    case SINTER_I32:
      return load_integer<std::int32_t>(tensor.data);
    case SINTER_U32:
      return load_integer<std::uint32_t>(tensor.data);
    case SINTER_I64:
      return load_integer<std::int64_t>(tensor.data);
    case SINTER_U64:
      return load_integer<std::uint64_t>(tensor.data);
    default:
      return load_integer<std::uint8_t>(tensor.data);
  }
}

std::string_view type_name(int type) {
  return type >= 0 && type < std::ssize(kTypes) ? kTypes[type].name : "an unknown type";
}

struct List {
  const std::int64_t* values;
  int count;
};

Status& operator<<(Status& status, List list) {
  status << "[";
  for (int i = 0; i < list.count; ++i) status << (i == 0 ? "" : ", ") << list.values[i];
  return status << "]";
}

}  // namespace

Binding::Binding(const LoadedPlan& loaded)
    : serial_(loaded.serial),
      loaded_(&loaded),
      plan_(loaded.definition.get()),
      parameter_count_(plan_->input_count + plan_->output_count),
      operands_(parameter_count_),
      values_(plan_->formula_count),
      grains_(plan_->step_count) {
  for (int i = 0; i < parameter_count_; ++i) {
    operands_[i].written = (plan_->parameters[i].flags & SINTER_WRITTEN) != 0;
    operands_[i].alignment_mask = kTypes[plan_->parameters[i].type].bytes - 1;
  }
  for (sinter_slot slot = 0; slot < plan_->formula_count; ++slot) {
    const sinter_formula& formula = plan_->formulas[slot];
    if (formula.kind == SINTER_FORMULA_SCALAR) scalars_.push_back(slot);
    if (formula.kind == SINTER_FORMULA_STRIDE && formula.a >= plan_->input_count) {
      reads_output_strides_ = true;
    }
  }
  int position = 0;
  for (const sinter_step& step : std::span(plan_->steps, plan_->step_count)) {
    for (const auto [kind, index] : std::span(step.arguments, step.argument_count)) {
      if (kind == SINTER_ARGUMENT_PARAMETER) patches_.push_back({position, index});
      ++position;
    }
  }
  arguments_.resize(position);
  jobs_.reserve(plan_->step_count);
  steps_.reserve(plan_->step_count);
}

Status Binding::complaint(int parameter, Status::Code code) const {
  Status status(code, plan_->name);
  const bool is_input = parameter < plan_->input_count;
  status << (*plan_->name != 0 ? ": " : "") << (is_input ? "argument " : "result ");
  if (const char* name = plan_->parameters[parameter].name; *name != 0) return status << name << " ";
  return status << parameter - (is_input ? 0 : plan_->input_count) << " ";
}

Status Binding::measure(const sinter_tensor* const* tensors, int count) {
  measured_ = direct_ = false;
  workspace_ = {};
  Status status;
  const auto passes = [&status](const Status& check) {
    if (!check.ok()) status = check;
    return check.ok();
  };
  for (int i = 0; i < count; ++i) {
    if (!passes(take(*tensors[i], i))) return status;
  }
  for (int i = count; i < parameter_count_; ++i) std::ranges::fill(operands_[i].tensor.strides, 0);
  if (!passes(evaluate())) return status;
  for (int i = 0; i < plan_->input_count; ++i) {
    if (!passes(check_shape(i))) return status;
  }
  if (!passes(check_requirements()) || (count < parameter_count_ && !passes(infer_outputs()))) return status;
  for (int i = 0; i < parameter_count_; ++i) {
    if ((i >= plan_->input_count && !passes(check_shape(i))) || !passes(check_layout(i))) return status;
  }
  undo_bytes_ = sinter::undo_bytes(*plan_, values_);
  most_bytes_threads_ = 0;
  measured_ = true;
  return status;
}

Status Binding::take(const sinter_tensor& given, int parameter) {
  const sinter_parameter& wanted = plan_->parameters[parameter];
  if (given.type != wanted.type || given.rank != wanted.rank) {
    return complaint(parameter) << "must be " << type_name(wanted.type) << " of rank " << wanted.rank
                                << ", but is " << type_name(given.type) << " of rank " << given.rank;
  }
  sinter_tensor& kept = operands_[parameter].tensor;
  kept.data = given.data;
  kept.type = given.type;
  kept.rank = given.rank;
  for (int axis = 0; axis < given.rank; ++axis) {
    if (given.shape[axis] < 0) return complaint(parameter) << "has the negative extent " << given.shape[axis];
    kept.shape[axis] = given.shape[axis];
    kept.strides[axis] = given.strides[axis];
  }
  return {};
}

Status Binding::evaluate() {
  std::int64_t* values = values_.data();
  bool overflow = false;
  for (sinter_slot slot = 0; slot < plan_->formula_count; ++slot) {
    const auto [a, b, kind] = plan_->formulas[slot];
    std::int64_t& result = values[slot];
    switch (kind) {
      case SINTER_FORMULA_CONSTANT:
        result = a;
        break;
      case SINTER_FORMULA_EXTENT:
        result = operands_[a].tensor.shape[b];
        break;
      case SINTER_FORMULA_STRIDE:
        result = operands_[a].tensor.strides[b];
        break;
      case SINTER_FORMULA_SCALAR: {
        const auto integer = integer_in(operands_[a].tensor);
        if (!integer) {
          return complaint(static_cast<int>(a)) << "decides a size, so it must have data that fits i64";
        }
        result = *integer;
        break;
      }
      case SINTER_FORMULA_ADD:
        overflow |= __builtin_add_overflow(values[a], values[b], &result);
        break;
      case SINTER_FORMULA_MULTIPLY:
        overflow |= __builtin_mul_overflow(values[a], values[b], &result);
        break;
      case SINTER_FORMULA_FLOOR_DIVIDE: {
        const std::int64_t divisor = std::max<std::int64_t>(values[b], 1);
        result = values[a] / divisor - (values[a] % divisor < 0 ? 1 : 0);
        break;
      }
      case SINTER_FORMULA_MIN:
        result = std::min(values[a], values[b]);
        break;
      default:
        result = std::max(values[a], values[b]);
    }
  }
  if (overflow) return {Status::Code::error, "a size overflows 64 bits"};
  return {};
}

bool Binding::has_scalars_of(const sinter_tensor* const* tensors) const {
  return std::ranges::all_of(scalars_, [&](sinter_slot slot) {
    return integer_in(*tensors[plan_->formulas[slot].a]) == values_[slot];
  });
}

sinter_tensor Binding::described(int parameter) const {
  const sinter_parameter& wanted = plan_->parameters[parameter];
  sinter_tensor tensor{nullptr, wanted.type, wanted.rank};
  for (int axis = 0; axis < wanted.rank; ++axis) {
    tensor.shape[axis] = values_[wanted.shape[axis]];
    tensor.strides[axis] = values_[wanted.strides[axis]];
  }
  return tensor;
}

Status Binding::infer_outputs() {
  for (int i = plan_->input_count; i < parameter_count_; ++i) {
    sinter_tensor& output = operands_[i].tensor;
    output = described(i);
    if (std::ranges::min(output.shape) < 0) return complaint(i) << "would have a negative extent";
    if (plan_->parameters[i].flags & SINTER_FITS_ROW_MAJOR) layout::make_row_major(output);
  }
  return reads_output_strides_ ? evaluate() : Status();
}

Status Binding::check_shape(int parameter) const {
  const sinter_tensor& given = tensor(parameter);
  for (int axis = 0; axis < given.rank; ++axis) {
    const sinter_slot extent = plan_->parameters[parameter].shape[axis];
    if (given.shape[axis] == values_[extent]) continue;
    const bool is_input = parameter < plan_->input_count;
    Status status = complaint(parameter, is_input ? Status::Code::error : Status::Code::wrong_output_shape);
    status << "has the shape " << List{given.shape, given.rank} << ", but must have "
           << List{described(parameter).shape, given.rank};
    if (is_input && given.shape[axis] == 1 && plan_->formulas[extent].kind != SINTER_FORMULA_CONSTANT) {
      status << "; a dynamic extent of 1 needs broadcast_to";
    }
    return status;
  }
  return {};
}

Status Binding::check_requirements() const {
  for (const sinter_requirement& requirement : std::span(plan_->requirements, plan_->requirement_count)) {
    const std::int64_t value = values_[requirement.value];
    if (value == 0 || (value > 0 && requirement.may_be_positive)) continue;
    Status status(Status::Code::error, "");
    std::string_view rest = requirement.message;
    for (const sinter_slot shown : std::span(requirement.shown, requirement.shown_count)) {
      const std::size_t gap = rest.find("{}");
      if (gap == std::string_view::npos) break;
      status << rest.substr(0, gap) << values_[shown];
      rest.remove_prefix(gap + 2);
    }
    return status << rest;
  }
  return {};
}

Status Binding::check_layout(int parameter) {
  BoundTensor& operand = operands_[parameter];
  const sinter_tensor& given = operand.tensor;
  const auto reach = layout::reach(given);
  if (!reach) {
    return complaint(parameter) << "has a size that overflows: its shape is "
                                << List{given.shape, given.rank};
  }
  operand.reach = *reach;
  if (operand.written && layout::overlaps_itself(given)) {
    return complaint(parameter) << "is written, but overlaps itself: it has the shape "
                                << List{given.shape, given.rank} << " and the strides "
                                << List{given.strides, given.rank};
  }
  operand.has_other_strides = false;
  for (int axis = 0; axis < given.rank && !reach->empty(); ++axis) {
    const std::int64_t stride = values_[plan_->parameters[parameter].strides[axis]];
    operand.has_other_strides |= given.shape[axis] > 1 && given.strides[axis] != stride;
  }
  if (operand.has_other_strides && !(plan_->parameters[parameter].flags & SINTER_FITS_ROW_MAJOR)) {
    return complaint(parameter) << "has the strides " << List{given.strides, given.rank}
                                << ", but was compiled for "
                                << List{described(parameter).strides, given.rank};
  }
  return {};
}

std::int64_t Binding::most_bytes_needed(int threads) {
  if (most_bytes_threads_ != threads) most_bytes_ = most_bytes_up_to(*plan_, values_, threads);
  most_bytes_threads_ = threads;
  return most_bytes_;
}

void Binding::place(const Workspace& workspace, Crew& crew) {
  direct_ = false;
  jobs_.clear();
  steps_.clear();
  std::byte* scratch = workspace.memory + padded(values_[plan_->arena_bytes]);
  std::int64_t* argument = arguments_.data();
  for (const sinter_step& step : std::span(plan_->steps, plan_->step_count)) {
    if (values_[step.tasks] > 0) {
      steps_.push_back(&step);
      jobs_.push_back({step.kernel, argument, values_[step.tasks], values_[step.cycles], find_routine(step),
                       scratch, scratch_stride(values_[step.scratch_bytes]), &grains_[&step - plan_->steps]});
      crew.assign(jobs_.back(), workspace.threads);
    }
    for (const auto [kind, index] : std::span(step.arguments, step.argument_count)) {
      if (kind == SINTER_ARGUMENT_CONSTANT) {
        *argument = reinterpret_cast<std::int64_t>(loaded_->constants[index].get());
      } else if (kind == SINTER_ARGUMENT_ARENA) {
        *argument = reinterpret_cast<std::int64_t>(workspace.memory) + values_[index];
      } else if (kind == SINTER_ARGUMENT_SIZE) {
        *argument = values_[index];
      }
      ++argument;
    }
  }
  undo_offset_ = bytes_needed(workspace.threads);
  workspace_ = workspace;
}

sinter_tensor Binding::observed(int i) const {
  sinter_tensor tensor = described(parameter_count_ + i);
  tensor.data = workspace_.memory + values_[plan_->parameters[parameter_count_ + i].offset];
  return tensor;
}

bool Binding::is_addressable(const BoundTensor& operand) const {
  const auto address = reinterpret_cast<std::uintptr_t>(operand.tensor.data);
  return (address != 0 && (address & operand.alignment_mask) == 0) || operand.reach.empty();
}

bool Binding::overlaps_another(const BoundTensor& operand) const {
  const auto address = [](const BoundTensor& of) { return reinterpret_cast<std::intptr_t>(of.tensor.data); };
  const std::intptr_t begin = address(operand) + operand.reach.begin;
  const std::intptr_t end = address(operand) + operand.reach.end;
  for (const BoundTensor& other : operands_) {
    if (address(other) + other.reach.begin < end && begin < address(other) + other.reach.end &&
        &other != &operand && layout::overlap(operand.tensor, other.tensor)) {
      return true;
    }
  }
  return false;
}

bool Binding::needs_copy(int parameter) const {
  const BoundTensor& operand = operands_[parameter];
  return operand.has_other_strides || (operand.written && overlaps_another(operand));
}

bool Binding::point_anew(const sinter_tensor* const* tensors) {
  direct_ = false;
  for (int i = 0; i < parameter_count_; ++i) operands_[i].tensor.data = tensors[i]->data;
  for (int i = 0; i < parameter_count_; ++i) {
    if (!is_addressable(operands_[i]) || needs_copy(i)) return false;
  }
  for (const auto [argument, parameter] : patches_) {
    arguments_[argument] = reinterpret_cast<std::int64_t>(tensors[parameter]->data);
  }
  return direct_ = true;
}

Status Binding::check_addresses() const {
  for (int i = 0; i < parameter_count_; ++i) {
    if (is_addressable(operands_[i])) continue;
    return complaint(i) << (tensor(i).data == nullptr ? "has no data" : "is not aligned to its element size");
  }
  return {};
}

std::span<const sinter_overwrite> Binding::overwrites() const {
  return {plan_->overwrites, static_cast<std::size_t>(plan_->overwrite_count)};
}

sinter_tensor Binding::slice(const sinter_overwrite& overwrite, const sinter_tensor& whole) const {
  sinter_tensor part = whole;
  for (int axis = 0; axis < whole.rank; ++axis) {
    part.shape[axis] = std::max<std::int64_t>(values_[overwrite.shape[axis]], 0);
  }
  if (layout::element_count(part) == 0) return part;
  auto address = reinterpret_cast<std::intptr_t>(whole.data);
  for (int axis = 0; axis < whole.rank; ++axis) {
    address += values_[overwrite.starts[axis]] * whole.strides[axis] * layout::element_bytes(whole);
    if (part.shape[axis] > 1) part.strides[axis] *= overwrite.steps[axis];
  }
  part.data = reinterpret_cast<void*>(address);
  return part;
}

}  // namespace sinter
