#include "sinter/codegen/stage/build_stages.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "sinter/codegen/graph/match_indices.h"
#include "sinter/codegen/graph/order.h"
#include "sinter/codegen/stage/copier.h"
#include "sinter/codegen/stage/reads.h"

namespace sinter::codegen {
namespace {

using Kind = Expr::Kind;

/// Simplifying may have turned a product into a literal, which leaves nothing to fuse.
Order order_of(const Graph& graph, const Node& reduction) {
  return {reduction.order.kind, reduction.order.fuses && leads_to_product(graph, reduction.operands[0])};
}

/// Writes the expressions of one stage. It recurses no deeper than `kMaxStageSize`.
class StageWriter {
 public:
  StageWriter(const Graph& graph, const std::vector<BufferId>& buffer_of, const Domain& domain)
      : stage{.extents = domain.extents, .rank = domain.rank}, graph_(graph), buffer_of_(buffer_of) {}

  ExprId element(const Read& read) {
    if (const auto found = elements_.find(read); found != elements_.end()) return found->second;
    const ExprId id = buffer_of_[read.node] >= 0 ? load(read) : compute(read);
    return elements_[read] = id;
  }

  /// What a reduction adds for an element. A product that it fuses is computed here even if it is also stored.
  ExprId term(const Node& reduction, const Read& read) {
    return reduction.order.fuses && leads_to_product(graph_, read.node) ? compute(read, &reduction) : element(read);
  }

  /// A balanced tree of choices among the operands of a concatenation.
  ExprId choose(std::span<const Piece> pieces) {
    if (pieces.size() == 1) return element(pieces[0].read);
    const std::size_t half = pieces.size() / 2;
    const ExprId front = choose(pieces.first(half));
    const ExprId back = choose(pieces.subspan(half));
    return stage.map(Op::where, stage.exprs[front].type, {guard({pieces[half].reached}), back, front});
  }

  /// A variable for the checked value of one of a node's positions.
  IndexExpr position(const Node& node, const Read& read) {
    const ExprId id = stage.add({.kind = Kind::position,
                                 .type = Type::i64,
                                 .operands = {element(read)},
                                 .index = graph_.nodes[node.operands[0]].shape[node.axes[0]],
                                 .guards = read.guards,
                                 .padding = node.padding});
    return position_variable(id, position_extent(graph_, node));
  }

  Stage stage;

 private:
  ExprId load(const Read& read) {
    const Node& node = graph_.nodes[read.node];
    bool in_range = !uses_position(read.indices);
    for (std::size_t axis = 0; in_range && !read.guards.empty() && axis < node.shape.size(); ++axis) {
      in_range =
          provably_nonnegative(read.indices[axis]) && provably_less(read.indices[axis], node.shape[axis]);
    }
    return stage.add({.kind = Kind::load,
                      .type = node.type,
                      .access = {buffer_of_[read.node], read.indices},
                      .guards = in_range ? Guards() : read.guards});
  }

  ExprId guard(const Guards& guards) {
    return stage.add({.kind = Kind::guard, .type = Type::boolean, .guards = guards});
  }

  /// The piece where the guards that it adds to those of `whole` hold, and `otherwise` elsewhere.
  ExprId piece_or(const Read& whole, const Read& piece, ExprId otherwise) {
    const Guards added(piece.guards.begin() + std::ssize(whole.guards), piece.guards.end());
    const ExprId value = element(piece);
    return added.empty() ? value
                         : stage.map(Op::where, stage.exprs[value].type, {guard(added), value, otherwise});
  }

