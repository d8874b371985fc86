#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "sinter/codegen/plan/explain.h"

namespace sinter {
namespace {

double microseconds(std::chrono::nanoseconds time) { return static_cast<double>(time.count()) / 1e3; }

/// Billions a second.
double rate(std::int64_t amount, std::chrono::nanoseconds time) {
  return static_cast<double>(amount) / static_cast<double>(std::max<std::int64_t>(time.count(), 1));
}

}  // namespace

std::string to_string(const Profile& profile) {
  std::size_t width = 6;
  Profile::Event total{.kernel = "total"};
  for (const Profile::Event& event : profile.events) {
    width = std::max(width, event.kernel.size());
    total.duration += event.duration;
    total.bytes += event.bytes;
    total.flops += event.flops;
    total.threads = std::max(total.threads, event.threads);
  }
  std::string text = fmt::format("{:<{}} {:>12} {:>6} {:>8} {:>8} {:>7}  {}\n", "kernel", width, "time, us",
                                 "%", "GB/s", "GFLOP/s", "threads", "operations");
  const auto print = [&](const Profile::Event& event) {
    text += fmt::format("{:<{}} {:>12.2f} {:>6.1f} {:>8.1f} {:>8.1f} {:>7}{}{}\n", event.kernel, width,
                        microseconds(event.duration), 100 * rate(event.duration.count(), total.duration),
                        rate(event.bytes, event.duration), rate(event.flops, event.duration), event.threads,
                        event.operations.empty() ? "" : "  ", event.operations);
  };
  std::ranges::for_each(profile.events, print);
  print(total);
  return text;
}

std::string chrome_trace(const Profile& profile) {
  using nlohmann::json;
  json events = json::array();
  for (const Profile::Event& event : profile.events) {
    events.push_back({{"name", event.kernel},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", microseconds(event.start - profile.events.front().start)},
                      {"dur", microseconds(event.duration)},
                      {"args",
                       {{"operations", event.operations},
                        {"threads", event.threads},
                        {"GB/s", rate(event.bytes, event.duration)},
                        {"GFLOP/s", rate(event.flops, event.duration)}}}});
  }
  return json{{"traceEvents", events}}.dump(1, ' ', false, json::error_handler_t::replace) + "\n";
}

}  // namespace sinter
