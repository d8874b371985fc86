#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/runtime/abi.h"
#include "sinter/runtime/run_options.h"

namespace sinter {

class Backend;
class Executor;

/// Sees the values that have been given names in a graph, even those that fusion would remove.
struct Observer {
  /// Each must be in every graph that the context runs. None means all that a graph has.
  std::vector<std::string> names;
  /// Called on the running thread once the kernels have ended. The value is row-major, and only borrowed.
  std::function<void(std::string_view name, const sinter_tensor& value)> receive;
};

/// Calls `task(i)` for each i below `count`, on any threads, and returns when all have ended.
using ParallelFor = std::function<void(int count, const std::function<void(int)>& task)>;

struct ContextOptions {
  std::string backend = "cpu";
  int device = 0;
  /// The most threads that a run uses. Zero is the lesser of the CPU affinity and the cgroup quota.
  int threads = 0;
  /// The CPU to generate code for, such as x86-64-v3. Empty is $SINTER_TARGET, else this machine's.
  std::string target;
  bool flush_subnormals = false;
  /// Splits even the smallest step between all `threads`, however few cores there are. For tests.
  bool force_threads = false;
  /// In place of Sinter's own, for scratch. It must outlive the context.
  std::pmr::memory_resource* allocator = nullptr;
  /// In place of Sinter's own threads.
  ParallelFor parallel_for;
  Observer observer;
  /// Whether assignments and jit calls may compile code for the sizes and numbers that they see.
  bool auto_specialise = true;
};

/// Threads and scratch memory on one device. It serves one run at a time, and reports `busy` to another.
class Context {
 public:
  class Scope;

  /// Throws an `Error` for an unknown or unusable backend or device.
  explicit Context(ContextOptions options = {});
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  /// That of the thread's innermost `Scope`, else its default context. The default contexts of all threads
  /// share one pool of workers.
  static Context& current() { return current_ != nullptr ? *current_ : enter_default(); }
  static Context& thread_default();
  /// Those of the thread's innermost `Scope`. May be null.
  static const RunOptions* current_options() { return current_options_; }

  [[nodiscard]] const ContextOptions& options() const { return options_; }
  [[nodiscard]] Backend& backend() const { return *backend_; }
  [[nodiscard]] int device_id() const { return options_.device; }
  [[nodiscard]] int threads() const { return options_.threads; }
  /// Equal for contexts in which a graph compiles to the same plan. Never zero.
  [[nodiscard]] int compilation_key() const { return compilation_key_; }

  /// Waits for the work that the backend has queued.
  void synchronize();

  /// Scratch grows on demand. This grows it now, and starts the threads.
  void reserve(std::size_t scratch_bytes);
  [[nodiscard]] std::size_t scratch_bytes() const;
  /// Frees the scratch, and with it the staging memory in which weights were packed.
  void release_memory();

  [[nodiscard]] Executor& executor() const { return *executor_; }

 private:
  Context(ContextOptions options, bool is_default);
  static Context& enter_default();

  static constinit thread_local Context* current_;
  static constinit thread_local const RunOptions* current_options_;

  ContextOptions options_;
  Backend* backend_;
  int compilation_key_;
  std::unique_ptr<Executor> executor_;
};

/// While it lives, this thread's assignments and calls use the context and the options.
class Context::Scope {
 public:
  explicit Scope(Context& context, RunOptions options = {});
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  RunOptions options_;
  Context* outer_;
  const RunOptions* outer_options_;
};

}  // namespace sinter
