#include "sinter/runtime/context.h"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "sinter/runtime/executor.h"
#include "sinter/runtime/machine.h"
#include "sinter/runtime/process.h"
#include "sinter/runtime/registry.h"

namespace sinter {
namespace {

constinit thread_local Context* default_context = nullptr;

ContextOptions completed(ContextOptions options) {
  if (options.threads < 0 || options.threads > kMostThreads) {
    (Status(Status::Code::error, "a context can have 1 to ")
     << kMostThreads << " threads, or 0 for the default, but not " << options.threads)
        .check();
  }
  if (options.threads == 0) options.threads = machine::default_threads();
  if (const char* target = std::getenv("SINTER_TARGET"); target != nullptr && options.target.empty()) {
    options.target = target;
  }
  if (!options.observer.receive && !options.observer.names.empty()) {
    throw Error("the observer has names, but no function to receive their values");
  }
  if (options.observer.receive) {
    // The observer may well compute with what it sees, and this context is busy then.
    options.observer.receive = [receive = std::move(options.observer.receive)](std::string_view name,
                                                                               const sinter_tensor& value) {
      const Context::Scope scope(Context::thread_default());
      receive(name, value);
    };
  }
  return options;
}

Backend& backend_for(const ContextOptions& options) {
  Backend& backend = registry::find_backend(options.backend);
  if (const int count = registry::device_count(backend); options.device < 0 || options.device >= count) {
    (Status(Status::Code::error, "backend '") << options.backend << "' has no device " << options.device
                                              << ": it has " << count << ", numbered from 0")
        .check();
  }
  return backend;
}

struct CompilationKeys {
  std::vector<std::vector<std::string>> known;
};

int key_for(const ContextOptions& options) {
  std::vector<std::string> parts = options.observer.names;
  parts.insert(parts.end(), {options.backend, options.target, options.observer.receive ? "observed" : "",
                             options.flush_subnormals ? "flushed" : ""});
  const auto lock = process::lock();
  auto& known = process::shared<CompilationKeys>().known;
  const auto position = std::ranges::find(known, parts) - known.begin();
  if (position == std::ssize(known)) known.push_back(std::move(parts));
  return static_cast<int>(position) + 1;
}

}  // namespace

constinit thread_local Context* Context::current_ = nullptr;
constinit thread_local const RunOptions* Context::current_options_ = nullptr;

Context::Context(ContextOptions options) : Context(std::move(options), false) {}

Context::Context(ContextOptions options, bool is_default)
    : options_(completed(std::move(options))),
      backend_(&backend_for(options_)),
      compilation_key_(key_for(options_)),
      executor_(std::make_unique<Executor>(options_, backend_, is_default)) {
  // Its workers run the runtime's code, and so does a thread with a default context when it ends.
  static constinit std::atomic<bool> is_kept = false;
  if (!is_kept.exchange(true)) process::keep_loaded(&is_kept);
  process::watch_exit();
}

Context::~Context() = default;

// A thread_local object would be gone before the destructors of static objects, which may still compute. The
// destructor of a pthread key runs later than those of a thread, and not at all at exit.
Context& Context::thread_default() {
  if (default_context != nullptr) return *default_context;
  static pthread_key_t key;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    pthread_key_create(&key, [](void* context) {
      current_ = default_context = nullptr;
      delete static_cast<Context*>(context);
    });
  });
  default_context = new Context({}, true);
  pthread_setspecific(key, default_context);
  return *default_context;
}

Context& Context::enter_default() { return *(current_ = &thread_default()); }

void Context::synchronize() { backend_->synchronize(options_.device); }

void Context::reserve(std::size_t scratch_bytes) {
  executor_->reserve(static_cast<std::int64_t>(std::min<std::size_t>(scratch_bytes, INT64_MAX))).check();
}

std::size_t Context::scratch_bytes() const { return executor_->scratch_bytes(); }

void Context::release_memory() { executor_->release_memory().check(); }

Context::Scope::Scope(Context& context, RunOptions options)
    : options_(std::move(options)),
      outer_(std::exchange(current_, &context)),
      outer_options_(std::exchange(
          current_options_, options_.can_abort() || options_.profile != nullptr ? &options_ : nullptr)) {}

Context::Scope::~Scope() {
  current_ = outer_;
  current_options_ = outer_options_;
}

}  // namespace sinter
