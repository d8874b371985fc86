// Adds one backend statically and others from plug-ins, then runs an expression on every device.
//
//   backend [PLUGIN.so ...]
#include <sinter/codegen/graph/graph.h>
#include <sinter/sinter.h>

#include <iostream>

using namespace sinter;

/// The reference evaluator, with a word about each graph.
class Chatty : public Backend {
 public:
  [[nodiscard]] std::string id() const override { return "chatty"; }

  PlanSource compile(const codegen::Graph& graph, const Toolchain& toolchain) override {
    std::cout << "interpreting a graph of " << graph.nodes.size() << " nodes\n";
    return toolchain.interpret(graph);
  }
};

static BackendRegistrar<Chatty> registrar;

int main(int argc, char** argv) try {
  for (int i = 1; i < argc; ++i) registry::load_plugin(argv[i]);

  Tensor<float, dyn> x(2);
  x.at(0) = 1;
  x.at(1) = 2;
  for (const registry::BackendInfo& backend : registry::backends()) {
    for (const Device& device : backend.devices) {
      const auto context = device.make_context();
      const Context::Scope scope(*context);
      const Tensor y = 2 * x + 2;
      std::cout << backend.id << ": " << y.at(0) << " " << y.at(1) << "\n";
    }
  }
} catch (const Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
