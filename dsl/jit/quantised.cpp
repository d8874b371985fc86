#include "sinter/dsl/jit/quantised.h"

#include <fmt/core.h>

#include "sinter/dsl/jit/function.h"
#include "sinter/dsl/typed/indexing.h"
#include "sinter/dsl/typed/linear_algebra.h"
#include "sinter/dsl/typed/shapes.h"

namespace sinter {
namespace {

constexpr i64 kHalf = kQuantisedBlock / 2;

using Matrix = Value<f32, dyn, dyn>;
using Blocks = Value<f32, dyn, dyn, kQuantisedBlock>;
/// For each row of activations, row of weights and block.
using BlockSums = Value<i32, dyn, dyn, dyn>;

Blocks to_blocks(const Matrix& x) {
  return reshape<dyn, dyn, kQuantisedBlock>(x, extent<0>(x), extent<1>(x) / kQuantisedBlock);
}

Matrix scaled_rows(const Blocks& units, const Constant<f16, dyn, dyn>& scales) {
  return reshape<dyn, dyn>(units * cast<f32>(scales)(ellipsis, newaxis), extent<0>(scales),
                           extent<1>(scales) * kQuantisedBlock);
}

Blocks in_units(const Blocks& x, const Matrix& scales) {
  return x * where(scales == 0, 0, 1 / scales)(ellipsis, newaxis);
}

auto encode_q8(const Blocks& x) {
  const Matrix scales = max<-1>(abs(x)) / 127;
  const Blocks units = in_units(x, scales);
  // ggml rounds halves away from zero. The float just under a half does that without rounding twice.
  return std::pair{cast<i8>(units + copysign(0.49999997F, units)), cast<f16>(scales)};
}

auto encode_q4(const Blocks& x) {
  const Matrix scales = take_along_axis(x, argmax<-1>(abs(x), keepdims))(ellipsis, 0) / -8;
  const auto [low, high] = split<-1, 2>(minimum(cast<u8>(in_units(x, scales) + 8.5), 15));
  return std::pair{low | (high << 4), cast<f16>(scales)};
}

template <class Weight, auto& Encode, class T>
Weight quantise(const View<const T, dyn, dyn>& weight) {
  if (extent<1>(weight) % kQuantisedBlock != 0) {
    throw Error(
        fmt::format("quantise: rows of {} are not whole blocks of {}", extent<1>(weight), kQuantisedBlock));
  }
  static const auto encode = jit([](auto rows) { return Encode(to_blocks(cast<f32>(rows))); });
  auto [quants, scales] = encode(weight);
  return {constant(std::move(quants)), constant(std::move(scales))};
}

/// The dot instruction multiplies unsigned bytes by signed ones, so weights stay unsigned here.
template <i64 N>
BlockSums block_dots(const Value<i8, dyn, dyn, N>& x, const Value<u8, dyn, dyn, N>& weights) {
  return vecdot(x(whole, newaxis), weights);
}

/// Takes out of the sums what the weights' offset added to them, and adds up the blocks.
Matrix add_blocks(const BlockSums& dots, int offset, const Q8Rows& x, const Constant<f16, dyn, dyn>& scales) {
  const auto excess = offset * vecdot(x.quants, ones<u8, kQuantisedBlock>());
  return sum<-1>(cast<f32>(dots - excess(whole, newaxis)) * (x.scales(whole, newaxis) * cast<f32>(scales)));
}

}  // namespace

Q8Weight quantise_q8(const View<const f32, dyn, dyn>& weight) {
  return quantise<Q8Weight, encode_q8>(weight);
}
Q8Weight quantise_q8(const View<const f16, dyn, dyn>& weight) {
  return quantise<Q8Weight, encode_q8>(weight);
}
Q8Weight quantise_q8(const View<const bf16, dyn, dyn>& weight) {
  return quantise<Q8Weight, encode_q8>(weight);
}
Q4Weight quantise_q4(const View<const f32, dyn, dyn>& weight) {
  return quantise<Q4Weight, encode_q4>(weight);
}
Q4Weight quantise_q4(const View<const f16, dyn, dyn>& weight) {
  return quantise<Q4Weight, encode_q4>(weight);
}
Q4Weight quantise_q4(const View<const bf16, dyn, dyn>& weight) {
  return quantise<Q4Weight, encode_q4>(weight);
}

Q8Rows quantise_rows(const Matrix& x) {
  const Blocks blocks = to_blocks(x);
  const Matrix scales = max<-1>(abs(blocks)) / 127;
  return {cast<i8>(round(in_units(blocks, scales))), scales};
}

Matrix dequantise(const Q8Weight& weight) { return scaled_rows(cast<f32>(weight.quants), weight.scales); }

Matrix dequantise(const Q4Weight& weight) {
  return scaled_rows(cast<f32>(concat<-1>(weight.nibbles & 15, weight.nibbles >> 4)) - 8, weight.scales);
}

Matrix linear(const Q8Rows& x, const Q8Weight& weight) {
  return add_blocks(block_dots<kQuantisedBlock>(x.quants, bit_cast<u8>(weight.quants) ^ 128), 128, x,
                    weight.scales);
}

Matrix linear(const Q8Rows& x, const Q4Weight& weight) {
  const auto [first, second] = split<-1, 2>(x.quants);
  return add_blocks(
      block_dots<kHalf>(first, weight.nibbles & 15) + block_dots<kHalf>(second, weight.nibbles >> 4), 8, x,
      weight.scales);
}

}  // namespace sinter
