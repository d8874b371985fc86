#include "sinter/codegen/schedule/group_stages.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "sinter/codegen/stage/analysis.h"

namespace sinter::codegen {
namespace {

/// Work below this runs on one thread, where any fusion pays.
constexpr double kSerialCycles = 6'000;
constexpr double kEnoughTasks = 8;
/// The rows that a contraction needs in a task to run at full speed.
constexpr double kContractionRows = 12;
constexpr std::int64_t kMaxHalo = 16;
/// A contraction this thin in some direction costs less to reread than its neighbour's result does to store.
constexpr double kThin = 128;
constexpr std::size_t kMaxGroupSize = 3 * kMaxStageSize;

/// The range of a buffer's axis that an access covers, when `link` gives that of one of its stage's axes.
std::optional<Link> reach(const Access& access, const Link& link) {
  std::optional<Link> found;
  for (int axis = 0; axis < std::ssize(access.indices); ++axis) {
    const IndexExpr& index = access.indices[axis];
    if (!uses_variable(index, link.axis)) continue;
    const std::int64_t step = slope(index, link.axis).value_or(0).constant().value_or(0);
    const IndexExpr rest = substitute(index, [&](const Atom& leaf) {
      return leaf.is_variable() && leaf.id == link.axis ? std::optional(IndexExpr(0)) : std::nullopt;
    });
    const auto high = constant_upper_bound(rest);
    const auto negated_low = constant_upper_bound(-rest);
    if (step <= 0 || !high || !negated_low || found) continue;
    found = Link{axis, step * link.scale, step * link.low - *negated_low, step * link.high + *high};
  }
  return found;
}

bool is_exact(const Link& link, const IndexExpr& tiled_extent, const IndexExpr& extent) {
  return link.low == 0 && link.halo() == 0 && tiled_extent * link.scale == extent;
}

class Grouper {
 public:
  Grouper(Pipeline& pipeline, const Target& target)
      : pipeline_(pipeline),
        target_(target),
        stages_(std::exchange(pipeline.stages, {})),
        group_of_(stages_.size(), -1),
        readers_(pipeline.buffers.size()),
        writers_(pipeline.buffers.size()) {
    for (int at = 0; at < std::ssize(stages_); ++at) {
      for (const Access& load : stages_[at].loads()) readers_[load.buffer].insert(at);
      for (const Store& store : stages_[at].stores) writers_[store.access.buffer].insert(at);
    }
  }

  std::vector<Group> run() {
    std::vector<Group> groups;
    for (auto at = static_cast<int>(stages_.size()) - 1; at >= 0; --at) {
      if (group_of_[at] < 0) groups.push_back(grow(at));
    }
    std::ranges::reverse(groups);
    return groups;
  }

 private:
  Group grow(int root) {
    root_ = root;
    Group group = lone_group(stages_[root]);
    std::set<int, std::greater<>> producers;
    const auto admit = [&](int at) {
      group_of_[at] = root;
      for (const Access& load : stages_[at].loads()) {
        const auto& writers = writers_[load.buffer];
        if (const auto next = writers.lower_bound(at); next != writers.begin())
          producers.insert(*std::prev(next));
      }
    };
    admit(root);
    while (!producers.empty()) {
      const int at = producers.extract(producers.begin()).value();
      if (const std::string_view reason = try_to_add(group, at); reason.empty()) {
        admit(at);
      } else {
        group.notes.push_back(
            fmt::format("b{} is not fused: {}", stages_[at].stores[0].access.buffer, reason));
      }
    }
    return group;
  }

  /// Returns why not, or nothing once the stage is the group's first member.
  std::string_view try_to_add(Group& group, int at) const {
    const Stage& stage = stages_[at];
    if (stage.sorts || stages_[root_].sorts) return "a sort runs by itself";
    if (group_of_[at] >= 0) return "it is in another kernel";
    std::size_t size = stage.exprs.size();
    for (const Member& member : group.members) size += member.stage.exprs.size() + 8;
    if (size > kMaxGroupSize) return "the kernel has reached its largest size";
    for (const Store& store : stage.stores) {
      if (writers_[store.access.buffer].size() > 1) return "its buffer is written in pieces";
    }
    if (stage.is_partial && estimate_cycles(stage, pipeline_) > kSerialCycles)
      return "its chunks are tasks of their own";
    if (!can_move_here(at)) return "a stage in between needs it first";

    Group grown{.members = {{.stage = stage}}, .notes = group.notes};
    for (const Member& member : group.members) grown.members.push_back({.stage = member.stage});
    for (int axis = 0; axis < std::ssize(group.axes); ++axis) {
      const std::optional<Link> link = link_for(group, axis, at);
      if (!link || std::ranges::any_of(grown.members[0].links,
                                       [&](auto& other) { return other->axis == link->axis; })) {
        continue;
      }
      grown.axes.push_back(group.axes[axis]);
      grown.members[0].links.push_back(link);
      for (std::size_t k = 0; k < group.members.size(); ++k)
        grown.members[k + 1].links.push_back(group.members[k].links[axis]);
    }
    const std::string_view reason = objection(grown, grown.axes.size() < group.axes.size());
    if (reason.empty()) group = std::move(grown);
    return reason;
  }

