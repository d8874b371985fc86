#include "sinter/codegen/schedule/split_reductions.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "sinter/codegen/schedule/group_cost.h"
#include "sinter/codegen/schedule/group_stages.h"
#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/axes.h"
#include "sinter/codegen/stage/blocking.h"
#include "sinter/codegen/stage/copier.h"
#include "sinter/codegen/stage/cost.h"

namespace sinter::codegen {
namespace {

using Kind = Expr::Kind;

/// The numbers of chunks to try: enough for the most threads, for a few, and just for the caches.
constexpr std::array kChunkCounts = {512.0, 32.0, 4.0};
/// For reductions that take any order.
constexpr std::int64_t kShortestChunk = 64;
/// A scatter's chunk has this many steps for each row of its table, which costs about three to clear and add.
constexpr std::int64_t kStepsForEachRow = 8;
constexpr std::int64_t kShortestScatter = 4096;

struct Chunks {
  int axis;
  IndexExpr length;
};

/// The stage's loops under new first axes, which count the chunks: its serial axes outside the one that is
/// cut, and then that one. The second part gives its old axes in terms of the new.
std::pair<Stage, Indices> chunk_loops(const Stage& stage, const Chunks& chunks) {
  const IndexExpr& whole = stage.extents[chunks.axis];
  const auto extent = stage.extents.begin();
  Stage loops{
      .extents = {extent + stage.rank, extent + chunks.axis}, .rank = chunks.axis + 1, .nodes = stage.nodes};
  const int counter = loops.axes();
  loops.extents.push_back(ceil_div(whole, chunks.length));
  loops.extents.insert(loops.extents.end(), extent, extent + stage.rank);
  const IndexExpr is_last = indicator(loops.variable(counter) - floor_div(whole, chunks.length));
  loops.extents.push_back(chunks.length - is_last * (chunks.length - floor_mod(whole, chunks.length)));
  loops.extents.insert(loops.extents.end(), extent + chunks.axis + 1, stage.extents.end());

  Indices old_axes;
  for (int axis = 0; axis < stage.axes(); ++axis) {
    old_axes.push_back(loops.variable(axis < stage.rank    ? counter + 1 + axis
                                      : axis < chunks.axis ? axis - stage.rank
                                                           : axis + 1));
  }
  old_axes[chunks.axis] += loops.variable(counter) * chunks.length;
  return {loops, old_axes};
}

/// The stage that reduces each chunk, and the one that reduces the chunks.
std::array<Stage, 2> split(const Stage& stage, const Chunks& chunks, Pipeline& pipeline) {
  auto [first, old_axes] = chunk_loops(stage, chunks);
  Copier into_first(stage, first, old_axes);
  into_first.copy_accumulators();

  const int counters = first.rank - stage.rank;
  const Shape shape(first.extents.begin(), first.extents.begin() + first.rank);
  Stage second{.extents = shape, .rank = stage.rank, .nodes = stage.nodes};
  std::ranges::rotate(second.extents, second.extents.begin() + counters);
  Indices written = first.variables();
  written.resize(first.rank);
  Indices read = second.variables();
  std::ranges::rotate(read, read.end() - counters);

  const auto pass_on = [&](Kind kind, Type type, int accumulator) {
    const BufferId parts = pipeline.add_temporary(type, shape, -1);
    first.stores.push_back(
        {{parts, written}, first.add({.kind = kind, .type = type, .accumulator = accumulator})});
    return second.add({.kind = Kind::load, .type = type, .access = {parts, read}});
  };
  for (int k = 0; k < std::ssize(stage.accumulators); ++k) {
    const Accumulator& old = stage.accumulators[k];
    second.accumulators.push_back(
        {.op = old.op,
         .value = pass_on(Kind::state, stage.exprs[old.value].type, k),
         .extra = old.extra < 0 ? -1 : pass_on(Kind::winner, Type::i64, k),
         .order = {old.order.kind == Order::Kind::any ? Order::Kind::any : Order::Kind::pairwise}});
  }

  Stage epilogue = second;
  epilogue.accumulators.clear();  // So that the copies keep the accumulators' numbers.
  Copier into_second(stage, epilogue, second.variables());
  for (const Store& store : stage.stores) {
    (store.each_step ? first : epilogue)
        .stores.push_back((store.each_step ? into_first : into_second).store(store));
  }
  epilogue.accumulators = second.accumulators;
  return {std::move(first), std::move(epilogue)};
}

class ChunkChooser {
 public:
  ChunkChooser(const Stage& stage, Pipeline& pipeline, bool shares_operands)
      : stage_(stage),
        pipeline_(pipeline),
        block_(blocking_of(stage, pipeline.target).block),
        shares_operands_(shares_operands) {}

