#include "sinter/codegen/stage/choose_stored.h"

#include <algorithm>
#include <map>
#include <set>

#include "sinter/codegen/graph/match_indices.h"
#include "sinter/codegen/graph/op_table.h"
#include "sinter/codegen/graph/order.h"
#include "sinter/codegen/stage/axes.h"
#include "sinter/codegen/stage/cost.h"
#include "sinter/codegen/stage/reads.h"

namespace sinter::codegen {
namespace {

/// A register tile unrolls this many places: the whole of a short axis, or that many rows of a stencil.
constexpr int kUnrolled = 4;
/// The longest reductions that are unrolled inside another. Dot instructions take integers four at a time.
constexpr int kLongestFold = 8;
constexpr int kLongestIntegerFold = 64;
/// A choice between pieces that cannot be made by cutting a loop: masks, a masked load and a blend.
constexpr double kMaskingInstructions = 6;

bool is_pointwise(const Node& node) {
  return is_view(node.op) || is_elementwise(node.op) || node.op == Op::pad || node.op == Op::gather ||
         (node.op == Op::concatenate && node.operands.size() <= kLongestRun);
}

/// What is known of a node from its operands.
struct Makeup {
  double cycles = 0;             ///< For one element, if it is inlined.
  bool is_flat = true;           ///< Whether it reads only row-major tensors of its own shape.
  double constant_bytes = -1;    ///< The size of the constants that it derives from; negative if it varies.
  bool shares_constant = false;  ///< Whether something else derives from them too.
  int users = 0;
};

/// A stage that is being filled.
struct Root {
  Domain domain;
  Order order;
  double size = 0;  ///< In expressions. Views make none, but deepen the recursion that writes them.
  bool is_scalar_loop = false;
};

struct Use {
  int root;
  Read read;
  bool is_term = false;  ///< Whether a sum is looking through it for the product that it fuses.

  friend auto operator<=>(const Use&, const Use&) = default;
};

bool moves_along(const Indices& indices, int axis) {
  return std::ranges::any_of(indices, [&](const IndexExpr& index) { return uses_variable(index, axis); });
}

class StorageChooser {
 public:
  StorageChooser(const Graph& graph, const Pipeline& pipeline)
      : graph_(graph),
        pipeline_(pipeline),
        machine_(pipeline.target.machine),
        makeup_(graph.nodes.size()),
        uses_(makeup_.size()),
        storage_(makeup_.size()) {}

  std::vector<Storage> run() && {
    for (const Node& node : graph_.nodes) {
      for (const NodeId operand : std::set(node.operands.begin(), node.operands.end()))
        ++makeup_[operand].users;
    }
    for (const Parameter& input : graph_.inputs) makeup_[input.node].is_flat = input.strides.empty();
    for (NodeId id = 0; id < std::ssize(makeup_); ++id) learn_makeup(id);
    for (const Parameter& output : graph_.outputs) require(output.node, "it is a result");
    for (const Parameter& input : graph_.inputs) {
      if (input.updated) require(*input.updated, "it is a result");
    }
    for (auto id = static_cast<NodeId>(makeup_.size()) - 1; id >= 0; --id) decide(id);
    return std::move(storage_);
  }

 private:
  [[nodiscard]] double elements(NodeId id) const {
    return pipeline_.estimate_product(graph_.nodes[id].shape);
  }
  [[nodiscard]] double bytes(NodeId id) const { return elements(id) * size_of(graph_.nodes[id].type); }
  [[nodiscard]] double registers(NodeId id) const {
    return static_cast<double>(size_of(graph_.nodes[id].type)) / machine_.vector_bytes;
  }
  /// For one element. Whether it will stay in the first-level cache is not known yet, so half do.
  [[nodiscard]] double access_cycles(NodeId id, double instruction) const {
    return registers(id) * (instruction + machine_.vector_bytes * machine_.l2_byte / 2);
  }
  [[nodiscard]] double load_cycles(NodeId id) const { return access_cycles(id, machine_.load); }

