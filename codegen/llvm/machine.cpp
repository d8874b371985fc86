#include "sinter/codegen/llvm/machine.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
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
#include <optional>
#include <stdexcept>
#include <vector>

#include "sinter/codegen/llvm/compatibility.h"
#include "sinter/codegen/llvm/emit.h"
#include "sinter/codegen/llvm/failure.h"
#include "sinter/runtime/process.h"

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
/// LLVM 22 folds a masked load into a permutation under the same mask, which then reads every lane.
constexpr llvm::StringLiteral kSkippedForMaskedLoads = "peephole-opt";

/// LLVM's own switches for these passes are global, and would reach a host program that uses LLVM too.
class LeanPassManager : public llvm::legacy::PassManager {
 public:
  explicit LeanPassManager(bool has_masked_loads) {
    if (has_masked_loads) skipped_.push_back(kSkippedForMaskedLoads);
  }

  void add(llvm::Pass* pass) override {
    const llvm::PassInfo* info = llvm::Pass::lookupPassInfo(pass->getPassID());
    if (info != nullptr && llvm::is_contained(skipped_, info->getPassArgument())) {
      met_.push_back(info->getPassArgument());
      delete pass;
    } else {
      PassManager::add(pass);
    }
  }

  [[nodiscard]] bool has_met(llvm::StringRef name) const { return llvm::is_contained(met_, name); }

 private:
  std::vector<llvm::StringRef> met_;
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
  options.UseInitArray = true;
  options.FunctionSections = options.DataSections = true;
  return std::unique_ptr<llvm::TargetMachine>(
      backend->createTargetMachine(triple, target.is_x86() ? "x86-64" : "generic", "", options,
                                   llvm::Reloc::PIC_, llvm::CodeModel::Small, llvm::CodeGenOptLevel::Less));
}

/// Target machines are slow to make and serve one thread at a time, so idle ones are kept, by triple.
using IdleMachines = std::multimap<std::string, std::unique_ptr<llvm::TargetMachine>>;

std::unique_ptr<llvm::TargetMachine> borrow_machine(const Target& target) {
  {
    const auto lock = process::lock();
    if (auto idle = process::shared<IdleMachines>().extract(target.triple)) return std::move(idle.mapped());
  }
  return make_machine(target);
}

/// All that LLVM needs to translate one module.
class Translation {
 public:
  void open(const Target& target) {
    machine_ = borrow_machine(target);
    // Without a handler, LLVM prints an error and exits.
    context_.emplace().setDiagnosticHandlerCallBack(note_diagnostic, this);
    module_.emplace("sinter", *context_);
    module_->setTargetTriple(triple_argument(target.triple));
    module_->setDataLayout(machine_->createDataLayout());
  }

  [[nodiscard]] llvm::Module& module() { return *module_; }

  LeanPassManager& add_passes(CodeForm form, bool has_masked_loads) {
    const auto kind =
        form == CodeForm::object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
    if (machine_->addPassesToEmitFile(passes_.emplace(has_masked_loads), stream_, nullptr, kind)) {
      throw std::logic_error("LLVM cannot emit code");
    }
    return *passes_;
  }

  std::string translate(CodeForm form) {
    check_headroom(module_->getInstructionCount());
    // The code generator does not check its input.
    if (llvm::verifyModule(*module_, &stream_))
      throw std::logic_error("invalid LLVM IR: " + output_.str().str());
    if (form == CodeForm::llvm_ir) {
      module_->print(stream_, nullptr);
    } else {
      const auto is_masked_load = [](const llvm::Function& f) {
        return f.getIntrinsicID() == llvm::Intrinsic::masked_load;
      };
      add_passes(form, llvm::any_of(*module_, is_masked_load)).run(*module_);
    }
    if (!errors_.empty()) throw std::logic_error("LLVM: " + errors_);
    return output_.str().str();
  }

  /// Not in the destructor, because it may allocate.
  void close(const Target& target) {
    passes_.reset();
    module_.reset();
    context_.reset();
    const auto lock = process::lock();
    process::shared<IdleMachines>().emplace(target.triple, std::move(machine_));
  }

 private:
  static void note_diagnostic(const llvm::DiagnosticInfo* diagnostic, void* self) {
    if (diagnostic->getSeverity() != llvm::DS_Error) return;
    llvm::raw_string_ostream stream(static_cast<Translation*>(self)->errors_);
    llvm::DiagnosticPrinterRawOStream printer(stream);
    diagnostic->print(printer);
  }

  std::string errors_;
  llvm::SmallString<0> output_;
  llvm::raw_svector_ostream stream_{output_};
  std::unique_ptr<llvm::TargetMachine> machine_;
  std::optional<llvm::LLVMContext> context_;
  std::optional<llvm::Module> module_;
  std::optional<LeanPassManager> passes_;
};

template <class Work>
auto with_translation(const Target& target, const Work& work) {
  auto translation = std::make_unique<Translation>();
  return call_llvm(translation, [&] {
    translation->open(target);
    auto result = work(*translation);
    translation->close(target);
    return result;
  });
}

}  // namespace

std::string compile_module(const Target& target, CodeForm form,
                           const std::function<void(llvm::Module&)>& fill) {
  return with_translation(target, [&](Translation& translation) {
    fill(translation.module());
    return translation.translate(form);
  });
}

std::vector<std::string> skipped_passes_not_met(const Target& target) {
  return with_translation(target, [](Translation& translation) {
    const LeanPassManager& passes = translation.add_passes(CodeForm::object, /*has_masked_loads=*/true);
    std::vector<std::string> names(std::begin(kSkippedPasses), std::end(kSkippedPasses));
    names.emplace_back(kSkippedForMaskedLoads);
    std::erase_if(names, [&](const std::string& name) { return passes.has_met(name); });
    return names;
  });
}

std::string compile_kernel(const Kernel& kernel, const std::string& symbol, const Target& target,
                           CodeForm form) {
  return compile_module(target, form,
                        [&](llvm::Module& module) { emit_kernel(kernel, symbol, target, module); });
}

}  // namespace sinter::codegen