  std::optional<Chunks> run() {
    const double fork = pipeline_.target.machine.fork;
    const double steps = steps_from(stage_.rank);
    const bool is_brief = std::max(estimate_cycles(stage_, pipeline_), steps) < fork;
    if (stage_.is_sequential() || (is_brief && !pipeline_.choices.wants_all())) return std::nullopt;
    std::vector<std::optional<Chunks>> options = {std::nullopt};
    for (const double count : kChunkCounts) {
      const auto chunks = about(steps / count);
      const auto& last = options.back();
      if (chunks && !(last && last->axis == chunks->axis && last->length == chunks->length))
        options.push_back(chunks);
    }
    if (options.size() == 1) return std::nullopt;

    std::vector<double> prices;
    for (const auto& option : options) prices.push_back(option ? price(*option) : time_of(stage_));
    const auto label = [&](std::size_t k) {
      return k == 0 ? "none" : fmt::format("{} along i{}", options[k]->length.offset(), options[k]->axis);
    };
    const auto& chosen = options[pipeline_.choices.pick("chunks", stage_.subject(), prices, label)];
    return chosen ? std::optional(for_any_extents(*chosen)) : std::nullopt;
  }

 private:
  [[nodiscard]] std::span<const IndexExpr> extents_from(int axis) const {
    return std::span(stage_.extents).subspan(axis);
  }
  [[nodiscard]] double steps_from(int axis) const { return pipeline_.estimate_product(extents_from(axis)); }
  [[nodiscard]] double time_of(const Stage& stage) const {
    return estimate_time(lone_group(stage, pipeline_), {}, pipeline_);
  }

  /// Chunks of at least that many steps, along the outermost axis that has room for two.
  [[nodiscard]] std::optional<Chunks> about(double steps) const {
    steps = std::max(steps, static_cast<double>(block_ > 0 ? block_ : kShortestChunk));
    for (int axis = stage_.rank; axis < stage_.axes(); ++axis) {
      const double inner = steps_from(axis + 1);
      const auto length =
          static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(std::ceil(steps / inner))));
      // An inner axis must be sure to hold whole blocks.
      const bool is_sure = axis + 1 < stage_.axes() && padded_terms(extents_from(axis + 1));
      if (inner >= 2 * steps && is_sure) continue;
      if (pipeline_.estimate(stage_.extents[axis]) <= static_cast<double>(length)) break;
      return Chunks{axis, length};
    }
    return std::nullopt;
  }

  double price(const Chunks& chunks) {
    const std::size_t buffers = pipeline_.buffers.size();
    const auto [first, second] = split(stage_, chunks, pipeline_);
    double cycles = time_of(first) + time_of(second);
    pipeline_.buffers.resize(buffers);
    if (!shares_operands_) return cycles;

    // Without chunks, a later stage could find the operands of one row of results still in the cache.
    const Machine& machine = pipeline_.target.machine;
    const Workload work(stage_, pipeline_);
    for (const Workload::Stream& stream : work.streams) {
      const double bytes = pipeline_.estimate_bytes(stream.buffer);
      if (stream.contiguous_axis < stage_.rank || stage_.rank == 0) continue;
      const double row = bytes / estimate_points(stage_, stream.axes & stage_.parallel_axes(), pipeline_);
      cycles +=
          bytes * (machine.cycles_per_byte(2 * bytes) - machine.cycles_per_byte(2 * row)) / machine.threads;
    }
    return cycles;
  }

