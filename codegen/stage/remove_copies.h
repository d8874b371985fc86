#pragma once

#include "sinter/codegen/stage/stage.h"

namespace sinter::codegen {

/// Lets two buffers be one where a stage only copies between them and their lives allow it. This is what
/// makes results land in their outputs and updates happen in place.
///
///   before:  t = cache;  t[pos] = k;  cache = t
///   after:   cache[pos] = k
void remove_copies(Pipeline& pipeline);

/// Drops the stages that have no elements, and those that only they read.
void remove_idle_stages(Pipeline& pipeline);

/// Moves the stages that read only constants to `Pipeline::setup`.
void hoist_constants(Pipeline& pipeline);
/// Whether a stage reads only constants, at fixed places, and cannot fail.
bool is_constant(const Stage& stage, const Pipeline& pipeline);

}  // namespace sinter::codegen
