#include "sinter/codegen/llvm/link.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <llvm/ExecutionEngine/JITLink/JITLink.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/TaskDispatch.h>
#include <llvm/Object/ObjectFile.h>
#include <unistd.h>

#include <optional>

#include "sinter/codegen/llvm/compatibility.h"
#include "sinter/codegen/llvm/failure.h"
#include "sinter/runtime/error.h"
#include "sinter/runtime/process.h"

#include SINTER_SELF_EXECUTOR_HEADER

// The unwinder's, declared in no header.
extern "C" void __register_frame(void* section);
extern "C" void __deregister_frame(void* section);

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

/// Notes where the linker puts the unwind entries.
class UnwindFinder : public orc::ObjectLinkingLayer::Plugin {
 public:
  explicit UnwindFinder(void*& section) : section_(section) {}

  void modifyPassConfig(orc::MaterializationResponsibility& /*unit*/, llvm::jitlink::LinkGraph& /*graph*/,
                        llvm::jitlink::PassConfiguration& passes) override {
    passes.PostFixupPasses.emplace_back([this](llvm::jitlink::LinkGraph& graph) {
      if (const auto* entries = graph.findSectionByName(".eh_frame")) {
        section_ = llvm::jitlink::SectionRange(*entries).getStart().toPtr<void*>();
      }
      return llvm::Error::success();
    });
  }
  llvm::Error notifyFailed(orc::MaterializationResponsibility& /*unit*/) override {
    return llvm::Error::success();
  }
  llvm::Error notifyRemovingResources(orc::JITDylib& /*library*/, orc::ResourceKey /*key*/) override {
    return llvm::Error::success();
  }
  void notifyTransferringResources(orc::JITDylib& /*library*/, orc::ResourceKey /*to*/,
                                   orc::ResourceKey /*from*/) override {}

 private:
  void*& section_;
};

/// A session of its own costs little, and leaves kernels nothing to share: no lock that a fork could
/// catch, no table that grows, and no order of destruction at exit.
class Session : public LoadedKernel {
 public:
  llvm::Error link(std::string_view object, const std::string& symbol) {
    auto process =
        orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<orc::InPlaceTaskDispatcher>());
    if (!process) return process.takeError();
    session_.emplace(std::move(*process)).setErrorReporter([this](llvm::Error error) {
      reported_ = llvm::toString(std::move(error));
    });
    void* unwind_entries = nullptr;
    linker_.emplace(*session_).addPlugin(std::make_shared<UnwindFinder>(unwind_entries));
    orc::JITDylib& library = session_->createBareJITDylib("kernel");
    if (llvm::Error error = linker_->add(library, llvm::MemoryBuffer::getMemBufferCopy(object))) return error;
    auto found = session_->lookup({&library}, symbol);
    if (!found) return llvm::joinErrors(llvm::createStringError(reported_), found.takeError());
    entry = found->getAddress().toPtr<sinter_kernel>();
    const auto lock = process::lock();  // A forked child must not find the unwinder's own lock taken.
    if (unwind_entries != nullptr) __register_frame(registered_ = unwind_entries);
    return llvm::Error::success();
  }

  /// In place of `delete`, since unmapping the code allocates. Without memory, the code stays.
  static void destroy(Session* given) noexcept {
    std::unique_ptr<Session> self(given);
    if (self->registered_ != nullptr) {
      const auto lock = process::lock();
      __deregister_frame(self->registered_);
    }
    try {
      const LlvmFailuresThrow failures_throw;
      if (self->session_) llvm::consumeError(self->session_->endSession());
    } catch (const std::exception&) {
      static_cast<void>(self.release());
    }
  }

 private:
  std::string reported_;  ///< Says more than the error that a failed lookup returns.
  std::optional<orc::ExecutionSession> session_;
  std::optional<orc::ObjectLinkingLayer> linker_;
  void* registered_ = nullptr;
};

}  // namespace

std::shared_ptr<const LoadedKernel> link_kernel(std::string_view object, const std::string& symbol) {
  auto session = std::make_unique<Session>();
  llvm::Error error = call_llvm(session, [&] { return session->link(object, symbol); });
  std::shared_ptr<const LoadedKernel> kernel(session.release(), Session::destroy);
  check(std::move(error));
  return kernel;
}

void name_for_perf(const LoadedKernel& kernel, std::string_view object, const std::string& name) {
  std::uint64_t size = 0;
  const auto file = checked(llvm::object::ObjectFile::createObjectFile(llvm::MemoryBufferRef(object, name)));
  for (const llvm::object::SectionRef& section : file->sections()) {
    size += section.isText() ? section.getSize() : 0;
  }
  // perf looks for just this path.
  const std::string path = fmt::format("/tmp/perf-{}.map", getpid());
  const int map =
      open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
  if (map < 0) return;
  dprintf(map, "%jx %jx sinter:%s\n", reinterpret_cast<std::uintmax_t>(kernel.entry), std::uintmax_t{size},
          name.c_str());
  close(map);
}

}  // namespace sinter::codegen
