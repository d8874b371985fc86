#pragma once

#include <cstdint>
#include <optional>

#include "sinter/dsl/ops/indexing.h"
#include "sinter/dsl/ops/operand.h"

namespace sinter::ops {

Array softmax(Array x, const Axes& axes);
Array log_softmax(Array x, const Axes& axes);

/// The gain and bias are optional, and broadcast against `x`.
Array layer_norm(Array x, const Axes& axes, Array gain = {}, Array bias = {}, const Operand& epsilon = 1e-5);
Array rms_norm(Array x, const Axes& axes, Array gain = {}, const Operand& epsilon = 1e-5);

/// As in PyTorch.
inline constexpr std::int64_t kIgnoredLabel = -100;

/// One loss for each row of logits. `targets` holds class indices and lacks `axis`, or holds probabilities
/// and is shaped like the logits. A target equal to `ignored` gives zero, and any other negative one is an
/// error.
Array cross_entropy(Array logits, Array targets, int axis = -1, PaddingIndex ignored = kIgnoredLabel);

struct AttentionOptions {
  Array
      mask;  ///< Bool, true where a key takes part. Broadcasts to [..., heads, queries, keys], like the bias.
  Array bias;  ///< Added to the scaled scores.
  /// Query i sees the keys up to `i + *causal_offset`.
  std::optional<IndexExpr> causal_offset;
  std::optional<Operand> scale;  ///< 1 / sqrt(width) by default.
  double softcap = 0;            ///< If positive, the scaled scores become `softcap * tanh(s / softcap)`.
};

/// q [..., heads, queries, width], k [..., kv_heads, keys, width] and v [..., kv_heads, keys, out] give
/// [..., heads, queries, out]. The head axis is optional; `heads / kv_heads` consecutive heads share one of k
/// and v. A query that sees no key gives zeros.
Array attention(Array q, Array k, Array v, const AttentionOptions& options = {});

}  // namespace sinter::ops
