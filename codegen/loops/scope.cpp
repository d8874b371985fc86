#include "sinter/codegen/loops/scope.h"

#include <algorithm>
#include <numeric>

namespace sinter::codegen {
namespace {

/// The id of a symbol that stands for an unknown limit. It is never evaluated.
constexpr int kUnknownLimit = -1;

std::optional<int> lanes_of(const IndexExpr& index) {
  std::optional<int> lanes;
  any_leaf(index, [&](const Atom& leaf) {
    if (is(leaf, VariableKind::lane)) lanes = leaf.a.offset();
    return lanes.has_value();
  });
  return lanes;
}

}  // namespace

IndexExpr lane_variable(int lanes) { return IndexExpr::variable(kLaneVariable, lanes); }

IndexExpr at_lane(const IndexExpr& index, const IndexExpr& lane) {
  if (!uses_variable(index, kLaneVariable)) return index;
  return substitute(index, [&](const Atom& leaf) {
    return is(leaf, VariableKind::lane) ? std::optional(lane) : std::nullopt;
  });
}

Scope::Scope(const Group& group, const Pipeline& pipeline)
    : pipeline(pipeline),
      builder(pipeline.target),
      group_(group),
      next_variable_(kFirstValueVariable + static_cast<int>(group.axes.size())) {}

void Scope::define(int variable, Vec value) { variables_[variable] = value; }

IndexExpr Scope::name(Vec value, std::optional<std::int64_t> limit) {
  if (const auto known = builder.known(value)) return *known;
  define(next_variable_, value);
  return IndexExpr::variable(next_variable_++, limit ? IndexExpr(*limit) : IndexExpr::symbol(kUnknownLimit));
}

IndexExpr Scope::name(const IndexExpr& value) {
  if (value.constant()) return value;
  const auto bound = constant_upper_bound(value);
  return name(lower(value), bound ? std::optional(std::max<std::int64_t>(*bound, 0) + 1) : std::nullopt);
}

Vec Scope::argument(const KernelArgument& wanted) {
  const auto position = std::ranges::find(arguments, wanted) - arguments.begin();
  if (position == std::ssize(arguments)) arguments.push_back(wanted);
  return builder.argument(static_cast<int>(position));
}

Vec Scope::scratch_at(const IndexExpr& offset) {
  return builder.scratch() + (offset.constant() ? lower(offset) : argument({.size = offset}));
}

Vec Scope::address_of(BufferId buffer) {
  const auto offset = group_.scratch_offsets.find(buffer);
  return offset == group_.scratch_offsets.end() ? argument({.buffer = buffer}) : scratch_at(offset->second);
}

Vec Scope::spare_scratch(std::int64_t bytes) {
  spare_bytes = std::max(spare_bytes, bytes);
  return scratch_at(group_.scratch_bytes);
}

Vec Scope::lower(const Atom& atom) {
  if (atom.is_variable()) {
    return atom.id == kLaneVariable ? builder.ramp(Type::i64, static_cast<int>(atom.a.offset()))
                                    : variables_.at(atom.id);
  }
  // The executor works out what depends on symbols alone, once for all tasks.
  if (!any_leaf(IndexExpr(atom), &Atom::is_variable)) return argument({.size = IndexExpr(atom)});
  if (atom.kind == Atom::Kind::indicator) return builder.cast(holds(atom.a), Type::i64);
  const Vec a = lower(atom.a);
  const Vec b = lower(atom.b);
  if (atom.kind == Atom::Kind::minimum || atom.kind == Atom::Kind::maximum) {
    return compute(atom.kind == Atom::Kind::minimum ? Op::minimum : Op::maximum, {a, b});
  }
  const Type type = provably_nonnegative(atom.a) ? Type::u64 : Type::i64;
  const Vec result =
      compute(atom.kind == Atom::Kind::quotient ? Op::floor_divide : Op::remainder,
              {builder.reinterpret(a, type), builder.reinterpret(compute(Op::maximum, {b, 1}), type)});
  return builder.reinterpret(result, Type::i64);
}

Vec Scope::lower(const IndexExpr& index, Type type) {
  std::vector<Vec> terms;
  for (const Term& term : index.terms()) {
    std::vector<Vec> factors = {builder.cast(builder.integer(term.coefficient), type)};
    for (const Atom& atom : term.factors) factors.push_back(builder.cast(lower(atom), type));
    std::ranges::stable_sort(factors, {}, [&](Vec factor) { return builder.depth(factor); });
    terms.push_back(
        std::accumulate(factors.begin() + 1, factors.end(), factors[0], [](Vec a, Vec b) { return a * b; }));
  }
  // Outer loops' terms first, so that their sum leaves the inner loops. The constant becomes a displacement.
  std::ranges::stable_sort(terms, {}, [&](Vec term) { return std::pair(term.lanes(), builder.depth(term)); });
  Vec total = builder.integer(0, type);
  for (const Vec term : terms) total = total + term;
  return total + builder.cast(builder.integer(index.offset()), type);
}

std::optional<IndexExpr> Scope::lane_stride(const IndexExpr& index) const {
  const bool uses_vector = any_leaf(index, [&](const Atom& leaf) {
    return is(leaf, VariableKind::value) && variables_.at(leaf.id).lanes() > 1;
  });
  return uses_vector ? std::nullopt : slope(index, kLaneVariable);
}

Vec Scope::holds(const IndexExpr& guard) {
  if (provably_nonnegative(guard)) return builder.literal(Type::boolean, 1);
  if (provably_less(guard, 0)) return builder.literal(Type::boolean, 0);
  const IndexExpr stride = lane_stride(guard).value_or(0);
  if (stride != 1 && stride != -1) return 0 <= lower(guard);

  // One narrow comparison with the place where the guard changes.
  const int lanes = *lanes_of(guard);
  const Type type = lanes > 32 ? Type::u8 : lanes > 16 ? Type::i16 : Type::i32;
  const IndexExpr first = at_lane(guard, 0);
  const Vec edge =
      compute(Op::minimum, {compute(Op::maximum, {lower(stride == 1 ? -first : first + 1), 0}), lanes});
  const Vec before = builder.ramp(type, lanes) < builder.cast(edge, type);
  return stride == 1 ? ~before : before;
}

}  // namespace sinter::codegen
