// A graph takes its inputs to be separate. Plain code would see a write to one through any other that shares
// its elements, so such a call is refused.
#pragma once

#include <climits>
#include <span>

#include "sinter/dsl/engine/arguments.h"
#include "sinter/runtime/status.h"

namespace sinter::detail {

/// When a traced function used one of its inputs, by a clock that each write advances.
struct InputUse {
  static constexpr int kNever = INT_MAX;

  int position = 0;  ///< Of the argument that it is, or is part of.
  int first_write = kNever;
  int last_read = -1;
  int last_read_of_copy = -1;
};

/// No means that `check_overlaps` has nothing to find. Tensors share elements only by being the same one.
inline bool may_overlap(const Arguments& arguments) {
  constexpr int kMostForPairs = 16;
  if (arguments.has_views || arguments.tensor_count > kMostForPairs) return true;
  for (int i = 1; i < arguments.tensor_count; ++i) {
    for (int j = 0; j < i; ++j) {
      if (arguments.tensors[i] == arguments.tensors[j]) return true;
    }
  }
  return false;
}

/// The arguments are the inputs that have `uses`, and then any results.
Status check_overlaps(std::span<const InputUse> uses, const Arguments& arguments) noexcept;

}  // namespace sinter::detail
