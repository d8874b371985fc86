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
/// Elements of a row that one task should keep to itself.
constexpr double kRowPiece = 64;

struct Chunks {
  int axis;
  std::int64_t length;
};

/// Whether the loads find their neighbours in memory along a parallel axis, as a sum of columns does.
bool is_vertical(const Stage& stage, const Pipeline& pipeline) {
  return stage.rank > 0 && std::ranges::none_of(stage.loads(), [&](const Access& load) {
           return pipeline.estimate_stride(load, stage.axes() - 1) == 1 &&
                  pipeline.estimate_stride(load, stage.rank - 1) > 0;
         });
}

std::optional<Chunks> choose_chunks(const Stage& stage, const Pipeline& pipeline, const Target& target) {
  const double cycles = estimate_cycles(stage, pipeline);
  if (stage.rank == stage.axes() || stage.is_sequential() || cycles < kWorthSplittingCycles)
    return std::nullopt;
  if (std::ranges::any_of(stage.exprs, [](const Expr& expr) { return expr.kind == Kind::position; }) &&
      stage.rank > 0) {
    return std::nullopt;
  }
  const std::span extents(stage.extents);
  const double results = pipeline.estimate_product(extents.first(stage.rank));
  const double steps = pipeline.estimate_product(extents.subspan(stage.rank));
  const auto l2_floats = static_cast<double>(target.l2_bytes) / 4;

  double chunk_steps = std::clamp(steps * kChunkCycles / cycles, steps / 4096, steps / 4);
  if (is_contraction(stage, pipeline)) {
    // A constant is packed whole, the same way for any number of rows.
    const bool has_constant = std::ranges::any_of(stage.loads(), [&](const Access& load) {
      return pipeline.buffers[load.buffer].kind == Buffer::Kind::constant;
    });
    // Very long operands come from memory, and only a chunk of them stays in cache for all the register
    // tiles.
    const double most_results = (has_constant ? 2 : steps >= 8192 ? 256 : 24) * kRowPiece;
    if (results >= most_results || steps <= 1024) return std::nullopt;
    chunk_steps = std::clamp(steps / 16, 256.0, 2048.0);
  } else if (is_vertical(stage, pipeline)) {
    const double width = pipeline.estimate(stage.extents[stage.rank - 1]);
    const bool splits_in_cache =
        results * steps <= l2_floats && results >= 2 * std::min(width, 2 * kPrivateRowElements);
    const bool splits_outside =
        results >= kEnoughTasks * width && (steps * width <= l2_floats || width <= 2 * kRowPiece);
    if (splits_in_cache || splits_outside) return std::nullopt;
    chunk_steps = std::max(chunk_steps, 64.0);
  } else if (results >= kEnoughTasks) {
    return std::nullopt;
  }

  // Only the outermost axis keeps the order that argmin and argmax break ties by.
  const bool finds =
      std::ranges::any_of(stage.accumulators, [](const Accumulator& a) { return a.op > Op::max; });
  for (int axis = stage.rank; axis < stage.axes(); ++axis) {
    const double extent = pipeline.estimate(stage.extents[axis]);
    const double inner = pipeline.estimate_product(extents.subspan(axis + 1));
    const auto length =
        static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(chunk_steps / inner)));
    if (extent >= 2.0 * static_cast<double>(length) || !stage.extents[axis].constant())
      return Chunks{axis, length};
    if (finds) break;
  }
  return std::nullopt;
}

/// Appends the stage that reduces each chunk, and then the one that reduces the chunks.
void split(const Stage& stage, const Chunks& chunks, Pipeline& pipeline) {
  const IndexExpr& whole = stage.extents[chunks.axis];
  const IndexExpr count = ceil_div(whole, chunks.length);

  Stage first{.extents = stage.extents, .rank = stage.rank + 1, .nodes = stage.nodes, .is_partial = true};
  first.extents.insert(first.extents.begin(), count);
  first.extents[chunks.axis + 1] = min(chunks.length, whole - first.variable(0) * chunks.length);
  Indices old_axes = first.variables();
  old_axes.erase(old_axes.begin());
  old_axes[chunks.axis] += first.variable(0) * chunks.length;
  Copier into_first(stage, first, old_axes);
  into_first.copy_accumulators();

  Stage second{.extents = {stage.extents.begin(), stage.extents.begin() + stage.rank}, .rank = stage.rank};
  second.extents.push_back(count);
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
