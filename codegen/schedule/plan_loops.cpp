#include "sinter/codegen/schedule/plan_loops.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/blocking.h"

namespace sinter::codegen {
namespace {

/// Masks are cheaper than more loops for an outer axis whose conditions change only this near its ends.
constexpr int kNarrowBorder = 16;
/// Parts multiply from axis to axis.
constexpr int kMostCutAxes = 2;
/// Work up to about 50 microseconds needs no poll of its own.
constexpr double kUnpolledCycles = 200'000;
/// A poll costs about a cycle, so this many register tiles between two make it free.
constexpr std::int64_t kPolledSteps = 2048;

double upper_bound(const IndexExpr& value) {
  const auto bound = constant_upper_bound(value);
  return bound ? static_cast<double>(*bound) : INFINITY;
}

class LoopPlanner {
 public:
  LoopPlanner(const Group& group, Member& member, const Pipeline& pipeline)
      : group_(group),
        member_(member),
        stage_(member.stage),
        nest_(member.nest),
        loops_(member.loops),
        pipeline_(pipeline),
        target_(pipeline.target) {}

  void run() {
    loops_.pairs_rows = member_.workload.reuse > 1;
    loops_.interleaves = member_.workload.reuse == 1 && !stage_.is_sequential();
    choose_cuts();
    choose_blocks();
    if (nest_.vector_axis < 0 || nest_.vector_axis >= stage_.rank) return;
    choose_tail();
    choose_streaming();
  }

 private:
  void choose_cuts() {
    const Indices conditions = conditions_of(stage_);
    // The copies of a register tile must agree in the lengths of their chunks.
    const VariableSet chunks = Dependence(stage_).of(stage_.extents);
    for (int axis = 0; axis < stage_.axes(); ++axis) {
      if ((chunks & bit(axis)) != 0 && nest_.step(axis) > 1) loops_.cut_axes |= bit(axis);
    }
    const auto consider = [&](int axis) {
      const IndexExpr& extent = stage_.extents[axis];
      std::set<IndexExpr> places;
      for (const IndexExpr& condition : conditions) {
        if (const auto turn = turn_of(condition, axis)) places.insert(turn->place);
      }
      const auto is_deep = [&](const IndexExpr& place) {
        return !provably_at_most(place, kNarrowBorder) && !provably_at_most(extent - place, kNarrowBorder);
      };
      const bool pays = axis == nest_.vector_axis
                            ? !places.empty() && nest_.packed.empty()
                            : extent != nest_.unroll[axis] && axis != nest_.dot_axis &&
                                  (std::ranges::any_of(places, is_deep) || (places.size() > 1 && extent.constant() &&
                                                                            extent.offset() <= kNarrowBorder));
      if (pays && (chunks & bit(axis)) == 0 && std::popcount(loops_.cut_axes) < kMostCutAxes) loops_.cut_axes |= bit(axis);
    };
    if (nest_.vector_axis >= 0) consider(nest_.vector_axis);
    for (int axis = stage_.axes() - 1; axis >= 0; --axis) consider(axis);
  }

  /// The block axis is the outermost that has only whole blocks inside it.
  void choose_blocks() {
    // Tiles that cut every axis are sized to be brief, even where their sizes are formulas.
    const bool is_brief = group_.members.size() == 1 && member_.tiled_axes() == bit(stage_.axes()) - 1;
    loops_.polls = !is_brief && !(most_points(group_, member_) * member_.workload.cycles_per_point <= kUnpolledCycles);
    const int first = stage_.reduces() ? stage_.rank : stage_.axes() - 1;
    if (first < 0 || first == stage_.axes()) return;
    const std::int64_t ordered = blocking_of(stage_, target_).block;
    if (ordered == 0 && !loops_.polls) return;

    const int last = stage_.axes() - 1;
    const std::int64_t block = ordered > 0 ? ordered : kPolledSteps * nest_.step(last);
    const auto terms_inside = [&](int axis) { return padded_terms(std::span(stage_.extents).subspan(axis + 1)); };
    int axis = last;
    while (axis > first && terms_inside(axis - 1).value_or(block + 1) <= block) --axis;
    const std::int64_t places = block / *terms_inside(axis);
    if (axis == first && upper_bound(stage_.usual_extents()[axis]) <= static_cast<double>(places)) return;
    loops_.block_axis = axis;
    loops_.block_places = places;
  }