  [[nodiscard]] double own_cycles(NodeId id) const {
    const Node& node = graph_.nodes[id];
    if (node.op == Op::gather && !moves_elements(node)) return kGatheredLoads * machine_.load;
    if (!is_elementwise(node.op)) return 0;
    const NodeId last = node.operands.back();
    const bool is_literal = graph_.nodes[last].op == Op::literal;
    return instructions_of(node.op, node.type, pipeline_.target, is_literal) * machine_.arithmetic *
           std::max(registers(id), registers(last));
  }

  void learn_makeup(NodeId id) {
    const Node& node = graph_.nodes[id];
    Makeup& makeup = makeup_[id];
    if (node.op != Op::input) makeup.constant_bytes = node.op == Op::constant ? bytes(id) : 0;
    makeup.cycles = is_pointwise(node) ? own_cycles(id) : node.op == Op::literal ? 0 : load_cycles(id);
    if (is_pointwise(node)) makeup.is_flat = is_elementwise(node.op) || node.op == Op::reshape;
    for (const NodeId operand : std::set(node.operands.begin(), node.operands.end())) {
      const Makeup& source = makeup_[operand];
      const bool varies = source.constant_bytes < 0 || makeup.constant_bytes < 0;
      makeup.constant_bytes = varies ? -1 : std::max(makeup.constant_bytes, source.constant_bytes);
      makeup.shares_constant =
          makeup.shares_constant || source.shares_constant || (source.constant_bytes > 0 && source.users > 1);
      if (!is_pointwise(node) || graph_.nodes[operand].shape.empty()) continue;
      if (moves_elements(node) && operand != node.operands[0]) continue;
      const bool is_alike = node.op == Op::reshape || graph_.nodes[operand].shape == node.shape;
      makeup.is_flat = makeup.is_flat && source.is_flat && is_alike;
      // An operand that is costly and has other users will be stored. Pieces and broadcasts count for their
      // part.
      const double cycles =
          source.users > 1 ? std::min(source.cycles, 2 * load_cycles(operand)) : source.cycles;
      makeup.cycles += cycles * (is_view(node.op) ? 1 : std::min(elements(operand) / elements(id), 1.0));
    }
  }

  void require(NodeId id, std::string_view reason) {
    if (kind_of(graph_.nodes[id].op) != OpKind::source) storage_[id].reason = reason;
  }

  [[nodiscard]] double extent(const Use& use, int axis) const {
    return std::max(pipeline_.estimate(roots_[use.root].domain.extents[axis]), 1.0);
  }
  [[nodiscard]] bool is_short(const Use& use, int axis) const {
    return roots_[use.root].domain.extents[axis].constant().value_or(kUnrolled + 1) <= kUnrolled;
  }
  [[nodiscard]] int axes_of(const Use& use) const {
    return static_cast<int>(roots_[use.root].domain.extents.size());
  }
  [[nodiscard]] bool is_in_reduction(const Use& use) const {
    return roots_[use.root].domain.rank < axes_of(use);
  }

  /// How many elements a use computes, apart from those along short axes. One that stays the same throughout
  /// the inner loops is computed outside them, but takes a whole register.
  [[nodiscard]] double evaluations(const Use& use) const {
    const bool is_gathered = uses_position(use.read.indices);
    double count = 1;
    double pending = 1;
    for (int axis = 0; axis < axes_of(use); ++axis) {
      if (is_short(use, axis)) continue;
      pending *= extent(use, axis);
      if (is_gathered || moves_along(use.read.indices, axis)) count *= std::exchange(pending, 1);
    }
    any_leaf(sum_of_indices(use.read), [&](const Atom& leaf) {
      if (is(leaf, VariableKind::fold)) count *= static_cast<double>(leaf.a.offset());
      return is(leaf, VariableKind::fold);
    });
    // Guards may leave most of a loop out, as those of a small piece do.
    if (!use.read.guards.empty() && !is_reused(use)) count = std::min(count, elements(use.read.node));
    return count * std::min(pending, 1 / registers(use.read.node));
  }

  static IndexExpr sum_of_indices(const Read& read) {
    IndexExpr sum = 0;
    for (const IndexExpr& index : read.indices) sum += index;
    return sum;
  }

