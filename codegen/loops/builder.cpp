#include "sinter/codegen/loops/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "sinter/codegen/graph/element.h"
#include "sinter/codegen/loops/fold.h"
#include "sinter/codegen/loops/hoist.h"
#include "sinter/codegen/loops/prune.h"

namespace sinter::codegen {
namespace {

constexpr int kNone = Instruction::kNone;

void require_scalar(Vec value, Type type, const char* role) {
  if (!value || value.lanes() != 1 || value.type() != type) {
    throw std::logic_error(fmt::format("{} must be a scalar {}", role, name_of(type)));
  }
}

}  // namespace

Type Vec::type() const { return builder->definition(*this).type; }
int Vec::lanes() const { return builder->definition(*this).lanes; }

Vec Operand::like(Vec other) const {
  if (value) return value;
  if (integer && !is_float(other.type())) return other.builder->integer(*integer, other.type());
  return other.builder->real(real, other.type());
}

Vec compute(Op op, std::initializer_list<Operand> operands) {
  Vec model;  // The last, so that it is not the condition of a `where`.
  for (const Operand& operand : operands) {
    if (operand.value) model = operand.value;
  }
  std::array<Vec, 3> values;
  std::ranges::transform(operands, values.begin(),
                         [&](const Operand& operand) { return operand.like(model); });
  return model.builder->apply(op, std::span(values).first(operands.size()));
}

Builder::Builder(const Target& target) : target_(target) {}

const Target& Builder::target() const { return target_; }

Kernel Builder::finish() && { return prune(hoist(std::move(kernel_))); }

Vec Builder::append(Instruction instruction) {
  const bool can_move = instruction.code <= Code::load;
  Origin origin = {instruction.code == Code::literal ? 0 : region_, can_move ? 0 : loop_depth_};
  for (const int operand : instruction.operands) {
    if (operand == kNone) continue;
    origin.depth = std::max(origin.depth, origins_[operand].depth);
    if (!is_open_[origins_[operand].region]) {
      throw std::logic_error(
          fmt::format("%{} is used after its loop or branch:\n{}", operand, to_string(kernel_)));
    }
  }
  kernel_.instructions.push_back(std::move(instruction));
  origins_.push_back(origin);
  return {this, static_cast<int>(origins_.size()) - 1};
}

Vec Builder::share(Instruction instruction, int not_before) {
  int& id = shared_.try_emplace(instruction, kNone).first->second;
  if (id < not_before || !is_open_[origins_[id].region]) id = append(std::move(instruction)).id;
  return {this, id};
}

Vec Builder::make(Code code, Type type, int lanes, std::initializer_list<Vec> operands,
                  std::vector<std::int64_t> data) {
  Instruction instruction{.code = code, .type = type, .lanes = lanes, .data = std::move(data)};
  std::ranges::transform(operands, instruction.operands.begin(), &Vec::id);
  if (const Vec simpler = fold(*this, instruction)) return simpler;
  return share(std::move(instruction));
}

Vec Builder::argument(int position) { return make(Code::argument, Type::i64, 1, {}, {position}); }
Vec Builder::begin() { return make(Code::begin, Type::i64, 1, {}); }
Vec Builder::end() { return make(Code::end, Type::i64, 1, {}); }
Vec Builder::scratch() { return make(Code::scratch, Type::i64, 1, {}); }
Vec Builder::memo() { return make(Code::memo, Type::i64, 1, {}); }

Vec Builder::literal_lanes(Type type, std::vector<std::int64_t> lanes) {
  const int count = static_cast<int>(lanes.size());
  for (std::int64_t& lane : lanes) lane = stored_bits(type, lane);
  if (std::ranges::count(lanes, lanes[0]) == count) lanes.resize(1);
  return share({.code = Code::literal, .type = type, .lanes = count, .data = std::move(lanes)});
}

Vec Builder::literal(Type type, std::uint64_t bits, int lanes) {
  const std::int64_t stored = stored_bits(type, static_cast<std::int64_t>(bits));
  return share({.code = Code::literal, .type = type, .lanes = lanes, .data = {stored}});
}

Vec Builder::integer(std::int64_t value, Type type, int lanes) {
  return is_float(type) ? real(static_cast<double>(value), type, lanes) : literal(type, value, lanes);
}

Vec Builder::real(double value, Type type, int lanes) { return literal(type, from_real(type, value), lanes); }

std::optional<std::int64_t> Builder::known(Vec value) const {
  const Instruction& instruction = definition(value);
  if (instruction.code != Code::literal || instruction.data.size() != 1) return std::nullopt;
  return lane_value(instruction, 0);
}

Vec Builder::ramp(Type type, int lanes) {
  std::vector<std::int64_t> values(lanes);
  std::iota(values.begin(), values.end(), 0);
  return cast(literal_lanes(Type::i32, std::move(values)), type);
}

Vec Builder::splat(Vec value, int lanes) {
  if (value.lanes() == lanes) return value;
  if (value.lanes() != 1) throw std::logic_error(fmt::format("{} lanes meet {}", value.lanes(), lanes));
  return make(Code::shuffle, value.type(), lanes, {value}, std::vector<std::int64_t>(lanes));
}

Vec Builder::shuffle(Vec a, Vec b, std::span<const int> picks) {
  const int available = a.lanes() + (b ? b.lanes() : 0);
  if ((b && b.type() != a.type()) || std::ranges::max(picks) >= available) {
    throw std::logic_error("a shuffle mixes types, or picks a lane that is not there");
  }
  return make(Code::shuffle, a.type(), static_cast<int>(picks.size()), {a, b}, {picks.begin(), picks.end()});
}

Vec Builder::slice(Vec value, int first, int count) {
  std::vector<int> picks(count);
  std::iota(picks.begin(), picks.end(), first);
  return shuffle(value, {}, picks);
}

Vec Builder::reinterpret(Vec value, Type type) {
  if (value.type() == type) return value;
  if (value.type() == Type::boolean) return reinterpret(cast(value, Type::u8), type);
  if (type == Type::boolean) return cast(reinterpret(value, Type::u8), type);
  const int bytes = value.lanes() * size_of(value.type());
  if (bytes % size_of(type) != 0) throw std::logic_error("reinterpret leaves part of a lane");
  return make(Code::reinterpret, type, bytes / size_of(type), {value});
}

Vec Builder::dot(Vec sum, Vec a, Vec b) {
  if (!(sum.type() == Type::f32 ? target_.has_bf16_dot : target_.has_int8_dot)) {
    throw std::logic_error("the target has no such dot instruction");
  }
  if (a.type() == Type::i8) std::swap(a, b);
  return make(Code::dot, sum.type(), sum.lanes(), {sum, a, b});
}

Vec Builder::any(Vec mask) { return mask.lanes() == 1 ? mask : make(Code::any, Type::boolean, 1, {mask}); }

void Builder::forget_loads() { first_shareable_load_ = append({.code = Code::forget_loads}).id; }

Variable Builder::variable(Vec initial) {
  const int id = append({Code::variable, initial.type(), initial.lanes(), {initial.id, kNone, kNone}}).id;
  variable_values_[id] = initial;
  return {id};
}

Vec Builder::get(Variable variable) {
  const Vec declared{this, variable.id};
  Vec& value = variable_values_[variable.id];
  if (!value) value = append({Code::get, declared.type(), declared.lanes(), {variable.id, kNone, kNone}});
  return value;
}

void Builder::set(Variable variable, Vec value) {
  const Vec declared{this, variable.id};
  if (value.type() != declared.type()) throw std::logic_error("a variable cannot change its type");
  value = splat(value, declared.lanes());
  append({.code = Code::set, .operands = {variable.id, value.id, kNone}});
  variable_values_[variable.id] = value;
}

/// Writes a region, and leaves it to the caller to close it.
void Builder::enclose(Instruction opener, const std::function<void(Vec)>& body) {
  const int outer = std::exchange(region_, static_cast<int>(is_open_.size()));
  is_open_.push_back(true);
  variable_values_.clear();
  body(append(std::move(opener)));
  variable_values_.clear();
  is_open_[region_] = false;
  region_ = outer;
}

void Builder::loop(Vec count, const std::function<void(Vec)>& body) {
  require_scalar(count, Type::i64, "a loop's count");
  if (known(count) == 1) return body(integer(0));
  branch(0 < count, [&] {
    // The body may yet forget loads, and that reaches round to its start. `hoist` shares what it can.
    first_shareable_load_ = static_cast<int>(origins_.size());
    ++loop_depth_;
    enclose({.code = Code::loop, .operands = {count.id, kNone, kNone}}, body);
    --loop_depth_;
    append({.code = Code::close});
  });
}

void Builder::branch(Vec condition, const std::function<void()>& then,
                     const std::function<void()>& otherwise) {
  require_scalar(condition, Type::boolean, "a condition");
  if (const auto taken = known(condition)) {
    if (const auto& body = *taken != 0 ? then : otherwise) body();
    return;
  }
  enclose({.code = Code::branch, .operands = {condition.id, kNone, kNone}, .data = {0}},
          [&](Vec) { then(); });
  if (otherwise) enclose({.code = Code::otherwise}, [&](Vec) { otherwise(); });
  append({.code = Code::close});
}

void Builder::rarely(Vec condition, const std::function<void()>& then) {
  const std::size_t opener = origins_.size();
  branch(condition, then);
  if (!known(condition)) kernel_.instructions[opener].data = {1};
}

void Builder::poll(Vec cycles) {
  require_scalar(cycles, Type::i64, "fuel");
  append({.code = Code::poll, .operands = {cycles.id, kNone, kNone}});
}

void Builder::fail(sinter_kernel_status status, Vec first, Vec second) {
  require_scalar(first, Type::i64, "a fault");
  require_scalar(second, Type::i64, "a fault");
  append({.code = Code::fail, .operands = {first.id, second.id, kNone}, .data = {status}});
}

}  // namespace sinter::codegen
