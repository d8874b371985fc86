#pragma once

#include <atomic>
#include <csignal>
#include <memory>
#include <mutex>
#include <utility>

/// What it takes to live through fork, exit and dlclose.
namespace sinter::process {

/// Guards all that is `shared`, and fork waits for it. Nothing that takes it, such as dropping a plan, may
/// happen under it.
[[nodiscard]] std::unique_lock<std::mutex> lock();

/// Positive, and greater in a forked child than in its parent, once anything has called `lock`.
extern std::atomic<int> generation;

/// Keeps the library that holds an address loaded while the result lives.
[[nodiscard]] std::shared_ptr<void> hold_library(const void* address);
/// Keeps it loaded for good, because threads or tables point into it.
void keep_loaded(const void* address);

/// A library's finalisers run both in dlclose and at exit, when other threads may still be using it. After
/// `watch_exit`, this tells the two apart.
[[nodiscard]] bool is_exiting();
void watch_exit();

/// Registers an exit handler on the first, second, fourth, eighth... call. Handlers run newest first, so this
/// keeps it ahead of those that others register in the meantime, without filling the list.
void renew_exit_handler(void (*handler)(), std::atomic<unsigned>& calls);

struct Finaliser {
  void (*run)();
  Finaliser* next;
};

/// Runs it when dlclose unloads the runtime, and never at exit. Needs the lock.
void on_unload(Finaliser& finaliser);

/// The process's one `T`, made on first use. It outlasts exit, so that other threads may go on using it.
/// Needs the lock.
template <class T>
T& shared() {
  static constinit T* instance = nullptr;
  static constinit Finaliser finaliser{[] {
    std::unique_ptr<T> outlives_lock;
    const auto held = lock();
    outlives_lock.reset(std::exchange(instance, nullptr));
  }};
  if (instance == nullptr) {
    instance = new T;
    on_unload(finaliser);
  }
  return *instance;
}

/// Threads that start while one lives take no signals but faults and SIGPROF. The application's handlers
/// should not run on threads that it knows nothing of.
class SignalsBlocked {
 public:
  SignalsBlocked();
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked();

 private:
  sigset_t outer_;
};

}  // namespace sinter::process
