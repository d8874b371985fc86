#include "sinter/codegen/stage/blocking.h"

#include <bit>

namespace sinter::codegen {
namespace {

/// Four vectors hide the latency of a multiply-add.
constexpr int kVectorsOfLanes = 4;
/// Adding this many equal floats one by one is right to 2e-6, and ending a block costs a few percent of that.
constexpr std::int64_t kTurns = 128;
/// A contraction has many more sums to put aside when a block ends. This many equal terms are right to 1e-5.
constexpr std::int64_t kContractionTurns = 512;

}  // namespace

Blocking blocking_of(Order order, Type type, const Target& target) {
  const int lanes = kVectorsOfLanes * target.vector_bytes / size_of(type);
  // clang-format off
  switch (order.kind) {
    case Order::Kind::in_lanes: return {lanes, lanes * kTurns};
    case Order::Kind::in_turn: return {1, kTurns};
    case Order::Kind::contraction: return {1, kContractionTurns};
    case Order::Kind::pairwise: return {1, 1};
    default: return {};
  }
  // clang-format on
}

Blocking blocking_of(const Stage& stage, const Target& target) {
  const Accumulator* sum = stage.ordered();
  return sum == nullptr ? Blocking() : blocking_of(sum->order, stage.exprs[sum->value].type, target);
}

std::optional<std::int64_t> padded_terms(std::span<const IndexExpr> extents) {
  int bits = 0;
  for (const IndexExpr& extent : extents) {
    if (!extent.constant()) return std::nullopt;
    bits += std::bit_width<std::uint64_t>(std::max<std::int64_t>(extent.offset(), 1) - 1);
  }
  return std::int64_t{1} << std::min(bits, 62);
}

}  // namespace sinter::codegen