  ExprId compute(const Read& read, const Node* summed_by = nullptr) {
    const Node& node = graph_.nodes[read.node];
    stage.nodes.push_back(read.node);
    if (node.op == Op::literal) return stage.literal(node.type, node.bits);
    if (node.op == Op::index) {
      return stage.add(
          {.kind = Kind::index, .type = Type::i64, .index = replace_axes(node.indices[0], read.indices)});
    }

    if (const auto guards = as_guards(graph_, read.node, read.indices)) return guard(*guards);
    if (node.op == Op::concatenate) return choose(pieces_of(graph_, read));
    if (node.op == Op::gather && !moves_elements(node)) {
      const IndexExpr place = position(node, {node.operands[1], read.indices, read.guards});
      // The source may not depend on the position, which must be checked all the same.
      const ExprId checked = expr_of(*place.atom());
      const ExprId value = piece_or(read, reads_of(graph_, read, place)[0], stage.literal(node.type, 0));
      return stage.add(
          {.kind = Kind::map, .type = node.type, .op = Op::gather, .operands = {value, checked}});
    }

    const std::vector<Read> reads = reads_of(graph_, read);
    const auto operand = [&](int k) {
      const bool is_term = is_reduction(node.op) || (summed_by != nullptr && passed_operand(graph_, node) == k);
      return is_term ? term(summed_by != nullptr ? *summed_by : node, reads[k]) : element(reads[k]);
    };
    if (moves_elements(node) || node.op == Op::stop_gradient) return operand(0);
    if (node.op == Op::pad) return piece_or(read, reads[0], element(reads[1]));

    Expr expr{.kind = is_reduction(node.op) ? Kind::fold : Kind::map, .type = node.type, .op = node.op};
    for (int k = 0; k < std::ssize(reads); ++k) expr.operands.push_back(operand(k));
    if (expr.kind == Kind::fold) {
      expr.index = graph_.nodes[node.operands[0]].shape[node.axes[0]];
      expr.order = order_of(graph_, node);
    }
    if (is_checked(expr)) expr.guards = read.guards;
    return stage.add(std::move(expr));
  }

  const Graph& graph_;
  const std::vector<BufferId>& buffer_of_;
  std::map<Read, ExprId> elements_;
};

/// Turns `where(c, x, identity)` into steps that are skipped, so that index conditions can bound loops.
void skip_identity_steps(const Stage& stage, Accumulator& accumulator) {
  while (stage.exprs[accumulator.value].op == Op::where) {
    const Expr& choice = stage.exprs[accumulator.value];
    const Expr& condition = stage.exprs[choice.operands[0]];
    const Expr& otherwise = stage.exprs[choice.operands[2]];
    if (otherwise.kind != Kind::literal || otherwise.bits != identity_bits(accumulator.op, choice.type)) {
      return;
    }
    if (condition.kind == Kind::guard) {
      accumulator.guards.insert(accumulator.guards.end(), condition.guards.begin(), condition.guards.end());
    } else if (accumulator.condition < 0) {
      accumulator.condition = choice.operands[0];
    } else {
      return;
    }
    accumulator.value = choice.operands[1];
  }
}

class PipelineWriter {
 public:
  PipelineWriter(const Graph& graph, Pipeline& pipeline)
      : graph_(graph), pipeline_(pipeline), buffer_of_(graph.nodes.size(), -1) {}

  void run(const std::vector<Storage>& storage) {
    for (const Parameter& input : graph_.inputs) {
      buffer_of_[input.node] =
          add_parameter(input, input.updated ? Buffer::Kind::inout : Buffer::Kind::input);
    }
    for (const Parameter& output : graph_.outputs) add_parameter(output, Buffer::Kind::output);

    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      const Node& node = graph_.nodes[id];
      if (node.op == Op::constant) {
        buffer_of_[id] = pipeline_.add_temporary(node.type, node.shape, id);
        pipeline_.buffers.back().kind = Buffer::Kind::constant;
        pipeline_.buffers.back().data = node.data;
      } else if (!storage[id].reason.empty()) {
        buffer_of_[id] = store(id, storage[id].needed);
      }
    }

    const auto inputs = static_cast<int>(graph_.inputs.size());
    for (int k = 0; k < std::ssize(graph_.outputs); ++k) copy(graph_.outputs[k].node, inputs + k);
    // All new values exist before the first inout changes, since one may be another's old value.
    for (const Parameter& input : graph_.inputs) {
      if (input.updated && graph_.nodes[*input.updated].op == Op::input) {
        buffer_of_[*input.updated] = copy(*input.updated, new_buffer(*input.updated));
      }
    }
    for (int k = 0; k < inputs; ++k) {
      if (const auto updated = graph_.inputs[k].updated) copy(*updated, k);
    }
  }

