#include "sinter/codegen/schedule/nest_cost.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "sinter/codegen/graph/op_table.h"
#include "sinter/codegen/stage/cost.h"

namespace sinter::codegen {
namespace {

using Traffic = StageProfile::Traffic;

/// A counter, a comparison and a jump.
constexpr double kLoopCycles = 1;
/// More rows than this overflow a cache set, or the registers for addresses.
constexpr double kMaxAwkwardRows = 8;
/// An access may turn out to need instructions for every element, so this bounds the time to compile.
constexpr double kMaxAccessedElements = 2048;
/// What an instruction's share of the time to compile is worth, as a fraction of the time to run.
constexpr double kCodePenalty = 2e-4;
/// A stage that reuses nothing mostly waits for memory, which hides all but a sixth of what unrolling gains.
constexpr double kHiddenGain = 5;
/// It does not once it has more instructions than this for each access.
constexpr double kInstructionsBehindAccess = 8;
/// A core overlaps steps of about this length by itself. Options pricing, with 300, gains 1.9 from 4 vectors.
constexpr double kOverlappedInstructions = 100;
/// Three results that are streamed in halves of lines took 1.8 times as long.
constexpr double kPartialLinePenalty = 1.8;
/// Lanes this far apart are each a stream of their own, on its own pages, and take about twice as long.
constexpr double kSpreadBytes = 4096;
constexpr double kLineBytes = 64;

/// Instructions of each kind.
struct Work {
  double arithmetic = 0;
  double shuffles = 0;
  double loads = 0;
  double stores = 0;
  double waits = 0;  ///< In cycles, for operands beyond the first-level cache.

  void add(const Work& other, double times) {
    arithmetic += times * other.arithmetic;
    shuffles += times * other.shuffles;
    loads += times * other.loads;
    stores += times * other.stores;
    waits += times * other.waits;
  }
  [[nodiscard]] double instructions() const { return arithmetic + shuffles + loads + stores; }
  [[nodiscard]] double cycles(const Machine& machine) const {
    return overlapped(arithmetic * machine.arithmetic + shuffles * machine.shuffle,
                      loads * machine.load + stores * machine.store + waits);
  }
};

class NestPricer {
 public:
  NestPricer(const StageProfile& profile, const Nest& nest)
      : profile_(profile),
        stage_(profile.stage),
        machine_(profile.target.machine),
        nest_(nest),
        unroll_(nest.unroll) {}

  [[nodiscard]] bool fits_registers() const {
    for (const Traffic& access : profile_.traffic) {
      if (copies(access.axes & ~bit(kFoldVariable)) * nest_.lanes > kMaxAccessedElements) return false;
      const VariableSet rows = access.axes & access.awkward_axes & stage_.parallel_axes() & ~vector_axes();
      if (access.in_step && !is_transposed(access) && copies(rows) > kMaxAwkwardRows) return false;
    }
    // One result may spill, if its order asks for that many partial sums.
    return spills() == 0 || copies(stage_.parallel_axes()) == 1;
  }

  [[nodiscard]] bool should_pack(const Traffic& access) const {
    if (nest_.vector_axis < 0 || is_horizontal() || access.load < 0) return false;
    const double stride = access.strides[nest_.vector_axis];
    if (access.is_dot_operand && nest_.dot_axis >= 0) {
      return (access.axes & vector_axes()) != 0 || (access.contiguous_axes & bit(nest_.dot_axis)) == 0;
    }
    if (!access.can_pack || stride == 0) return false;
    if (access.is_constant) return true;
    const double passes = profile_.points(rows_of(access)) / copies(rows_of(access));
    if (stride != 1) return passes > 1;
    // Rows that lie apart waste cache sets and pages, which matters once they are reread from beyond L1.
    return passes >= 4 && profile_.extents[nest_.vector_axis] > nest_.step(nest_.vector_axis) &&
           is_far(access);
  }

