#include "sinter/codegen/schedule/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "sinter/codegen/graph/op_table.h"
#include "sinter/codegen/schedule/plan_loops.h"

namespace sinter::codegen {
namespace {

std::set<NodeId> nodes_of(const Group& group) {
  std::set<NodeId> nodes;
  for (const Member& member : group.members) {
    nodes.insert(member.stage.nodes.begin(), member.stage.nodes.end());
  }
  return nodes;
}

std::set<BufferId> buffers_of(const Group& group, bool written) {
  std::set<BufferId> buffers;
  for (const Member& member : group.members) {
    for (const Access& load : written ? std::vector<Access>() : member.stage.loads()) {
      buffers.insert(load.buffer);
    }
    for (const Store& store : written ? member.stage.stores : std::vector<Store>()) {
      buffers.insert(store.access.buffer);
    }
  }
  return buffers;
}

class Reporter {
 public:
  Reporter(const Pipeline& pipeline, const Graph& graph) : pipeline_(pipeline), graph_(graph) {}

  template <class Describe>
  std::string each_kernel(const Schedule& schedule, const Describe& describe) {
    for (const auto& [title, groups] :
         {std::pair("setup", &schedule.setup), std::pair("kernel", &schedule.groups)}) {
      for (const Group& group : *groups) {
        line("{} {}: {}", title, &group - groups->data(), fmt::join(operations_of(group, graph_), ", "));
        describe(group);
      }
    }
    line("arena: {} bytes", text(schedule.arena_bytes));
    for (int k = 0; k < std::ssize(pipeline_.abbreviations); ++k) {
      line("{} = {}", text(IndexExpr::symbol(static_cast<int>(graph_.symbols.size()) + k)),
           text(pipeline_.abbreviations[k]));
    }
    return std::move(text_);
  }

  void fusion(const Group& group, const std::vector<Storage>& storage) {
    line("  moves {} bytes", text(bytes_moved(group, pipeline_)));
    for (const BufferId id : buffers_of(group, /*written=*/false)) {
      if (pipeline_.buffers[id].kind != Buffer::Kind::tile) line("  reads  {}", buffer(id));
    }
    for (const BufferId id : buffers_of(group, /*written=*/true)) {
      const Buffer& written = pipeline_.buffers[id];
      const bool is_kept =
          written.parameter < 0 && written.node >= 0 && !storage[written.node].reason.empty();
      line("  {} {}{}{}", written.kind == Buffer::Kind::tile ? "keeps " : "writes", buffer(id),
           is_kept ? ", because " : "", is_kept ? storage[written.node].reason : "");
    }
    for (const std::string& note : group.notes) line("  {}", note);
  }

