#pragma once

#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

/// Joins stages that run over the same elements and share a buffer, and drops the stores that nothing
/// reads any more.
///
///   before:  for i, j: e[i, j] = exp(x[i, j])
///            for i:    for j: a += e[i, j];  s[i] = a
///            for i:    r[i] = 1 / s[i]
///
///   after:   for i:    for j: a += e[i, j] = exp(x[i, j]);  r[i] = 1 / a
void merge_stages(Pipeline& pipeline);

}  // namespace sinter::codegen
