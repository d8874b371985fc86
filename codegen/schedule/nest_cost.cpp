#include "sinter/codegen/schedule/nest_cost.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace sinter::codegen {
namespace {

using Traffic = StageProfile::Traffic;

// A core as the model sees it. Costs count instructions, of which it starts two of each kind in a cycle.
constexpr double kPorts = 2;
constexpr double kAccumulatorLatency = 4;
constexpr double kLoopOverhead = 1;
/// A vector from the second- and third-level caches, in loads from the first.
constexpr double kL2Load = 3;
constexpr double kL3Load = 6;
/// More rows than this overflow a cache set, or the registers for addresses.
constexpr double kMaxAwkwardRows = 8;
/// An access may turn out to need instructions for every element, so this bounds the time to compile.
constexpr double kMaxTileElements = 2048;
/// For each instruction: makes the shorter of two equally fast nests win, since it compiles sooner.
constexpr double kCodePenalty = 2e-4;

struct Work {
  double arithmetic = 0;
  double memory = 0;
  double waits = 0;  ///< For operands beyond the first-level cache.

  [[nodiscard]] double instructions() const { return arithmetic + memory; }
  [[nodiscard]] double cycles() const {
    return (std::max(arithmetic, memory + waits) + 0.1 * instructions()) / kPorts;
  }
};

/// Instructions to merge one vector into an accumulator.
double merge_cost(Op op) { return op <= Op::prod ? 1 : op <= Op::max ? 2 : 5; }

class Model {
 public:
  Model(const StageProfile& profile, const Nest& nest)
      : profile_(profile), stage_(profile.stage), nest_(nest), unroll_(nest.unroll) {}

  [[nodiscard]] bool fits_registers() const {
    if (!nest_.is_contraction && copies(~bit(kFoldVariable)) * nest_.lanes > kMaxTileElements) return false;
    if (nest_.vector_axis < 0 || stage_.accumulators.empty()) return true;
    const double sums = accumulator_registers();
    const int registers = profile_.target.vector_registers;
    if (!nest_.is_contraction) {
      return 2 * sums <= registers || copies(~VariableSet{0} & ~bit(kFoldVariable)) == 1;
    }

    // A row of the tile keeps the vectors that it shares with the next row, and one broadcast.
    double shared = 0;
    for (const Traffic& load : profile_.traffic) {
      if (!load.in_step) continue;
      if (copies(load.axes & load.awkward_axes & stage_.parallel_axes() & ~bit(nest_.vector_axis)) >
          kMaxAwkwardRows) {
        return false;
      }
      const VariableSet kept = load.axes & (bit(nest_.vector_axis) | result_axes());
      const bool is_shared = copies(stage_.parallel_axes() & ~load.axes) > 1;
      if (is_shared && (kept & bit(nest_.vector_axis)) != 0) shared = std::max(shared, copies(kept));
    }
    const bool needs_temporary =
        !profile_.target.has_fma || std::ranges::any_of(profile_.arithmetic, [&](const auto& entry) {
          return entry.first.first && cost_of(entry.second) > 0 && copies(entry.first.second) >= sums;
        });
    return sums * (profile_.fold_extent > 1 ? 2 : 1) + shared + (needs_temporary ? 2 : 1) <= registers;
  }

  [[nodiscard]] bool should_pack(const Traffic& access) const {
    if (nest_.vector_axis < 0 || is_horizontal() || access.load < 0) return false;
    const double stride = access.strides[nest_.vector_axis];
    if (access.is_dot_operand && nest_.dot_axis >= 0) {
      return (access.axes & bit(nest_.vector_axis)) != 0 ||
             (access.contiguous_axes & bit(nest_.dot_axis)) == 0;
    }
    if (!access.can_pack || stride == 0) return false;
    if (stride != 1 || access.is_constant) return true;
    // Rows that lie apart waste cache sets and pages, which matters once they are reread from beyond L1.
    const double reuse = profile_.points(stage_.parallel_axes() & ~access.axes);
    return reuse >= 24 && profile_.extents[nest_.vector_axis] > nest_.step(nest_.vector_axis) &&
           is_far(access);
  }

  double cost() {
    double total = cycles(0);
    for (const Traffic& access : profile_.traffic) {
      if (access.is_constant || !should_pack(access)) continue;
      total += profile_.points(access.axes) / nest_.lanes * (access.strides[nest_.vector_axis] == 1 ? 3 : 6);
    }
    double code = work(true).instructions() + work(false).instructions();
    for (int axis = 0; axis < stage_.axes(); ++axis) {
      const double rest = std::fmod(profile_.extents[axis], nest_.step(axis)) / nest_.step(axis);
      const bool has_remainder = unroll_[axis] > 1 && (nest_.is_contraction || axis != nest_.vector_axis);
      code *= 1 + (stage_.extents[axis].constant() ? rest : has_remainder ? 0.5 : 0);
    }
    return total * (1 + kCodePenalty * code * (nest_.is_contraction ? 1 : 6));
  }