  void tiles(const Group& group) {
    line("  {} tasks, {} bytes of scratch", text(group.tasks()), text(group.scratch_bytes));
    for (const TileAxis& axis : group.axes) {
      line("  tile axis t{}: {} of {}", &axis - group.axes.data(), text(axis.size), text(axis.extent));
    }
    for (const Member& member : group.members) {
      nest(member);
      stage(member.stage);
      for (const Prefetch& ahead : member.prefetches) {
        line("      prefetch b{} + {}", ahead.buffer, text(ahead.offset));
      }
    }
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  template <class Value>
  [[nodiscard]] std::string text(const Value& value) const {
    return to_string(value, graph_.symbols);
  }

  [[nodiscard]] std::string buffer(BufferId id) const {
    constexpr std::array kKinds = {"input", "inout", "output", "constant", "temporary", "tile"};
    const Buffer& buffer = pipeline_.buffers[id];
    const std::string origin =
        buffer.node < 0 ? "" : fmt::format(" of {}", name_of(graph_.nodes[buffer.node].op));
    return fmt::format("b{} {}{}: {}{}", id, name_of(buffer.type), text(buffer.shape),
                       kKinds[static_cast<int>(buffer.kind)],
                       buffer.kind <= Buffer::Kind::inout || buffer.data ? "" : origin);
  }

  void nest(const Member& member) {
    const Stage& stage = member.stage;
    const Nest& nest = member.nest;
    if (stage.sorts) return line("  sort along the last axis");
    const Loops& loops = member.loops;
    line("  nest{}{}{}", nest.dot_axis < 0 ? "" : fmt::format(", dots of {}", nest.dot_group),
         member.memo_slot ? ", kept while tasks need the same slice" : "",
         provably_less(loops.streams, 0) ? "" : ", streamed" + where(loops.streams.constant() ? Guards() : Guards{loops.streams}));
    for (int axis = 0; axis < stage.axes(); ++axis) {
      std::string tactics = axis < stage.rank ? "" : ", serial";
      for (const auto& link : member.links) {
        if (!link || link->axis != axis) continue;
        tactics += fmt::format(", tiled by t{}", &link - member.links.data());
        if (link->halo() > 0) tactics += fmt::format(" with a halo of {}", link->halo());
      }
      if (axis == nest.vector_axis) tactics += fmt::format(", {} lanes", nest.lanes);
      if (nest.unroll[axis] > 1) tactics += fmt::format(", unrolled {} times", nest.unroll[axis]);
      if (axis + 1 == stage.axes() && nest.partial_sums > 1) tactics += fmt::format(", {} partial sums", nest.partial_sums);
      if (axis == nest.vector_axis && loops.tail != Loops::Tail::masked) tactics += fmt::format(", {} tail", to_string(loops.tail));
      if ((loops.cut_axes & bit(axis)) != 0) tactics += ", cut at its conditions";
      if (axis == loops.block_axis) tactics += fmt::format(", in blocks of {}", loops.block_places);
      line("    for i{} < {}{}", axis, text(stage.extents[axis]), tactics);
    }
  }

  [[nodiscard]] std::string access(const Access& access) const {
    return fmt::format("b{}{}", access.buffer, text(access.indices));
  }
  [[nodiscard]] std::string where(const Guards& guards) const {
    return guards.empty() ? "" : fmt::format(" where {} >= 0", text(guards));
  }

  [[nodiscard]] std::string expr(const Expr& expr, ExprId id) const {
    const std::string operands = fmt::format("(v{})", fmt::join(expr.operands, ", v"));
    switch (expr.kind) {
      case Expr::Kind::literal:
        return fmt::format("{:#x}", expr.bits);
      case Expr::Kind::index:
        return text(expr.index);
      case Expr::Kind::guard:
        return "true";
      case Expr::Kind::load:
        return access(expr.access);
      case Expr::Kind::map:
        return fmt::format("{}{}", name_of(expr.op), operands);
      case Expr::Kind::position:
        return fmt::format("position{} as i{} < {}", operands, kFirstPositionVariable + id, text(expr.index));
      case Expr::Kind::fold:
        return fmt::format("{}{} over i{} < {}", name_of(expr.op), operands, kFoldVariable, text(expr.index));
      case Expr::Kind::state:
        return fmt::format("a{}", expr.accumulator);
      default:
        return fmt::format("winner(a{})", expr.accumulator);
    }
  }

  void stage(const Stage& stage) {
    for (ExprId id = 0; id < std::ssize(stage.exprs); ++id) {
      line("      v{}: {} = {}{}", id, name_of(stage.exprs[id].type), expr(stage.exprs[id], id),
           where(stage.exprs[id].guards));
    }
    for (const Accumulator& accumulator : stage.accumulators) {
      constexpr std::array kOrders = {"", " in lanes", " in turn", " as a contraction", " pairwise"};
      line("      a{} = {} of v{}{}{}{}", &accumulator - stage.accumulators.data(), name_of(accumulator.op),
           accumulator.value, kOrders[static_cast<int>(accumulator.order.kind)], accumulator.condition < 0 ? "" : fmt::format(" if v{}", accumulator.condition),
           where(accumulator.guards));
    }
    for (const Store& store : stage.stores) {
      line("      {} {} v{}{}{}", access(store.access), store.adds ? "+=" : "=", store.value,
           where(store.guards), where(store.needed));
    }
  }

  const Pipeline& pipeline_;
  const Graph& graph_;
  std::string text_;
};

}  // namespace

std::vector<std::string> operations_of(const Group& group, const Graph& graph) {
  std::vector<std::string> names;
  for (const NodeId id : nodes_of(group)) {
    const Node& node = graph.nodes[id];
    const std::string name(name_of(node.op));
    if (!is_view(node.op) && kind_of(node.op) != OpKind::source && std::ranges::count(names, name) == 0) {
      names.push_back(name);
    }
  }
  return names.empty() ? std::vector<std::string>{"copy"} : names;
}

IndexExpr bytes_moved(const Group& group, const Pipeline& pipeline) {
  std::map<std::pair<BufferId, bool>, IndexExpr> elements;
  for (const Member& member : group.members) {
    const Stage& stage = member.stage;
    const auto count = [&](const Access& access, bool written) {
      const Buffer& buffer = pipeline.buffers[access.buffer];
      if (buffer.kind == Buffer::Kind::tile) return;
      // A stage that visits fewer points than the buffer has elements touches only a slice of it.
      const Shape points = stage.usual_extents();
      const bool is_slice = 4 * pipeline.estimate_product(points) < pipeline.estimate_product(buffer.shape);
      elements[{access.buffer, written}] = product(is_slice ? points : buffer.shape) * size_of(buffer.type);
    };
    for (const Access& load : stage.loads()) count(load, false);
    for (const Store& store : stage.stores) count(store.access, true);
  }
  IndexExpr total = 0;
  for (const auto& [key, bytes] : elements) total += bytes;
  return total;
}

std::string describe_fusion(const Schedule& schedule, const Pipeline& pipeline, const Graph& graph,
                            const std::vector<Storage>& storage) {
  Reporter reporter(pipeline, graph);
  return reporter.each_kernel(schedule, [&](const Group& group) { reporter.fusion(group, storage); });
}

std::string describe_schedule(const Schedule& schedule, const Pipeline& pipeline, const Graph& graph) {
  Reporter reporter(pipeline, graph);
  return reporter.each_kernel(schedule, [&](const Group& group) { reporter.tiles(group); });
}

}  // namespace sinter::codegen