  /// Whether every later stage that conflicts with this one runs in this kernel or after it.
  [[nodiscard]] bool can_move_here(int at) const {
    const auto all_placed = [&](const std::set<int>& users) {
      return std::all_of(users.upper_bound(at), users.end(), [&](int user) { return group_of_[user] >= 0; });
    };
    return std::ranges::all_of(stages_[at].stores,
                               [&](const Store& s) { return all_placed(readers_[s.access.buffer]); }) &&
           std::ranges::all_of(stages_[at].loads(),
                               [&](const Access& load) { return all_placed(writers_[load.buffer]); });
  }

  [[nodiscard]] bool escapes(BufferId buffer) const {
    return pipeline_.buffers[buffer].kind != Buffer::Kind::temporary ||
           std::ranges::any_of(readers_[buffer], [&](int reader) { return group_of_[reader] != root_; });
  }

  /// The slice of a stage that the group's members read, along one tile axis.
  [[nodiscard]] std::optional<Link> slice_read(const Group& group, int tile_axis, const Stage& stage) const {
    std::optional<Link> hull;
    for (const Member& member : group.members) {
      for (const Access& load : member.stage.loads()) {
        const auto store =
            std::ranges::find(stage.stores, load.buffer, [](const Store& s) { return s.access.buffer; });
        if (store == stage.stores.end()) continue;
        std::optional<Link> link = reach(load, *member.links[tile_axis]);
        const auto axis = link ? as_axis(store->access.indices[link->axis]) : std::nullopt;
        if (!axis || *axis >= stage.rank || (hull && (hull->axis != *axis || hull->scale != link->scale)))
          return {};
        hull = {*axis, link->scale, std::min(link->low, hull.value_or(*link).low),
                std::max(link->high, hull.value_or(*link).high)};
      }
    }
    return hull;
  }

  [[nodiscard]] std::optional<Link> link_for(const Group& group, int tile_axis, int at) const {
    const Stage& stage = stages_[at];
    const std::optional<Link> link = slice_read(group, tile_axis, stage);
    if (!link || link->halo() > kMaxHalo) return std::nullopt;
    const bool must_partition =
        is_contraction(stage, pipeline_) ||
        std::ranges::any_of(stage.stores, [&](const Store& s) { return escapes(s.access.buffer); });
    if (must_partition && !is_exact(*link, group.axes[tile_axis].extent, stage.extents[link->axis]))
      return {};

    // What a member overwrites, the stage may read only within the same tile.
    for (const Access& load : stage.loads()) {
      for (const Member& member : group.members) {
        for (const Store& store : member.stage.stores) {
          if (store.access.buffer != load.buffer) continue;
          const auto written = reach(store.access, *member.links[tile_axis]);
          if (!written || written->halo() > 0 || reach(load, *link) != written) return std::nullopt;
        }
      }
    }
    return link;
  }

  [[nodiscard]] double points(const Stage& stage, VariableSet axes) const {
    double total = 1;
    for (int axis = 0; axis < stage.axes(); ++axis)
      total *= (axes & bit(axis)) != 0 ? pipeline_.estimate(stage.extents[axis]) : 1;
    return total;
  }

