#include "sinter/codegen/llvm/emit.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <bit>
#include <cstddef>

#include "sinter/codegen/llvm/expression.h"
#include "sinter/runtime/abi.h"

namespace sinter::codegen {
namespace {

using llvm::BasicBlock;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr int kNone = Instruction::kNone;

/// The function around the expressions: arguments, memory, variables and control flow.
class KernelEmitter {
 public:
  KernelEmitter(const Kernel& kernel, const Target& target, llvm::Function& function)
      : code_(kernel.instructions),
        target_(target),
        function_(function),
        ir_(BasicBlock::Create(function.getContext(), "", &function)),
        values_(code_.size()),
        exit_(BasicBlock::Create(function.getContext())),
        status_(llvm::PHINode::Create(ir_.getInt32Ty(), 2, "", exit_)) {}

  void run() {
    for (int id = 0; id < std::ssize(code_); ++id) values_[id] = emit(id);
    leave(SINTER_KERNEL_OK);
    enter(exit_);
    if (target_.is_x86() && std::ranges::count(code_, Code::stream, &Instruction::code) > 0) {
      ir_.CreateIntrinsic(intrinsic::x86_sse_sfence, llvm::ArrayRef<llvm::Type*>(), {});
    }
    ir_.CreateRet(status_);
  }

 private:
  /// A loop or branch that has not closed yet.
  struct Region {
    int opener;
    BasicBlock* before;
    BasicBlock* other;         ///< A loop's first block, or where a branch goes if its condition is false.
    std::vector<int> changed;  ///< The variables from outside that it sets.
    std::vector<Value*> at_start;
    bool has_inner_loop = false;
    BasicBlock* first_arm_end = nullptr;
    std::vector<Value*> after_first_arm;
    std::vector<std::pair<llvm::PHINode*, Value*>> counters;  ///< With their steps; the index is first.
  };

  Value* emit(int id) {
    const Instruction& instruction = code_[id];
    const auto operand = [&](int i) {
      return instruction.operands[i] == kNone ? nullptr : values_[instruction.operands[i]];
    };
    Value* a = operand(0);
    // clang-format off
    switch (instruction.code) {
      case Code::argument: return ir_.CreateLoad(ir_.getInt64Ty(), offset(function_.getArg(0), 8 * instruction.data[0]));
      case Code::begin: return function_.getArg(1);
      case Code::end: return function_.getArg(2);
      case Code::scratch: return ir_.CreateLoad(ir_.getInt64Ty(), worker(offsetof(sinter_worker, scratch)));
      case Code::memo: return as_integer(worker(offsetof(sinter_worker, memo)));
      case Code::table: return as_integer(table(instruction.data));
      case Code::sink: return as_integer(sink(instruction.data[0]));
      case Code::load: case Code::store: case Code::stream: return access(instruction, a, operand(1), operand(2));
      case Code::prefetch: return prefetch(instruction, a);
      case Code::variable: case Code::get: return a;
      case Code::set: return values_[instruction.operands[0]] = operand(1);
      case Code::loop: return open_loop(id);
      case Code::branch: open_branch(id, a); return nullptr;
      case Code::otherwise: switch_arms(open_.back()); return nullptr;
      case Code::close: close(); return nullptr;
      case Code::poll: poll(a); return nullptr;
      case Code::fail: fail(instruction.data[0], a, operand(1)); return nullptr;
      case Code::multiply: if (Value* counter = as_counter(instruction)) return counter; break;
      default: break;
    }
    // clang-format on
    const Type from = a != nullptr ? code_[instruction.operands[0]].type : instruction.type;
    return emit_expression(ir_, target_, instruction, from, {a, operand(1), operand(2)});
  }

  Value* offset(Value* pointer, std::int64_t bytes) {
    return bytes == 0 ? pointer : ir_.CreateGEP(ir_.getInt8Ty(), pointer, ir_.getInt64(bytes));
  }
  Value* worker(std::size_t field) { return offset(function_.getArg(3), static_cast<std::int64_t>(field)); }
  Value* as_integer(Value* pointer) { return ir_.CreatePtrToInt(pointer, ir_.getInt64Ty()); }
  Value* as_pointer(Value* address, const Instruction& access) {
    return offset(ir_.CreateIntToPtr(address, address->getType()->getWithNewType(ir_.getPtrTy())),
                  access.data[0]);
  }

