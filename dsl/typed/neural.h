// Softmax, norms, attention, convolution and pooling.
#pragma once

#include "sinter/dsl/ops/convolution.h"
#include "sinter/dsl/ops/neural.h"
#include "sinter/dsl/typed/indexing.h"
#include "sinter/dsl/typed/linear_algebra.h"

namespace sinter {

/// Query i sees the keys up to `i + offset`.
template <class Offset>
struct Causal {
  template <detail::Integerlike N>
  Causal<N> operator()(const N& first_position) const {
    return {first_position};
  }

  Offset offset;
};
/// For `attention`: `causal`, or `causal(position)` when the queries follow that many cached keys.
inline constexpr Causal<detail::Known<i64{0}>> causal;

/// Weights are [out, in / groups, height, width] or [out, height, width, in / groups], like their input.
inline constexpr ops::Layout nchw = ops::Layout::channels_first;
inline constexpr ops::Layout nhwc = ops::Layout::channels_last;

/// One number for both spatial axes, or `{vertical, horizontal}`.
struct Spatial {
  constexpr Spatial(i64 both) : vertical(both), horizontal(both) {}
  constexpr Spatial(i64 down, i64 across) : vertical(down), horizontal(across) {}

  i64 vertical;
  i64 horizontal;
};

struct ConvOptions {
  Spatial stride = 1;
  Spatial padding = 0;  ///< Zeros, on both sides.
  Spatial dilation = 1;
  i64 groups = 1;
};

struct PoolOptions {
  Spatial stride = 0;  ///< Zero is the size of the window.
  Spatial padding = 0;
  Spatial dilation = 1;
  bool ceil_mode = false;         ///< Keeps a last, partial window.
  bool count_include_pad = true;  ///< For averages.
};

namespace detail {

template <int... A>
using AxesOrLast = std::conditional_t<sizeof...(A) == 0, AxisList<-1>, AxisList<A...>>;

/// The optional arguments of a norm: tensors in their order, and a scalar.
struct NormOptions {
  void add(Array tensor) { (gain ? bias : gain) = tensor; }
  void add(const ops::Operand& scalar) { epsilon = scalar; }

