#include "sinter/codegen/schedule/rewrite_reductions.h"

#include <algorithm>
#include <bit>

#include "sinter/codegen/schedule/schedule.h"
#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/copier.h"

namespace sinter::codegen {
namespace {

using Kind = Expr::Kind;

/// Below this, a second thread and a second kernel cost more than they save.
constexpr double kWorthSplittingCycles = 6'000;
constexpr double kChunkCycles = 3'000;
constexpr double kEnoughTasks = 8;
/// The columns of a typical register tile.
constexpr double kPanelWidth = 64;
constexpr std::int64_t kLargestChunkedTable = 4096;

struct Chunks {
  int axis;
  std::int64_t length;
};

/// Decides whether to split one reduction, and how many steps a chunk then has.
class ChunkSizer {
 public:
  ChunkSizer(const Stage& stage, const Pipeline& pipeline, const Target& target)
      : stage_(stage),
        pipeline_(pipeline),
        cycles_(estimate_cycles(stage, pipeline)),
        results_(pipeline.estimate_product(std::span(stage.extents).first(stage.rank))),
        steps_(pipeline.estimate_product(std::span(stage.extents).subspan(stage.rank))),
        width_(stage.rank == 0 ? 1 : pipeline.estimate(stage.extents[stage.rank - 1])),
        l2_floats_(static_cast<double>(target.l2_bytes) / 4) {}

  [[nodiscard]] std::optional<double> steps() const {
    if (stage_.rank == stage_.axes() || stage_.is_sequential() || cycles_ < kWorthSplittingCycles) return {};
    if (is_contraction(stage_, pipeline_)) return for_contraction();
    const double brief = std::clamp(steps_ * kChunkCycles / cycles_, steps_ / 4096, steps_ / 4);
    if (!is_vertical()) return results_ < kEnoughTasks ? std::optional(brief) : std::nullopt;

    // A sum of columns can be shared out by columns if it is in cache, or by an outer axis.
    const bool splits_in_cache =
        results_ * steps_ <= l2_floats_ && results_ >= 2 * std::min(width_, 2 * kPrivateRowElements);
    const bool splits_outside =
        results_ >= kEnoughTasks * width_ && (steps_ * width_ <= l2_floats_ || width_ <= 2 * kPanelWidth);
    return splits_in_cache || splits_outside ? std::nullopt : std::optional(std::max(brief, 64.0));
  }

 private:
  /// Whether the loads find their neighbours in memory along a parallel axis, and are not gathered rows.
  [[nodiscard]] bool is_vertical() const {
    return stage_.rank > 0 && std::ranges::none_of(stage_.loads(), [&](const Access& load) {
             return uses_position(load.indices) || (pipeline_.estimate_stride(load, stage_.axes() - 1) == 1 &&
                                                    pipeline_.estimate_stride(load, stage_.rank - 1) > 0);
           });
  }

  [[nodiscard]] std::optional<double> for_contraction() const {
    // One panel must stay in the second-level cache. A narrow result is spared this, since its other operand
    // may be a tile that a split would turn into a whole matrix.
    const double panel_steps = l2_floats_ / 2 / kPanelWidth;
    const bool has_constant = std::ranges::any_of(stage_.loads(), [&](const Access& load) {
      return pipeline_.buffers[load.buffer].kind == Buffer::Kind::constant;
    });
    const bool is_long = steps_ > 3 * panel_steps;
    // Few register tiles leave threads idle, and each would read long operands from memory again. A constant
    // is packed the same way for any number of rows, though.
    const double most_results = (has_constant ? 2 : is_long ? 256 : 24) * kPanelWidth;
    if (results_ < most_results && steps_ > 1024) {
      return std::clamp(steps_ / 16, 256.0, std::max(panel_steps, 256.0));
    }
    return is_long && width_ > 4 * kPanelWidth ? std::optional(panel_steps) : std::nullopt;
  }

  const Stage& stage_;
  const Pipeline& pipeline_;
  const double cycles_;
  const double results_;
  const double steps_;
  const double width_;  ///< Of a row of results.
  const double l2_floats_;
};

/// The outermost serial axis that is long enough to cut.
std::optional<Chunks> choose_chunks(const Stage& stage, const Pipeline& pipeline, const Target& target) {
  const std::optional<double> steps = ChunkSizer(stage, pipeline, target).steps();
  for (int axis = stage.rank; steps && axis < stage.axes(); ++axis) {
    const double inner = pipeline.estimate_product(std::span(stage.extents).subspan(axis + 1));
    const auto length = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(*steps / inner)));
    if (stage.extents[axis].constant().value_or(2 * length) >= 2 * length) return Chunks{axis, length};
    // Chunks of an inner axis would not be in the order that argmin and argmax break ties by.
    if (std::ranges::any_of(stage.accumulators, finds_position, &Accumulator::op)) break;
  }
  return std::nullopt;
}

