#include "sinter/dsl/engine/history.h"

#include <algorithm>
#include <numeric>

namespace sinter::detail {
namespace {

constexpr std::size_t kSamplesKept = 24;
/// A value recurs if it is in all the samples, or in this many. So a statement that takes turns between a few
/// shapes gets code for each.
constexpr std::size_t kRecurring = 4;
/// Something that moves slowly looks stable at any one time, and shows only by being fixed again and again.
constexpr std::size_t kValuesOfASize = 4;
constexpr std::size_t kValuesOfANumber = 2;
/// An axis that fills at most a vector. Its loop is worth unrolling, and no use as the vector's own.
constexpr i64 kShortExtent = 16;

}  // namespace

void Samples::add(Values values, double seconds) {
  if (calls_.size() == kSamplesKept) calls_.pop_front();
  calls_.push_back(std::move(values));
  seconds_ += seconds;
}

void History::note_call(const Values& values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!has_calls_) records_[i].first = values[i];
    records_[i].has_varied |= values[i] != records_[i].first;
  }
  has_calls_ = true;
}

void History::note_version(const Assumptions& assumptions) {
  for (std::size_t i = 0; i < assumptions.size(); ++i) {
    std::vector<i64>& values = records_[i].fixed_to;
    if (assumptions[i].is_fixed && std::ranges::count(values, assumptions[i].value) == 0) {
      values.push_back(assumptions[i].value);
    }
  }
}

Assumptions History::guess(const Values& values, bool fixes_integers) const {
  Assumptions assumptions = expecting(values);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Probe& probe = probes_[i];
    const bool is_integer = probe.is_number() && probe.kind != Probe::Kind::real;
    assumptions[i].is_fixed = (probe.kind == Probe::Kind::inner_extent && values[i] <= kShortExtent) ||
                              (is_integer && fixes_integers && !records_[i].has_varied);
  }
  return assumptions;
}

bool History::may_fix(std::size_t probe, i64 value, Choice choice) const {
  const Record& record = records_[probe];
  if (probes_[probe].kind == Probe::Kind::real && !choice.fixes_reals) return false;
  if (choice.is_last) return !record.has_varied;
  return record.fixed_to.size() < (probes_[probe].is_number() ? kValuesOfANumber : kValuesOfASize) ||
         std::ranges::count(record.fixed_to, value) > 0;
}

Assumptions History::propose(const Samples& samples, Choice choice) const {
  const Values& model = samples.calls().back();
  const auto agreeing = [&](std::vector<const Values*> calls, std::size_t probe) {
    std::erase_if(calls, [&](const Values* call) { return (*call)[probe] != model[probe]; });
    return calls;
  };
  std::vector<const Values*> served;
  for (const Values& call : samples.calls()) served.push_back(&call);

  // The steadiest first, for as long as they recur together.
  std::vector<std::pair<std::ptrdiff_t, std::size_t>> order;
  for (std::size_t i = 0; i < model.size(); ++i) order.emplace_back(-std::ssize(agreeing(served, i)), i);
  std::ranges::sort(order);
  const std::size_t enough = std::min(served.size(), kRecurring);
  Assumptions assumptions = expecting(model);
  for (const auto& [rank, probe] : order) {
    std::vector<const Values*> rest = agreeing(served, probe);
    if (rest.size() < enough || !may_fix(probe, model[probe], choice)) continue;
    assumptions[probe].is_fixed = true;
    served = std::move(rest);
  }
  if (!choice.is_last) find_equal_numbers(samples, assumptions);
  return assumptions;
}

/// Numbers that change together are one variable, used in several places.
void History::find_equal_numbers(const Samples& samples, Assumptions& assumptions) const {
  std::vector<int> distinct;
  for (int i = 0; i < std::ssize(probes_); ++i) {
    if (!probes_[i].is_number() || assumptions[i].is_fixed || !records_[i].has_varied) continue;
    const auto same = std::ranges::find_if(distinct, [&](int j) {
      return probes_[j].kind == probes_[i].kind && probes_[j].type == probes_[i].type &&
             std::ranges::all_of(samples.calls(), [&](const Values& call) { return call[i] == call[j]; });
    });
    if (same == distinct.end()) {
      distinct.push_back(i);
    } else {
      assumptions[i].equals = *same;
    }
  }
}

}  // namespace sinter::detail
