#include "sinter/codegen/stage/choices.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <sstream>
#include <vector>

#include "sinter/runtime/error.h"

namespace sinter::codegen {
namespace {

constexpr std::size_t kRunnersUp = 3;
/// A random schedule may be slow, but not so slow that a test never ends.
constexpr double kSlowestDrawn = 30;

std::string trimmed(std::string text) {
  constexpr const char* kBlanks = " \t\r";
  text.erase(text.find_last_not_of(kBlanks) + 1);
  return text.erase(0, text.find_first_not_of(kBlanks));
}

}  // namespace

Choices::Choices(std::string_view forced, bool keeps_log) : keeps_log_(keeps_log) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (forced.starts_with(kByteOrderMark)) forced.remove_prefix(kByteOrderMark.size());
  std::istringstream lines{std::string(forced)};
  for (std::string line; std::getline(lines, line);) {
    line = trimmed(line.substr(0, line.find('#')));
    if (const std::size_t colon = line.find(':'); colon != std::string::npos) {
      forced_[trimmed(line.substr(0, colon))] = trimmed(line.substr(colon + 1));
    } else if (line.starts_with("random ")) {
      std::seed_seq seed(line.begin(), line.end());
      random_.emplace(seed);
    } else if (!line.empty()) {
      throw Error(fmt::format("the choice '{}' is neither 'SUBJECT: OPTION' nor 'random SEED'", line));
    }
  }
  is_steered_ = random_ || !forced_.empty();
}

std::size_t Choices::pick(std::string_view topic, int node, std::span<const double> cycles,
                          const Label& label) {
  std::size_t taken = std::ranges::min_element(cycles) - cycles.begin();
  if (!keeps_log_ && !is_steered_) return taken;

  std::string subject = node < 0 ? std::string(topic) : fmt::format("{} %{}", topic, node);
  if (const int earlier = times_met_[subject]++; earlier > 0) subject += fmt::format(".{}", earlier);
  if (cycles.size() == 1 && !forced_.contains(subject)) return taken;
  std::vector<std::size_t> ranking(cycles.size());
  std::iota(ranking.begin(), ranking.end(), 0);
  std::ranges::stable_sort(ranking, {}, [&](std::size_t k) { return cycles[k]; });

  if (const auto forced = forced_.extract(subject)) {
    const auto found = std::ranges::find(ranking, forced.mapped(), label);
    if (found == ranking.end()) {
      throw Error(fmt::format("'{}' is no legal choice for {}; the cheapest is '{}'", forced.mapped(),
                              subject, label(taken)));
    }
    taken = *found;
  } else if (random_ && (*random_)() % 2 == 0) {
    const auto is_bearable = [&](double price) { return price <= kSlowestDrawn * (cycles[taken] + 1000); };
    taken = ranking[(*random_)() % std::max<std::size_t>(std::ranges::count_if(cycles, is_bearable), 1)];
  }

  if (!keeps_log_) return taken;
  log_ += fmt::format("{}: {}  # {:.0f} cycles\n", subject, label(taken), cycles[taken]);
  std::erase(ranking, taken);
  ranking.resize(std::min(ranking.size(), kRunnersUp));
  for (const std::size_t k : ranking) log_ += fmt::format("#   or {}  # {:.0f}\n", label(k), cycles[k]);
  return taken;
}

bool Choices::prefers(std::string_view topic, int node, std::pair<const char*, double> first,
                      std::pair<const char*, double> second) {
  const auto label = [&](std::size_t k) { return k == 0 ? first.first : second.first; };
  return pick(topic, node, std::array{first.second, second.second}, label) == 0;
}

void Choices::check_all_met() const {
  if (!forced_.empty()) throw Error(fmt::format("the schedule has no decision '{}'", forced_.begin()->first));
}

}  // namespace sinter::codegen
