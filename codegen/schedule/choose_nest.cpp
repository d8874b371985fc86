#include "sinter/codegen/schedule/choose_nest.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "sinter/codegen/stage/analysis.h"

namespace sinter::codegen {
namespace {

using Kind = Expr::Kind;

// A core as the model sees it. Costs count instructions, of which it starts two of each kind in a cycle.
constexpr double kPorts = 2;
constexpr double kAccumulatorLatency = 4;
constexpr double kLoopOverhead = 1;
/// Makes the shorter of two equally fast bodies win, since it compiles sooner.
constexpr double kCodePenalty = 2e-4;

/// A load or a store.
struct Traffic {
  ExprId load = -1;
  VariableSet axes;
  bool in_step;
  std::vector<double> strides;  ///< By variable.
  int bytes;
  bool is_constant = false;
  bool can_pack = false;
  bool is_dot_operand = false;
};

class NestChooser {
 public:
  NestChooser(const Stage& stage, const Pipeline& pipeline, const Target& target)
      : stage_(stage),
        pipeline_(pipeline),
        target_(target),
        dependence_(stage),
        contracts_(is_contraction(stage, pipeline)) {
    for (const IndexExpr& extent : stage.extents)
      extents_.push_back(std::max(1.0, pipeline.estimate(extent)));
    find_dots();
    for (ExprId id = 0; id < std::ssize(stage.exprs); ++id) survey(id);
    for (const Store& store : stage.stores) {
      traffic_.push_back(traffic_of(store.access, store.each_step));
    }
  }

  Nest run() {
    consider({.unroll = std::vector(stage_.extents.size(), 1), .is_contraction = contracts_});
    const VariableSet fixed =
        dependence_.of(stage_.extents) | (stage_.is_sequential() ? stage_.serial_axes() : 0);
    for (int axis = stage_.axes() - 1; axis >= 0; --axis) {
      if ((fixed & bit(axis)) == 0 && (axis < stage_.rank || axis == stage_.axes() - 1))
        consider_vector_axis(axis);
    }
    return best_;
  }

 private:
  /// Notes the sums that dot instructions could do, and the expressions that make their factors.
  void find_dots() {
    std::vector<ExprId> products;
    for (const Expr& expr : stage_.exprs) {
      if (expr.kind != Kind::fold) continue;
      fold_extent_ = std::max(fold_extent_, static_cast<double>(expr.index.offset()));
      products.push_back(expr.op == Op::sum && expr.index.offset() % 4 == 0 ? expr.operands[0] : -1);
    }
    const int axis = products.empty() ? stage_.axes() - 1 : kFoldVariable;
    for (const Accumulator& sum : products.empty() ? stage_.accumulators : std::vector<Accumulator>()) {
      products.push_back(sum.op == Op::sum && sum.condition < 0 && sum.guards.empty() ? sum.value : -1);
    }
    if (!contracts_) return;

    std::set<ExprId> factors;
    int group = 0;
    for (const ExprId value : products) {
      const auto product = value < 0 ? std::nullopt : as_narrow_product(stage_, value);
      if (!product) return;
      const Type first = stage_.exprs[product->first].type;
      const Type second = stage_.exprs[product->second].type;
      const bool usable =
          first == Type::bf16 ? target_.has_bf16_dot : target_.has_int8_dot && first != second;
      if (!usable || (group != 0 && group != 4 / size_of(first))) return;
      group = 4 / size_of(first);
      factors.insert({product->first, product->second});
    }
    for (auto id = factors.rbegin(); id != factors.rend(); ++id) {
      const Expr& expr = stage_.exprs[*id];
      if (expr.kind == Kind::load && (dependence_.exprs[*id] & bit(axis)) == 0) return;
      factors.insert(expr.operands.begin(), expr.operands.end());
    }
    for (const ExprId value : products) {
      replaced_by_dots_.insert(stage_.exprs[value].operands.begin(), stage_.exprs[value].operands.end());
    }
    dot_factors_ = std::move(factors);
    dot_axis_ = axis;
    dot_group_ = group;
  }

  [[nodiscard]] Traffic traffic_of(const Access& access, bool in_step) const {
    Traffic traffic{.axes = dependence_.of(access.indices),
                    .in_step = in_step,
                    .strides = std::vector<double>(kFoldVariable + 1),
                    .bytes = size_of(pipeline_.buffers[access.buffer].type)};
    VariableSet scattered = 0;
    for (const IndexExpr& index : access.indices)
      scattered |= uses_position({index}) ? dependence_.of(index) : 0;
    for (int axis = 0; axis <= kFoldVariable; ++axis) {
      if ((traffic.axes & bit(axis)) == 0) continue;
      traffic.strides[axis] =
          (scattered & bit(axis)) != 0 ? INFINITY : pipeline_.estimate_stride(access, axis);
    }
    return traffic;
  }

