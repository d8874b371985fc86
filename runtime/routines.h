#pragma once

#include <cstdint>

#include "sinter/runtime/crew.h"
#include "sinter/runtime/plan_abi.h"

/// The routines that a plan's steps may call. Stored plans name them, so a name with a number of arguments
/// keeps its meaning for good.
namespace sinter {

/// Null if the runtime has no routine of the step's name and number of arguments.
[[nodiscard]] Routine find_routine(const sinter_step& step);

/// "argsort", on (keys, order, length, key bytes, count), where a task is a row. Of the stable ascending
/// order of `length` u32 or u64 keys, it writes the first `count` positions as i64.
///
/// Its scratch is 2 * (8 + key bytes) bytes for each key of a row. Up to a count of `kMostSelected`, scratch
/// for `kKeysPerSelected * count + kSpareKeys` keys will do.
bool argsort(Crew& crew, Job& job);

/// A selection is quicker than a sort if it keeps at most one key in this many.
inline constexpr std::int64_t kKeysPerSelected = 8;
/// Putting more in order would take milliseconds, without a poll.
inline constexpr std::int64_t kMostSelected = 1 << 15;
/// Room for many threads to select from one row.
inline constexpr std::int64_t kSpareKeys = 1024;

}  // namespace sinter
