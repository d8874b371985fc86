#include "sinter/runtime/registry.h"

namespace {

struct PluggedIn : sinter::Backend {
  [[nodiscard]] std::string id() const override { return "plugged-in"; }
  sinter::PlanSource compile(const sinter::codegen::Graph& graph,
                             const sinter::Toolchain& toolchain) override {
    return toolchain.generate(graph);
  }
};

}  // namespace

SINTER_PLUGIN(PluggedIn);