  double cost() {
    double total = cycles(0);
    for (const Traffic& access : profile_.traffic) {
      if (access.is_constant || !should_pack(access)) continue;
      Work copy = {.shuffles = access.strides[nest_.vector_axis] == 1 ? 0 : std::log2(nest_.lanes),
                   .loads = 1,
                   .stores = 1};
      total += profile_.points(access.axes) / nest_.lanes * 2 * copy.cycles(machine_);
    }
    Work all = work(true);
    all.add(work(false), 1);
    double code = all.instructions();
    const double memory_bound =
        std::min(kInstructionsBehindAccess * (all.loads + all.stores) / (code + 1), 1.0);
    for (int axis = 0; axis < stage_.axes(); ++axis) {
      const double rest = std::fmod(profile_.extents[axis], nest_.step(axis)) / nest_.step(axis);
      code *= 1 + (profile_.usual_extents[axis].constant() ? rest
                   : unroll_[axis] > 1                     ? 1.0 / unroll_[axis]
                                                           : 0);
    }
    if (streams_partial_lines()) total *= kPartialLinePenalty;
    return total * (1 + kCodePenalty * code * (1 + memory_bound * kHiddenGain / profile_.reuse));
  }

 private:
  [[nodiscard]] bool is_horizontal() const { return nest_.vector_axis >= stage_.rank; }
  [[nodiscard]] VariableSet vector_axes() const { return nest_.vector_axis < 0 ? 0 : bit(nest_.vector_axis); }
  [[nodiscard]] VariableSet result_axes() const { return nest_.result_axis < 0 ? 0 : bit(nest_.result_axis); }
  /// Whether several results, too large for the caches, take turns within their cache lines.
  [[nodiscard]] bool streams_partial_lines() const {
    double bytes = 0;
    int partial = 0;
    for (const Traffic& store : profile_.traffic) {
      if (store.load >= 0 || (store.contiguous_axes & vector_axes()) == 0) continue;
      bytes += profile_.points(store.axes) * store.bytes;
      partial += static_cast<double>(nest_.step(nest_.vector_axis) * store.bytes) < kLineBytes ? 1 : 0;
    }
    return partial > 1 && bytes > static_cast<double>(machine_.l3_bytes) / 2;
  }
  /// The parallel axes along which an access stays where it is.
  [[nodiscard]] VariableSet rows_of(const Traffic& access) const {
    return stage_.parallel_axes() & ~access.axes;
  }
  [[nodiscard]] double cost_of(const StageProfile::Arithmetic& arithmetic) const {
    return nest_.dot_axis < 0 ? arithmetic.plain : arithmetic.with_dots;
  }
  /// Of a value with elements of this size.
  [[nodiscard]] double registers(VariableSet axes, int bytes) const {
    return (axes & vector_axes()) == 0 ? 1 : std::max(1, bytes * nest_.lanes / machine_.vector_bytes);
  }

  /// How often the register tile holds something that depends on these axes.
  [[nodiscard]] double copies(VariableSet axes) const {
    double total = (axes & bit(kFoldVariable)) != 0 ? profile_.fold_extent : 1;
    for (int axis = 0; axis < stage_.axes(); ++axis) total *= (axes & bit(axis)) != 0 ? unroll_[axis] : 1;
    return nest_.dot_axis >= 0 && (axes & bit(nest_.dot_axis)) != 0 ? total / nest_.dot_group : total;
  }

  [[nodiscard]] double registers_of(std::size_t accumulator) const {
    return registers(vector_axes(), size_of(stage_.exprs[stage_.accumulators[accumulator].value].type));
  }
  [[nodiscard]] double accumulator_registers() const {
    double total = 0;
    for (std::size_t k = 0; k < stage_.accumulators.size(); ++k) {
      total += copies(profile_.dependence.accumulators[k]) * registers_of(k) * nest_.partial_sums *
               (finds_position(stage_.accumulators[k].op) ? 2 : 1);
    }
    return total;
  }

