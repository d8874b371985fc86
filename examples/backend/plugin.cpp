// A backend in a shared library. It links only the runtime: the program that loads it lends the compiler.
#include <sinter/runtime/registry.h>

/// Has every graph specialised for the sizes that it meets.
class FixedShapes : public sinter::Backend {
 public:
  [[nodiscard]] std::string id() const override { return "fixed-shapes"; }
  [[nodiscard]] sinter::Capabilities capabilities() const override { return {.dynamic_shapes = false}; }

  sinter::PlanSource compile(const sinter::codegen::Graph& graph,
                             const sinter::Toolchain& toolchain) override {
    return toolchain.generate(graph);
  }
};

SINTER_PLUGIN(FixedShapes);
