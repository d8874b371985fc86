// Checks and times a Sinter program beside hand-written loops.
#pragma once

#include <sinter/sinter.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <random>
#include <string_view>
#include <vector>

namespace sinter::broad {

using Action = std::function<void()>;

// Two ways to compute the same thing.
struct Comparison {
  Action sinter;
  Action loops;
  std::function<double()> error;  // Between the latest results of the two sides.
  double tolerance = 0;
  // These restore what a side updates in place, and are not timed.
  Action reset_sinter = [] {};
  Action reset_loops = [] {};
};

struct Options {
  bool check_only = false;
  bool profile = false;
};

struct Outcome {
  bool correct = false;
  std::optional<double> ratio;
};

// What a case hands its comparison to. It prints the case's row.
class Trial {
 public:
  Trial(std::string_view name, Options options) : name_(name), options_(options) {}

  void compare(const Comparison& sides);
  const Outcome& outcome() const { return outcome_; }

 private:
  std::string_view name_;
  Options options_;
  Outcome outcome_;
};

struct Case {
  std::string_view name;
  void (*run)(Trial&);
};

struct Batch {
  std::string_view name;
  std::vector<Case> cases;
};

Batch fields_batch();
Batch commerce_batch();
Batch signals_batch();
Batch sciences_batch();

// The largest difference over the largest expected magnitude. It is infinite if any element is not finite.
double relative_gap(const std::vector<double>& actual, const std::vector<double>& expected);

double gap(const auto& actual, const auto& expected) {
  return relative_gap({actual.begin(), actual.end()}, {expected.begin(), expected.end()});
}

// A tensor with the given dynamic extents, uniform in [low, high) before it is converted to T.
template <class T, i64... Extents>
Tensor<T, Extents...> uniform(int seed, double low, double high, auto... extents) {
  Tensor<T, Extents...> result(extents...);
  std::mt19937_64 generator(seed);
  for (T& x : result) x = T(low + (high - low) * double(generator() >> 11) * 0x1p-53);
  return result;
}

template <class T, i64... Extents>
Tensor<T, Extents...> random_bits(int seed, auto... extents) {
  Tensor<T, Extents...> result(extents...);
  std::mt19937_64 generator(seed);
  for (T& x : result) x = T(generator());
  return result;
}

// The subscripts of a three-point stencil.
inline const auto before = upto(-2);
inline const auto inner = range(1, -1);
inline const auto after = from(2);

}  // namespace sinter::broad
