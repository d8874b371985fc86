#include "sinter/codegen/llvm/machine.h"

#include <llvm/IR/Intrinsics.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/PassInfo.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <array>
#include <map>
#include <mutex>
#include <stdexcept>
#include <vector>

#include "sinter/codegen/llvm/compatibility.h"
#include "sinter/codegen/llvm/emit.h"

namespace sinter::codegen {
namespace {

/// Optional passes of LLVM's code generator.
// clang-format off
constexpr llvm::StringLiteral kSkippedPasses[] = {
    // `Builder` and `emit_kernel` have done their work, or it would be undone.
    "loop-reduce", "canon-freeze", "consthoist", "codegenprepare", "machine-scheduler", "post-RA-sched",
    "lrshrink", "machine-combiner", "early-ifcvt", "x86-cmov-conversion", "early-tailduplication",
    "tailduplication", "x86-optimize-leas", "x86-domain-reassignment", "tbaa", "scoped-noalias-aa", "basic-aa",
    // They are for what kernels do not have.
    "mergeicmps", "expand-memcmp", "partially-inline-libcalls", "replace-with-veclib", "expand-reductions",
    "x86-partial-reduction", "dwarf-eh-prepare", "objc-arc-contract", "safe-stack", "gc-lowering",
    "shadow-stack-gc-lowering", "stack-coloring", "x86-cf-opt", "x86-avoid-sfb", "x86-lvi-load", "shrink-wrap",
    "livedebugvalues", "stack-frame-layout"};
// clang-format on

/// LLVM's own switches for these passes are global, and would reach a host program that uses LLVM too.
class LeanPassManager : public llvm::legacy::PassManager {
 public:
  explicit LeanPassManager(const llvm::Module& module) {
    // LLVM 22 folds a masked load into a permutation under the same mask, which then reads every lane.
    const auto is_masked_load = [](const llvm::Function& f) {
      return f.getIntrinsicID() == llvm::Intrinsic::masked_load;
    };
    if (llvm::any_of(module, is_masked_load)) skipped_.emplace_back("peephole-opt");
  }

  void add(llvm::Pass* pass) override {
    const llvm::PassInfo* info = llvm::Pass::lookupPassInfo(pass->getPassID());
    if (info != nullptr && llvm::is_contained(skipped_, info->getPassArgument())) {
      delete pass;
    } else {
      PassManager::add(pass);
    }
  }

 private:
  std::vector<llvm::StringRef> skipped_{std::begin(kSkippedPasses), std::end(kSkippedPasses)};
};

void initialise_backend(const Target& target) {
  if (target.is_x86()) {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
  } else {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  }
}

/// For the oldest CPU of the architecture. Each function names the extensions that it may use.
std::unique_ptr<llvm::TargetMachine> make_machine(const Target& target) {
  static std::array<std::once_flag, 2> initialised;
  std::call_once(initialised[target.is_x86() ? 0 : 1], initialise_backend, target);
  std::string error;
  const auto triple = triple_argument(target.triple);
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr) throw std::logic_error(error);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  options.MCOptions.AsmVerbose = true;
  options.FunctionSections = options.DataSections = true;
  return std::unique_ptr<llvm::TargetMachine>(
      backend->createTargetMachine(triple, target.is_x86() ? "x86-64" : "generic", "", options,
                                   llvm::Reloc::PIC_, llvm::CodeModel::Small, llvm::CodeGenOptLevel::Less));
}

/// Lends target machines, which are slow to make and serve one thread at a time.
class MachinePool {
 public:
  std::shared_ptr<llvm::TargetMachine> borrow(const Target& target) {
    const std::string key = target.triple;
    std::unique_ptr<llvm::TargetMachine> machine;
    {
      const std::lock_guard lock(mutex_);
      if (const auto found = idle_.find(key); found != idle_.end()) {
        machine = std::move(idle_.extract(found).mapped());
      }
    }
    if (!machine) machine = make_machine(target);
    return {machine.release(), [this, key](llvm::TargetMachine* returned) {
              const std::lock_guard lock(mutex_);
              idle_.emplace(key, returned);
            }};
  }

 private:
  std::mutex mutex_;
  std::multimap<std::string, std::unique_ptr<llvm::TargetMachine>> idle_;
};

}  // namespace

std::string compile_module(const Target& target, CodeForm form,
                           const std::function<void(llvm::Module&)>& fill) {
  static MachinePool& pool = *new MachinePool;  // A compilation may outlast main.
  const std::shared_ptr<llvm::TargetMachine> machine = pool.borrow(target);
  llvm::LLVMContext context;
  llvm::Module module("sinter", context);
  module.setTargetTriple(triple_argument(target.triple));
  module.setDataLayout(machine->createDataLayout());
  fill(module);

  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream(output);
  // The code generator would end the process.
  if (llvm::verifyModule(module, &stream)) throw std::logic_error("invalid LLVM IR: " + output.str().str());
  if (form == CodeForm::llvm_ir) {
    module.print(stream, nullptr);
  } else {
    LeanPassManager passes(module);
    const auto kind =
        form == CodeForm::object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
    if (machine->addPassesToEmitFile(passes, stream, nullptr, kind)) {
      throw std::logic_error("LLVM cannot emit code");
    }
    passes.run(module);
  }
  return output.str().str();
}

std::string compile_kernel(const Kernel& kernel, const std::string& symbol, const Target& target,
                           CodeForm form) {
  return compile_module(target, form,
                        [&](llvm::Module& module) { emit_kernel(kernel, symbol, target, module); });
}

}  // namespace sinter::codegen
