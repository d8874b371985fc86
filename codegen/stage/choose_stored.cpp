#include "sinter/codegen/stage/choose_stored.h"

#include <algorithm>
#include <set>

#include "sinter/codegen/stage/copier.h"
#include "sinter/codegen/stage/reads.h"

namespace sinter::codegen {
namespace {

/// A load and one instruction cost no more to repeat than to store and load again.
constexpr int kCheapWeight = 2;
/// An axis this short is unrolled, so what does not depend on it is computed once.
constexpr int kShortAxis = 4;
/// The longest reductions that are unrolled inside another. Dot instructions take integers four at a time.
constexpr int kBlock = 8;
constexpr int kIntegerBlock = 64;

bool is_source(Op op) { return op <= Op::index; }
bool is_pointwise(Op op) {
  return is_view(op) || is_elementwise(op) || op == Op::pad || op == Op::concatenate || op == Op::gather;
}

/// What is known of a node from its operands.
struct Facts {
  int weight = 0;                ///< Loads and instructions for one element, if it is inlined.
  double constant_bytes = -1;    ///< The size of the constants that it derives from; negative if it varies.
  bool shares_constant = false;  ///< Whether something else derives from them too.
  int users = 0;
};

/// A stage that is being filled.
struct Root {
  Domain domain;
  int size = 0;
};

struct Use {
  int root;
  Read read;

  friend auto operator<=>(const Use&, const Use&) = default;
};

class Chooser {
 public:
  Chooser(const Graph& graph, const Pipeline& pipeline)
      : graph_(graph),
        pipeline_(pipeline),
        facts_(graph.nodes.size()),
        uses_(facts_.size()),
        storage_(facts_.size()) {}

  std::vector<Storage> run() && {
    for (const Node& node : graph_.nodes) {
      for (const NodeId operand : node.operands) ++facts_[operand].users;
    }
    for (NodeId id = 0; id < std::ssize(facts_); ++id) learn_facts(id);
    for (const Parameter& output : graph_.outputs) require(output.node, "it is a result");
    for (const Parameter& input : graph_.inputs) {
      if (input.updated) require(*input.updated, "it is a result");
    }
    for (auto id = static_cast<NodeId>(facts_.size()) - 1; id >= 0; --id) decide(id);
    return std::move(storage_);
  }

 private:
  [[nodiscard]] double elements(NodeId id) const {
    return pipeline_.estimate_product(graph_.nodes[id].shape);
  }
  [[nodiscard]] double bytes(NodeId id) const { return elements(id) * size_of(graph_.nodes[id].type); }

  void learn_facts(NodeId id) {
    const Node& node = graph_.nodes[id];
    Facts& facts = facts_[id];
    facts.weight = is_elementwise(node.op) ? cost_of(node.op, node.type) : is_view(node.op) ? 0 : 1;
    if (node.op != Op::input) facts.constant_bytes = node.op == Op::constant ? bytes(id) : 0;
    for (auto operand = node.operands.begin(); operand != node.operands.end(); ++operand) {
      const Facts& source = facts_[*operand];
      const bool varies = source.constant_bytes < 0 || facts.constant_bytes < 0;
      facts.constant_bytes = varies ? -1 : std::max(facts.constant_bytes, source.constant_bytes);
      facts.shares_constant =
          facts.shares_constant || source.shares_constant || (source.constant_bytes > 0 && source.users > 1);
      const bool repeated = std::find(node.operands.begin(), operand, *operand) != operand;
      if (!is_pointwise(node.op) || repeated || elements(*operand) * kShortAxis < elements(id)) continue;
      facts.weight += source.users > 1 && source.weight > kCheapWeight ? 1 : source.weight;
    }
    facts.weight = node.op == Op::literal ? 0 : std::min(facts.weight, kMaxStageSize);
  }

  void require(NodeId id, std::string_view reason) {
    if (!is_source(graph_.nodes[id].op)) storage_[id].reason = reason;
  }