  /// The registers that the serial loops lack. A row of the tile keeps its sums, the vectors that it shares
  /// with the next row, one broadcast, and whatever its arithmetic needs.
  [[nodiscard]] double spills() const {
    if (stage_.accumulators.empty()) return 0;
    const double sums = accumulator_registers();
    const int available = profile_.target.vector_registers;
    double shared = 0;
    for (const Traffic& load : profile_.traffic) {
      if (load.in_step && copies(rows_of(load)) > 1 && (load.axes & vector_axes()) != 0 && !is_horizontal()) {
        shared = std::max(shared, copies(load.axes & vector_axes()));
      }
    }
    double temporaries = profile_.target.has_fma ? 1 : 2;
    for (const auto& [kind, arithmetic] : profile_.arithmetic) {
      const bool is_everywhere = copies(kind.axes & stage_.parallel_axes()) == copies(stage_.parallel_axes());
      if (kind.in_step && is_everywhere) temporaries += cost_of(arithmetic);
    }
    const double needed =
        sums * (profile_.fold_extent > 1 ? 2 : 1) + shared + std::min(temporaries, available / 2.0);
    return std::max(needed - available, 0.0);
  }

  /// Whether a row of register tiles reads more of an operand than the first-level cache keeps.
  [[nodiscard]] bool is_far(const Traffic& access) const {
    const VariableSet swept = stage_.serial_axes() | bit(kFoldVariable) | vector_axes();
    return profile_.points(access.axes & swept) * access.bytes > static_cast<double>(machine_.l1_bytes);
  }

  /// The cycles that each vector of an access waits. What every nest would wait for is left out.
  [[nodiscard]] double wait(const Traffic& access) const {
    if (!access.in_step || nest_.vector_axis < 0 || access.strides[nest_.vector_axis] == 0) return 0;
    const double bytes = nest_.lanes * access.bytes;
    const double column =
        profile_.points(access.axes & (stage_.serial_axes() | bit(kFoldVariable))) * access.bytes;
    const double strip = copies(access.axes & vector_axes()) * bytes;
    if (profile_.points(rows_of(access)) > 1) {
      const double panel = is_horizontal() ? column : column * strip / access.bytes;
      const double footprint = std::max(1.5 * panel, 1.5 * static_cast<double>(machine_.l1_bytes));
      return is_far(access) ? std::max(bytes * machine_.cycles_per_byte(footprint) - machine_.load, 0.0) : 0;
    }
    // The hardware fetches ahead best when it reads one long row after another.
    if (is_horizontal())
      return column > 8 * kLineBytes && copies(access.axes & result_axes()) > 1 ? 2 * machine_.load : 0;
    const bool has_gaps =
        !should_pack(access) && access.strides[stage_.axes() - 1] * access.bytes > 2 * strip;
    const double rate = machine_.cycles_per_byte(profile_.points(access.axes) * access.bytes);
    return has_gaps && access.strides[nest_.vector_axis] == 1 ? bytes * rate * 2 * kLineBytes / strip : 0;
  }

  /// How many neighbours in memory each lane of an access has in the register tile.
  [[nodiscard]] double run_of(const Traffic& access) const {
    double run = access.strides[kFoldVariable] == 1 ? profile_.fold_extent : 1;
    for (int axis = 0; axis < stage_.axes(); ++axis) {
      if ((access.contiguous_axes & bit(axis)) != 0 && axis != nest_.vector_axis)
        run = std::max<double>(run, unroll_[axis]);
    }
    return access.can_transpose ? std::max<double>(run, access.neighbours) : 1;
  }
  [[nodiscard]] bool is_transposed(const Traffic& access) const {
    return nest_.vector_axis >= 0 && access.strides[nest_.vector_axis] > 1 && run_of(access) >= 3;
  }

