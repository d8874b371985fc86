#include "sinter/runtime/layout.h"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace sinter::layout {
namespace {

/// No machine has this much memory, and sums of a few such numbers still fit.
constexpr std::int64_t kLargestReach = std::int64_t{1} << 58;

/// Asks whether a sum of strides, each times a whole number in a range of its own, can make a total.
class StrideSum {
 public:
  void add(std::int64_t stride, std::int64_t low, std::int64_t high) {
    if (stride == 0 || (low == 0 && high == 0)) return;
    const Term term = stride > 0 ? Term{stride, low, high} : Term{-stride, -high, -low};
    int at = 0;
    while (at < count_ && terms_[at].stride > term.stride) ++at;
    if (at < count_ && terms_[at].stride == term.stride) {
      terms_[at].low += term.low;
      terms_[at].high += term.high;
    } else {
      for (int i = count_++; i > at; --i) terms_[i] = terms_[i - 1];
      terms_[at] = term;
    }
  }

  /// From the largest stride down. In ordinary layouts, each leaves the next only one or two choices.
  bool may_make(std::int64_t total, int first = 0) {
    if (first == count_) return total == 0;
    std::int64_t least = 0;
    std::int64_t most = 0;
    for (int i = first + 1; i < count_; ++i) {
      least += terms_[i].stride * terms_[i].low;
      most += terms_[i].stride * terms_[i].high;
    }
    const auto [stride, low, high] = terms_[first];
    const std::int64_t last = std::min(high, (total - least) / stride);
    for (std::int64_t times = std::max(low, (total - most) / stride); times <= last; ++times) {
      if (--budget_ < 0 || may_make(total - times * stride, first + 1)) return true;
    }
    return false;
  }

 private:
  struct Term {
    std::int64_t stride;
    std::int64_t low;
    std::int64_t high;
  };

  std::array<Term, 2 * SINTER_MAX_RANK + 1> terms_;  ///< By descending stride.
  int count_ = 0;
  int budget_ = 1000;
};

/// Whether each axis steps over all those behind it, as in any slice of a row-major tensor.
bool is_nested(const sinter_tensor& tensor) {
  std::int64_t spanned = 0;
  for (int axis = tensor.rank; axis-- > 0;) {
    if (tensor.shape[axis] == 1) continue;
    if (std::abs(tensor.strides[axis]) <= spanned) return false;
    spanned += std::abs(tensor.strides[axis]) * (tensor.shape[axis] - 1);
  }
  return true;
}

}  // namespace

std::optional<Reach> reach(const sinter_tensor& tensor) {
  if (std::find(tensor.shape, tensor.shape + tensor.rank, 0) != tensor.shape + tensor.rank) return Reach{};
  const std::int64_t bytes = element_bytes(tensor);
  Reach reach{0, bytes};
  std::int64_t dense = bytes;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    std::int64_t distance = 0;
    if (__builtin_mul_overflow(dense, tensor.shape[axis], &dense) ||
        __builtin_mul_overflow((tensor.shape[axis] - 1) * bytes, tensor.strides[axis], &distance) ||
        distance > kLargestReach || distance < -kLargestReach) {
      return std::nullopt;
    }
    (distance < 0 ? reach.begin : reach.end) += distance;
  }
  return reach;
}

std::int64_t element_count(const sinter_tensor& tensor) {
  std::uint64_t count = 1;  // It may wrap on the way to an extent of zero.
  for (int axis = 0; axis < tensor.rank; ++axis) count *= tensor.shape[axis];
  return static_cast<std::int64_t>(count);
}

void make_row_major(sinter_tensor& tensor) {
  std::uint64_t stride = 1;
  for (int axis = tensor.rank; axis-- > 0;) {
    tensor.strides[axis] = static_cast<std::int64_t>(stride);
    stride *= tensor.shape[axis];
  }
}

bool overlaps_itself(const sinter_tensor& tensor) {
  if (element_count(tensor) == 0 || is_nested(tensor)) return false;
  // Two such elements first differ along some axis.
  for (int first = 0; first < tensor.rank; ++first) {
    if (tensor.shape[first] == 1) continue;
    StrideSum sum;
    sum.add(tensor.strides[first], 1, tensor.shape[first] - 1);
    for (int axis = first + 1; axis < tensor.rank; ++axis) {
      sum.add(tensor.strides[axis], 1 - tensor.shape[axis], tensor.shape[axis] - 1);
    }
    if (sum.may_make(0)) return true;
  }
  return false;
}

bool overlap(const sinter_tensor& a, const sinter_tensor& b) {
  if (element_count(a) == 0 || element_count(b) == 0) return false;
  StrideSum sum;
  const auto add_bytes_of = [&](const sinter_tensor& tensor, std::int64_t sign) {
    sum.add(sign, 0, element_bytes(tensor) - 1);
    for (int axis = 0; axis < tensor.rank; ++axis) {
      if (tensor.shape[axis] == 1) continue;
      sum.add(sign * tensor.strides[axis] * element_bytes(tensor), 0, tensor.shape[axis] - 1);
    }
  };
  add_bytes_of(a, 1);
  add_bytes_of(b, -1);
  return sum.may_make(reinterpret_cast<std::intptr_t>(b.data) - reinterpret_cast<std::intptr_t>(a.data));
}

}  // namespace sinter::layout
