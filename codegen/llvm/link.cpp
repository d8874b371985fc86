#include "sinter/codegen/llvm/link.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/TaskDispatch.h>
#include <llvm/Object/ObjectFile.h>
#include <unistd.h>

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
    auto found = session_.lookup({&library}, symbol);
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