 private:
  [[nodiscard]] bool is_horizontal() const { return nest_.vector_axis >= stage_.rank; }
  [[nodiscard]] VariableSet result_axes() const { return nest_.result_axis < 0 ? 0 : bit(nest_.result_axis); }
  [[nodiscard]] double cost_of(const StageProfile::Arithmetic& arithmetic) const {
    return nest_.dot_axis < 0 ? arithmetic.plain : arithmetic.with_dots;
  }

  /// How often the register tile holds something that depends on these axes.
  [[nodiscard]] double copies(VariableSet axes) const {
    double total = (axes & bit(kFoldVariable)) != 0 ? profile_.fold_extent : 1;
    for (int axis = 0; axis < stage_.axes(); ++axis) total *= (axes & bit(axis)) != 0 ? unroll_[axis] : 1;
    return nest_.dot_axis >= 0 && (axes & bit(nest_.dot_axis)) != 0 ? total / nest_.dot_group : total;
  }

  [[nodiscard]] double accumulator_registers() const {
    double total = 0;
    for (std::size_t k = 0; k < stage_.accumulators.size(); ++k) {
      const Accumulator& accumulator = stage_.accumulators[k];
      const int bytes =
          size_of(stage_.exprs[accumulator.value].type) * (finds_position(accumulator.op) ? 2 : 1);
      total += copies(profile_.dependence.accumulators[k] | (is_horizontal() ? bit(nest_.vector_axis) : 0)) *
               std::max(1, bytes * nest_.lanes / profile_.target.vector_bytes);
    }
    return total;
  }

  /// Whether a row of register tiles reads more of an operand than the first-level cache keeps.
  [[nodiscard]] bool is_far(const Traffic& access) const {
    const VariableSet swept = stage_.serial_axes() | bit(kFoldVariable) | bit(nest_.vector_axis);
    return profile_.points(access.axes & swept) * access.bytes >
           static_cast<double>(profile_.target.l1_bytes);
  }

  /// What each vector of an access costs on top of its instructions.
  [[nodiscard]] double wait(const Traffic& access) const {
    if (!access.in_step || nest_.vector_axis < 0 || access.strides[nest_.vector_axis] == 0) return 0;
    // The hardware fetches ahead best when it reads one long row after another.
    if (!nest_.is_contraction) {
      const bool is_long = profile_.points(access.axes & stage_.serial_axes()) * access.bytes > 512;
      return is_horizontal() && is_long && copies(access.axes & result_axes()) > 1 ? 2 : 0;
    }
    if (!is_far(access)) return 0;
    const double panel = profile_.points(access.axes & (stage_.serial_axes() | bit(kFoldVariable))) *
                         access.bytes * (is_horizontal() ? 1 : nest_.step(nest_.vector_axis));
    return (panel > 0.4 * static_cast<double>(profile_.target.l2_bytes) ? kL3Load : kL2Load) - 1;
  }

  /// Instructions for each vector of an access, as `BufferAccess` will do it.
  [[nodiscard]] double access_cost(const Traffic& access) const {
    const double stride = nest_.vector_axis < 0 ? 0 : access.strides[nest_.vector_axis];
    const double each = access.load < 0 ? 2 : 1;
    // Without lanes, a walk down a column uses one element of each cache line.
    const double step = stage_.axes() == 0 ? 0 : access.strides[stage_.axes() - 1] * access.bytes;
    if (nest_.vector_axis < 0 && step >= 64 && std::isfinite(step)) return 8 * each;
    if (stride == 0) return each;
    if (should_pack(access)) return each;
    // It straddles two cache lines, unless it is shuffled out of the tile's other vectors.
    if (access.is_shifted && stride == 1) {
      return profile_.target.has_masks ? 0.5 + 2.5 / unroll_[nest_.vector_axis] : 1.5;
    }
    if (stride == 1 && !(nest_.is_contraction && access.in_step)) return each;
    // A constant that one program packs and another does not would be in memory twice, and rows that start
    // anywhere straddle cache lines.
    const auto is_aligned = [&](double other) { return other == 1 || std::fmod(other, nest_.lanes) == 0; };
    if (stride == 1) return access.is_constant || !std::ranges::all_of(access.strides, is_aligned) ? 2 : 1;
    double run = access.strides[kFoldVariable] == 1 ? profile_.fold_extent : 1;
    for (int axis = 0; axis < stage_.axes(); ++axis) {
      if (access.strides[axis] == 1) run = std::max<double>(run, unroll_[axis]);
    }
    if (!access.can_transpose) run = 1;
    if (run == stride && run <= 8) return each + run;
    if (stride <= kMaxShuffledStride) return (each + 1) * stride;
    if (run >= 3 && std::isfinite(stride)) {
      return (each * nest_.lanes + 5 * std::bit_ceil(static_cast<unsigned>(run))) / run;
    }
    return 2.5 * each * nest_.lanes;
  }

