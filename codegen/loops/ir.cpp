#include "sinter/codegen/loops/ir.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <span>

namespace sinter::codegen {
namespace {

// clang-format off
constexpr std::array kCodeNames = {
    "literal", "table", "argument", "begin", "end", "scratch", "memo", "sink", "shuffle", "extract", "insert",
    "reinterpret", "convert", "select", "add", "subtract", "multiply", "divide", "multiply_high", "fma",
    "negate", "abs", "sqrt", "floor", "ceil", "trunc", "round", "minimum", "maximum", "equal", "not_equal",
    "less", "less_equal", "and", "or", "xor", "shift_left", "shift_right", "popcount", "leading_zeros", "any", "dot",
    "scale", "exponent", "mantissa", "rsqrt_estimate", "lookup",
    "load", "store", "stream", "prefetch", "forget_loads", "variable", "get", "set",
    "loop", "branch", "otherwise", "close", "poll", "fail"};
// clang-format on
static_assert(kCodeNames.size() == static_cast<std::size_t>(Code::fail) + 1);

std::string element_text(Type type, std::int64_t bits) {
  if (type == Type::f64) return fmt::format("{:#}", std::bit_cast<double>(bits));
  if (type == Type::f32) return fmt::format("{:#}", std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  if (is_half(type)) return fmt::format("{:#06x}", bits);
  if (type == Type::u64) return fmt::to_string(static_cast<std::uint64_t>(bits));
  const int unused = is_signed(type) ? 64 - 8 * size_of(type) : 0;
  return fmt::to_string(bits << unused >> unused);
}

bool is_uniform_literal(const Instruction& instruction) {
  return instruction.code == Code::literal && instruction.data.size() == 1;
}

std::string arguments_text(const Kernel& kernel, const Instruction& instruction) {
  std::vector<std::string> words;
  for (const int operand : instruction.operands) {
    if (operand == Instruction::kNone) continue;
    const Instruction& source = kernel.instructions[operand];
    words.push_back(is_uniform_literal(source) ? element_text(source.type, source.data[0])
                                               : fmt::format("%{}", operand));
  }
  const Code code = instruction.code;
  std::span data(instruction.data);
  if (code >= Code::load && code <= Code::prefetch) {
    words[0] = data[0] == 0 ? fmt::format("[{}]", words[0]) : fmt::format("[{} {:+}]", words[0], data[0]);
    data = data.subspan(1);
  }
  if (code == Code::branch) return words[0] + (data[0] != 0 ? " rarely" : "");
  std::vector<std::string> entries;
  for (const std::int64_t entry : data) {
    entries.push_back(element_text(code == Code::literal ? instruction.type : Type::i64, entry));
  }
  if (!entries.empty()) words.push_back(fmt::format("({})", fmt::join(entries, " ")));
  return fmt::to_string(fmt::join(words, ", "));
}

}  // namespace

std::size_t InstructionHash::operator()(const Instruction& instruction) const {
  std::size_t hash = static_cast<int>(instruction.code) << 8 | static_cast<int>(instruction.type);
  const auto mix = [&](std::int64_t word) { hash = (std::rotl(hash, 23) ^ word) * 0x9e3779b97f4a7c15; };
  mix(instruction.lanes);
  for (const int operand : instruction.operands) mix(operand);
  for (const std::int64_t word : instruction.data) mix(word);
  return hash;
}

Kernel rearrange(std::vector<Instruction> instructions, const std::vector<int>& order) {
  Kernel kernel;
  std::vector<int> position(instructions.size());
  for (const int id : order) {
    position[id] = static_cast<int>(kernel.instructions.size());
    for (int& operand : kernel.instructions.emplace_back(std::move(instructions[id])).operands) {
      if (operand != Instruction::kNone) operand = position[operand];
    }
  }
  return kernel;
}

std::string to_string(const Kernel& kernel) {
  std::string text;
  int depth = 0;
  for (std::size_t id = 0; id < kernel.instructions.size(); ++id) {
    const Instruction& instruction = kernel.instructions[id];
    const Code code = instruction.code;
    if (is_uniform_literal(instruction)) continue;
    if (code == Code::otherwise || code == Code::close) --depth;
    text.append(2 * static_cast<std::size_t>(depth), ' ');
    if (code <= Code::load || code == Code::variable || code == Code::get || code == Code::loop) {
      const std::string lanes = instruction.lanes > 1 ? fmt::format("x{}", instruction.lanes) : "";
      text += fmt::format("%{}: {}{} = ", id, name_of(instruction.type), lanes);
    }
    text += kCodeNames[static_cast<int>(code)];
    if (const std::string arguments = arguments_text(kernel, instruction); !arguments.empty()) {
      text += " " + arguments;
    }
    text += '\n';
    if (code == Code::loop || code == Code::branch || code == Code::otherwise) ++depth;
  }
  return text;
}

std::string canonical_bytes(const Kernel& kernel) {
  std::string bytes;
  for (const auto& [code, type, lanes, operands, data] : kernel.instructions) {
    const std::array<int, 5> head = {static_cast<int>(code) | static_cast<int>(type) << 8 | lanes << 16,
                                     operands[0], operands[1], operands[2], static_cast<int>(data.size())};
    bytes.append(reinterpret_cast<const char*>(head.data()), sizeof head);
    bytes.append(reinterpret_cast<const char*>(data.data()), data.size() * sizeof data[0]);
  }
  return bytes;
}

}  // namespace sinter::codegen
