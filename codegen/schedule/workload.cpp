#include "sinter/codegen/schedule/workload.h"

#include <algorithm>

#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/blocking.h"
#include "sinter/codegen/stage/cost.h"

namespace sinter::codegen {

Workload::Workload(const Stage& stage, const Pipeline& pipeline)
    : rank(stage.rank), cycles_per_point(codegen::cycles_per_point(stage, pipeline)) {
  for (const IndexExpr& extent : stage.usual_extents()) extents.push_back(std::max(pipeline.estimate(extent), 1.0));
  cycles = cycles_per_point * pipeline.estimate_product(stage.usual_extents()) + cycles_for_constants(stage, pipeline);
  const Blocking blocking = blocking_of(stage, pipeline.target);
  if (stage.is_sequential() || (blocking.block > 0 && blocking.lanes == 1)) {
    cycles_between_steps = pipeline.target.machine.latency;
  }
  const Dependence dependence(stage);
  reuse = reuse_of(stage, dependence, pipeline);

  const auto add = [&](const Access& access, bool is_store) {
    Stream stream{access.buffer, dependence.of(access.indices), size_of(pipeline.buffers[access.buffer].type), -1,
                  is_store};
    const auto is_known = [&](const Stream& other) {
      return other.buffer == stream.buffer && other.axes == stream.axes && other.is_store == is_store;
    };
    if (std::ranges::any_of(streams, is_known)) return;
    const IndexExpr offset = pipeline.usual_offset(access);
    for (int axis = 0; axis < stage.axes(); ++axis) {
      const auto stride = (stream.axes & bit(axis)) != 0 ? slope(offset, axis) : std::nullopt;
      if (stride && std::abs(pipeline.estimate(*stride)) == 1) stream.contiguous_axis = axis;
    }
    streams.push_back(stream);
  };
  for (const Access& load : stage.loads()) add(load, false);
  for (const Store& store : stage.stores) add(store.access, true);
}

}  // namespace sinter::codegen