  void survey(ExprId id) {
    const Expr& expr = stage_.exprs[id];
    const bool in_step = dependence_.in_step[id];
    if (expr.kind == Kind::load) {
      Traffic traffic = traffic_of(expr.access, in_step);
      const Buffer& buffer = pipeline_.buffers[expr.access.buffer];
      traffic.load = id;
      traffic.is_constant = buffer.kind == Buffer::Kind::constant;
      traffic.is_dot_operand = dot_factors_.contains(id);
      // A copy of overlapping windows would be larger than its source.
      traffic.can_pack = contracts_ && in_step && expr.guards.empty() &&
                         !uses_position(expr.access.indices) && (traffic.axes & stage_.serial_axes()) != 0 &&
                         points(traffic.axes) <= 1.5 * pipeline_.estimate_product(buffer.shape);
      traffic_.push_back(traffic);
    } else if (expr.kind != Kind::literal && expr.accumulator < 0) {
      const auto is_summed = [&](const Accumulator& sum) { return sum.op == Op::sum && sum.value == id; };
      const bool fused = expr.op == Op::multiply && is_float(expr.type) && target_.has_fma &&
                         std::ranges::any_of(stage_.accumulators, is_summed);
      const VariableSet axes = dependence_.exprs[id] | (expr.kind == Kind::fold ? bit(kFoldVariable) : 0);
      const double cost = fused ? 0 : expr.kind == Kind::position ? 4 : cost_of(expr.op, expr.type);
      arithmetic_[0][{in_step, axes}] += cost;
      const bool replaced = replaced_by_dots_.contains(id) ||
                            (expr.op == Op::multiply && replaced_by_dots_.contains(expr.operands[0]));
      if (!replaced) arithmetic_[1][{in_step, axes}] += cost;
    }
  }

  [[nodiscard]] double points(VariableSet axes) const {
    double total = (axes & bit(kFoldVariable)) != 0 ? fold_extent_ : 1;
    for (int axis = 0; axis < stage_.axes(); ++axis) total *= (axes & bit(axis)) != 0 ? extents_[axis] : 1;
    return total;
  }

  /// The element size that fills a register: that of the sums, else the narrowest of 4 bytes or more.
  [[nodiscard]] int lane_bytes(int axis) const {
    int bytes = 0;
    for (const Accumulator& sum : stage_.accumulators)
      bytes = std::max(bytes, size_of(stage_.exprs[sum.value].type));
    if (bytes >= 4) return bytes;
    for (std::size_t id = 0; id < stage_.exprs.size(); ++id) {
      const Expr& expr = stage_.exprs[id];
      const int size = std::max(size_of(expr.type), is_half(expr.type) && expr.kind == Kind::map ? 4 : 0);
      if ((dependence_.exprs[id] & bit(axis)) != 0 && bytes != 4 && (size == 4 || size > bytes)) bytes = size;
    }
    return bytes > 0 ? bytes : size_of(stage_.exprs[stage_.stores[0].value].type);
  }

  /// The copies worth trying of an axis that is not the vector axis.
  [[nodiscard]] std::vector<int> unrolls_of(int axis, const Nest& nest) const {
    const auto extent = static_cast<int>(std::min(extents_[axis], 64.0));
    std::set<int> choices;
    if (transposes(axis, nest))
      choices.insert(extent <= 16 && stage_.extents[axis].constant() ? extent : std::min(nest.lanes, 16));
    if (axis < stage_.rank && stage_.reduces() && !stage_.is_sequential()) {
      for (const int copies : {2, 3, 4, 5, 6, 7, 8, 12, 14, 16}) {
        if (contracts_ || std::has_single_bit(static_cast<unsigned>(copies)) || copies == extent)
          choices.insert(std::min(copies, extent));
      }
    }
    if (!stage_.reduces() && extent <= 4 && stage_.extents[axis].constant()) choices.insert(extent);
    choices.erase(1);
    return {choices.begin(), choices.end()};
  }

  /// Whether some access is contiguous along this axis and not along the vector axis.
  [[nodiscard]] bool transposes(int axis, const Nest& nest) const {
    return std::ranges::any_of(traffic_, [&](const Traffic& traffic) {
      const double stride = traffic.strides[nest.vector_axis];
      return traffic.strides[axis] == 1 && stride > 1 && std::isfinite(stride);
    });
  }

