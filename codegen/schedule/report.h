#pragma once

#include <string>

#include "sinter/codegen/schedule/schedule.h"
#include "sinter/codegen/stage/choose_stored.h"

namespace sinter::codegen {

/// The distinct operations of a group, in order.
std::vector<std::string> operations_of(const Group& group, const Graph& graph);
/// What a group reads and writes outside its scratch.
IndexExpr bytes_moved(const Group& group, const Pipeline& pipeline);

/// Which operations share each kernel, what it keeps in memory and why.
std::string describe_fusion(const Schedule& schedule, const Pipeline& pipeline, const Graph& graph,
                            const std::vector<Storage>& storage);
/// Each kernel's tiles, and each of its stages with the nest that runs it.
std::string describe_schedule(const Schedule& schedule, const Pipeline& pipeline, const Graph& graph);

}  // namespace sinter::codegen