  /// Of one register tile: its serial loops' body, or everything else.
  [[nodiscard]] Work work(bool in_step) const {
    // A step's invariants leave the loop, and horizontal results are gathered into one vector.
    const bool gathers = !in_step && is_horizontal();
    const auto count = [&](VariableSet axes) {
      return in_step && (axes & stage_.serial_axes()) == 0 ? 0
                                                           : copies(gathers ? axes & ~result_axes() : axes);
    };
    Work total;
    for (const auto& [key, arithmetic] : profile_.arithmetic) {
      if (key.first != in_step) continue;
      // Long functions wait on their own results, unless several vectors go through them together.
      const double together = std::min(count(key.second), 4.0);
      total.arithmetic +=
          (cost_of(arithmetic) + (together > 0 ? 0.5 * arithmetic.long_functions / together : 0)) *
          count(key.second);
    }
    for (const Traffic& access : profile_.traffic) {
      if (access.in_step != in_step) continue;
      (nest_.is_contraction ? total.waits : total.arithmetic) += count(access.axes) * wait(access);
      const bool is_scattered = nest_.result_axis >= 0 && access.strides[nest_.result_axis] > 1;
      total.memory += count(access.axes & ~access.repeats) * (!gathers       ? access_cost(access)
                                                              : is_scattered ? 3 * copies(result_axes())
                                                                             : 1);
    }
    for (std::size_t k = 0; k < stage_.accumulators.size(); ++k) {
      const double cost = merge_cost(stage_.accumulators[k].op);
      const VariableSet axes = profile_.dependence.accumulators[k];
      if (in_step) total.arithmetic += cost * copies(axes | stage_.serial_axes());
      if (!gathers) continue;
      const double rows = copies(axes);
      const double merges = rows + std::log2(nest_.lanes) * rows / copies(result_axes());
      total.arithmetic += cost * rows * (nest_.unroll[nest_.vector_axis] - 1) + (2 * cost + 2) * merges;
    }
    return total;
  }

  /// Of the loops from `axis` inwards. The remainders of static extents are counted exactly.
  double cycles(int axis) {
    if (axis == stage_.axes()) {
      if (!stage_.reduces()) return work(false).cycles() + kLoopOverhead;
      const double chain = stage_.accumulators.empty() ? 0
                           : is_horizontal()           ? 1
                                                       : copies(stage_.serial_axes());
      return std::max(work(true).cycles() + kLoopOverhead / 2, kAccumulatorLatency * chain);
    }
    const double extent = profile_.extents[axis];
    const double step = nest_.step(axis);
    const bool is_exact = stage_.extents[axis].constant() || extent < step;
    const double steps = is_exact ? std::floor(extent / step) : extent / step;
    double total = steps > 0 ? steps * cycles(axis + 1) : 0;
    if (const double rest = std::fmod(extent, step); is_exact && rest > 0) {
      unroll_[axis] = static_cast<int>(std::ceil(rest * nest_.unroll[axis] / step));
      total += cycles(axis + 1);
      unroll_[axis] = nest_.unroll[axis];
    }
    return axis == stage_.rank ? total + work(false).cycles() + 4 * kLoopOverhead : total;
  }

  const StageProfile& profile_;
  const Stage& stage_;
  const Nest& nest_;
  std::vector<int> unroll_;  ///< The nest's, or less in a remainder.
};

}  // namespace

bool fits_registers(const StageProfile& profile, const Nest& nest) {
  return Model(profile, nest).fits_registers();
}

std::optional<std::vector<ExprId>> loads_to_pack(const StageProfile& profile, const Nest& nest) {
  const Model model(profile, nest);
  std::vector<ExprId> loads;
  for (const Traffic& access : profile.traffic) {
    if (!model.should_pack(access)) continue;
    if (!access.can_pack) return std::nullopt;
    loads.push_back(access.load);
  }
  return loads;
}

double estimate_cost(const StageProfile& profile, const Nest& nest) { return Model(profile, nest).cost(); }

}  // namespace sinter::codegen
