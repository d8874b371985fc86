#include "sinter/codegen/plan/blueprint.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "sinter/codegen/graph/op_table.h"
#include "sinter/codegen/graph/simplify.h"
#include "sinter/codegen/loops/emit_kernel.h"
#include "sinter/codegen/plan/variants.h"
#include "sinter/codegen/schedule/report.h"
#include "sinter/codegen/schedule/verify.h"
#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/axes.h"
#include "sinter/codegen/stage/build_stages.h"
#include "sinter/codegen/stage/check_first.h"
#include "sinter/codegen/stage/cost.h"
#include "sinter/codegen/stage/merge_stages.h"
#include "sinter/codegen/stage/remove_copies.h"
#include "sinter/codegen/stage/verify.h"
#include "sinter/runtime/routines.h"

namespace sinter::codegen {
namespace {

/// The slice of its buffer that a store stays within.
Overwrite slice_written(const Stage& stage, const Store& store, const Buffer& buffer) {
  const std::size_t rank = buffer.shape.size();
  Overwrite slice{buffer.parameter, Indices(rank), std::vector<std::int64_t>(rank, 1), buffer.shape};
  for (std::size_t k = 0; k < rank; ++k) {
    const IndexExpr& index = store.access.indices[k];
    if (uses_position({index})) continue;
    slice.starts[k] = replace_axes(index, Indices(stage.extents.size()));
    slice.shape[k] = 1;
    for (int axis = 0; axis < stage.axes(); ++axis) {
      if (!uses_variable(index, axis)) continue;
      slice.steps[k] = slope(index, axis).value().offset();
      slice.shape[k] = stage.extents[axis];
    }
  }
  return slice;
}

std::vector<Overwrite> find_overwrites(const Pipeline& pipeline) {
  std::vector<Overwrite> overwrites;
  for (const Stage& stage : pipeline.stages) {
    for (const Store& store : stage.stores) {
      const Buffer& buffer = pipeline.buffers[store.access.buffer];
      if (buffer.kind == Buffer::Kind::inout) overwrites.push_back(slice_written(stage, store, buffer));
    }
  }
  return overwrites;
}

/// A graph as stages, and why each of its nodes is stored or not.
struct Fusion {
  Pipeline pipeline;
  std::vector<Storage> storage;
};

Fusion fuse(const Graph& graph, const Variant& variant, const Target& target, Choices& choices) {
  Pipeline pipeline{.target = target, .choices = choices, .typical = variant.typical};
  std::vector<Storage> storage = choose_stored(graph, pipeline);
  build_stages(graph, storage, pipeline);
  remove_copies(pipeline);
  remove_idle_stages(pipeline);
  hoist_constants(pipeline);
  for (Stage& stage : pipeline.stages) {
    if (!stage.sorts) stage = order_axes(stage, pipeline);
  }
  merge_stages(pipeline);
  check_positions_first(pipeline);
  verify(pipeline);
  return {std::move(pipeline), std::move(storage)};
}

IndexExpr points_of(const Stage& stage) { return product(stage.usual_extents()); }

IndexExpr flops_of(const Stage& stage) {
  const Dependence dependence(stage);
  std::int64_t fold_extent = 1;
  auto operations = static_cast<std::int64_t>(stage.accumulators.size());
  for (auto id = std::ssize(stage.exprs) - 1; id >= 0; --id) {
    const Expr& expr = stage.exprs[id];
    if (expr.kind == Expr::Kind::fold) operations += fold_extent = expr.index.offset();
    const bool computes =
        info(expr.op).real != nullptr || info(expr.op).integer != nullptr || expr.op == Op::fma;
    if (!computes || dependence.in_step[id] != stage.reduces()) continue;
    operations += (dependence.exprs[id] & bit(kFoldVariable)) != 0 ? fold_extent : 1;
  }
  return points_of(stage) * operations;
}

class StepWriter {
 public:
  StepWriter(const Graph& graph, const Pipeline& pipeline, const Schedule& schedule, Blueprint& blueprint)
      : graph_(graph), pipeline_(pipeline), schedule_(schedule), blueprint_(blueprint) {}

  void run() {
    for (const Group& group : schedule_.setup) {
      const BufferId result = group.members.back().stage.stores[0].access.buffer;
      // The constants that it reads come first.
      for (const Member& member : group.members) {
        for (const Access& load : member.stage.loads()) {
          if (pipeline_.buffers[load.buffer].data) argument_for(load.buffer);
        }
      }
      const int index = argument_for(result).index;
      Step setup = step(group);
      blueprint_.constants[index].setup = std::move(setup);
    }
    for (const Group& group : schedule_.groups) blueprint_.steps.push_back(step(group));
  }

 private:
  Argument argument_for(BufferId id) {
    const Buffer& buffer = pipeline_.buffers[id];
    if (buffer.parameter >= 0) return {Argument::Kind::parameter, buffer.parameter};
    if (buffer.kind == Buffer::Kind::temporary) {
      return {Argument::Kind::arena, 0, schedule_.arena_offsets.at(id)};
    }
    const auto [entry, is_new] = constants_.try_emplace(id, static_cast<int>(blueprint_.constants.size()));
    if (is_new) blueprint_.constants.push_back({buffer.data, buffer.bytes().offset()});
    return {Argument::Kind::constant, entry->second};
  }