  void choose_tail() {
    if (!nest_.packed.empty() || stage_.is_sequential()) return;
    const auto is_narrow = [](const Workload::Stream& stream) { return stream.element_bytes < 4; };
    const bool has_masks =
        target_.has_masks || (target_.has("avx") && std::ranges::none_of(member_.workload.streams, is_narrow));
    const bool is_static = stage_.extents[nest_.vector_axis].constant().has_value();
    const bool can_repeat = std::ranges::none_of(stage_.stores, [&](const Store& s) { return stage_.reads(s.access.buffer); });

    // In register tiles. Without instructions for them, masks take each lane on its own, and AVX's masked
    // stores are slow. Short dynamic rows are better off with those all the same, than with no lanes at all.
    using Tail = Loops::Tail;
    const double lanes = nest_.lanes;
    const bool is_short = member_.workload.extents[nest_.vector_axis] < lanes;
    std::vector<Tail> tails = {Tail::masked, Tail::scalar};
    std::vector<double> prices = {target_.has_masks ? 1 : has_masks || is_static ? 2 : lanes, 1 + lanes / 2};
    if (can_repeat) {
      tails.push_back(Tail::overlapping);
      prices.push_back(is_short ? prices[1] : has_masks && !is_static ? 2 : 1.5);
    }
    const auto label = [&](std::size_t k) { return to_string(tails[k]); };
    loops_.tail = tails[pipeline_.choices.pick("tail", stage_.subject(), prices, label)];
  }

  void choose_streaming() {
    if (stage_.is_sequential() || Dependence(stage_).of(stage_.extents) != 0) return;
    IndexExpr bytes = 0;
    for (const Store& store : stage_.stores) {
      if (!can_stream(store, stage_, pipeline_)) continue;
      bytes += product(std::span(stage_.extents).first(stage_.rank)) * size_of(pipeline_.buffers[store.access.buffer].type);
    }
    // A reduction has too many stores to emit them twice on the chance.
    if (bytes == 0 || (stage_.reduces() && !bytes.constant())) return;

    // A cached store first reads its line, and a streamed result has to be read back from memory.
    const Machine& machine = target_.machine;
    const std::int64_t large = machine.l3_bytes * 5 / 8;
    const double size = pipeline_.estimate(bytes);
    const double streamed = size * machine.memory_byte;
    const double cached = size * (size > static_cast<double>(large) ? 2 * machine.memory_byte : machine.l3_byte);
    const std::array<IndexExpr, 3> conditions = {bytes - large, 0, -1};
    const std::array prices = {std::min(streamed, cached), streamed, cached};
    const auto label = [](std::size_t k) { return std::array{"if large", "always", "never"}[k]; };
    loops_.streams = conditions[pipeline_.choices.pick("stream", stage_.subject(), prices, label)];
    const auto unrolled_axes = std::ranges::count_if(nest_.unroll, [](int copies) { return copies > 1; });
    loops_.has_streaming_version = !loops_.streams.constant() && stage_.rank > 1 && unrolled_axes <= 1;
  }

  const Group& group_;
  const Member& member_;
  const Stage& stage_;
  const Nest& nest_;
  Loops& loops_;
  const Pipeline& pipeline_;
  const Target& target_;
};

}  // namespace

std::string to_string(Loops::Tail tail) { return std::array{"masked", "overlapping", "scalar"}[static_cast<int>(tail)]; }

std::optional<Turn> turn_of(const IndexExpr& condition, int axis) {
  const std::int64_t step = slope(condition, axis).value_or(0).constant().value_or(0);
  const auto is_other = [&](const Atom& leaf) { return leaf.is_variable() && leaf.id != axis; };
  if (step == 0 || any_leaf(condition, is_other)) return std::nullopt;
  const IndexExpr at_start = replace_axes(condition, Indices(axis + 1));
  return step > 0 ? Turn{ceil_div(-at_start, step), true} : Turn{floor_div(at_start, -step) + 1, false};
}

bool can_stream(const Store& store, const Stage& stage, const Pipeline& pipeline) {
  return !store.each_step && pipeline.buffers[store.access.buffer].kind != Buffer::Kind::tile &&
         !stage.reads(store.access.buffer);
}

double most_points(const Group& group, const Member& member) {
  Shape extents = member.stage.usual_extents();
  for (std::size_t axis = 0; axis < group.axes.size(); ++axis) {
    const TileAxis& tiled = group.axes[axis];
    if (const auto& link = member.links[axis]) extents[link->axis] = link->length(min(tiled.size, tiled.extent));
  }
  double points = 1;
  for (const IndexExpr& extent : extents) points *= std::max(upper_bound(extent), 1.0);
  return points;
}

void plan_loops(Group& group, const Pipeline& pipeline) {
  for (Member& member : group.members) LoopPlanner(group, member, pipeline).run();
}

}  // namespace sinter::codegen
