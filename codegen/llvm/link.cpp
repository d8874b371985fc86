#include "sinter/codegen/llvm/link.h"

#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/TaskDispatch.h>

#include "sinter/codegen/llvm/compatibility.h"
#include "sinter/runtime/error.h"

#include SINTER_SELF_EXECUTOR_HEADER

namespace sinter::codegen {
namespace {

namespace orc = llvm::orc;

void check(llvm::Error error) {
  if (error) throw Error("cannot map machine code: " + llvm::toString(std::move(error)));
}

template <class T>
T checked(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

/// A session of its own costs little, and leaves kernels nothing to share: no lock that a fork could
/// catch, no table that grows, and no order of destruction at exit.
class Session : public LoadedKernel {
 public:
  Session()
      : session_(checked(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        linker_(session_) {
    session_.setErrorReporter([this](llvm::Error error) { reported_ = llvm::toString(std::move(error)); });
  }
  ~Session() { llvm::consumeError(session_.endSession()); }

  void link(std::string_view object, const std::string& symbol) {
    orc::JITDylib& library = session_.createBareJITDylib("kernel");
    check(linker_.add(library, llvm::MemoryBuffer::getMemBufferCopy(object)));
    auto found =
        session_.lookup(orc::makeJITDylibSearchOrder(&library, orc::JITDylibLookupFlags::MatchAllSymbols),
                        session_.intern(symbol));
    if (!found && !reported_.empty()) {
      llvm::consumeError(found.takeError());
      check(llvm::createStringError(reported_));
    }
    entry = checked(std::move(found)).getAddress().toPtr<sinter_kernel>();
  }

 private:
  std::string reported_;  ///< Says more than the error that a failed lookup returns.
  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer linker_;
};

}  // namespace

std::shared_ptr<const LoadedKernel> link_kernel(std::string_view object, const std::string& symbol) {
  auto session = std::make_shared<Session>();
  session->link(object, symbol);
  return session;
}

}  // namespace sinter::codegen
