// A backend that compiles each graph ahead of time for AArch64, and runs the library under QEMU.
#include "sinter/codegen/aot/library.h"
#include "sinter/runtime/registry.h"
#include "sinter/tests/backend/support/emulator.h"

namespace sinter::codegen::test {
namespace {

class EmulatedBackend : public Backend {
 public:
  [[nodiscard]] std::string id() const override { return "qemu-aarch64"; }

  PlanSource compile(const Graph& graph, const Toolchain& toolchain) override {
    Graph named = graph;
    named.name = "emulated";
    const std::string target = "aarch64";
    const auto library =
        std::make_shared<Emulated>(compile_library({&named, 1}, {&target, 1}, /*is_loadable=*/true).object);
    return toolchain.wrap(
        graph, [library](std::span<const sinter_tensor> tensors, const auto&) { library->run(tensors); });
  }
};

const BackendRegistrar<EmulatedBackend> registrar;

}  // namespace
}  // namespace sinter::codegen::test
