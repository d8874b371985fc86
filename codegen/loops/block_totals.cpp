#include "sinter/codegen/loops/block_totals.h"

#include "sinter/codegen/loops/tile_values.h"

namespace sinter::codegen {
namespace {

Vec count_bits(Vec bits) { return compute(Op::popcount, {bits}); }

}  // namespace

BlockTotals::BlockTotals(Scope& scope, int depth, std::int64_t offset)
    : scope_(scope),
      builder_(scope.builder),
      depth_(depth),
      offset_(offset),
      block_(builder_.variable(builder_.integer(0))),
      levels_(builder_.variable(builder_.integer(0))) {}

std::vector<Address> BlockTotals::entry(Vec position, const Totals& totals) {
  std::vector<std::int64_t> offsets = {0};
  for (const auto& [op, value] : totals) offsets.push_back(offsets.back() + value.lanes() * size_of(value.type()));
  const Vec start = scope_.spare_scratch(offset_ + depth_ * offsets.back()) + offset_ + position * offsets.back();
  std::vector<Address> addresses;
  for (std::size_t k = 0; k < totals.size(); ++k) addresses.push_back({start + offsets[k]});
  return addresses;
}

BlockTotals::Totals BlockTotals::absorb(Totals totals, Vec count) {
  const Vec top = count_bits(builder_.get(levels_)) - 1;
  std::vector<Variable> sums;
  for (const Total& total : totals) sums.push_back(builder_.variable(total.value));
  builder_.loop(count, [&](Vec popped) {
    const std::vector<Address> earlier = entry(top - popped, totals);
    for (std::size_t k = 0; k < totals.size(); ++k) {
      const Vec sum = builder_.get(sums[k]);
      builder_.set(sums[k], combine(totals[k].op, sum, builder_.load(sum.type(), sum.lanes(), earlier[k])));
    }
  });
  for (std::size_t k = 0; k < totals.size(); ++k) totals[k].value = builder_.get(sums[k]);
  return totals;
}

void BlockTotals::enter(Vec block, const std::function<Totals()>& restart) {
  const Vec change = block ^ builder_.get(block_);
  builder_.branch(not_equal(change, 0), [&] {
    // The paths to the two blocks part at this level, so the subtree on the left of it is complete.
    const Vec level = builder_.integer(1) << (63 - compute(Op::leading_zeros, {change}));
    const Vec before = builder_.get(levels_);
    const Totals subtree = absorb(restart(), count_bits(before & (level - 1)));
    const Vec above = before & -level;
    const std::vector<Address> top = entry(count_bits(above), subtree);
    for (std::size_t k = 0; k < subtree.size(); ++k) builder_.store(subtree[k].value, top[k]);
    builder_.set(levels_, above | level);
    builder_.set(block_, block);
  });
}

BlockTotals::Totals BlockTotals::finish(Totals last) {
  return absorb(std::move(last), count_bits(builder_.get(levels_)));
}

}  // namespace sinter::codegen
