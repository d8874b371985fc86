#include "sinter/tools/onnx/problems.h"

#include <fmt/format.h>

#include <algorithm>

namespace sinter::onnx {
namespace {

constexpr std::size_t kMostSubjects = 100;
constexpr std::size_t kMostReasons = 3;

}  // namespace

void Problems::add(const std::string& subject, const std::string& place, const std::string& reason) {
  ++size_;
  const auto [position, is_new] = positions_.try_emplace(subject, entries_.size());
  Entry& entry = is_new ? entries_.emplace_back(Entry{subject}) : entries_[position->second];
  if (!place.empty()) ++entry.nodes;
  if (entry.reasons.size() == kMostReasons || std::ranges::count(entry.reasons, reason) > 0) return;
  entry.reasons.push_back(reason);
  entry.places.push_back(place);
}

std::string Problems::to_string() const {
  std::string text;
  for (std::size_t k = 0; k < std::min(entries_.size(), kMostSubjects); ++k) {
    const Entry& entry = entries_[k];
    text += "\n  " + entry.subject;
    if (entry.nodes > 0) text += fmt::format(", {} node{}", entry.nodes, entry.nodes == 1 ? "" : "s");
    for (std::size_t reason = 0; reason < entry.reasons.size(); ++reason) {
      text += (reason == 0 ? ": " : "; ") + entry.reasons[reason];
      if (entry.nodes > 0) text += fmt::format(" ({})", entry.places[reason]);
    }
  }
  if (entries_.size() > kMostSubjects)
    text += fmt::format("\n  and {} more", entries_.size() - kMostSubjects);
  return text;
}

}  // namespace sinter::onnx
