#include "sinter/tools/cli/terminal.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <mutex>

namespace sinter::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto kQuietTime = 500ms;
constexpr auto kTick = 100ms;

std::atomic<bool> interrupt_seen = false;

void tick(const std::stop_token& stop, const std::string& activity) {
  const auto start = std::chrono::steady_clock::now();
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  bool shown = false;
  while (!sleeper.wait_for(lock, stop, shown ? kTick : kQuietTime, [&] { return stop.stop_requested(); })) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::fprintf(stderr, "\r%s... %.1f s", activity.c_str(), elapsed.count());
    shown = true;
  }
  if (shown) std::fputs("\r\x1b[K", stderr);
}

}  // namespace

void catch_interrupts() {
  struct sigaction action = {};
  action.sa_handler = [](int /*signal*/) { interrupt_seen = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
}

bool interrupted() { return interrupt_seen; }

Progress::Progress(std::string activity) {
  if (isatty(STDERR_FILENO) != 0) ticker_ = std::jthread(tick, std::move(activity));
}

}  // namespace sinter::cli