/// The stage's loops under a new first axis that counts chunks, and its old axes in terms of them.
std::pair<Stage, Indices> chunk_loops(const Stage& stage, const Chunks& chunks) {
  const IndexExpr& whole = stage.extents[chunks.axis];
  Stage first{.extents = stage.extents, .rank = stage.rank + 1, .nodes = stage.nodes, .is_partial = true};
  first.extents.insert(first.extents.begin(), ceil_div(whole, chunks.length));
  first.extents[chunks.axis + 1] = min(chunks.length, whole - first.variable(0) * chunks.length);
  Indices old_axes = first.variables();
  old_axes.erase(old_axes.begin());
  old_axes[chunks.axis] += first.variable(0) * chunks.length;
  return {first, old_axes};
}

/// Appends the stage that reduces each chunk, and then the one that reduces the chunks.
void split(const Stage& stage, const Chunks& chunks, Pipeline& pipeline) {
  auto [first, old_axes] = chunk_loops(stage, chunks);
  Copier into_first(stage, first, old_axes);
  into_first.copy_accumulators();

  Stage second{.extents = {stage.extents.begin(), stage.extents.begin() + stage.rank}, .rank = stage.rank};
  second.extents.push_back(first.extents[0]);
  second.nodes = stage.nodes;
  Indices written = first.variables();
  written.resize(first.rank);
  Indices read = second.variables();
  std::ranges::rotate(read, read.end() - 1);

  const auto pass_on = [&](Kind kind, Type type, int accumulator) {
    const Shape shape(first.extents.begin(), first.extents.begin() + first.rank);
    const BufferId parts = pipeline.add_temporary(type, shape, -1);
    first.stores.push_back(
        {{parts, written}, first.add({.kind = kind, .type = type, .accumulator = accumulator})});
    return second.add({.kind = Kind::load, .type = type, .access = {parts, read}});
  };
  for (int k = 0; k < std::ssize(stage.accumulators); ++k) {
    const Accumulator& old = stage.accumulators[k];
    second.accumulators.push_back({.op = old.op,
                                   .value = pass_on(Kind::state, stage.exprs[old.value].type, k),
                                   .extra = old.extra < 0 ? -1 : pass_on(Kind::winner, Type::i64, k)});
  }

  Stage epilogue = second;
  epilogue.accumulators.clear();  // So that the copies keep the accumulators' numbers.
  Copier into_second(stage, epilogue, second.variables());
  for (const Store& store : stage.stores) {
    (store.each_step ? first : epilogue)
        .stores.push_back((store.each_step ? into_first : into_second).store(store));
  }
  epilogue.accumulators = second.accumulators;
  pipeline.stages.push_back(std::move(first));
  pipeline.stages.push_back(std::move(epilogue));
}

/// Integers add up alike in any order, so a scatter of them into a small table can count in chunks.
std::optional<Chunks> choose_scatter_chunks(const Stage& stage, const Pipeline& pipeline) {
  if (stage.stores.size() != 1 || !stage.stores[0].adds || stage.axes() != stage.rank + 1) {
    return std::nullopt;
  }
  const Buffer& table = pipeline.buffers[stage.stores[0].access.buffer];
  const std::int64_t size = product(table.shape).constant().value_or(0);
  if (!is_integer(table.type) || size == 0 || size > kLargestChunkedTable ||
      estimate_points(stage, stage.parallel_axes(), pipeline) > kSequentialRowElements) {
    return std::nullopt;
  }
  const std::int64_t length = std::max<std::int64_t>(16 * size, 4096);
  const bool is_long = stage.extents.back().constant().value_or(2 * length) >= 2 * length;
  return is_long ? std::optional(Chunks{stage.rank, length}) : std::nullopt;
}

