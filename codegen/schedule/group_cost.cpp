#include "sinter/codegen/schedule/group_cost.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "sinter/codegen/stage/cost.h"

namespace sinter::codegen {
namespace {

using Stream = Workload::Stream;

/// Dispatching a step.
constexpr double kKernelCycles = 60;
/// The prefetcher needs this much of a run of memory before it runs ahead.
constexpr double kWarmUpBytes = 512;
/// The rows of a usual register tile, which share each vector that they load.
constexpr double kRowsInRegisters = 6;

class TilePricer {
 public:
  TilePricer(const Group& group, const std::set<BufferId>& kept, const Pipeline& pipeline)
      : group_(group), kept_(kept), machine_(pipeline.target.machine) {
    for (const TileAxis& axis : group.axes) extents_.push_back(std::max(pipeline.estimate(axis.extent), 1.0));
    for (const Member& member : group.members) {
      for (const Stream& stream : member.workload.streams) {
        buffers_[stream.buffer].bytes = pipeline.estimate_bytes(stream.buffer);
      }
    }
  }

  /// Shrinks one axis after another, from the outermost, for as long as that pays.
  double best() {
    std::vector<double> sizes = extents_;
    for (double& size : sizes) size = std::min(size, kRowsInRegisters);
    spend(sizes);
    room_ = std::max(kept_bytes(), static_cast<double>(machine_.l2_bytes));

    sizes = extents_;
    double best = time(sizes);
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      std::vector<double> trial = sizes;
      for (trial[axis] = 1; trial[axis] < extents_[axis]; trial[axis] *= trial[axis] < 4096 ? 4 : 16) {
        if (const double cycles = time(trial); cycles < best)
          std::tie(best, sizes) = std::pair(cycles, trial);
      }
    }
    return best;
  }

 private:
  struct Usage {
    double bytes = 0;
    double tile_bytes = 0;
    double piece_bytes = INFINITY;  ///< Of the tile's shortest runs of memory.
    int passes = 0;
    bool is_written = false;
  };

  /// What one task spends on a member.
  struct Spending {
    double cycles = 0;
    double reread_bytes = 0;
    double reread_footprint = 0;
  };

  static double points(const std::vector<double>& extents, VariableSet axes) {
    double total = 1;
    for (int axis = 0; axis < std::ssize(extents); ++axis)
      total *= (axes & bit(axis)) != 0 ? extents[axis] : 1;
    return total;
  }

  void add_member(const Member& member, const std::vector<double>& sizes, Spending& spent) {
    const Workload& work = member.workload;
    std::vector<double> tile = work.extents;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      const Link& link = *member.links[axis];
      tile[link.axis] =
          std::clamp(sizes[axis] * static_cast<double>(link.scale) + static_cast<double>(link.halo()), 1.0,
                     work.extents[link.axis]);
    }
    const VariableSet parallel = bit(work.rank) - 1;
    const double all = points(tile, ~VariableSet{0});
    const double vectorised = work.cycles_between_steps > 0 ? points(tile, parallel) : all;
    const double idle_lanes = std::max(machine_.vector_bytes / 4.0 / vectorised, 1.0);
    spent.cycles += kTaskCycles + std::max(all * work.cycles_per_point * idle_lanes,
                                           points(tile, ~parallel) * work.cycles_between_steps);

    for (const Stream& stream : work.streams) {
      Usage& usage = buffers_.at(stream.buffer);
      // Windows overlap, so a tile takes no more than its share of the buffer.
      const double touched = points(tile, stream.axes);
      const double bytes =
          std::min(touched * stream.element_bytes, usage.bytes * touched / points(work.extents, stream.axes));
      usage.tile_bytes = std::max(usage.tile_bytes, bytes);
      usage.is_written = usage.is_written || stream.is_store;
      ++usage.passes;
      if (const int axis = stream.contiguous_axis;
          axis >= 0 && tile[axis] < std::min(work.extents[axis], touched)) {
        usage.piece_bytes = std::min(usage.piece_bytes, tile[axis] * stream.element_bytes);
      }
      // Each register tile of rows reads all the columns of an operand that the rows share.
      const VariableSet rows = parallel & ~stream.axes;
      if (rows != 0 && (stream.axes & ~parallel) != 0 && (stream.axes & bit(work.rank - 1)) != 0) {
        const VariableSet batch = (rows & -rows) - 1;
        spent.reread_bytes += bytes * (std::ceil(points(tile, rows) / kRowsInRegisters) - 1);
        spent.reread_footprint = std::max(spent.reread_footprint, bytes / points(tile, batch));
      }
    }
  }

  Spending spend(const std::vector<double>& sizes) {
    for (auto& [buffer, usage] : buffers_) usage = {usage.bytes};
    Spending spent;
    for (const Member& member : group_.members) add_member(member, sizes, spent);
    return spent;
  }

  /// In the tiles that `spend` last saw.
  [[nodiscard]] double kept_bytes() const {
    double bytes = 0;
    for (const auto& [buffer, usage] : buffers_) bytes += kept_.contains(buffer) ? usage.tile_bytes : 0;
    return bytes;
  }

  double time(const std::vector<double>& sizes) {
    double tasks = 1;
    double tiles = 1;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      tasks *= std::ceil(extents_[axis] / sizes[axis]);
      tiles *= extents_[axis] / sizes[axis];
    }
    const Spending spent = spend(sizes);

    double working_set = 0;
    double whole_set = 0;
    for (const auto& [buffer, usage] : buffers_) {
      working_set += usage.tile_bytes;
      if (!kept_.contains(buffer)) whole_set += std::min(usage.bytes, usage.tile_bytes * tiles);
    }
    const double near = machine_.cycles_per_byte(working_set);
    const double far = std::max(near, machine_.cycles_per_byte(whole_set));
    double waits = tiles * spent.reread_bytes * machine_.cycles_per_byte(spent.reread_footprint);
    for (const auto& [buffer, usage] : buffers_) {
      const double moved = usage.tile_bytes * tiles * usage.passes;
      const double fetched = kept_.contains(buffer) ? 0 : std::min(usage.bytes, usage.tile_bytes * tiles);
      waits += (moved - fetched) * near +
               fetched * far * (usage.is_written ? 2 : 1) * (1 + kWarmUpBytes / usage.piece_bytes);
    }
    // `size_tiles` would make no tile that overflows its room, so such a tile must not win.
    const double overflow = std::max(kept_bytes() / room_, 1.0);
    return kKernelCycles + overflow * machine_.elapsed(overlapped(tiles * spent.cycles, waits), tasks);
  }

  const Group& group_;
  const std::set<BufferId>& kept_;
  const Machine& machine_;
  std::vector<double> extents_;
  std::map<BufferId, Usage> buffers_;
  double room_ = 0;  ///< For a task's intermediates.
};

}  // namespace

double estimate_time(const Group& group, const std::set<BufferId>& kept, const Pipeline& pipeline) {
  return TilePricer(group, kept, pipeline).best();
}

}  // namespace sinter::codegen
