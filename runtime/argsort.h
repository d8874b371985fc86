#pragma once

#include <cstdint>

#include "sinter/runtime/abi.h"

namespace sinter {

/// A `sinter_kernel` on (keys, order, row length, key bytes), where a task is a row. It writes the stable
/// ascending order of u32 or u64 keys as i64, with 2 * (8 + key bytes) bytes of scratch for each element.
std::int32_t argsort_kernel(const std::int64_t* arguments, std::int64_t begin, std::int64_t end,
                            sinter_worker* worker);

}  // namespace sinter
