#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>

#include "sinter/runtime/process.h"

namespace sinter {

/// Lets the whole process find each `T` by a key for as long as somebody holds it, and keeps none alive
/// itself.
template <class T>
class WeakTable {
 public:
  /// Null if there is none.
  static std::shared_ptr<T> find(const std::string& key) {
    const auto lock = process::lock();
    const auto& entries = process::shared<WeakTable>().entries_;
    const auto found = entries.find(key);
    return found != entries.end() ? found->second.lock() : nullptr;
  }

  /// The one that has the key, if `accept` takes it. Otherwise `candidate` takes its place.
  template <class Accept>
  static std::shared_ptr<T> share(const std::string& key, const std::shared_ptr<T>& candidate,
                                  Accept accept) {
    std::shared_ptr<T> known;  // Outlives the lock, as it may be the last reference.
    const auto lock = process::lock();
    WeakTable& table = process::shared<WeakTable>();
    table.sweep();
    std::weak_ptr<T>& entry = table.entries_[key];
    known = entry.lock();
    if (known && accept(*known)) return known;
    entry = candidate;
    return candidate;
  }

  static std::shared_ptr<T> share(const std::string& key, const std::shared_ptr<T>& candidate) {
    return share(key, candidate, [](const T&) { return true; });
  }

 private:
  /// Only when the table has doubled, so that each entry pays a constant share.
  void sweep() {
    if (entries_.size() <= sweep_at_) return;
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * entries_.size();
  }

  std::map<std::string, std::weak_ptr<T>> entries_;
  std::size_t sweep_at_ = 0;
};

}  // namespace sinter