  Value* table(const std::vector<std::int64_t>& words) {
    llvm::Constant* contents = llvm::ConstantDataArray::get(ir_.getContext(), words);
    return new llvm::GlobalVariable(*function_.getParent(), contents->getType(), /*isConstant=*/true,
                                    llvm::GlobalValue::PrivateLinkage, contents);
  }

  Value* sink(std::int64_t bytes) {
    BasicBlock& entry = function_.getEntryBlock();
    return llvm::IRBuilder<>(&entry, entry.begin())
        .CreateAlloca(llvm::ArrayType::get(ir_.getInt8Ty(), bytes));
  }

  Value* access(const Instruction& instruction, Value* address, Value* mask, Value* stored) {
    llvm::Type* type = llvm_type(ir_, instruction.type, instruction.lanes);
    Value* pointer = as_pointer(address, instruction);
    const bool is_scattered = address->getType()->isVectorTy();
    const llvm::Align align(1);
    if (instruction.code == Code::load) {
      Value* zero = llvm::Constant::getNullValue(type);
      if (is_scattered) return ir_.CreateMaskedGather(type, pointer, align, mask, zero);
      if (mask != nullptr) return ir_.CreateMaskedLoad(type, pointer, align, mask, zero);
      return ir_.CreateAlignedLoad(type, pointer, align);
    }
    if (is_scattered) return ir_.CreateMaskedScatter(stored, pointer, align, mask);
    if (mask != nullptr) return ir_.CreateMaskedStore(stored, pointer, align, mask);
    llvm::StoreInst* store = ir_.CreateAlignedStore(stored, pointer, align);
    if (instruction.code == Code::stream) {
      const int bytes = instruction.lanes * size_of(instruction.type);
      store->setAlignment(llvm::Align(std::min(bytes & -bytes, target_.vector_bytes)));
      store->setMetadata(llvm::LLVMContext::MD_nontemporal,
                         llvm::MDNode::get(ir_.getContext(), llvm::ConstantAsMetadata::get(ir_.getInt32(1))));
    }
    return store;
  }

  Value* prefetch(const Instruction& instruction, Value* address) {
    Value* locality = ir_.getInt32(instruction.data[1] == 1 ? 3 : 2);
    return ir_.CreateIntrinsic(
        intrinsic::prefetch, {ir_.getPtrTy()},
        {as_pointer(address, instruction), /*read*/ ir_.getInt32(0), locality, /*data*/ ir_.getInt32(1)});
  }

  BasicBlock* new_block() { return BasicBlock::Create(ir_.getContext()); }

  void enter(BasicBlock* block) {
    block->insertInto(&function_);
    ir_.SetInsertPoint(block);
  }

  void leave(std::int64_t status) {
    status_->addIncoming(ir_.getInt32(status), ir_.GetInsertBlock());
    ir_.CreateBr(exit_);
  }

  /// Continues in a new block that runs only if the condition holds.
  void enter_if(Value* condition, BasicBlock* otherwise, std::uint32_t taken, std::uint32_t skipped) {
    BasicBlock* then = new_block();
    ir_.CreateCondBr(condition, then, otherwise,
                     llvm::MDBuilder(ir_.getContext()).createBranchWeights(taken, skipped));
    enter(then);
  }

  std::vector<Value*> current_values(const std::vector<int>& variables) {
    std::vector<Value*> values;
    for (const int variable : variables) values.push_back(values_[variable]);
    return values;
  }

