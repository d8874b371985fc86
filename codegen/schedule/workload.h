#pragma once

#include <vector>

#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

/// A stage in numbers, at the typical extents: all that pricing its tiles needs.
struct Workload {
  /// All the loads of one buffer along the same axes, or a store.
  struct Stream {
    BufferId buffer;
    VariableSet axes;
    int element_bytes;
    int contiguous_axis;  ///< Or -1.
    bool is_store;

    friend bool operator==(const Stream&, const Stream&) = default;
  };

  Workload() = default;
  Workload(const Stage& stage, const Pipeline& pipeline);

  std::vector<double> extents;
  int rank = 0;
  double cycles_per_point = 0;
  double cycles = 0;  ///< Of the whole stage, with its constants.
  /// What one step takes at least, because it waits for the step before. Zero if lanes can share the steps out.
  double cycles_between_steps = 0;
  double reuse = 1;  ///< As in `reuse_of`.
  std::vector<Stream> streams;
};

}  // namespace sinter::codegen
