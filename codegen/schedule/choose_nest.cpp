#include "sinter/codegen/schedule/choose_nest.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "sinter/codegen/schedule/nest_cost.h"
#include "sinter/codegen/stage/cost.h"

namespace sinter::codegen {
namespace {

/// Besides the vector axis.
constexpr int kMaxUnrolledAxes = 2;
/// Threads that take shorter pieces of the same rows fetch each other's cache lines.
constexpr double kPrivateRowBytes = 1024;
/// Scans and scatters have nothing but their rows to share out, so they go down to a pair of lines.
constexpr double kSequentialRowBytes = 128;
/// For each time that a step makes a tile larger than its other stages need.
constexpr double kGrowthPenalty = 0.03;

int power_of_two_from(double count) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::ceil(count)))); }

class NestChooser {
 public:
  NestChooser(const StageProfile& profile, const Cuts& cuts)
      : profile_(profile), stage_(profile.stage), cuts_(cuts), workload_(stage_, profile.pipeline) {}

  Nest run() {
    // A bf16 dot rounds in its own way, so it is taken whenever it can be.
    if (profile_.dot_axis >= 0) consider_all(/*with_dots=*/true);
    if (nests_.empty() || profile_.blocking.block == 0) consider_all(/*with_dots=*/false);
    const auto label = [&](std::size_t k) { return to_string(nests_[k]); };
    return nests_[profile_.pipeline.choices.pick("nest", stage_.subject(), prices_, label)];
  }

 private:
  [[nodiscard]] bool is_static(int axis) const { return profile_.usual_extents[axis].constant().has_value(); }
  [[nodiscard]] double most_places(int axis) const {
    const auto bound = constant_upper_bound(profile_.usual_extents[axis]);
    return bound ? std::max(static_cast<double>(*bound), 1.0) : INFINITY;
  }

  void consider_all(bool with_dots) {
    const Nest scalar{.unroll = std::vector(stage_.extents.size(), 1)};
    if (!with_dots) consider(with_partial_sums(scalar));
    const bool steps_wait = stage_.is_sequential() || (profile_.blocking.block > 0 && profile_.blocking.lanes == 1);
    for (int axis = stage_.axes() - 1; axis >= 0; --axis) {
      if (axis >= stage_.rank && (steps_wait || with_dots || axis + 1 < stage_.axes())) continue;
      Nest nest = scalar;
      nest.vector_axis = axis;
      if (with_dots) {
        nest.dot_axis = profile_.dot_axis;
        nest.dot_group = profile_.dot_group;
        if (nest.dot_axis != kFoldVariable) nest.unroll[nest.dot_axis] = nest.dot_group;
      }
      for (const int lanes : with_dots ? std::set{profile_.target.vector_bytes / 4} : lanes_along(axis)) {
        nest.lanes = lanes;
        consider_vectors(nest);
      }
    }
  }

  /// A register may be filled by the elements of any size that the stage has, but by no more than a sum's.
  [[nodiscard]] std::set<int> lanes_along(int axis) const {
    std::set<int> sizes;
    for (const auto& [kind, arithmetic] : profile_.arithmetic) {
      if ((kind.axes & bit(axis)) != 0) sizes.insert(kind.bytes);
    }
    for (const StageProfile::Traffic& access : profile_.traffic) {
      if ((access.axes & bit(axis)) != 0 && (access.bytes >= 4 || !sizes.contains(4))) sizes.insert(access.bytes);
    }
    if (const Accumulator* sum = stage_.ordered()) sizes = {size_of(stage_.exprs[sum->value].type)};
    if (sizes.empty()) sizes = {4};
    std::set<int> choices;
    for (const int bytes : sizes) {
      // More than four registers for one value leave no room for others.
      const int full = profile_.target.vector_bytes / std::max(bytes, *sizes.rbegin() / 4);
      choices.insert(power_of_two_from(std::min<double>(most_places(axis), full)));
    }
    choices.erase(1);
    return choices;
  }

  /// Gives a nest the partial sums that its order asks for. Without an order, each vector of steps has its own.
  [[nodiscard]] Nest with_partial_sums(Nest nest) const {
    const int last = stage_.axes() - 1;
    if (last < stage_.rank) return nest;
    const int unit = nest.vector_axis == last ? nest.lanes : 1;
    if (profile_.blocking.lanes == 1) {
      nest.partial_sums = unit > 1 ? nest.unroll[last] : 1;
      return nest;
    }
    const double places = std::min<double>(most_places(last), profile_.blocking.lanes);
    nest.partial_sums = power_of_two_from(places / unit);
    if (unit == 1) nest.unroll[last] = static_cast<int>(places);
    return nest;
  }

  void consider_vectors(Nest nest) {
    const int axis = nest.vector_axis;
    const double vectors = std::ceil(profile_.extents[axis] / nest.lanes);
    const int most = !stage_.reduces() ? 4 : axis < stage_.rank && profile_.reuse == 1 ? 16 : 8;
    for (int copies = 1; copies <= std::min<double>(vectors, most); ++copies) {
      const bool is_round = (copies == vectors && is_static(axis)) || std::has_single_bit(static_cast<unsigned>(copies));
      if (!is_round && profile_.reuse == 1) continue;
      nest.unroll[axis] = copies;
      const Nest complete = with_partial_sums(nest);
      if (axis >= stage_.rank && copies > complete.partial_sums) break;
      consider_unrolls(complete, stage_.axes() - 1, kMaxUnrolledAxes);
    }
  }

