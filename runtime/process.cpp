#include "sinter/runtime/process.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <bit>
#include <cstdlib>

namespace sinter::process {
namespace {

constinit std::mutex mutex;
pthread_once_t watching_forks = PTHREAD_ONCE_INIT;
constinit std::atomic<bool> exiting = false;
constinit std::atomic<bool> stays_loaded = false;
constinit bool unloading = false;
constinit Finaliser* finalisers = nullptr;

void watch_forks() {
  pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); },
                 [] {
                   generation.fetch_add(1, std::memory_order_relaxed);
                   mutex.unlock();
                 });
}

/// Null for the program itself.
const link_map* library_of(const void* address) {
  Dl_info symbol;
  link_map* library = nullptr;
  dladdr1(address, &symbol, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP);
  return library != nullptr && *library->l_name != 0 ? library : nullptr;
}

// Exit runs its handlers before a library's finalisers. dlclose runs the finalisers that have no priority,
// then the library's exit handlers, and then the others. By then its functions have released their plans.
[[gnu::destructor]] void notice_unloading() { unloading = !exiting && !stays_loaded; }

[[gnu::destructor(101)]] void finalise() {
  while (unloading && finalisers != nullptr) std::exchange(finalisers, finalisers->next)->run();
}

}  // namespace

constinit std::atomic<int> generation = 1;

std::unique_lock<std::mutex> lock() {
  pthread_once(&watching_forks, watch_forks);
  return std::unique_lock(mutex);
}

std::shared_ptr<void> hold_library(const void* address) {
  const link_map* library = library_of(address);
  void* handle = library != nullptr ? dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  return handle != nullptr ? std::shared_ptr<void>(handle, dlclose) : nullptr;
}

void keep_loaded(const void* address) {
  const link_map* library = library_of(address);
  if (library != nullptr) dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  if (library == library_of(&mutex)) stays_loaded = true;
}

bool is_exiting() { return exiting; }

void watch_exit() {
  // Once is not enough: a handler from before main began runs after the libraries' finalisers.
  static constinit std::atomic<unsigned> calls = 0;
  renew_exit_handler([] { exiting = true; }, calls);
}

void renew_exit_handler(void (*handler)(), std::atomic<unsigned>& calls) {
  if (std::has_single_bit(++calls)) std::atexit(handler);
}

void on_unload(Finaliser& finaliser) {
  finaliser.next = std::exchange(finalisers, &finaliser);
  if (!unloading) watch_exit();
}

SignalsBlocked::SignalsBlocked() {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &outer_);
}

SignalsBlocked::~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &outer_, nullptr); }

}  // namespace sinter::process