  Step step(const Group& group) {
    const std::vector<std::string> operations = operations_of(group, graph_);
    Step step{.name = fmt::format("{}", fmt::join(operations | std::views::take(4), "_")),
              .operations = fmt::format("{}", fmt::join(operations, ", ")),
              .tasks = pipeline_.expand(group.tasks()),

              .bytes = bytes_moved(group, pipeline_)};
    if (group.members[0].stage.sorts) return sorting(std::move(step), group.members[0].stage);

    constexpr int kScale = 256;
    for (const Member& member : group.members) {
      const double cycles = member.workload.cycles_per_point;
      step.cycles += points_of(member.stage) * std::llround(std::ceil(cycles * kScale));
      step.cycles += std::llround(cycles_for_constants(member.stage, pipeline_) * kScale);
      step.flops += flops_of(member.stage);
    }
    step.cycles = floor_div(step.cycles, kScale) + floor_div(step.bytes, 128);

    EmittedKernel emitted = emit_kernel(group, pipeline_);
    step.kernel = std::move(emitted.kernel);
    step.scratch_bytes = pipeline_.expand(emitted.scratch_bytes);
    for (const KernelArgument& binding : emitted.arguments) {
      step.arguments.push_back(binding.buffer < 0
                                   ? Argument{Argument::Kind::size, 0, pipeline_.expand(binding.size)}
                                   : argument_for(binding.buffer));
    }
    return step;
  }

  Step sorting(Step step, const Stage& stage) {
    const BufferId keys = stage.loads()[0].buffer;
    const int key_bytes = size_of(pipeline_.buffers[keys].type);
    const IndexExpr& length = pipeline_.buffers[keys].shape.back();
    const IndexExpr& count = stage.extents.back();
    step.routine = "argsort";
    step.arguments = {argument_for(keys),
                      argument_for(stage.stores[0].access.buffer),
                      {Argument::Kind::size, 0, length},
                      {Argument::Kind::size, 0, key_bytes},
                      {Argument::Kind::size, 0, count}};
    const IndexExpr sorts_all = min(max(count - kMostSelected, 0), 1);
    const IndexExpr held =
        count == length ? length : min(length, count * kKeysPerSelected + kSpareKeys + sorts_all * length);
    step.tasks = product(std::span(stage.extents).first(stage.extents.size() - 1));
    step.scratch_bytes = held * 2 * (8 + key_bytes);
    step.cycles = step.tasks * (length + min(length, count * kKeysPerSelected) * 8 * key_bytes);
    return step;
  }

  const Graph& graph_;
  const Pipeline& pipeline_;
  const Schedule& schedule_;
  Blueprint& blueprint_;
  std::map<BufferId, int> constants_;
};

bool can_fail(const Step& step) {
  return step.kernel && std::ranges::count(step.kernel->instructions, Code::fail, &Instruction::code) > 0;
}

bool writes_inout(const Group& group, const Pipeline& pipeline) {
  return std::ranges::any_of(group.members, [&](const Member& member) {
    return std::ranges::any_of(member.stage.stores, [&](const Store& store) {
      return pipeline.buffers[store.access.buffer].kind == Buffer::Kind::inout;
    });
  });
}

/// Appends the steps of one variant, which have no tasks in the runs that it does not serve.
void add_variant(const Graph& graph, const Variant& variant, Fusion fusion, bool explain,
                 Blueprint& blueprint) {
  auto& [pipeline, storage] = fusion;
  for (Overwrite& overwrite : find_overwrites(pipeline)) {
    if (!overwrite.shape.empty()) overwrite.shape[0] *= variant.is_chosen;
    blueprint.overwrites.push_back(std::move(overwrite));
  }
  const Schedule schedule = make_schedule(pipeline);
  verify(schedule, pipeline);
  const auto first = static_cast<int>(blueprint.steps.size());
  StepWriter(graph, pipeline, schedule, blueprint).run();
  blueprint.arena_bytes = max(blueprint.arena_bytes, variant.is_chosen * schedule.arena_bytes);

  bool overwrites = false;
  for (int at = first; at < std::ssize(blueprint.steps); ++at) {
    Step& step = blueprint.steps[at];
    step.tasks *= variant.is_chosen;
    // A failure before the first write leaves nothing to undo.
    overwrites = overwrites || writes_inout(schedule.groups[at - first], pipeline);
    blueprint.can_fail = blueprint.can_fail || (overwrites && can_fail(step));
    for (const Member& member : first == 0 ? schedule.groups[at].members : std::vector<Member>()) {
      for (const NodeId node : member.stage.nodes) blueprint.step_of_node[node] = at;
    }
  }
  if (!explain) return;
  const std::string title = variant.title.empty() ? "" : fmt::format("when {}:\n", variant.title);
  blueprint.fusion_report += title + describe_fusion(schedule, pipeline, graph, storage);
  blueprint.schedule_report += title + describe_schedule(schedule, pipeline, graph);
}

}  // namespace

Blueprint make_blueprint(const Graph& graph, const Target& target, bool explain) {
  Blueprint blueprint{.step_of_node = std::vector(graph.nodes.size(), -1)};
  Choices choices(graph.choices, explain);
  Fusion usual = fuse(graph, usual_variant(graph), target, choices);
  const std::vector<Variant> variants = choose_variants(graph, usual.pipeline);
  add_variant(graph, variants[0], std::move(usual), explain, blueprint);
  for (const Variant& variant : std::span(variants).subspan(1)) {
    const Graph fixed = variant.fixed.empty() ? graph : specialise(graph, variant.fixed);
    add_variant(fixed, variant, fuse(fixed, variant, target, choices), explain, blueprint);
  }
  choices.check_all_met();
  blueprint.choices = choices.text();
  return blueprint;
}

}  // namespace sinter::codegen
