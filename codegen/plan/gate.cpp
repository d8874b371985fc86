#include "sinter/codegen/plan/gate.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "sinter/runtime/process.h"

namespace sinter::codegen {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// An exit that takes longer is probably joining a thread that waits here, so that one is let through.
constexpr auto kExitGrace = 1s;

// Plain atomics and naps, because locks and condition variables do not come through a fork well.
constinit std::atomic<int> users = 0;
constinit std::atomic<int> forks = 0;
constinit std::atomic<Clock::time_point> closed_until = Clock::time_point::min();
constinit thread_local int depth = 0;

int own_uses() { return depth > 0 ? 1 : 0; }

void wait_for_others() {
  while (users > own_uses()) std::this_thread::sleep_for(100us);
}

void before_exit() {
  closed_until = Clock::time_point::max();
  wait_for_others();
  closed_until = Clock::now() + kExitGrace;
  if (depth++ == 0) ++users;  // Static destructors on this thread may still compile.
}

void watch_forks_and_exit() {
  std::atexit(before_exit);
  pthread_atfork(
      [] {
        ++forks;
        wait_for_others();
      },
      [] { --forks; },
      [] {
        forks = 0;
        users = own_uses();
      });
}

}  // namespace

CompilerInUse::CompilerInUse() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static constinit std::atomic<bool> is_kept = false;
  if (!is_kept.exchange(true)) process::keep_loaded(&users);  // LLVM and our own threads point into it.
  pthread_once(&once, watch_forks_and_exit);
  if (depth++ > 0) return;
  for (++users; forks > 0 || Clock::now() < closed_until.load(); ++users) {
    --users;
    std::this_thread::sleep_for(1ms);
  }
}

CompilerInUse::~CompilerInUse() {
  if (--depth > 0) return;
  // The first few compilations make LLVM register exit handlers of its own.
  static constinit std::atomic<unsigned> finished = 0;
  process::renew_exit_handler(before_exit, finished);
  --users;
}

}  // namespace sinter::codegen