  /// Other runs may have shorter inner axes, and then need longer chunks to fill a block. Or they may have so
  /// many results that the chunks' would outgrow the operands, and then take one chunk.
  Chunks for_any_extents(Chunks chunks) {
    const IndexExpr tuned = chunks.length;
    if (tuned.offset() < block_) {
      chunks.length +=
          (block_ - tuned) * indicator(block_ - 1 - tuned * product(extents_from(chunks.axis + 1)));
    }
    const IndexExpr results = product(std::span(stage_.extents).first(stage_.rank));
    if (reuse_of(stage_, Dependence(stage_), pipeline_) > 1) {
      const auto too_many = static_cast<std::int64_t>(4 * pipeline_.estimate(results)) + 1;
      chunks.length += stage_.extents[chunks.axis] * indicator(results - too_many);
      // Operands are packed a chunk at a time, so none may be longer than its axis.
      chunks.length = min(chunks.length, max(stage_.extents[chunks.axis], 1));
    }
    return chunks;
  }

  const Stage& stage_;
  Pipeline& pipeline_;
  const std::int64_t block_;
  const bool shares_operands_;  ///< Whether another stage uses a buffer of this one's steps.
};

/// Appends the stages that clear a table for each chunk, scatter into those, and add them to the real one.
/// `is_long` is 1 in the runs that take them, and else 0.
void split_scatter(const Stage& stage, const IndexExpr& length, const IndexExpr& is_long,
                   Pipeline& pipeline) {
  const BufferId table = stage.stores[0].access.buffer;
  const Type type = pipeline.buffers[table].type;
  Stage taken = stage;
  taken.extents.back() *= is_long;
  auto [scatter, old_axes] = chunk_loops(taken, {stage.rank, length});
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
  shape[0] *= is_long;
  Stage total{.extents = shape, .rank = clear.rank - 1, .nodes = stage.nodes};
  Indices read = total.variables();
  const Access element{table, {read.begin(), read.end() - 1}};
  std::ranges::rotate(read, read.end() - 1);
  total.accumulators.push_back(
      {.op = Op::sum,
       .value = total.add({.kind = Kind::load, .type = type, .access = {parts, read}}),
       .order = {is_float(type) ? Order::Kind::in_turn : Order::Kind::any}});
  const ExprId before = total.add({.kind = Kind::load, .type = type, .access = element});
  const ExprId sum = total.add({.kind = Kind::state, .type = type, .accumulator = 0});
  total.stores.push_back({element, total.map(Op::add, type, {before, sum})});
  pipeline.stages.insert(pipeline.stages.end(),
                         {order_axes(clear, pipeline), scatter, order_axes(total, pipeline)});
}

void add_scatter(const Stage& stage, Pipeline& pipeline) {
  const Access& table = stage.stores[0].access;
  const auto scattered =
      std::ranges::find_if(table.indices, [](const IndexExpr& i) { return uses_position({i}); });
  const IndexExpr rows = pipeline.buffers[table.buffer].shape[scattered - table.indices.begin()];
  const IndexExpr length = max(kStepsForEachRow * rows, kShortestScatter);
  const IndexExpr is_long = indicator(stage.extents.back() - length - 1);
  if (is_long != 0) split_scatter(stage, length, is_long, pipeline);
  if (is_long == 1) return;
  pipeline.stages.push_back(stage);
  pipeline.stages.back().extents.back() *= 1 - is_long;
}

}  // namespace

void split_reductions(Pipeline& pipeline) {
  std::vector<int> users(pipeline.buffers.size());
  const auto buffers_in_steps = [](const Stage& stage) {
    std::set<BufferId> buffers;
    for (const Access& load : stage.loads()) buffers.insert(load.buffer);
    for (const Store& store : stage.stores) {
      if (store.each_step) buffers.insert(store.access.buffer);
    }
    return buffers;
  };
  for (const Stage& stage : pipeline.stages) {
    for (const BufferId buffer : buffers_in_steps(stage)) ++users[buffer];
  }
  for (Stage& stage : std::exchange(pipeline.stages, {})) {
    const bool has_steps = stage.rank < stage.axes();
    const bool shares =
        std::ranges::any_of(buffers_in_steps(stage), [&](BufferId b) { return users[b] > 1; });
    if (has_steps && stage.stores[0].adds) {
      add_scatter(stage, pipeline);
    } else if (const auto chunks = has_steps ? ChunkChooser(stage, pipeline, shares).run() : std::nullopt) {
      std::ranges::move(split(stage, *chunks, pipeline), std::back_inserter(pipeline.stages));
    } else {
      pipeline.stages.push_back(std::move(stage));
    }
  }
}

}  // namespace sinter::codegen
