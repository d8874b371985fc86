#include "sinter/codegen/schedule/choose_nest.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "sinter/codegen/schedule/nest_cost.h"
#include "sinter/codegen/schedule/pack_table.h"

namespace sinter::codegen {
namespace {

/// Besides the vector axis.
constexpr int kMaxUnrolledAxes = 2;
/// From here on a stage is worth sharing between threads.
constexpr double kThreadedCycles = 2'000;

/// Threads that scatter into a smaller table keep finding its lines in each other's caches.
constexpr double kCachedTableBytes = 2 << 20;

constexpr double kGrowthPenalty = 0.03;

class NestChooser {
 public:
  NestChooser(const StageProfile& profile, const Quanta& quanta)
      : profile_(profile),
        stage_(profile.stage),
        quanta_(quanta),
        fixed_(profile.dependence.of(stage_.extents)) {}

  Nest run() {
    const Nest scalar{.unroll = std::vector(stage_.extents.size(), 1),
                      .is_contraction = profile_.is_contraction};
    consider(scalar);
    for (int axis = stage_.axes() - 1; axis >= 0; --axis) {
      const bool can_spread = axis < stage_.rank || (axis == stage_.axes() - 1 && !stage_.is_sequential());
      if (can_spread && (fixed_ & bit(axis)) == 0) consider_vector_axis(scalar, axis);
    }
    return best_;
  }

 private:
  /// The element size that fills a register: that of the sums, else the narrowest of 4 bytes or more.
  [[nodiscard]] int lane_bytes(int axis) const {
    int bytes = 0;
    for (const Accumulator& sum : stage_.accumulators) {
      bytes = std::max(bytes, size_of(stage_.exprs[sum.value].type));
    }
    if (bytes >= 4) return bytes;
    for (std::size_t id = 0; id < stage_.exprs.size(); ++id) {
      const Expr& expr = stage_.exprs[id];
      const int size = is_half(expr.type) && expr.kind == Expr::Kind::map ? 4 : size_of(expr.type);
      if ((profile_.dependence.exprs[id] & bit(axis)) != 0 && bytes != 4 && (size == 4 || size > bytes)) {
        bytes = size;
      }
    }
    return bytes > 0 ? bytes : size_of(stage_.exprs[stage_.stores[0].value].type);
  }

  void consider_vector_axis(Nest nest, int axis) {
    const int full = profile_.target.vector_bytes / lane_bytes(axis);
    const std::int64_t needed =
        std::clamp<std::int64_t>(constant_upper_bound(stage_.extents[axis]).value_or(full), 1, full);
    nest.vector_axis = axis;
    nest.lanes = static_cast<int>(std::bit_ceil(static_cast<unsigned>(needed)));
    if (nest.lanes == 1) return;
    if (profile_.dot_axis >= 0 && axis < stage_.rank) {
      nest.lanes = full;
      nest.dot_axis = profile_.dot_axis;
      nest.dot_group = profile_.dot_group;
      if (nest.dot_axis != kFoldVariable) nest.unroll[nest.dot_axis] = nest.dot_group;
    }

    const double vectors = std::ceil(profile_.extents[axis] / nest.lanes);
    // A dynamic extent is most often a power of two, and may well be short.
    const bool is_static = stage_.extents[axis].constant().has_value();
    const int most = !stage_.reduces() || !is_static              ? 4
                     : nest.is_contraction || axis >= stage_.rank ? 8
                                                                  : 16;
    for (int copies = 1; copies <= std::min<double>(vectors, most); ++copies) {
      const bool is_round = copies == vectors || std::has_single_bit(static_cast<unsigned>(copies));
      if (!is_round && !(nest.is_contraction && is_static)) continue;
      nest.unroll[axis] = copies;
      consider_unrolls(nest, stage_.axes() - 1, kMaxUnrolledAxes);
    }
  }

  /// Tries the nest, and then with some of the axes from `last` outwards unrolled.
  void consider_unrolls(const Nest& nest, int last, int how_many) {
    if (!fits_registers(profile_, nest)) return;
    consider(nest);
    const bool gathers_results = nest.vector_axis >= stage_.rank && nest.result_axis < 0;
    for (int axis = last; axis >= 0 && how_many > 0; --axis) {
      if (axis == nest.vector_axis || axis == nest.dot_axis || (fixed_ & bit(axis)) != 0) continue;
      for (const int copies : unrolls_of(axis, nest)) {
        if (gathers_results && copies > nest.lanes) break;
        Nest unrolled = nest;
        unrolled.unroll[axis] = copies;
        if (gathers_results) unrolled.result_axis = axis;
        consider_unrolls(unrolled, axis - 1, how_many - 1);
      }
    }
  }

