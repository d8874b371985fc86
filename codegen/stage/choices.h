#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <string_view>

namespace sinter::codegen {

/// Takes every decision of a schedule. Passes offer legal options with their prices, and get the cheapest,
/// unless a text says otherwise. The text has a line for each decision that it forces,
///
///   keep %7: stored
///   nest %9: 8 lanes along i1, unrolled 4 2
///
/// or else the one line `random SEED`.
class Choices {
 public:
  using Label = std::function<std::string(std::size_t option)>;

  /// Throws an `Error` for a line that it cannot read. Only one that `keeps_log` has a `text`.
  explicit Choices(std::string_view forced = {}, bool keeps_log = false);

  /// The position of an option, given the cycles of each. The first wins a tie.
  std::size_t pick(std::string_view topic, int node, std::span<const double> cycles, const Label& label);
  /// Whether to take the first of two.
  bool prefers(std::string_view topic, int node, std::pair<const char*, double> first,
               std::pair<const char*, double> second);

  /// If so, passes should also offer options that are plainly too slow to be worth pricing.
  [[nodiscard]] bool wants_all() const { return is_steered_; }
  /// Throws an `Error` if a forced decision never came up.
  void check_all_met() const;
  /// Every decision so far, in the form that the constructor reads, with prices and runners-up as comments.
  [[nodiscard]] const std::string& text() const { return log_; }

 private:
  std::map<std::string, std::string> forced_;
  std::optional<std::mt19937_64> random_;
  bool keeps_log_;
  bool is_steered_ = false;
  std::map<std::string, int> times_met_;
  std::string log_;
};

}  // namespace sinter::codegen
