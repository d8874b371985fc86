#include "sinter/codegen/loops/hoist.h"

#include <algorithm>
#include <unordered_map>

namespace sinter::codegen {
namespace {

constexpr int kNone = Instruction::kNone;

/// Marks the branches that lead straight to a `fail`, and returns which loops and branches forget loads.
std::vector<bool> survey(std::vector<Instruction>& instructions) {
  std::vector<bool> forgets(instructions.size());
  std::vector<int> open;
  for (int id = 0; id < std::ssize(instructions); ++id) {
    const Code code = instructions[id].code;
    if (code == Code::otherwise || code == Code::close) open.pop_back();
    if (code == Code::loop || code == Code::branch || code == Code::otherwise) open.push_back(id);
    if (code == Code::fail && !open.empty() && instructions[open.back()].code == Code::branch) {
      instructions[open.back()].data = {1};
    }
    if (code == Code::forget_loads) {
      for (const int opener : open) forgets[opener] = true;
    }
  }
  return forgets;
}

class Hoister {
 public:
  explicit Hoister(Kernel kernel)
      : instructions_(std::move(kernel.instructions)),
        forgets_(survey(instructions_)),
        replacement_(instructions_.size()),
        homes_(instructions_.size()) {}

  Kernel run() && {
    for (int id = 0; id < std::ssize(instructions_); ++id) visit(id);
    return rearrange(std::move(instructions_), open_[0].body);
  }

 private:
  /// The kernel itself, or a loop or arm of a branch, which joins its parent's body when it closes.
  struct Region {
    int opener = kNone;
    std::vector<int> body;
  };
  struct Home {
    int level;
    int opener;
  };

  void visit(int id) {
    Instruction& instruction = instructions_[id];
    const Code code = instruction.code;
    for (int& operand : instruction.operands) {
      if (operand != kNone) operand = replacement_[operand];
    }
    replacement_[id] = id;
    if (code <= Code::load) return share_or_move(id);
    // The first arm of a branch stays apart until the second closes, so that nothing is put between them.
    std::vector<int> first_arm;
    if (code == Code::otherwise || code == Code::close) {
      first_arm = std::move(open_.back().body);
      open_.pop_back();
    }
    if (code == Code::close) {
      open_.back().body.insert(open_.back().body.end(), first_arm.begin(), first_arm.end());
    } else if (code == Code::loop || code == Code::branch || code == Code::otherwise) {
      open_.push_back({id, std::move(first_arm)});
    }
    if (code == Code::forget_loads || (code == Code::loop && forgets_[id])) first_shareable_load_ = id;
    if (code == Code::fail) last_fail_ = id;
    put(id, innermost());
  }

  [[nodiscard]] int innermost() const { return static_cast<int>(open_.size()) - 1; }

  void put(int id, int level) {
    open_[level].body.push_back(id);
    homes_[id] = {level, open_[level].opener};
  }

  void share_or_move(int id) {
    const Instruction& instruction = instructions_[id];
    int& earlier = shared_.try_emplace(instruction, kNone).first->second;
    if (earlier >= (instruction.code == Code::load ? first_shareable_load_ : 0)) {
      const Home home = homes_[earlier];
      if (home.level <= innermost() && open_[home.level].opener == home.opener) {
        replacement_[id] = earlier;
        return;
      }
    }
    earlier = id;
    put(id, best_level(instruction));
  }

  [[nodiscard]] int best_level(const Instruction& instruction) const {
    if (instruction.code == Code::literal) return 0;
    int outermost = 0;
    for (const int operand : instruction.operands) {
      if (operand != kNone) outermost = std::max(outermost, homes_[operand].level);
    }
    int best = innermost();
    for (int level = innermost(); level > outermost; --level) {
      const int opener = open_[level].opener;
      const Code code = instructions_[opener].code;
      if (code == Code::branch && instructions_[opener].data[0] != 0) break;
      if (instruction.code == Code::load && (code != Code::loop || forgets_[opener] || last_fail_ > opener)) {
        break;
      }
      if (code == Code::loop) best = level - 1;
    }
    return best;
  }

  std::vector<Instruction> instructions_;
  std::vector<bool> forgets_;
  std::vector<int> replacement_;
  std::vector<Home> homes_;
  std::vector<Region> open_{1};
  std::unordered_map<Instruction, int, InstructionHash> shared_;
  int first_shareable_load_ = 0;
  int last_fail_ = kNone;
};

}  // namespace

Kernel hoist(Kernel kernel) { return Hoister(std::move(kernel)).run(); }

}  // namespace sinter::codegen