  /// The copies worth trying of an axis that is not the vector axis.
  [[nodiscard]] std::set<int> unrolls_of(int axis, const Nest& nest) const {
    const bool scatters = stage_.is_sequential() && stage_.accumulators.empty();
    if (axis >= stage_.rank && (axis + 1 < stage_.axes() || scatters)) return {};
    const auto extent = static_cast<int>(std::min(profile_.extents[axis], 64.0));
    const bool is_static = stage_.extents[axis].constant().has_value();
    const auto any_access = [&](const auto& test) { return std::ranges::any_of(profile_.traffic, test); };

    std::set<int> choices;
    bool is_innermost = true;
    for (int inner = axis + 1; inner < stage_.rank; ++inner) {
      is_innermost = is_innermost && nest.step(inner) >= profile_.extents[inner];
    }
    const bool is_shared = any_access([&](const auto& access) {
      return access.in_step == stage_.reduces() && access.axes != 0 && (access.axes & bit(axis)) == 0;
    });
    if (is_static && extent <= (axis < stage_.rank ? 4 : 8) && (is_innermost || is_shared)) {
      choices.insert(extent);
    }
    // Neighbours in memory, where the vector axis has none, load as a block and transpose.
    if (any_access([&](const auto& access) {
          const double stride = access.strides[nest.vector_axis];
          return access.strides[axis] == 1 && stride > 1 && std::isfinite(stride);
        })) {
      choices.insert(is_static && extent <= 16 ? extent : std::min(nest.lanes, 16));
    }
    // Rows hide the latency of an accumulator. Only sharing an operand is worth breaking the order of memory.
    const bool shares = nest.is_contraction && is_shared;
    // Matrices that come from memory arrive fastest one after another.
    const bool streams_matrices = nest.is_contraction && any_access([&](const auto& access) {
                                    return profile_.points(access.axes) * access.bytes >
                                           static_cast<double>(profile_.target.l3_bytes) / 2;
                                  });
    if (axis < stage_.rank && !stage_.accumulators.empty() && !stage_.is_sequential() &&
        (shares || (is_innermost && !streams_matrices))) {
      for (const int copies : {2, 3, 4, 5, 6, 7, 8, 12, 14, 16}) {
        if (shares || std::has_single_bit(static_cast<unsigned>(copies))) {
          choices.insert(std::min(copies, extent));
        }
      }
    }
    if (any_access([&](const auto& access) { return access.repeats == bit(axis); })) {
      choices.insert({std::min(2, extent), std::min(4, extent), std::min(8, extent)});
    }
    choices.erase(1);
    return choices;
  }

  void consider(Nest nest) {
    auto packed = loads_to_pack(profile_, nest);
    if (!packed) return;
    nest.packed = *std::move(packed);
    double cost = estimate_cost(profile_, nest);
    // A task holds whole register tiles of all its stages, so steps that are large or disagree make it large,
    // and leave threads idle.
    double tasks = 1;
    for (const auto& [axis, quantum] : quanta_) {
      const auto common = static_cast<double>(std::lcm<std::int64_t>(quantum, nest.step(axis)));
      tasks *= std::ceil(profile_.extents[axis] /
                         std::max(common, shortest_piece(stage_, nest, axis, profile_.pipeline)));
      if (quantum > 1 && common < profile_.extents[axis]) {
        cost *= 1 + kGrowthPenalty * (common / static_cast<double>(quantum) - 1);
      }
    }
    if (cost > kThreadedCycles && tasks < 8 && !quanta_.empty()) cost *= 2 * std::ceil(tasks / 2) / tasks;
    if (cost < best_cost_) std::tie(best_cost_, best_) = std::pair(cost, nest);
  }

  const StageProfile& profile_;
  const Stage& stage_;
  const Quanta& quanta_;
  const VariableSet fixed_;  ///< The axes that another's extent depends on.
  Nest best_;
  double best_cost_ = INFINITY;
};

}  // namespace

double shortest_piece(const Stage& stage, const Nest& nest, int axis, const Pipeline& pipeline) {
  const auto runs_along = [&](const Access& access) { return pipeline.estimate_stride(access, axis) == 1; };
  const bool cuts_rows = stage.axes() > 1 && !nest.is_contraction && axis == nest.vector_axis &&
                         runs_along(stage.stores[0].access) && std::ranges::any_of(stage.loads(), runs_along);
  if (!cuts_rows || packable_table_axis(stage, pipeline)) return 1;
  const bool is_contended = stage.accumulators.empty() &&
                            pipeline.estimate_bytes(stage.stores[0].access.buffer) < kCachedTableBytes;
  return stage.is_sequential() && !is_contended ? kSequentialRowElements : kPrivateRowElements;
}

Nest choose_nest(const Stage& stage, const Quanta& quanta, const Pipeline& pipeline, const Target& target) {
  const StageProfile profile(stage, pipeline, target);
  return NestChooser(profile, quanta).run();
}

}  // namespace sinter::codegen