/// Appends the stages that clear a table for each chunk, scatter into those, and add them to the real one.
void split_scatter(const Stage& stage, const Chunks& chunks, Pipeline& pipeline) {
  const BufferId table = stage.stores[0].access.buffer;
  const Type type = pipeline.buffers[table].type;
  auto [scatter, old_axes] = chunk_loops(stage, chunks);
  Shape shape = pipeline.buffers[table].shape;
  shape.insert(shape.begin(), scatter.extents[0]);
  const BufferId parts = pipeline.add_temporary(type, shape, -1);

  Stage clear{.extents = shape, .rank = static_cast<int>(shape.size()), .nodes = stage.nodes};
  clear.stores.push_back({{parts, clear.variables()}, clear.literal(type, 0)});

  Store store = Copier(stage, scatter, old_axes).store(stage.stores[0]);
  store.access.buffer = parts;
  store.access.indices.insert(store.access.indices.begin(), scatter.variable(0));
  scatter.stores.push_back(std::move(store));

  std::ranges::rotate(shape, shape.begin() + 1);
  Stage total{.extents = shape, .rank = clear.rank - 1, .nodes = stage.nodes};
  Indices read = total.variables();
  const Access element{table, {read.begin(), read.end() - 1}};
  std::ranges::rotate(read, read.end() - 1);
  total.accumulators.push_back(
      {Op::sum, total.add({.kind = Kind::load, .type = type, .access = {parts, read}})});
  const ExprId before = total.add({.kind = Kind::load, .type = type, .access = element});
  const ExprId sum = total.add({.kind = Kind::state, .type = type, .accumulator = 0});
  total.stores.push_back({element, total.map(Op::add, type, {before, sum})});
  pipeline.stages.insert(pipeline.stages.end(), {clear, scatter, total});
}

/// Two products of mixed signs whose difference is the product `value`, if its factors have one type.
std::optional<std::pair<ExprId, ExprId>> mixed_products(Stage& stage, ExprId value) {
  const auto product = as_narrow_product(stage, value);
  if (!product) return std::nullopt;
  const Type type = stage.exprs[product->first].type;
  if (type == Type::bf16 || type != stage.exprs[product->second].type) return std::nullopt;

  const Type other = type == Type::i8 ? Type::u8 : Type::i8;
  const ExprId top_bit = stage.literal(other, 0x80);
  const ExprId flipped =
      stage.map(Op::bitwise_xor, other, {stage.map(Op::bit_cast, other, {product->first}), top_bit});
  const auto times_second = [&](ExprId factor) {
    const ExprId wide = stage.map(Op::cast, Type::i32, {factor});
    return stage.map(Op::multiply, Type::i32, {wide, stage.map(Op::cast, Type::i32, {product->second})});
  };
  return std::pair(times_second(flipped), times_second(top_bit));
}

}  // namespace

void split_reductions(Pipeline& pipeline, const Target& target) {
  for (Stage& stage : std::exchange(pipeline.stages, {})) {
    if (const auto chunks = choose_chunks(stage, pipeline, target)) {
      split(stage, *chunks, pipeline);
    } else if (const auto pieces = choose_scatter_chunks(stage, pipeline)) {
      split_scatter(stage, *pieces, pipeline);
    } else {
      pipeline.stages.push_back(std::move(stage));
    }
  }
}

Stage mix_signs(const Stage& stage, const Pipeline& pipeline, const Target& target) {
  if (!target.has_int8_dot || !is_contraction(stage, pipeline)) return stage;
  Stage mixed = stage;
  const Accumulator sum = mixed.accumulators[0];
  const bool is_plain = mixed.accumulators.size() == 1 && sum.op == Op::sum;
  const auto products = is_plain ? mixed_products(mixed, sum.value) : std::nullopt;
  if (products) {
    mixed.accumulators.push_back(sum);
    std::tie(mixed.accumulators[0].value, mixed.accumulators[1].value) = *products;
  }
  return rewritten(mixed, [&](Stage& to, const Expr& expr) -> std::optional<ExprId> {
    Expr first = expr;
    Expr second = expr;
    if (expr.kind == Kind::state && products) {
      second.accumulator = 1;
    } else if (expr.kind != Kind::fold || expr.op != Op::sum) {
      return std::nullopt;
    } else if (const auto folded = mixed_products(to, expr.operands[0])) {
      std::tie(first.operands[0], second.operands[0]) = *folded;
    } else {
      return std::nullopt;
    }
    return to.map(Op::subtract, Type::i32, {to.add(first), to.add(second)});
  });
}

}  // namespace sinter::codegen
