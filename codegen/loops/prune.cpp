#include "sinter/codegen/loops/prune.h"

namespace sinter::codegen {
namespace {

constexpr int kNone = Instruction::kNone;

std::vector<bool> find_needed(const std::vector<Instruction>& instructions) {
  // What an instruction needs besides its operands: its region, the ends of a region, a variable's updates.
  std::vector<std::vector<int>> companions(instructions.size());
  std::vector<int> open;
  std::vector<int> pending;
  for (int id = 0; id < std::ssize(instructions); ++id) {
    const Code code = instructions[id].code;
    if (!open.empty()) companions[id].push_back(open.back());
    if (code == Code::otherwise || code == Code::close) companions[open.back()].push_back(id);
    if (code == Code::close) open.pop_back();
    if (code == Code::loop || code == Code::branch) open.push_back(id);
    if (code == Code::set) companions[instructions[id].operands[0]].push_back(id);
    if ((code >= Code::store && code <= Code::prefetch) || code >= Code::poll) pending.push_back(id);
  }
  std::vector<bool> needed(instructions.size());
  while (!pending.empty()) {
    const int id = pending.back();
    pending.pop_back();
    if (id == kNone || needed[id]) continue;
    needed[id] = true;
    pending.insert(pending.end(), companions[id].begin(), companions[id].end());
    pending.insert(pending.end(), instructions[id].operands.begin(), instructions[id].operands.end());
  }
  return needed;
}

}  // namespace

Kernel prune(Kernel kernel) {
  const std::vector<bool> needed = find_needed(kernel.instructions);
  std::vector<int> kept;
  for (int id = 0; id < std::ssize(needed); ++id) {
    if (needed[id]) kept.push_back(id);
  }
  return rearrange(std::move(kernel.instructions), kept);
}

}  // namespace sinter::codegen
