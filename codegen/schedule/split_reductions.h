#pragma once

#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

/// Cuts a reduction into chunks where that is faster: for threads, for the caches, or for sums that need not
/// wait for each other. A chunk is a power of two of the blocks of its `Blocking`, so no bits change.
///
///   before:  for j: a += x[j];  y = a
///   after:   for c:  for j in chunk c: a += x[j];  part[c] = a
///            for c: a += part[c], pairwise;  y = a
///
/// A long scatter that adds is cut likewise, with a table for each chunk. That does change bits, so it is no
/// choice: it follows from the number of steps and of the table's rows, in each run.
void split_reductions(Pipeline& pipeline);

}  // namespace sinter::codegen