  /// Whether the use meets each element many times.
  [[nodiscard]] bool is_reused(const Use& use) const {
    double points = 1;
    for (int axis = 0; axis < axes_of(use); ++axis) {
      if (!moves_along(use.read.indices, axis) && extent(use, axis) > kUnrolled) return true;
      points *= extent(use, axis);
    }
    return points > kUnrolled * elements(use.read.node) && use.read.guards.empty();
  }

  /// The different elements that a use reads when the short axes are unrolled.
  [[nodiscard]] std::vector<Indices> unrolled(const Use& use) const {
    std::vector<Indices> places = {use.read.indices};
    for (int axis = axes_of(use) - 1; axis >= 0; --axis) {
      if (!is_short(use, axis) || !moves_along(use.read.indices, axis)) continue;
      for (const Indices& place : std::exchange(places, {})) {
        for (int k = 0; k < extent(use, axis); ++k) {
          for (IndexExpr& index : places.emplace_back(place)) {
            index = substitute(index, [&](const Atom& leaf) {
              return leaf.is_variable() && leaf.id == axis ? std::optional<IndexExpr>(k) : std::nullopt;
            });
          }
        }
      }
    }
    return places;
  }

  /// The elements that all uses compute between them. Those of one stage share what they have in common once
  /// short axes are unrolled, and a register tile shares most of the rows of a stencil.
  [[nodiscard]] double evaluations(const std::vector<Use>& uses) const {
    std::set<std::pair<int, Indices>> elements;
    std::set<std::pair<int, Indices>> columns;
    double total = 0;
    for (const Use& use : uses) {
      const double count = evaluations(use);
      int row = roots_[use.root].domain.rank - 1;
      for (int passed = 0; row >= 0 && (is_short(use, row) || passed++ == 0);) --row;
      for (Indices& place : unrolled(use)) {
        if (!elements.emplace(use.root, place).second) continue;
        for (IndexExpr& index : place) {
          if (row >= 0 && slope(index, row) == 1) index += -index.offset();
        }
        total += columns.emplace(use.root, place).second ? count : count / kUnrolled;
      }
    }
    return total;
  }

  /// Whether the lanes of a use would each have to work out where some element lies.
  [[nodiscard]] bool divides_lanes(const Use& use, const Indices& indices) const {
    const Root& root = roots_[use.root];
    int axis = axes_of(use) - 1;
    while (axis >= 0 && (root.domain.extents[axis] == 1 || !moves_along(use.read.indices, axis))) --axis;
    const Order::Kind order = axis >= root.domain.rank ? root.order.kind : Order::Kind::any;
    return axis >= 0 && std::ranges::any_of(indices, [&](const IndexExpr& index) {
             const IndexExpr splittable = order == Order::Kind::in_lanes ? 0 : root.domain.extents[axis];
             return stays_divided(index, axis, splittable, order != Order::Kind::any);
           });
  }

  /// What inlining costs a use for each element, beyond the node's own instructions.
  [[nodiscard]] double awkwardness(const Use& use) const {
    const Node& node = graph_.nodes[use.read.node];
    double cycles = 0;
    if (!makeup_[use.read.node].is_flat && divides_lanes(use, use.read.indices) &&
        !divides_lanes(use, {linear_offset(use.read.indices, row_major_strides(node.shape))})) {
      cycles += 4 * kGatheredLoads * machine_.load;
    }
    const auto is_window = [](const IndexExpr& index) {
      return count_atoms(index - replace_axes(index, Indices(kFoldVariable + 1))) > 1;
    };
    if (kind_of(node.op) == OpKind::piece &&
        (is_reused(use) || std::ranges::any_of(use.read.indices, is_window))) {
      cycles += kMaskingInstructions * machine_.arithmetic * registers(use.read.node);
    }
    return cycles;
  }

  [[nodiscard]] bool can_fold(const Node& node, const std::vector<Use>& uses) const {
    if (!is_reduction(node.op) || finds_position(node.op) || node.axes.size() != 1 || uses.size() != 1) {
      return false;
    }
    const Read& read = uses.front().read;
    if (moves_along(read.indices, kFoldVariable) || moves_along(read.guards, kFoldVariable) ||
        uses_position(read.indices) || roots_[uses.front().root].is_scalar_loop) {
      return false;
    }
    const std::int64_t extent = graph_.nodes[node.operands[0]].shape[node.axes[0]].constant().value_or(0);
    const bool may_dot = node.type == Type::i32 && is_in_reduction(uses.front());
    return extent > 0 && extent <= (may_dot ? kLongestIntegerFold : kLongestFold);
  }

