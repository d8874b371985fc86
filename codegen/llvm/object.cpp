#include "sinter/codegen/llvm/object.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include <stdexcept>

#include "sinter/codegen/llvm/emit.h"
#include "sinter/codegen/llvm/machine.h"

namespace sinter::codegen {
namespace {

/// The bytes before each pointer, the pointer itself from `resolve`, and the bytes after the last.
llvm::Constant* lay_out(const ObjectContents::Data& data, llvm::LLVMContext& context,
                        llvm::function_ref<llvm::Constant*(const ObjectContents::Pointer&)> resolve) {
  std::vector<llvm::Constant*> fields;
  std::size_t start = 0;
  const auto add_bytes = [&](std::size_t end) {
    const llvm::StringRef bytes = data.bytes.substr(start, end - start);
    fields.push_back(llvm::ConstantDataArray::getString(context, bytes, /*AddNull=*/false));
  };
  for (const ObjectContents::Pointer& pointer : data.pointers) {
    add_bytes(pointer.offset);
    fields.push_back(resolve(pointer));
    start = pointer.offset + 8;
  }
  add_bytes(data.bytes.size());
  return llvm::ConstantStruct::getAnon(context, fields, /*Packed=*/true);
}

void add_data(const std::vector<ObjectContents::Data>& all, llvm::Module& module) {
  llvm::IRBuilder<> ir(module.getContext());
  // Data points at itself and at later data, so all of it is made with null pointers first.
  for (const ObjectContents::Data& data : all) {
    llvm::Constant* blank = lay_out(data, ir.getContext(),
                                    [&](const auto&) { return llvm::Constant::getNullValue(ir.getPtrTy()); });
    const auto linkage =
        data.is_exported ? llvm::GlobalValue::ExternalLinkage : llvm::GlobalValue::InternalLinkage;
    auto* global =
        new llvm::GlobalVariable(module, blank->getType(), !data.is_writable, linkage, blank, data.symbol);
    global->setAlignment(llvm::Align(data.alignment));
  }
  for (const ObjectContents::Data& data : all) {
    if (data.pointers.empty()) continue;
    module.getNamedGlobal(data.symbol)
        ->setInitializer(lay_out(data, ir.getContext(), [&](const auto& pointer) {
          return llvm::ConstantExpr::getGetElementPtr(ir.getInt8Ty(), module.getNamedValue(pointer.symbol),
                                                      ir.getInt64(pointer.addend));
        }));
  }
}

void add_entry(const ObjectContents::Entry& entry, llvm::Module& module) {
  llvm::IRBuilder<> ir(module.getContext());
  const auto taking_pointers = [&](std::size_t count) {
    return llvm::FunctionType::get(ir.getInt32Ty(), std::vector<llvm::Type*>(count, ir.getPtrTy()),
                                   /*isVarArg=*/false);
  };
  auto* function = llvm::Function::Create(taking_pointers(1 + entry.tensor_count),
                                          llvm::GlobalValue::ExternalLinkage, entry.symbol, module);
  function->setUWTableKind(llvm::UWTableKind::Async);
  ir.SetInsertPoint(llvm::BasicBlock::Create(ir.getContext(), "", function));
  llvm::Value* tensors = ir.CreateAlloca(llvm::ArrayType::get(ir.getPtrTy(), entry.tensor_count));
  for (unsigned i = 0; i < entry.tensor_count; ++i) {
    ir.CreateStore(function->getArg(1 + i), ir.CreateConstGEP1_32(ir.getPtrTy(), tensors, i));
  }
  ir.CreateRet(ir.CreateCall(module.getOrInsertFunction(entry.callee, taking_pointers(3)),
                             {module.getNamedValue(entry.descriptor), function->getArg(0), tensors}));
}

void add_finaliser(const std::string& word, llvm::Module& module) {
  llvm::IRBuilder<> ir(module.getContext());
  auto* function = llvm::Function::Create(llvm::FunctionType::get(ir.getVoidTy(), /*isVarArg=*/false),
                                          llvm::GlobalValue::InternalLinkage, word + ".release", module);
  auto* entry = llvm::BasicBlock::Create(ir.getContext(), "", function);
  auto* release = llvm::BasicBlock::Create(ir.getContext(), "", function);
  auto* done = llvm::BasicBlock::Create(ir.getContext(), "", function);
  ir.SetInsertPoint(entry);
  llvm::Value* loaded = ir.CreateLoad(ir.getPtrTy(), module.getNamedValue(word));
  ir.CreateCondBr(ir.CreateIsNull(loaded), done, release);
  ir.SetInsertPoint(release);
  ir.CreateCall(llvm::FunctionType::get(ir.getVoidTy(), {ir.getPtrTy()}, /*isVarArg=*/false),
                ir.CreateLoad(ir.getPtrTy(), loaded), {loaded});
  ir.CreateBr(done);
  ir.SetInsertPoint(done);
  ir.CreateRetVoid();
  constexpr int kNoPriority = 65535;
  llvm::appendToGlobalDtors(module, function, kNoPriority);
}

}  // namespace

std::string write_object(const ObjectContents& contents, const Target& architecture) {
  return compile_module(architecture, CodeForm::object, [&](llvm::Module& module) {
    for (const auto& [symbol, kernel, target] : contents.code) {
      emit_kernel(kernel, symbol, *target, module)->setLinkage(llvm::GlobalValue::InternalLinkage);
    }
    add_data(contents.data, module);
    for (const ObjectContents::Entry& entry : contents.entries) add_entry(entry, module);
    for (const std::string& word : contents.released) add_finaliser(word, module);
  });
}

std::string write_archive(std::string_view object, const std::string& member_name) {
  const llvm::NewArchiveMember member(llvm::MemoryBufferRef(object, member_name));
  auto archive =
      llvm::writeArchiveToBuffer(member, llvm::SymtabWritingMode::NormalSymtab, llvm::object::Archive::K_GNU,
                                 /*Deterministic=*/true, /*Thin=*/false);
  if (!archive) throw std::logic_error(llvm::toString(archive.takeError()));
  return (*archive)->getBuffer().str();
}

}  // namespace sinter::codegen