  void consider_vector_axis(int axis) {
    const int full = target_.vector_bytes / lane_bytes(axis);
    const auto limit = constant_upper_bound(stage_.extents[axis]).value_or(full);
    Nest nest{.vector_axis = axis,
              .lanes = static_cast<int>(
                  std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(limit, 1, full)))),
              .unroll = std::vector(stage_.extents.size(), 1),
              .is_contraction = contracts_};
    if (nest.lanes == 1) return;
    if (dot_axis_ >= 0 && axis < stage_.rank) {
      nest.lanes = full;
      nest.dot_axis = dot_axis_;
      nest.dot_group = dot_group_;
      if (dot_axis_ != kFoldVariable) nest.unroll[dot_axis_] = dot_group_;
    }

    std::vector<int> others;
    const VariableSet fixed = dependence_.of(stage_.extents);
    const bool scatters = stage_.is_sequential() && stage_.accumulators.empty();
    for (int other = stage_.axes() - 1; other >= 0; --other) {
      const bool can_unroll =
          other < stage_.rank || (other == stage_.axes() - 1 && !scatters && other != nest.dot_axis);
      if (other != axis && can_unroll && (fixed & bit(other)) == 0) others.push_back(other);
    }
    const auto vectors = static_cast<int>(std::min(std::ceil(extents_[axis] / nest.lanes), 8.0));
    for (const int copies : {1, 2, 3, 4, 5, 6, 8}) {
      if (copies > vectors ||
          (!contracts_ && copies != vectors && !std::has_single_bit(static_cast<unsigned>(copies))))
        continue;
      nest.unroll[axis] = copies;
      consider_unrolls(nest, others, 2);
    }
  }

  void consider_unrolls(Nest nest, std::span<const int> axes, int how_many) {
    consider(nest);
    for (std::size_t k = 0; k < axes.size() && how_many > 0; ++k) {
      const int axis = axes[k];
      const bool gathers_results = nest.vector_axis >= stage_.rank && nest.result_axis < 0;
      for (const int copies : unrolls_of(axis, nest)) {
        Nest unrolled = nest;
        unrolled.unroll[axis] = copies;
        if (gathers_results) unrolled.result_axis = axis;
        if ((gathers_results && copies > nest.lanes) || !fits_registers(unrolled)) break;
        consider_unrolls(unrolled, axes.subspan(k + 1), how_many - 1);
      }
    }
  }

  [[nodiscard]] double copies(const Nest& nest, VariableSet axes) const {
    double total = (axes & bit(kFoldVariable)) != 0 ? fold_extent_ : 1;
    for (int axis = 0; axis < stage_.axes(); ++axis) total *= (axes & bit(axis)) != 0 ? nest.unroll[axis] : 1;
    return nest.dot_axis >= 0 && (axes & bit(nest.dot_axis)) != 0 ? total / nest.dot_group : total;
  }

  [[nodiscard]] double accumulator_registers(const Nest& nest) const {
    const VariableSet own = nest.vector_axis >= stage_.rank ? bit(nest.vector_axis) : 0;
    double total = 0;
    for (std::size_t k = 0; k < stage_.accumulators.size(); ++k) {
      const Accumulator& accumulator = stage_.accumulators[k];
      const int lane_bytes = size_of(stage_.exprs[accumulator.value].type) +
                             (accumulator.op == Op::argmin || accumulator.op == Op::argmax ? 4 : 0);
      total += copies(nest, dependence_.accumulators[k] | own) *
               std::max(1, lane_bytes * nest.lanes / target_.vector_bytes);
    }
    return total;
  }

  [[nodiscard]] bool fits_registers(const Nest& nest) const {
    if (nest.vector_axis < 0 || stage_.accumulators.empty()) return true;
    const double sums = accumulator_registers(nest);
    if (!contracts_)
      return sums <= target_.vector_registers / 2.0 ||
             copies(nest, bit(stage_.rank) - 1) * nest.unroll[nest.vector_axis] == 1;
    // A row of the tile keeps the vectors that it shares with the next row, and one broadcast.
    double widest = 0;
    for (const Traffic& traffic : traffic_) {
      const VariableSet axes =
          traffic.axes & (bit(nest.vector_axis) | (nest.result_axis < 0 ? 0 : bit(nest.result_axis)));
      const bool is_shared = copies(nest, (bit(stage_.rank) - 1) & ~traffic.axes) > 1;
      if (traffic.in_step && is_shared && (axes & bit(nest.vector_axis)) != 0)
        widest = std::max(widest, copies(nest, axes));
    }
    const bool is_one_instruction =
        std::ranges::none_of(arithmetic_[nest.dot_axis < 0 ? 0 : 1], [&](const auto& entry) {
          return entry.first.first && entry.second > 0 && copies(nest, entry.first.second) >= sums;
        });
    const int temporaries = is_one_instruction && target_.has_fma ? 1 : 2;
    return sums * (fold_extent_ > 1 ? 2 : 1) + widest + temporaries <= target_.vector_registers;
  }