  /// For one element, if it is inlined.
  [[nodiscard]] double cycles_of(NodeId id) const {
    const Node& node = graph_.nodes[id];
    if (!is_reduction(node.op)) return makeup_[id].cycles;
    const NodeId terms = node.operands[0];
    return elements(terms) / elements(id) * (makeup_[terms].cycles + machine_.arithmetic * registers(id));
  }

  /// Decoding a narrow constant again beats reading a wide copy of it, and one that others need is kept
  /// anyway.
  [[nodiscard]] std::optional<bool> stores_constant(NodeId id, const std::vector<Use>& uses) const {
    const Makeup& makeup = makeup_[id];
    if (makeup.constant_bytes <= 0 || moves_elements(graph_.nodes[id])) return std::nullopt;
    const bool is_cheap = makeup.cycles <= 2 * load_cycles(id);
    const bool grows = bytes(id) > makeup.constant_bytes || (makeup.shares_constant && is_cheap);
    if (grows && uses.size() <= kUnrolled && graph_.nodes[id].op != Op::pad) return false;
    return bytes(id) == makeup.constant_bytes || !is_cheap ? std::optional(true) : std::nullopt;
  }

  [[nodiscard]] std::string_view reason_to_store(NodeId id, const std::vector<Use>& uses) const {
    const Node& node = graph_.nodes[id];
    if (!is_pointwise(node) && !can_fold(node, uses)) return "it needs loops of its own";
    for (const Use& use : uses) {
      if (roots_[use.root].size >= kMaxStageSize) return "its user has reached the largest size of a stage";
      if (is_unwieldy(use.read.indices)) return "its user's indices have grown too long";
    }
    // Conditions on indices cost nothing, and bound loops.
    if (as_guards(graph_, id, uses.front().read.indices)) return {};
    if (const auto stores = stores_constant(id, uses)) return *stores ? "it is constant" : "";
    // Widening takes a shift at most, and dot instructions want the narrow type. Neither holds for f16.
    const NodeId source = node.operands[0];
    const bool is_free = moves_elements(node) || (node.op == Op::cast && registers(id) > registers(source) &&
                                                  graph_.nodes[source].type != Type::f16);
    double awkward = 0;
    for (const Use& use : uses) awkward += evaluations(use) * awkwardness(use);
    if (is_free && awkward == 0) return {};

    const double count = evaluations(uses);
    const double inlined = count * cycles_of(id) + awkward;
    const double stored = kStageCycles + count * load_cycles(id) +
                          elements(id) * (cycles_of(id) + access_cycles(id, machine_.store));
    if (pipeline_.choices.prefers("keep", id, {"inlined", inlined}, {"stored", stored})) return {};
    return awkward > 0       ? "its user would read it awkwardly"
           : uses.size() > 1 ? "it has several uses"
                             : "its user reads each element many times";
  }

  /// The guards of a use, in terms of the node's own axes.
  [[nodiscard]] Guards guards_on_node(const Read& read) const {
    const Indices own = domain_of(graph_.nodes[read.node].shape).result;
    Guards guards;
    for (const IndexExpr& guard : read.guards) {
      bool expressible = true;
      const IndexExpr translated = substitute(guard, [&](const Atom& leaf) -> std::optional<IndexExpr> {
        if (!leaf.is_variable()) return std::nullopt;
        const auto found = std::ranges::find(read.indices, IndexExpr(leaf));
        expressible = expressible && found != read.indices.end();
        return expressible ? own[found - read.indices.begin()] : 0;
      });
      if (expressible && !provably_nonnegative(translated)) guards.push_back(translated);
    }
    return guards;
  }

  [[nodiscard]] Guards needed_by(const std::vector<Use>& uses) const {
    Guards common = guards_on_node(uses.front().read);
    for (const Use& use : uses) {
      if (common.empty()) break;
      const Guards guards = guards_on_node(use.read);
      std::erase_if(common, [&](const IndexExpr& guard) { return std::ranges::count(guards, guard) == 0; });
    }
    return common;
  }