  /// For each vector of an access, as `BufferAccess` will do it.
  [[nodiscard]] Work access_work(const Traffic& access) const {
    const double stride = nest_.vector_axis < 0 ? 0 : access.strides[nest_.vector_axis];
    const double parts = registers(access.axes, access.bytes);
    const auto moving = [&](double accesses, double shuffles = 0) {
      return access.load < 0 ? Work{.shuffles = shuffles, .stores = accesses}
                             : Work{.shuffles = shuffles, .loads = accesses};
    };
    // Without lanes, a walk down a column uses one element of each cache line.
    const double step = stage_.axes() == 0 ? 0 : access.strides[stage_.axes() - 1] * access.bytes;
    if (nest_.vector_axis < 0 && step >= kLineBytes && std::isfinite(step)) return moving(8);
    if (stride == 0 || should_pack(access)) return moving(parts);
    if ((access.contiguous_axes & vector_axes()) != 0) {
      // It straddles two cache lines, unless it is shuffled out of the tile's other vectors.
      if (access.is_shifted)
        return moving(profile_.target.has_masks ? 0.5 + 2.5 / unroll_[nest_.vector_axis] : 1.5);
      // A constant that one program packs and another does not would be in memory twice, and rows that start
      // anywhere straddle cache lines.
      const auto is_aligned = [&](double other) { return other == 1 || std::fmod(other, nest_.lanes) == 0; };
      const bool is_slow =
          access.can_pack && (access.is_constant || !std::ranges::all_of(access.strides, is_aligned));
      return moving(is_slow ? 2 * parts : parts);
    }
    const double run = run_of(access);
    // Without AVX-512, a shuffle of two vectors across their halves takes more than one instruction.
    const double shuffle = parts * (profile_.target.has_masks || nest_.lanes * access.bytes <= 16 ? 1 : 1.5);
    const bool can_thin_out = access.load >= 0 || run >= stride || profile_.target.has_masks;
    if ((access.fixed_axes & vector_axes()) != 0 && can_thin_out &&
        stride <= (run > 1 ? kMaxShuffledRecord : kMaxShuffledStride)) {
      const double fields = std::min(run, stride);
      return moving(parts * stride / fields,
                    shuffle * std::max({std::log2(stride), (stride - 1) / fields, 1.0}));
    }
    const bool is_spread =
        std::isfinite(stride) && stride * access.bytes >= kSpreadBytes &&
        profile_.points(access.axes) * access.bytes > static_cast<double>(machine_.l2_bytes);
    const double spread = is_spread ? 2 : 1;
    if (run >= 3 && std::isfinite(stride)) {
      const double width = std::bit_ceil(static_cast<unsigned>(std::min(run, 16.0)));
      const double fields = std::min(run, 16.0);
      return moving(
          spread * nest_.lanes / fields,
          spread * (shuffle * std::log2(width) * width + nest_.lanes - std::min<double>(width, nest_.lanes)) /
              fields);
    }
    return moving(spread * nest_.lanes * kGatheredLoads / 2, spread * nest_.lanes * kGatheredLoads / 2);
  }

  /// Of one register tile: its serial loops' body, or everything else.
  [[nodiscard]] Work work(bool in_step) const {
    // A step's invariants leave the loop, and horizontal results are gathered into one vector.
    const bool gathers = !in_step && is_horizontal();
    const auto count = [&](VariableSet axes) {
      if (in_step && (axes & stage_.serial_axes()) == 0) return 0.0;
      return copies(gathers ? axes & ~result_axes() : axes) * (in_step ? 1 : frequency(axes));
    };
    Work total;
    for (const auto& [kind, arithmetic] : profile_.arithmetic) {
      if (kind.in_step != in_step) continue;
      const double vectors = count(kind.axes) * registers(kind.axes, kind.bytes);
      // Long functions wait on their own results, unless several vectors go through them together.
      const double waiting = std::clamp(arithmetic.long_functions / kOverlappedInstructions, 0.5, 2.0);
      const double stalls = waiting * arithmetic.long_functions / std::clamp(vectors, 1.0, 4.0);
      total.arithmetic += (cost_of(arithmetic) + stalls) * vectors;
    }
    for (const Traffic& access : profile_.traffic) {
      if (access.in_step != in_step) continue;
      const bool is_scattered = nest_.result_axis >= 0 && access.strides[nest_.result_axis] > 1;
      Work each =
          !gathers ? access_work(access) : Work{.loads = is_scattered ? 3 * copies(result_axes()) : 1};
      each.waits = wait(access);
      total.add(each, access.share * count(access.axes & ~access.repeats));
    }
    for (std::size_t k = 0; k < stage_.accumulators.size(); ++k) {
      const double cost = info(stage_.accumulators[k].op).instructions * registers_of(k);
      const double rows = copies(profile_.dependence.accumulators[k]);
      if (in_step) {
        total.arithmetic += cost * rows * copies(stage_.serial_axes());
        continue;
      }
      total.arithmetic += cost * rows * (nest_.partial_sums - 1);
      const double merges = gathers ? rows + std::log2(nest_.lanes) * rows / copies(result_axes()) : 0;
      total.add({.arithmetic = 2 * cost, .shuffles = 2}, merges);
    }
    if (in_step && !stage_.accumulators.empty()) {
      const bool rotates = nest_.partial_sums > 1 && unroll_.back() < nest_.partial_sums;
      total.add({.loads = 1, .stores = 1}, spills());
      total.arithmetic += rotates && !is_unrolled_whole() ? accumulator_registers() / 2 : 0;
    }
    return total;
  }