  /// The bytes of a contraction's operands that every task reads again, unless it is thin.
  [[nodiscard]] double reread_bytes(const Member& member) const {
    const Stage& stage = member.stage;
    const VariableSet linked = member.tiled_axes();
    const VariableSet parallel = bit(stage.rank) - 1;
    if (std::min(points(stage, stage.serial_axes()), points(stage, parallel & ~linked)) <= kThin) return 0;
    const Dependence dependence(stage);
    double bytes = 0;
    for (const Access& load : stage.loads()) {
      const VariableSet axes = dependence.of(load.indices);
      const Buffer& buffer = pipeline_.buffers[load.buffer];
      const double slice =
          std::min(points(stage, axes & ~linked) *
                       static_cast<double>((axes & bit(kFoldVariable)) != 0 ? longest_fold(stage) : 1),
                   pipeline_.estimate_product(buffer.shape));
      // An operand of unknown size may be small, while the intermediate that fusion saves may be huge.
      const bool is_known = std::ranges::all_of(
          buffer.shape, [](const IndexExpr& extent) { return extent.constant().has_value(); });
      if ((linked & ~axes) != 0 && is_known) bytes += slice * size_of(buffer.type);
    }
    return bytes;
  }

  /// Whether a tile axis cuts the rows of a matrix that the member reads, if that is larger than `bytes`.
  [[nodiscard]] bool runs_along_rows(const Member& member, std::size_t tile_axis, double bytes = 0) const {
    const int axis = member.links[tile_axis]->axis;
    return !is_contraction(member.stage, pipeline_) &&
           std::ranges::any_of(member.stage.loads(), [&](const Access& load) {
             const Buffer& buffer = pipeline_.buffers[load.buffer];
             return pipeline_.estimate_stride(load, axis) == 1 && member.stage.axes() > 1 &&
                    Dependence(member.stage).of(load.indices) == bit(member.stage.axes()) - 1 &&
                    pipeline_.estimate_product(buffer.shape) * size_of(buffer.type) > bytes &&
                    (bytes == 0 ||
                     points(member.stage, ~bit(axis)) * 2 * kPrivateRowElements * size_of(buffer.type) >
                         bytes);
           });
  }

  [[nodiscard]] std::string_view objection(const Group& group, bool loses_axes) const {
    double cycles = 0;
    double reread = 0;
    bool contracts = false;
    bool columns = false;
    bool loses_own_axes = false;
    bool loses_batch = false;
    for (const Member& member : group.members) {
      cycles += estimate_cycles(member.stage, pipeline_);
      const bool contraction = is_contraction(member.stage, pipeline_);
      reread += contraction ? reread_bytes(member) : 0;
      contracts = contracts || contraction;
      const VariableSet before_tiled =
          bit(std::min(std::countr_zero(member.tiled_axes()), member.stage.rank)) - 1;
      loses_batch = loses_batch || (contraction && !group.axes.empty() && before_tiled != 0);
      columns = columns || (group.axes.size() == 1 &&
                            runs_along_rows(member, 0, static_cast<double>(target_.l2_bytes) / 4));
      loses_own_axes = loses_own_axes || std::ssize(member.links) < member.stage.rank;
    }
    if (cycles < kSerialCycles || !(loses_axes || loses_own_axes)) return {};

    double tasks = 1;
    for (std::size_t axis = 0; axis < group.axes.size(); ++axis) {
      const bool is_column = std::ranges::any_of(
          group.members, [&](const Member& member) { return runs_along_rows(member, axis); });
      tasks *= std::ceil(pipeline_.estimate(group.axes[axis].extent) / (is_column ? kPrivateRowElements : 1));
    }
    if (contracts) tasks /= kContractionRows / 2;
    if (group.axes.empty()) return "every tile would need all of it";
    if (loses_batch) return "each tile would span a contraction's whole batch";
    if (tasks < std::min(kEnoughTasks, cycles / kSerialCycles))
      return "too few tiles would be left for the threads";
    if (reread > 0.6 * static_cast<double>(target_.l2_bytes))
      return "each tile would reread more than the cache holds";
    return columns ? "tiles would cut across rows that the cache cannot hold" : "";
  }

  Pipeline& pipeline_;
  const Target& target_;
  std::vector<Stage> stages_;
  std::vector<int> group_of_;  ///< The root of each stage's group, once it has one.
  std::vector<std::set<int>> readers_;
  std::vector<std::set<int>> writers_;
  int root_ = 0;
};

}  // namespace

Group lone_group(Stage stage) {
  Group group{.members = {{}}};
  for (int axis = 0; axis < stage.rank; ++axis) {
    if (any_leaf(stage.extents[axis], &Atom::is_variable)) continue;
    group.axes.push_back({stage.extents[axis], stage.extents[axis]});
    group.members[0].links.emplace_back(Link{axis});
  }
  group.members[0].stage = std::move(stage);
  return group;
}

std::vector<Group> group_stages(Pipeline& pipeline, const Target& target) {
  return Grouper(pipeline, target).run();
}

}  // namespace sinter::codegen