  [[nodiscard]] bool should_pack(const Traffic& traffic, const Nest& nest) const {
    if (nest.vector_axis < 0 || nest.vector_axis >= stage_.rank) return false;
    const double stride = traffic.strides[nest.vector_axis];
    if (traffic.is_dot_operand && nest.dot_axis >= 0)
      return stride != 0 || traffic.strides[nest.dot_axis] != 1;
    if (!traffic.can_pack || stride == 0) return false;
    if (stride != 1 || traffic.is_constant) return true;
    // Rows that lie apart waste cache sets and pages, which matters once they are reread from beyond L1.
    const double reuse = points((bit(stage_.rank) - 1) & ~traffic.axes);
    const double bytes =
        points(traffic.axes & (stage_.serial_axes() | bit(nest.vector_axis))) * traffic.bytes;
    return reuse >= 24 && extents_[nest.vector_axis] > nest.step(nest.vector_axis) &&
           bytes > static_cast<double>(target_.l1_bytes);
  }

  /// Instructions for each vector of an access, as the loop emitter will do it.
  [[nodiscard]] double access_cost(const Traffic& traffic, const Nest& nest) const {
    const double stride = nest.vector_axis < 0 ? 0 : traffic.strides[nest.vector_axis];
    const double stored = traffic.load < 0 ? 2 : 1;
    if (stride == 0) return stored;
    if (stride == 1 || should_pack(traffic, nest)) {
      // Packed operands come from L2, and unpacked constants could not be shared with other programs.
      return stored * (contracts_ ? 1.5 : 1) * (traffic.is_constant && !should_pack(traffic, nest) ? 1.5 : 1);
    }
    double run = traffic.strides[kFoldVariable] == 1 ? fold_extent_ : 1;
    for (int axis = 0; axis < stage_.axes(); ++axis) {
      if (traffic.strides[axis] == 1) run = std::max<double>(run, nest.unroll[axis]);
    }
    if (run == stride && run <= 8) return stored + run;
    if (stride <= kMaxShuffledStride) return (stored + 1) * stride;
    if (run >= 4 && std::isfinite(stride))
      return (stored * nest.lanes + std::bit_ceil(static_cast<unsigned>(run)) * 5) / run;
    return 2.5 * stored * nest.lanes;
  }

  struct Work {
    double arithmetic = 0;
    double memory = 0;

    [[nodiscard]] double instructions() const { return arithmetic + memory; }
    [[nodiscard]] double cycles() const {
      return (std::max(arithmetic, memory) + 0.1 * instructions()) / kPorts;
    }
  };

  [[nodiscard]] Work work(const Nest& nest, bool in_step) const {
    // A step's invariants leave the loop, and results are gathered into one vector.
    const VariableSet gathered =
        !in_step && nest.vector_axis >= stage_.rank && nest.result_axis >= 0 ? bit(nest.result_axis) : 0;
    const auto count = [&](VariableSet axes) {
      return in_step && (axes & stage_.serial_axes()) == 0 ? 0 : copies(nest, axes & ~gathered);
    };
    Work total;
    for (const auto& [key, cost] : arithmetic_[nest.dot_axis < 0 ? 0 : 1]) {
      if (key.first == in_step) total.arithmetic += cost * count(key.second);
    }
    for (const Traffic& traffic : traffic_) {
      if (traffic.in_step != in_step) continue;
      const bool is_result = !in_step && nest.vector_axis >= stage_.rank;
      const bool scattered = gathered != 0 && traffic.strides[nest.result_axis] > 1;
      total.memory += count(traffic.axes) * (!is_result  ? access_cost(traffic, nest)
                                             : scattered ? 3 * nest.unroll[nest.result_axis]
                                                         : 1);
    }
    for (std::size_t k = 0; k < stage_.accumulators.size(); ++k) {
      const double cost = stage_.accumulators[k].op <= Op::prod  ? 1
                          : stage_.accumulators[k].op <= Op::max ? 2
                                                                 : 5;
      if (in_step) {
        total.arithmetic += cost * copies(nest, dependence_.accumulators[k] | stage_.serial_axes());
      } else if (nest.vector_axis >= stage_.rank) {
        const double rows = copies(nest, dependence_.accumulators[k]);
        const double merges = rows + std::log2(nest.lanes) * rows / copies(nest, gathered);
        total.arithmetic += cost * rows * (nest.unroll[nest.vector_axis] - 1) + (2 * cost + 2) * merges;
      }
    }
    return total;
  }