  /// Tries the nest, and then with some of the axes from `last` outwards unrolled.
  void consider_unrolls(const Nest& nest, int last, int how_many) {
    if (!fits_registers(profile_, nest)) return;
    consider(nest);
    const bool gathers_results = nest.vector_axis >= stage_.rank && nest.result_axis < 0;
    for (int axis = last; axis >= 0 && how_many > 0; --axis) {
      if (axis == nest.vector_axis || nest.unroll[axis] > 1) continue;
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
    if (axis >= stage_.rank && (axis + 1 < stage_.axes() || scatters || profile_.blocking.block == 1)) return {};
    const auto extent = static_cast<int>(std::min(profile_.extents[axis], 64.0));
    const auto any_access = [&](const auto& test) { return std::ranges::any_of(profile_.traffic, test); };

    std::set<int> choices;
    bool is_innermost = true;
    for (int inner = axis + 1; inner < stage_.rank; ++inner) {
      is_innermost = is_innermost && nest.step(inner) >= profile_.extents[inner];
    }
    const bool is_shared = any_access([&](const auto& access) {
      return access.in_step == stage_.reduces() && access.axes != 0 && (access.axes & bit(axis)) == 0;
    });
    if (is_static(axis) && extent <= (axis < stage_.rank ? 4 : 8) && (is_innermost || is_shared)) {
      choices.insert(extent);
    }
    // Neighbours in memory, where the vector axis has none, load as a block and transpose.
    if (any_access([&](const auto& access) {
          const double stride = access.strides[nest.vector_axis];
          return (access.contiguous_axes & bit(axis)) != 0 && stride > 1 && std::isfinite(stride);
        })) {
      choices.insert(is_static(axis) && extent <= 16 ? extent : std::min(nest.lanes, 16));
    }
    // Rows hide the latency of an accumulator. Only sharing an operand is worth breaking the order of memory.
    const bool shares = is_shared && profile_.reuse > 1;
    // Matrices that come from memory arrive fastest one after another.
    const bool streams_matrices = profile_.reuse > 1 && any_access([&](const auto& access) {
                                    return profile_.points(access.axes) * access.bytes >
                                           static_cast<double>(profile_.target.machine.l3_bytes) / 2;
                                  });
    if (axis < stage_.rank && !stage_.accumulators.empty() && (shares || (is_innermost && !streams_matrices))) {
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

  /// As packed panels do. A tile with a halo does not, nor does the last chunk.
  [[nodiscard]] bool starts_at_whole_vectors(int axis) const {
    const bool counts_chunks = (profile_.dependence.of(stage_.extents) & bit(axis)) != 0;
    return !counts_chunks && !(cuts_.contains(axis) && cuts_.at(axis).has_halo);
  }

  void consider(Nest nest) {
    auto packed = loads_to_pack(profile_, nest);
    if (!packed || (!packed->empty() && !starts_at_whole_vectors(nest.vector_axis))) return;
    nest.packed = *std::move(packed);
    double cycles = estimate_cost(profile_, nest);
    // A task holds whole register tiles of all its stages, so steps that are large or disagree make it large,
    // and leave threads idle.
    const Machine& machine = profile_.target.machine;
    double tasks = 1;
    for (const auto& [axis, tiles] : cuts_) {
      const auto common = static_cast<double>(std::lcm<std::int64_t>(tiles.quantum, nest.step(axis)));
      const double piece = axis == nest.vector_axis ? shortest_piece(workload_, axis, machine) : 1;
      tasks *= std::ceil(profile_.extents[axis] / std::max(common, piece));
      if (tiles.quantum > 1 && common < profile_.extents[axis]) {
        cycles *= 1 + kGrowthPenalty * (common / static_cast<double>(tiles.quantum) - 1);
      }
    }
    prices_.push_back(machine.elapsed(cycles, tasks));
    nests_.push_back(std::move(nest));
  }

  const StageProfile& profile_;
  const Stage& stage_;
  const Cuts& cuts_;
  const Workload workload_;
  std::vector<Nest> nests_;
  std::vector<double> prices_;
};

}  // namespace

double shortest_piece(const Workload& workload, int axis, const Machine& machine) {
  const auto along = [&](bool is_store) {
    return std::ranges::find_if(workload.streams, [&](const Workload::Stream& stream) {
      return stream.is_store == is_store && stream.contiguous_axis == axis;
    });
  };
  if (workload.extents.size() < 2 || workload.reuse > 1 || along(false) == workload.streams.end() ||
      along(true) == workload.streams.end()) {
    return 1;
  }
  const bool is_long_scan = workload.rank == 1 && (along(true)->axes >> 1) != 0 && workload.cycles > 64 * machine.fork;
  return (is_long_scan ? kSequentialRowBytes : kPrivateRowBytes) / along(true)->element_bytes;
}

Nest choose_nest(const Stage& stage, const Cuts& cuts, const Pipeline& pipeline) {
  const StageProfile profile(stage, pipeline);
  return NestChooser(profile, cuts).run();
}

std::string to_string(const Nest& nest) {
  const std::string lanes = nest.vector_axis < 0 ? "scalar" : fmt::format("{} lanes along i{}", nest.lanes, nest.vector_axis);
  return fmt::format("{}, unrolled {}{}", lanes, fmt::join(nest.unroll, " "), nest.dot_axis < 0 ? "" : ", dots");
}

}  // namespace sinter::codegen