  Region& open(int opener) {
    Region region{opener, ir_.GetInsertBlock(), new_block()};
    for (int id = opener + 1, depth = 1; depth > 0; ++id) {
      const Instruction& instruction = code_[id];
      depth += instruction.code == Code::loop || instruction.code == Code::branch ? 1 : 0;
      depth -= instruction.code == Code::close ? 1 : 0;
      region.has_inner_loop |= instruction.code == Code::loop;
      if (instruction.code == Code::set && instruction.operands[0] < opener) {
        region.changed.push_back(instruction.operands[0]);
      }
    }
    std::ranges::sort(region.changed);
    region.changed.erase(std::ranges::unique(region.changed).begin(), region.changed.end());
    region.at_start = current_values(region.changed);
    return open_.emplace_back(std::move(region));
  }

  static llvm::PHINode* loop_phi(const Region& loop, Value* initial) {
    llvm::PHINode* phi =
        llvm::IRBuilder<>(loop.other, loop.other->getFirstNonPHIIt()).CreatePHI(initial->getType(), 2);
    phi->addIncoming(initial, loop.before);
    return phi;
  }

  Value* add_counter(Region& loop, Value* step) {
    return loop.counters.emplace_back(loop_phi(loop, ir_.getInt64(0)), step).first;
  }

  Value* open_loop(int id) {
    Region& loop = open(id);
    ir_.CreateBr(loop.other);
    enter(loop.other);
    for (std::size_t i = 0; i < loop.changed.size(); ++i) {
      values_[loop.changed[i]] = loop.at_start[i] = loop_phi(loop, loop.at_start[i]);
    }
    return add_counter(loop, ir_.getInt64(1));
  }

  /// Strength reduction: in an innermost loop, the index times an invariant is a counter of its own, unless
  /// an addressing mode can scale the index.
  Value* as_counter(const Instruction& product) {
    if (open_.empty() || open_.back().has_inner_loop) return nullptr;
    Region& loop = open_.back();
    const auto [step, index] = std::minmax(product.operands[0], product.operands[1]);
    if (index != loop.opener || step == index) return nullptr;
    const auto* number = llvm::dyn_cast<llvm::ConstantInt>(values_[step]);
    if (number != nullptr && number->getZExtValue() <= 8 && std::has_single_bit(number->getZExtValue())) {
      return nullptr;
    }
    return add_counter(loop, values_[step]);
  }

  void close_loop(const Region& loop) {
    BasicBlock* last = ir_.GetInsertBlock();
    for (std::size_t i = 0; i < loop.changed.size(); ++i) {
      llvm::cast<llvm::PHINode>(loop.at_start[i])->addIncoming(values_[loop.changed[i]], last);
    }
    // The last counter with a small literal step ends the loop, so that an unused index costs nothing.
    Value* tested = nullptr;
    Value* tested_step = nullptr;
    for (const auto& [counter, step] : loop.counters) {
      Value* next = ir_.CreateAdd(counter, step);
      counter->addIncoming(next, last);
      const auto* number = llvm::dyn_cast<llvm::ConstantInt>(step);
      if (number != nullptr && !number->isZero() && number->getZExtValue() <= kMaxTestedStep) {
        tested = next;
        tested_step = step;
      }
    }
    Value* limit = llvm::IRBuilder<>(loop.before->getTerminator())
                       .CreateMul(values_[code_[loop.opener].operands[0]], tested_step);
    enter_if(ir_.CreateICmpEQ(tested, limit), loop.other, 1, kTypicalIterations);
    if (llvm::PHINode* index = loop.counters[0].first; index->hasOneUse()) {
      auto* next = llvm::cast<llvm::Instruction>(index->user_back());
      if (next == tested) return;
      next->dropAllReferences();
      index->eraseFromParent();
      next->eraseFromParent();
    }
  }

  void open_branch(int id, Value* condition) {
    const bool guards_loop = guards_a_loop(id);
    enter_if(condition, open(id).other, guards_loop ? kTypicalIterations : 1,
             code_[id].data[0] != 0 ? kRarity : 1);
  }

  [[nodiscard]] bool guards_a_loop(int branch) const {
    int id = branch + 1;
    while (code_[id].code <= Code::load) ++id;
    return code_[id].code == Code::loop && code_[branch].data[0] == 0;
  }