 private:
  BufferId add_parameter(const Parameter& parameter, Buffer::Kind kind) {
    const BufferId id = new_buffer(parameter.node);
    Buffer& buffer = pipeline_.buffers[id];
    buffer.kind = kind;
    buffer.parameter = id;
    if (!parameter.strides.empty()) buffer.strides = parameter.strides;
    return id;
  }

  BufferId new_buffer(NodeId id) {
    return pipeline_.add_temporary(graph_.nodes[id].type, graph_.nodes[id].shape, id);
  }

  void finish(StageWriter& writer, Store store) {
    writer.stage.stores.push_back(std::move(store));
    pipeline_.stages.push_back(rewritten(writer.stage));
  }

  BufferId copy(NodeId id, BufferId to, const Guards& needed = {}) {
    const Domain domain = domain_of(graph_.nodes[id].shape);
    StageWriter writer(graph_, buffer_of_, domain);
    finish(writer, {.access = {to, domain.result},
                    .value = writer.element({id, domain.result, needed}),
                    .needed = needed});
    return to;
  }

  /// Lays a buffer out in the order in which its stage reads, so that a transposed operand stays transposed.
  void follow_layout(Buffer& buffer, const Stage& stage) const {
    for (const Access& load : stage.loads()) {
      std::vector<double> strides;
      for (int axis = 0; axis < stage.axes(); ++axis) {
        strides.push_back(pipeline_.estimate_stride(load, axis));
      }
      std::vector<int> order;
      for (int axis = stage.axes() - 1; axis >= 0; --axis) {
        if (stage.extents[axis] != 1) order.push_back(axis);
      }
      if (std::ranges::any_of(order,
                              [&](int axis) { return strides[axis] == 0 || std::isinf(strides[axis]); })) {
        continue;
      }
      std::ranges::stable_sort(order, {}, [&](int axis) { return strides[axis]; });
      IndexExpr stride = 1;
      for (const int axis : order) stride = (buffer.strides[axis] = stride) * buffer.shape[axis];
      return;
    }
  }

  BufferId store(NodeId id, const Guards& needed) {
    const Node& node = graph_.nodes[id];
    const BufferId buffer = new_buffer(id);
    if (is_reduction(node.op)) {
      reduce(id, buffer, needed);
    } else if (node.op == Op::update) {
      update(id, copy(node.operands[0], buffer));
    } else if (node.op == Op::scatter || node.op == Op::scatter_add) {
      scatter(id, copy(node.operands[0], buffer));
    } else if (node.op == Op::scan) {
      scan(id, buffer);
    } else if (node.op == Op::argsort) {
      argsort(id, buffer);
    } else if (node.op == Op::concatenate && node.operands.size() > kLongestRun) {
      concatenate(id, buffer);
    } else {
      copy(id, buffer, needed);
      follow_layout(pipeline_.buffers[buffer], pipeline_.stages.back());
    }
    pipeline_.stages.back().nodes.push_back(id);
    return buffer;
  }

  void reduce(NodeId id, BufferId buffer, const Guards& needed) {
    const Node& node = graph_.nodes[id];
    const Domain domain = domain_of(graph_, node);
    StageWriter writer(graph_, buffer_of_, domain);
    Stage& stage = writer.stage;
    Accumulator accumulator{.op = node.op,
                            .value = writer.term(node, {node.operands[0], domain.operand}),
                            .order = order_of(graph_, node)};
    const bool finds = finds_position(node.op);
    if (finds) {
      accumulator.extra =
          stage.add({.kind = Kind::index, .type = Type::i64, .index = domain.operand[node.axes[0]]});
    } else {
      skip_identity_steps(stage, accumulator);
    }
    stage.accumulators.push_back(accumulator);
    const ExprId result =
        stage.add({.kind = finds ? Kind::winner : Kind::state, .type = node.type, .accumulator = 0});
    finish(writer, {.access = {buffer, domain.result}, .value = result, .needed = needed});
  }