  Array gain;
  Array bias;
  ops::Operand epsilon = 1e-5;
};

/// Those of attention, which their types tell apart.
struct AttentionOptions : ops::AttentionOptions {
  void add(Array tensor) { (tensor.type() == Type::boolean ? mask : bias) = tensor; }
  void add(const ops::Operand& scalar) { scale = scalar; }
  void add(const IndexExpr& offset) { causal_offset = offset; }
};

template <class Options>
inline constexpr auto collect = [](const auto&... given) {
  Options options;
  (options.add(given), ...);
  return options;
};

template <class X>
decltype(auto) option(X&& x) {
  if constexpr (requires { x.offset; }) {
    return group<construct<IndexExpr>, TensorType<bool>>(position(x.offset));
  } else if constexpr (Tensorlike<X>) {
    return SINTER_FORWARD(x);
  } else {
    return group<construct<ops::Operand>, TensorType<bool>>(operand<f64>(x));
  }
}

/// To the rules, all but tensors look like a bool of rank 0, which fits anything.
template <class Options, class... X>
auto options_leaf(X&&... x) {
  return group<collect<Options>, Several<typename Leaf<decltype(option(SINTER_FORWARD(x)))>::Static...>>(
      option(SINTER_FORWARD(x))...);
}

Array layer_norm_with(Array x, const ops::Axes& axes, const NormOptions& options);
Array rms_norm_with(Array x, const ops::Axes& axes, const NormOptions& options);
Array convolve(Array x, Array weight, ops::Layout layout, const ConvOptions& options, Array bias = {});
Array max_pool_with(Array x, ops::Layout layout, Spatial size, const PoolOptions& options);
Array avg_pool_with(Array x, ops::Layout layout, Spatial size, const PoolOptions& options);
inline constexpr auto convolve_with = [](const auto&... operands) { return convolve(operands...); };

/// Field by field, because the padding between them is no part of the key.
inline auto pool_options_leaf(const PoolOptions& given) {
  return group<construct<PoolOptions>>(Setting{given.stride}, Setting{given.padding}, Setting{given.dilation},
                                       Setting{given.ceil_mode}, Setting{given.count_include_pad});
}

namespace rules {

inline constexpr auto softmax = [](Check& check, const Spec& x, const auto& axes) {
  check.accepts(Types::floating, x);
  axis_set(check, axes, rank(x.shape));
  return x;
};

inline constexpr auto norm = [](Check& check, const Spec& x, const auto& axes, const auto& options) {
  for (const Spec& given : options) {
    if (given.type != Type::boolean) biased(check, x, given);
  }
  return softmax(check, x, axes);
};

inline constexpr auto cross_entropy = [](Check& check, const Spec& logits, const Spec& targets, int given,
                                         const auto&...) {
  check.accepts(Types::floating, logits);
  const Spec losses{logits.type, reduce(check, logits.shape, std::array{given}, false)};
  if (is_float(targets.type)) {
    biased(check, logits, targets);
  } else {
    check.accepts(Types::integer, targets);
    broadcast_to(check, targets.shape, losses.shape);
  }
  return losses;
};

inline constexpr auto attended = [](Check& check, const Spec& q, const Spec& k, const Spec& v,
                                    const auto& options) {
  check.accepts(Types::floating, q);
  check.same_type(q, k);
  check.same_type(q, v);
  const Spec result{q.type, attention(check, q.shape, k.shape, v.shape)};
  if (check.problem != Problem::none) return result;
  Spec scores = result;
  scores.shape[rank(scores.shape) - 1] = k.shape[rank(k.shape) - 2];
  for (const Spec& given : options) {
    if (given.type != Type::boolean) check.same_type(q, given);
    broadcast_to(check, given.shape, scores.shape);
  }
  return result;
};

/// The spatial extents of the result depend on options, so they are dynamic.
template <int Rank>
inline constexpr auto pooled = [](Check& check, Spec x, ops::Layout layout, const auto&...) {
  if (!check.that(rank(x.shape) == Rank + 2, "expected a batch, channels and the spatial axes")) return x;
  for (int k = 0; k < Rank; ++k) x.shape[k + (layout == nhwc ? 1 : 2)] = Unknown::value;
  return x;
};

template <int Rank>
inline constexpr auto convolved = [](Check& check, const Spec& x, const Spec& weight, ops::Layout layout,
                                     StaticExtent groups, const auto&... bias) {
  const Spec result{product(check, x, weight), conv_channels(check, x.shape, weight.shape, layout, groups)};
  biased(check, {result.type, {weight.shape[0].extent()}}, bias...);
  return pooled<Rank>(check, result, layout);
};

}  // namespace rules
}  // namespace detail

/// Over the last axis unless others are named.
template <int... Axes, Tensorlike X>
[[nodiscard]] auto softmax(X&& x) {
  return detail::call<ops::softmax, detail::rules::softmax>(SINTER_FORWARD(x), detail::AxesOrLast<Axes...>());
}

template <int... Axes, Tensorlike X>
[[nodiscard]] auto log_softmax(X&& x) {
  return detail::call<ops::log_softmax, detail::rules::softmax>(SINTER_FORWARD(x),
                                                                detail::AxesOrLast<Axes...>());
}

/// Takes, all optional, a gain, a bias and an epsilon, which is 1e-5 by default.
template <int... Axes, Tensorlike X, class... Rest>
[[nodiscard]] auto layer_norm(X&& x, Rest&&... rest) {
  using namespace detail;
  static_assert((Tensorlike<Rest> + ... + 0) <= 2 && (Scalarlike<Rest> + ... + 0) <= 1,
                "sinter: layer_norm takes a gain, a bias and an epsilon");
  return call<layer_norm_with, rules::norm>(SINTER_FORWARD(x), AxesOrLast<Axes...>(),
                                            options_leaf<NormOptions>(SINTER_FORWARD(rest)...));
}

/// Takes, both optional, a gain and an epsilon, which is 1e-5 by default.
template <int... Axes, Tensorlike X, class... Rest>
[[nodiscard]] auto rms_norm(X&& x, Rest&&... rest) {
  using namespace detail;
  static_assert((Tensorlike<Rest> + ... + 0) <= 1 && (Scalarlike<Rest> + ... + 0) <= 1,
                "sinter: rms_norm takes a gain and an epsilon");
  return call<rms_norm_with, rules::norm>(SINTER_FORWARD(x), AxesOrLast<Axes...>(),
                                          options_leaf<NormOptions>(SINTER_FORWARD(rest)...));
}

/// One loss for each row. The targets are class indices, of which `ignored` gives zero, or probabilities.
template <int Axis = -1, Tensorlike X, Tensorlike Y>
[[nodiscard]] auto cross_entropy(X&& logits, Y&& targets, ops::PaddingIndex ignored = ops::kIgnoredLabel) {
  return detail::call<ops::cross_entropy, detail::rules::cross_entropy>(
      SINTER_FORWARD(logits), SINTER_FORWARD(targets), detail::Known<Axis>(), detail::padding_leaf(ignored));
}

/// q is [..., heads, queries, width], and k and v are [..., kv_heads, keys, width]; consecutive heads share
/// one of theirs. In any order may follow `causal`, a bool mask that is true where a key takes part, a bias
/// to add to the scores, and a number to scale them by in place of 1 / sqrt(width).
template <Tensorlike Q, Tensorlike K, Tensorlike V, class... Rest>
[[nodiscard]] auto attention(Q&& q, K&& k, V&& v, Rest&&... rest) {
  using namespace detail;
  static_assert(!(std::same_as<std::remove_cvref_t<Rest>, bool> || ...), "sinter: write causal, not true");
  return call<ops::attention, rules::attended>(SINTER_FORWARD(q), SINTER_FORWARD(k), SINTER_FORWARD(v),
                                               options_leaf<AttentionOptions>(SINTER_FORWARD(rest)...));
}

/// Cross-correlation, as in PyTorch: `conv2d<nhwc>(x, weight, bias, {.stride = 2, .padding = 1})`.
#define SINTER_CONVOLUTION(name, rank)                                                                 \
  template <ops::Layout Layout = nchw, Tensorlike X, Tensorlike W>                                     \
  [[nodiscard]] auto name(X&& x, W&& weight, const ConvOptions& options = {}) {                        \
    return detail::call<detail::convolve_with, detail::rules::convolved<rank>>(                        \
        SINTER_FORWARD(x), SINTER_FORWARD(weight), detail::Known<Layout>(), detail::Setting{options}); \
  }                                                                                                    \
  template <ops::Layout Layout = nchw, Tensorlike X, Tensorlike W, Tensorlike B>                       \
  [[nodiscard]] auto name(X&& x, W&& weight, B&& bias, const ConvOptions& options = {}) {              \
    return detail::call<detail::convolve_with, detail::rules::convolved<rank>>(                        \
        SINTER_FORWARD(x), SINTER_FORWARD(weight), detail::Known<Layout>(), detail::Setting{options},  \
        SINTER_FORWARD(bias));                                                                         \
  }

#define SINTER_POOLING(name, function, rank)                                      \
  template <ops::Layout Layout = nchw, Tensorlike X>                              \
  [[nodiscard]] auto name(X&& x, Spatial size, const PoolOptions& options = {}) { \
    return detail::call<detail::function, detail::rules::pooled<rank>>(           \
        SINTER_FORWARD(x), detail::Known<Layout>(), detail::Setting{size},        \
        detail::pool_options_leaf(options));                                      \
  }

// clang-format off
SINTER_CONVOLUTION(conv1d, 1)                  SINTER_CONVOLUTION(conv2d, 2)
SINTER_POOLING(max_pool1d, max_pool_with, 1)   SINTER_POOLING(max_pool2d, max_pool_with, 2)
SINTER_POOLING(avg_pool1d, avg_pool_with, 1)   SINTER_POOLING(avg_pool2d, avg_pool_with, 2)
// clang-format on

#undef SINTER_CONVOLUTION
#undef SINTER_POOLING

}  // namespace sinter