  [[nodiscard]] bool is_unrolled_whole() const {
    const int last = stage_.axes() - 1;
    return profile_.usual_extents[last].constant() && profile_.extents[last] <= nest_.step(last);
  }

  /// How often something is computed for each register tile, given that it leaves the loops that it lacks.
  [[nodiscard]] double frequency(VariableSet axes) const {
    double frequency = 1;
    for (int axis = stage_.rank - 1; axis >= 0 && (axes & bit(axis)) == 0; --axis) {
      frequency /= std::ceil(profile_.extents[axis] / nest_.step(axis));
    }
    return frequency;
  }

  /// Of the loops from `axis` inwards. A static extent's remainder is one smaller register tile, and a
  /// dynamic one's goes a vector or a row at a time.
  double cycles(int axis) {
    if (axis == stage_.axes()) {
      if (!stage_.reduces()) return work(false).cycles(machine_) + kLoopCycles;
      const double chain =
          stage_.accumulators.empty() ? 0 : copies(stage_.serial_axes()) / nest_.partial_sums;
      return std::max(work(true).cycles(machine_) + kLoopCycles / 2, machine_.latency * chain);
    }
    const double extent = profile_.extents[axis];
    const double step = nest_.step(axis);
    const double steps = std::floor(extent / step);
    double total = steps > 0 ? steps * cycles(axis + 1) : 0;
    if (const double rest = std::ceil(std::fmod(extent, step) * nest_.unroll[axis] / step); rest > 0) {
      const bool is_static = profile_.usual_extents[axis].constant().has_value();
      unroll_[axis] = is_static ? static_cast<int>(rest) : 1;
      total += (is_static ? 1 : rest) * cycles(axis + 1);
      unroll_[axis] = nest_.unroll[axis];
    }
    if (!profile_.usual_extents[axis].constant() || steps > 1) total += 2 * kLoopCycles;
    return axis == stage_.rank ? total + work(false).cycles(machine_) + 2 * kLoopCycles : total;
  }

  const StageProfile& profile_;
  const Stage& stage_;
  const Machine& machine_;
  const Nest& nest_;
  std::vector<int> unroll_;  ///< The nest's, or less in a remainder.
};

}  // namespace

bool fits_registers(const StageProfile& profile, const Nest& nest) {
  return NestPricer(profile, nest).fits_registers();
}

std::optional<std::vector<ExprId>> loads_to_pack(const StageProfile& profile, const Nest& nest) {
  const NestPricer pricer(profile, nest);
  std::vector<ExprId> loads;
  for (const Traffic& access : profile.traffic) {
    if (!pricer.should_pack(access)) continue;
    if (!access.can_pack) return std::nullopt;
    loads.push_back(access.load);
  }
  return loads;
}

double estimate_cost(const StageProfile& profile, const Nest& nest) {
  return NestPricer(profile, nest).cost();
}

}  // namespace sinter::codegen