  void concatenate(NodeId id, BufferId buffer) {
    const Node& node = graph_.nodes[id];
    IndexExpr start = 0;
    for (int first = 0; first < std::ssize(node.operands); first += kLongestRun) {
      const Domain domain = domain_of(run_shape(graph_, node, first));
      Indices place = domain.result;
      place[node.axes[0]] += start;
      start += domain.extents[node.axes[0]];
      StageWriter writer(graph_, buffer_of_, domain);
      finish(writer, {{buffer, place}, writer.choose(pieces_of(graph_, {id, domain.result}, first))});
    }
  }

  void update(NodeId id, BufferId buffer) {
    const Node& node = graph_.nodes[id];
    const Domain domain = domain_of(graph_.nodes[node.operands[1]].shape);
    Indices place = node.indices;
    for (std::size_t axis = 0; axis < place.size(); ++axis) {
      place[axis] += domain.result[axis] * node.steps[axis];
    }
    StageWriter writer(graph_, buffer_of_, domain);
    finish(writer, {{buffer, place}, writer.element({node.operands[1], domain.result})});
  }

  void scatter(NodeId id, BufferId buffer) {
    const Node& node = graph_.nodes[id];
    const Domain domain = domain_of(graph_, node);
    StageWriter writer(graph_, buffer_of_, domain);
    Store store{.access = {buffer, domain.operand},
                .value = writer.element({node.operands[2], domain.operand}),
                .each_step = true,
                .adds = node.op == Op::scatter_add};
    const int axis = node.axes[0];
    store.access.indices[axis] = writer.position(node, {node.operands[1], domain.operand});
    if (node.padding) store.guards = {node.shape[axis] - 1 - store.access.indices[axis]};
    finish(writer, store);
  }

  void scan(NodeId id, BufferId buffer) {
    const Node& node = graph_.nodes[id];
    const Graph& body = *node.body;
    const Domain domain = domain_of(graph_, node);
    StageWriter writer(graph_, buffer_of_, domain);
    Stage& stage = writer.stage;
    const auto states = static_cast<int>(body.outputs.size());

    std::vector<ExprId> values(body.nodes.size());
    for (int k = 0; k < std::ssize(body.inputs); ++k) {
      const NodeId input = body.inputs[k].node;
      values[input] = k < states
                          ? stage.add({.kind = Kind::state, .type = body.nodes[input].type, .accumulator = k})
                          : writer.element({node.operands[k], domain.operand});
    }
    for (std::size_t inner = 0; inner < body.nodes.size(); ++inner) {
      const Node& step = body.nodes[inner];
      std::vector<ExprId> operands;
      for (const NodeId operand : step.operands) operands.push_back(values[operand]);
      if (step.op == Op::literal) values[inner] = stage.literal(step.type, step.bits);
      if (is_elementwise(step.op)) values[inner] = stage.map(step.op, step.type, operands);
    }

    Indices lane = domain.operand;
    lane.erase(lane.begin() + node.axes[0]);
    for (int k = 0; k < states; ++k) {
      stage.accumulators.push_back({.op = Op::scan,
                                    .value = values[body.outputs[k].node],
                                    .extra = writer.element({node.operands[k], lane})});
    }
    finish(writer, {.access = {buffer, domain.result},
                    .value = stage.accumulators[node.result].value,
                    .each_step = true});
  }

  void argsort(NodeId id, BufferId buffer) {
    const NodeId keys = graph_.nodes[id].operands[0];
    const Domain domain = domain_of(graph_.nodes[id].shape);
    StageWriter writer(graph_, buffer_of_, domain);
    writer.stage.sorts = true;
    const Access rows{copy(keys, new_buffer(keys)), domain.result};
    finish(writer, {{buffer, domain.result},
                    writer.stage.add({.kind = Kind::load, .type = graph_.nodes[keys].type, .access = rows})});
  }

  const Graph& graph_;
  Pipeline& pipeline_;
  std::vector<BufferId> buffer_of_;
};

}  // namespace

void build_stages(const Graph& graph, const std::vector<Storage>& storage, Pipeline& pipeline) {
  PipelineWriter(graph, pipeline).run(storage);
}

}  // namespace sinter::codegen
