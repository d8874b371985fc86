#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sinter/codegen/graph/graph.h"
#include "sinter/codegen/stage/choices.h"
#include "sinter/codegen/stage/variables.h"
#include "sinter/codegen/target/target.h"

namespace sinter::codegen {

using BufferId = int;
using ExprId = int;
/// Conditions on indices. Each holds where it is not negative.
using Guards = Indices;

/// LLVM's time grows faster than a block's length, so larger expressions are cut into stages.
constexpr int kMaxStageSize = 192;

struct Buffer {
  enum class Kind : std::uint8_t { input, inout, output, constant, temporary, tile };

  Kind kind;
  Type type;
  Shape shape;
  Indices strides;
  NodeId node = -1;
  int parameter = -1;
  std::shared_ptr<const ConstantData> data;  ///< Null for a constant that a stage computes.
  Indices origin;                            ///< The indices of a tile's first element.

  [[nodiscard]] IndexExpr offset(Indices indices) const;
  /// Of a buffer that the compiler lays out.
  [[nodiscard]] IndexExpr bytes() const;
};

/// A buffer's element.
struct Access {
  BufferId buffer = -1;
  Indices indices;

  friend bool operator==(const Access&, const Access&) = default;
};

/// A scalar function of a stage's variables.
struct Expr {
  enum class Kind : std::uint8_t {
    literal,   ///< `bits`.
    index,     ///< The value of `index`.
    guard,     ///< Whether `guards` hold.
    load,      ///< `access`, which is out of range unless `guards` hold.
    map,       ///< `op` of the operands. An integer division checks its divisor where `guards` hold.
    position,  ///< The operand as a place on an axis of length `index`, checked where `guards` hold.
    fold,      ///< The reduction `op` of the operand over `kFoldVariable`, whose extent is `index`.
    state,     ///< The value of `accumulator`.
    winner,    ///< Where the argmin or argmax `accumulator` found its value.
  };

  Kind kind;
  Type type;
  Op op = Op::literal;
  std::vector<ExprId> operands;
  std::uint64_t bits = 0;
  int accumulator = -1;
  IndexExpr index;
  Access access;
  Guards guards;
  std::optional<std::int64_t> padding;  ///< A position that stands for one past the end.
  Order order;                          ///< Of a fold.
  bool is_trusted = false;              ///< Whether an earlier stage has checked this position.

  friend bool operator==(const Expr&, const Expr&) = default;
};

/// A value that is carried along a stage's serial axes.
struct Accumulator {
  Op op;                  ///< A reduction, or `scan`.
  ExprId value;           ///< What a step contributes; for a scan, the next state.
  ExprId condition = -1;  ///< Steps where this is false, or `guards` fail, contribute nothing.
  Guards guards;
  ExprId extra = -1;  ///< A scan's first state, or the position that argmin and argmax report.
  Order order;
};

struct Store {
  Access access;
  ExprId value;
  bool each_step = false;  ///< Inside the serial loops, rather than after them.
  bool adds = false;
  Guards guards;  ///< Nothing is written where these fail.
  Guards needed;  ///< Nothing reads the element where these fail.
};

/// One loop nest:
///
///   for the first `rank` axes, in any order:
///     for the other axes, serially:  update the accumulators; do the stores of each step
///     do the other stores
struct Stage {
  Shape extents;  ///< That of a serial axis may hold an indicator of the last chunk.
  int rank = 0;
  std::vector<Expr> exprs;  ///< Operands come first, and nothing repeats.
  std::vector<Accumulator> accumulators;
  std::vector<Store> stores;
  std::vector<NodeId> nodes;  ///< What it computes, for reports.
  bool sorts = false;         ///< Stands for the runtime's argsort of its one load into its one store.

  [[nodiscard]] int axes() const { return static_cast<int>(extents.size()); }
  /// Whether it has steps, even if only one.
  [[nodiscard]] bool reduces() const;
  [[nodiscard]] VariableSet parallel_axes() const { return bit(rank) - 1; }
  [[nodiscard]] VariableSet serial_axes() const { return bit(axes()) - bit(rank); }
  [[nodiscard]] IndexExpr variable(int axis) const { return IndexExpr::variable(axis, extents[axis]); }
  [[nodiscard]] Indices variables() const;
  /// The extents in every chunk but the last.
  [[nodiscard]] Shape usual_extents() const;
  /// The node that decisions about the stage are filed under.
  [[nodiscard]] NodeId subject() const { return nodes.empty() ? -1 : nodes.back(); }
  /// The accumulator whose order binds the serial loops, if there is one. Any others like it agree with it.
  [[nodiscard]] const Accumulator* ordered() const;
  /// Whether the steps must run in their given order: scans and scatters.
  [[nodiscard]] bool is_sequential() const;
  [[nodiscard]] std::vector<Access> loads() const;
  [[nodiscard]] bool reads(BufferId buffer) const;
  [[nodiscard]] bool writes(BufferId buffer) const;

  ExprId add(Expr expr);
  ExprId map(Op op, Type type, std::vector<ExprId> operands);
  ExprId literal(Type type, std::uint64_t bits);
};

/// Stages in an order in which they can run.
struct Pipeline {
  const Target& target;
  Choices& choices;
  std::vector<Buffer> buffers;
  std::vector<Stage> setup;  ///< Each computes one constant, once.
  std::vector<Stage> stages;
  std::vector<double> typical;  ///< The value of each symbol to tune for. Results never depend on a run's.

  /// What the last symbols stand for. They keep formulas short while loops are built on them.
  Indices abbreviations;

  /// A symbol for a formula that is never negative.
  IndexExpr abbreviate(const IndexExpr& formula);
  [[nodiscard]] bool is_abbreviation(const Atom& leaf) const {
    return leaf.is_symbol() && leaf.id >= std::ssize(typical) - std::ssize(abbreviations);
  }
  /// In the graph's own symbols.
  [[nodiscard]] IndexExpr expand(const IndexExpr& expr) const;
  BufferId add_temporary(Type type, const Shape& shape, NodeId node);
  [[nodiscard]] IndexExpr offset(const Access& access) const {
    return buffers[access.buffer].offset(access.indices);
  }
  /// The offset away from the edges: in the piece that holds the middle of each axis.
  [[nodiscard]] IndexExpr usual_offset(const Access& access) const;
  [[nodiscard]] IndexExpr usual(const IndexExpr& index) const;
  /// Variables count as the middles of their axes.
  [[nodiscard]] double estimate(const IndexExpr& expr) const;
  [[nodiscard]] double estimate_product(std::span<const IndexExpr> extents) const;
  [[nodiscard]] double estimate_bytes(BufferId buffer) const {
    return estimate_product(buffers[buffer].shape) * size_of(buffers[buffer].type);
  }
  /// The distance between neighbours along an axis, in elements; infinite if it varies.
  [[nodiscard]] double estimate_stride(const Access& access, int axis) const;
};

/// The axis that the index is, if it is nothing else.
std::optional<int> as_axis(const IndexExpr& index);
bool uses_position(const Indices& indices);
bool is_checked(const Expr& expr);
/// Whether the two stages touch a buffer that one of them writes.
bool conflict(const Stage& a, const Stage& b);

constexpr bool finds_position(Op op) { return op == Op::argmin || op == Op::argmax; }
/// The value that a reduction starts from.
std::uint64_t identity_bits(Op op, Type type);

}  // namespace sinter::codegen