  void switch_arms(Region& branch) {
    branch.first_arm_end = ir_.GetInsertBlock();
    branch.after_first_arm = current_values(branch.changed);
    for (std::size_t i = 0; i < branch.changed.size(); ++i) values_[branch.changed[i]] = branch.at_start[i];
    enter(branch.other);
  }

  void close_branch(Region& branch) {
    if (branch.first_arm_end == nullptr) switch_arms(branch);
    BasicBlock* second_arm_end = ir_.GetInsertBlock();
    BasicBlock* after = new_block();
    ir_.CreateBr(after);
    llvm::IRBuilder<>(branch.first_arm_end).CreateBr(after);
    enter(after);
    for (std::size_t i = 0; i < branch.changed.size(); ++i) {
      Value*& value = values_[branch.changed[i]];
      llvm::PHINode* phi = ir_.CreatePHI(value->getType(), 2);
      phi->addIncoming(branch.after_first_arm[i], branch.first_arm_end);
      phi->addIncoming(value, second_arm_end);
      value = phi;
    }
  }

  void close() {
    Region& region = open_.back();
    code_[region.opener].code == Code::loop ? close_loop(region) : close_branch(region);
    open_.pop_back();
  }

  void poll(Value* cycles) {
    Value* place = worker(offsetof(sinter_worker, fuel));
    Value* fuel = ir_.CreateSub(ir_.CreateLoad(ir_.getInt64Ty(), place), cycles);
    ir_.CreateStore(fuel, place);
    BasicBlock* resume = new_block();
    enter_if(ir_.CreateIsNeg(fuel), resume, 1, kRarity);
    auto* signature = llvm::FunctionType::get(ir_.getInt32Ty(), {ir_.getPtrTy()}, /*isVarArg=*/false);
    Value* callback = ir_.CreateLoad(ir_.getPtrTy(), worker(offsetof(sinter_worker, poll)));
    enter_if(ir_.CreateIsNotNull(ir_.CreateCall(signature, callback, {worker(0)})), resume, 1, kRarity);
    leave(SINTER_KERNEL_STOPPED);
    enter(resume);
  }

  void fail(std::int64_t status, Value* first, Value* second) {
    ir_.CreateStore(first, worker(offsetof(sinter_worker, fault)));
    ir_.CreateStore(second, worker(offsetof(sinter_worker, fault) + sizeof(std::int64_t)));
    leave(status);
    enter(new_block());  // For the unreachable rest of the region.
  }

  // Branch weights. They tell the register allocator where spills are cheap.
  static constexpr std::uint32_t kTypicalIterations = 31;
  static constexpr std::uint32_t kRarity = 100'000;
  /// Such a counter would need 2^48 iterations to wrap.
  static constexpr std::uint64_t kMaxTestedStep = 1 << 16;

  const std::vector<Instruction>& code_;
  const Target& target_;
  llvm::Function& function_;
  llvm::IRBuilder<> ir_;
  std::vector<Value*> values_;  ///< For a variable, its current value.
  std::vector<Region> open_;
  BasicBlock* exit_;
  llvm::PHINode* status_;
};

}  // namespace

llvm::Function* emit_kernel(const Kernel& kernel, const std::string& symbol, const Target& target,
                            llvm::Module& module) {
  llvm::IRBuilder<> ir(module.getContext());
  auto* signature = llvm::FunctionType::get(
      ir.getInt32Ty(), {ir.getPtrTy(), ir.getInt64Ty(), ir.getInt64Ty(), ir.getPtrTy()}, /*isVarArg=*/false);
  auto* function = llvm::Function::Create(signature, llvm::GlobalValue::ExternalLinkage, symbol, module);
  function->setDoesNotThrow();
  function->setUWTableKind(llvm::UWTableKind::Async);  // For profilers, debuggers and crash handlers.
  function->addFnAttr("target-features", llvm::StringRef(target.features).rtrim(','));
  function->addFnAttr("tune-cpu", target.cpu);
  KernelEmitter(kernel, target, *function).run();
  return function;
}

}  // namespace sinter::codegen