  int add_root(Domain domain, Order order = {}) {
    roots_.push_back({std::move(domain), order});
    return static_cast<int>(roots_.size()) - 1;
  }

  void add_use(int root, Read read, bool is_term = false) {
    is_term = is_term && leads_to_product(graph_, read.node);
    uses_[read.node].push_back({root, std::move(read), is_term});
  }

  void inline_into(const Use& use) {
    const Node& node = graph_.nodes[use.read.node];
    roots_[use.root].size += moves_elements(node) ? 0.25 : 1;
    const bool has_position = node.op == Op::gather && !moves_elements(node);
    const IndexExpr position =
        has_position ? position_variable(use.read.node, position_extent(graph_, node)) : 0;
    std::vector<Read> reads = reads_of(graph_, use.read, position);
    for (int k = 0; k < std::ssize(reads); ++k) {
      add_use(use.root, std::move(reads[k]),
              node.order.fuses || (use.is_term && passed_operand(graph_, node) == k));
    }
  }

  void store_runs(NodeId id) {
    const Node& node = graph_.nodes[id];
    for (int first = 0; first < std::ssize(node.operands); first += kLongestRun) {
      const int root = add_root(domain_of(run_shape(graph_, node, first)));
      for (Piece& piece : pieces_of(graph_, {id, roots_[root].domain.result}, first)) {
        add_use(root, std::move(piece.read));
      }
    }
  }

  void store(NodeId id) {
    const Node& node = graph_.nodes[id];
    const Domain domain = domain_of(graph_, node);
    const int root = add_root(domain, node.order);
    if (is_pointwise(node)) return inline_into({root, {id, domain.result, storage_[id].needed}});
    if (node.op == Op::concatenate) return store_runs(id);

    const bool patches = node.op == Op::update || node.op == Op::scatter || node.op == Op::scatter_add;
    const bool is_scalar_loop = !is_reduction(node.op) && node.op != Op::argsort &&
                                product(std::span(domain.extents).first(domain.rank)) == 1;
    roots_[root].is_scalar_loop = is_scalar_loop;
    for (int k = 0; k < std::ssize(node.operands); ++k) {
      const NodeId operand = node.operands[k];
      const Shape& shape = graph_.nodes[operand].shape;
      if (node.op == Op::update && k == 1) {
        require(operand, "it may read the tensor that it is written into");
      } else if ((patches && k == 0) || shape.size() != domain.operand.size()) {
        add_use(add_root(domain_of(shape)), {operand, domain_of(shape).result});
      } else if (is_scalar_loop && makeup_[operand].cycles > 2 * load_cycles(operand)) {
        require(operand, "its user runs on one lane of one thread");
      } else {
        add_use(root, {operand, domain.operand}, node.order.fuses);
      }
    }
  }

  void decide(NodeId id) {
    std::vector<Use> uses = std::move(uses_[id]);
    const Node& node = graph_.nodes[id];
    Storage& storage = storage_[id];
    if (kind_of(node.op) == OpKind::source) return;
    std::ranges::sort(uses);
    uses.erase(std::unique(uses.begin(), uses.end()), uses.end());
    // Storing a product would round it.
    std::erase_if(uses, [&](const Use& use) { return use.is_term && (inline_into(use), true); });
    if (storage.reason.empty() && !uses.empty()) {
      storage.reason = reason_to_store(id, uses);
      if (!storage.reason.empty() && (is_pointwise(node) || is_reduction(node.op)))
        storage.needed = needed_by(uses);
    }
    if (!storage.reason.empty()) return store(id);
    for (const Use& use : uses) inline_into(use);
  }

  const Graph& graph_;
  const Pipeline& pipeline_;
  const Machine& machine_;
  std::vector<Makeup> makeup_;
  std::vector<std::vector<Use>> uses_;
  std::vector<Root> roots_;
  std::vector<Storage> storage_;
};

}  // namespace

std::vector<Storage> choose_stored(const Graph& graph, const Pipeline& pipeline) {
  return StorageChooser(graph, pipeline).run();
}

}  // namespace sinter::codegen
