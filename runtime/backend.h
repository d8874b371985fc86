#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sinter/runtime/plan.h"

namespace sinter {

namespace codegen {
struct Graph;
}

struct Device {
  std::string name;
  std::vector<std::string> features;
  int cores = 1;
  std::int64_t memory_bytes = 0;

  // The registry fills these in.
  std::string backend;
  int id = 0;

  [[nodiscard]] std::unique_ptr<Context> make_context(ContextOptions options = {}) const;
};

struct Capabilities {
  bool permuted_layouts = true;  ///< Without it, operands that are not row-major go through a copy.
  bool dynamic_shapes = true;    ///< Without it, a graph is specialised for each set of sizes that it meets.
  bool f16 = true;               ///< Without it, a graph with f16 values is refused.
};

/// The ways in which Sinter itself makes plans. A backend is lent these, so it needs to link no compiler.
class Toolchain {
 public:
  /// Gets the inputs and then the outputs, and should call `should_stop` often. It may throw.
  using Function =
      std::function<void(std::span<const sinter_tensor> tensors, const std::function<bool()>& should_stop)>;

  virtual ~Toolchain() = default;
  /// Machine code for the context's target.
  [[nodiscard]] virtual PlanSource generate(const codegen::Graph& graph) const = 0;
  /// The reference evaluator.
  [[nodiscard]] virtual PlanSource interpret(const codegen::Graph& graph) const = 0;
  /// A plan that checks its arguments as the graph demands, and then calls `function`.
  [[nodiscard]] virtual PlanSource wrap(const codegen::Graph& graph, Function function) const = 0;
};

/// Turns graphs into plans for its devices. Any thread may call it.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual std::string id() const = 0;
  /// Called once, before anything below. A failure leaves the backend unusable, with the message as reason.
  virtual Status initialize() { return {}; }
  /// By default, this machine's CPU.
  [[nodiscard]] virtual std::vector<Device> devices() const;
  [[nodiscard]] virtual Capabilities capabilities() const { return {}; }
  /// A failure says why not.
  virtual Status can_run(const codegen::Graph& /*graph*/) const { return {}; }
  [[nodiscard]] virtual PlanSource compile(const codegen::Graph& graph, const Toolchain& toolchain) = 0;

  /// Waits for queued work. A profile calls it before each reading of the timer.
  virtual void synchronize(int /*device*/) {}
  [[nodiscard]] virtual std::chrono::nanoseconds now() const {
    return std::chrono::steady_clock::now().time_since_epoch();
  }
};

}  // namespace sinter