  /// Whether the use meets each element many times.
  [[nodiscard]] bool is_reused(const Use& use) const {
    const Domain& domain = roots_[use.root].domain;
    double repeats = 1;
    double visits = 1;
    for (int axis = 0; axis < std::ssize(domain.extents); ++axis) {
      const bool moves =
          std::ranges::any_of(use.read.indices, [&](const IndexExpr& i) { return uses_variable(i, axis); });
      (moves ? visits : repeats) *= pipeline_.estimate(domain.extents[axis]);
    }
    // A gather's position stands for the axes that load it.
    if (uses_position(use.read.indices)) return visits * repeats > 2 * elements(use.read.node);
    return repeats > kShortAxis || (use.read.guards.empty() && visits > 2 * elements(use.read.node));
  }

  [[nodiscard]] bool is_in_reduction(const Use& use) const {
    const Domain& domain = roots_[use.root].domain;
    return domain.rank < std::ssize(domain.extents);
  }

  [[nodiscard]] bool can_fold(const Node& node, const std::vector<Use>& uses) const {
    if (node.op < Op::sum || node.op > Op::max || node.axes.size() != 1 || uses.size() != 1) return false;
    const auto folded = [](const IndexExpr& index) { return uses_variable(index, kFoldVariable); };
    const Use& use = uses.front();
    if (is_reused(use) || std::ranges::any_of(use.read.indices, folded) ||
        std::ranges::any_of(use.read.guards, folded) || uses_position(use.read.indices)) {
      return false;
    }
    const std::int64_t extent = graph_.nodes[node.operands[0]].shape[node.axes[0]].constant().value_or(0);
    const int block = node.type == Type::i32 ? kIntegerBlock : kBlock;
    return extent > 0 && extent <= (is_in_reduction(use) ? block : kShortAxis);
  }

  [[nodiscard]] std::string_view reason_to_store(NodeId id, const std::vector<Use>& uses) const {
    const Node& node = graph_.nodes[id];
    const Facts& facts = facts_[id];
    if (!is_pointwise(node.op) && !can_fold(node, uses)) return "it needs loops of its own";
    if (std::ranges::any_of(uses, [&](const Use& use) { return roots_[use.root].size >= kMaxStageSize; })) {
      return "its user has reached the largest size of a stage";
    }
    // Conditions on indices cost nothing, and bound loops.
    if (is_view(node.op) || as_guards(graph_, id, uses.front().read.indices)) return {};
    if (facts.constant_bytes > 0) {
      // Decoding a narrow constant again beats reading a wide copy of it.
      const bool grows =
          bytes(id) > facts.constant_bytes || (facts.shares_constant && facts.weight <= 2 * kCheapWeight);
      if (grows && uses.size() <= kShortAxis && node.op != Op::pad) return {};
      if (bytes(id) == facts.constant_bytes || facts.weight > kCheapWeight) return "it is constant";
    }
    // Widening takes a shift at most, and dot instructions want the narrow type. Neither holds for f16.
    const bool widens = node.op == Op::cast && bytes(id) > bytes(node.operands[0]);
    const bool stays_narrow = widens && graph_.nodes[node.operands[0]].type != Type::f16;
    for (const Use& use : uses) {
      if (!is_reused(use) || stays_narrow || (widens && !is_in_reduction(use))) continue;
      if (facts.weight > kCheapWeight || node.op == Op::pad ||
          (is_in_reduction(use) && !node.shape.empty())) {
        return "its user reads each element many times";
      }
    }
    const bool cheap = (facts.weight <= kCheapWeight || widens) && uses.size() <= 8;
    return uses.size() > 1 && !cheap && !is_cheap_stencil(facts, uses) ? "it has several uses"
                                                                       : std::string_view();
  }