  /// The cycles for the loops from `axis` inwards, with the remainders of static extents counted exactly.
  [[nodiscard]] double cycles(Nest& nest, int axis) const {
    if (axis == stage_.axes()) {
      if (!stage_.reduces()) return work(nest, false).cycles() + kLoopOverhead;
      const double chain =
          nest.vector_axis < stage_.rank && stage_.rank < axis ? copies(nest, stage_.serial_axes()) : 1;
      return std::max(work(nest, true).cycles() + kLoopOverhead / 2,
                      stage_.accumulators.empty() ? 0 : kAccumulatorLatency * chain);
    }
    const auto body = [&] { return cycles(nest, axis + 1); };
    const double step = nest.step(axis);
    double total = std::floor(extents_[axis] / step) * body();
    if (const double rest = std::fmod(extents_[axis], step); rest > 0) {
      const int kept =
          std::exchange(nest.unroll[axis], static_cast<int>(std::ceil(rest / (step / nest.unroll[axis]))));
      total += stage_.extents[axis].constant() ? body() : 0;
      nest.unroll[axis] = kept;
      if (!stage_.extents[axis].constant()) total *= extents_[axis] / (extents_[axis] - rest);
    }
    return axis == stage_.rank ? total + work(nest, false).cycles() + 4 * kLoopOverhead : total;
  }

  /// Rows whose addresses need registers of their own, or that fall into one set of the cache, must be few.
  [[nodiscard]] bool has_too_many_rows(const Nest& nest) const {
    return contracts_ && std::ranges::any_of(traffic_, [&](const Traffic& traffic) {
             if (!traffic.in_step || traffic.load < 0) return false;
             const IndexExpr offset = pipeline_.offset(stage_.exprs[traffic.load].access);
             double rows = 1;
             for (int axis = 0; axis < stage_.rank; ++axis) {
               if (axis == nest.vector_axis || nest.unroll[axis] == 1 || traffic.strides[axis] == 0) continue;
               const auto stride = slope(offset, axis).value_or(offset).constant();
               if (!stride || *stride * traffic.bytes % 2048 == 0) rows *= nest.unroll[axis];
             }
             return rows > 8;
           });
  }

  void consider(Nest nest) {
    if (!fits_registers(nest)) return;
    const double size = work(nest, true).instructions() + work(nest, false).instructions();
    double cost = cycles(nest, 0);
    for (const Traffic& traffic : traffic_) {
      if (traffic.load < 0 || !should_pack(traffic, nest)) continue;
      if (!traffic.can_pack) return;
      nest.packed.push_back(traffic.load);
      if (!traffic.is_constant)
        cost += points(traffic.axes) / nest.lanes * (traffic.strides[nest.vector_axis] == 1 ? 3 : 6);
    }
    cost *= 1 + kCodePenalty * size * (contracts_ ? 1 : 6);
    if (cost < best_cost_ && !has_too_many_rows(nest)) std::tie(best_cost_, best_) = std::pair(cost, nest);
  }

  const Stage& stage_;
  const Pipeline& pipeline_;
  const Target& target_;
  const Dependence dependence_;
  const bool contracts_;
  std::vector<double> extents_;
  double fold_extent_ = 1;
  std::vector<Traffic> traffic_;
  /// Without and with dot instructions: the cost of the expressions, by place and dependence.
  std::array<std::map<std::pair<bool, VariableSet>, double>, 2> arithmetic_;
  int dot_axis_ = -1;
  int dot_group_ = 1;
  std::set<ExprId> dot_factors_;
  std::set<ExprId> replaced_by_dots_;
  Nest best_;
  double best_cost_ = INFINITY;
};

}  // namespace

Nest choose_nest(const Stage& stage, const Pipeline& pipeline, const Target& target) {
  return NestChooser(stage, pipeline, target).run();
}

}  // namespace sinter::codegen
