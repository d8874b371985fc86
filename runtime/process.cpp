#include "sinter/runtime/process.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

namespace sinter::process {
namespace {

constinit std::mutex mutex;
pthread_once_t watching_forks = PTHREAD_ONCE_INIT;

void watch_forks() {
  pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); },
                 [] {
                   generation.fetch_add(1, std::memory_order_relaxed);
                   mutex.unlock();
                 });
}

}  // namespace

constinit std::atomic<int> generation = 1;

std::unique_lock<std::mutex> lock() {
  pthread_once(&watching_forks, watch_forks);
  return std::unique_lock(mutex);
}

void keep_loaded(const void* address) {
  Dl_info symbol;
  void* found = nullptr;
  if (dladdr1(address, &symbol, &found, RTLD_DL_LINKMAP) == 0) return;
  const char* path = static_cast<link_map*>(found)->l_name;  // Empty for the program itself.
  if (*path != 0) dlopen(path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

}  // namespace sinter::process