  /// Whether one stage reads the node at a few neighbouring places, and had better compute it at each.
  /// Neighbouring rows count for little, since a register tile of several rows shares them.
  [[nodiscard]] static bool is_cheap_stencil(const Facts& facts, const std::vector<Use>& uses) {
    std::set<Indices> columns;
    const Read& first = uses.front().read;
    for (const auto& [root, read] : uses) {
      const auto is_near = [](const IndexExpr& a, const IndexExpr& b) {
        return std::abs((a - b).constant().value_or(9)) <= 4;
      };
      if (root != uses.front().root || !read.guards.empty() ||
          !std::ranges::equal(read.indices, first.indices, is_near)) {
        return false;
      }
      Indices column = read.indices;
      if (column.size() >= 2) column.erase(column.end() - 2);
      columns.insert(column);
    }
    const double repeats = static_cast<double>(columns.size()) * (uses.size() > columns.size() ? 1.3 : 1);
    return uses.size() <= 9 && (repeats - 1) * (facts.weight - 1) <= 5;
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

  int add_root(Domain domain) {
    roots_.push_back({std::move(domain)});
    return static_cast<int>(roots_.size()) - 1;
  }

  void add_use(int root, Read read) { uses_[read.node].push_back({root, std::move(read)}); }

  void inline_into(const Use& use) {
    const Node& node = graph_.nodes[use.read.node];
    ++roots_[use.root].size;
    const IndexExpr position =
        node.op == Op::gather
            ? IndexExpr::variable(kFirstPositionVariable + use.read.node, position_extent(graph_, node))
            : 0;
    for (Read& read : reads_of(graph_, use.read, position)) add_use(use.root, std::move(read));
  }

  void store(NodeId id) {
    const Node& node = graph_.nodes[id];
    const Domain domain = domain_of(graph_, node);
    const int root = add_root(domain);
    if (is_pointwise(node.op)) return inline_into({root, {id, domain.result, storage_[id].needed}});

    const bool patches = node.op == Op::update || node.op == Op::scatter || node.op == Op::scatter_add;
    const bool is_scalar_loop = !is_reduction(node.op) && node.op != Op::argsort &&
                                product(std::span(domain.extents).first(domain.rank)) == 1;
    for (int k = 0; k < std::ssize(node.operands); ++k) {
      const NodeId operand = node.operands[k];
      const Shape& shape = graph_.nodes[operand].shape;
      if (node.op == Op::update && k == 1) {
        require(operand, "it may read the tensor that it is written into");
      } else if ((patches && k == 0) || shape.size() != domain.operand.size()) {
        add_use(add_root(domain_of(shape)), {operand, domain_of(shape).result});
      } else if (is_scalar_loop && facts_[operand].weight > kCheapWeight) {
        require(operand, "its user runs on one lane of one thread");
      } else {
        add_use(root, {operand, domain.operand});
      }
    }
  }

  void decide(NodeId id) {
    std::vector<Use> uses = std::move(uses_[id]);
    const Op op = graph_.nodes[id].op;
    Storage& storage = storage_[id];
    if (is_source(op) || (uses.empty() && storage.reason.empty())) return;
    std::ranges::sort(uses);
    uses.erase(std::unique(uses.begin(), uses.end()), uses.end());
    if (storage.reason.empty()) {
      storage.reason = reason_to_store(id, uses);
      if (!storage.reason.empty() && (is_pointwise(op) || is_reduction(op))) storage.needed = needed_by(uses);
    }
    if (!storage.reason.empty()) return store(id);
    for (const Use& use : uses) inline_into(use);
  }

  const Graph& graph_;
  const Pipeline& pipeline_;
  std::vector<Facts> facts_;
  std::vector<std::vector<Use>> uses_;
  std::vector<Root> roots_;
  std::vector<Storage> storage_;
};

}  // namespace

std::vector<Storage> choose_stored(const Graph& graph, const Pipeline& pipeline) {
  return Chooser(graph, pipeline).run();
}

}  // namespace sinter::codegen
