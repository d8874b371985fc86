// Which sizes and numbers have been stable enough to deserve code of their own.
#pragma once

#include <deque>

#include "sinter/dsl/engine/assumptions.h"

namespace sinter::detail {

/// Some of the latest calls that one version served.
class Samples {
 public:
  void add(Values values, double seconds);
  /// Starts the count of time again.
  void spend() { seconds_ = 0; }

  [[nodiscard]] const std::deque<Values>& calls() const { return calls_; }
  /// All the time that they stand for.
  [[nodiscard]] double seconds() const { return seconds_; }

 private:
  std::deque<Values> calls_;
  double seconds_ = 0;
};

/// What all the versions of one routine have seen and fixed.
class History {
 public:
  explicit History(std::vector<Probe> probes) : probes_(std::move(probes)), records_(probes_.size()) {}

  void note_call(const Values& values);
  void note_version(const Assumptions& assumptions);

  /// For a large call that has no code yet. It fixes what matters most and seldom changes: short inner extents,
  /// and if `fixes_integers`, those that have kept their values.
  [[nodiscard]] Assumptions guess(const Values& values, bool fixes_integers) const;

  struct Choice {
    bool fixes_reals;
    bool is_last;  ///< No version can follow, so this one must serve whatever has been seen.
  };
  /// For the latest sample. It fixes the values that recur, unless they have been fixed too often already.
  [[nodiscard]] Assumptions propose(const Samples& samples, Choice choice) const;

 private:
  struct Record {
    i64 first = 0;
    bool has_varied = false;
    std::vector<i64> fixed_to;
  };

  [[nodiscard]] bool may_fix(std::size_t probe, i64 value, Choice choice) const;
  void find_equal_numbers(const Samples& samples, Assumptions& assumptions) const;

  std::vector<Probe> probes_;
  std::vector<Record> records_;
  bool has_calls_ = false;
};

}  // namespace sinter::detail
