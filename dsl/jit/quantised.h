// Weights in blocks of 32 with one scale each. There is nothing special about these two formats:
// quantised.cpp uses only the public language, and a format that is written the same way gets the same
// kernels.
#pragma once

#include "sinter/dsl/typed/tensor.h"
#include "sinter/dsl/typed/value.h"

namespace sinter {

inline constexpr i64 kQuantisedBlock = 32;

/// A matrix [out, in] with the values of ggml's Q8_0: each weight is `quant * scale`.
struct Q8Weight {
  Constant<i8, dyn, dyn, kQuantisedBlock> quants;
  Constant<f16, dyn, dyn> scales;
};

/// One with those of Q4_0: each weight is `(nibble - 8) * scale`. The low nibbles are the first half of a
/// block.
struct Q4Weight {
  Constant<u8, dyn, dyn, kQuantisedBlock / 2> nibbles;
  Constant<f16, dyn, dyn> scales;
};

/// Activations [rows, in] in a trace, with 8 bits each, for the integer dot instructions.
struct Q8Rows {
  Value<i8, dyn, dyn, kQuantisedBlock> quants;
  Value<f32, dyn, dyn> scales;
};

// The length of a row must be a multiple of 32. Weights go straight to their encoded form, with no f32 copy.
[[nodiscard]] Q8Weight quantise_q8(const View<const f32, dyn, dyn>& weight);
[[nodiscard]] Q8Weight quantise_q8(const View<const f16, dyn, dyn>& weight);
[[nodiscard]] Q8Weight quantise_q8(const View<const bf16, dyn, dyn>& weight);
[[nodiscard]] Q4Weight quantise_q4(const View<const f32, dyn, dyn>& weight);
[[nodiscard]] Q4Weight quantise_q4(const View<const f16, dyn, dyn>& weight);
[[nodiscard]] Q4Weight quantise_q4(const View<const bf16, dyn, dyn>& weight);
[[nodiscard]] Q8Rows quantise_rows(const Value<f32, dyn, dyn>& x);

// These are for use in a trace.
[[nodiscard]] Value<f32, dyn, dyn> dequantise(const Q8Weight& weight);
[[nodiscard]] Value<f32, dyn, dyn> dequantise(const Q4Weight& weight);
/// `x @ weight.T`.
[[nodiscard]] Value<f32, dyn, dyn> linear(const Q8Rows& x, const Q8Weight& weight);
[[nodiscard]] Value<f32, dyn, dyn> linear(const Q8Rows& x, const Q4Weight& weight);

}  // namespace sinter
