#pragma once

#include <cstdint>
#include <vector>

#include "sinter/dsl/ops/operand.h"
#include "sinter/dsl/ops/shape_rules.h"

namespace sinter::ops {

/// Each list has one entry for each spatial axis, or is empty for its default.
struct WindowOptions {
  Layout layout = Layout::channels_last;
  std::vector<std::int64_t> strides;    ///< 1 for a convolution, the window's size for pooling.
  std::vector<std::int64_t> dilations;  ///< 1.
  Indices pad_before;                   ///< 0.
  Indices pad_after;                    ///< 0.
};

/// Cross-correlation over 1 to 3 spatial axes. Types are as for `matmul`.
///
///   channels_last:   x [N, H, W, C]   weight [O, KH, KW, C / groups]   gives [N, H', W', O]
///   channels_first:  x [N, C, H, W]   weight [O, C / groups, KH, KW]   gives [N, O, H', W']
Array conv(Array x, Array weight, const WindowOptions& options = {}, std::int64_t groups = 1,
           Array bias = {});

/// The transpose of `conv` with the same weight and options, so the weight is [C, KH, KW, O / groups] or
/// [C, O / groups, KH, KW]. Padding removes positions from the result, and may be negative to add some.
Array conv_transpose(Array x, Array weight, const WindowOptions& options = {}, std::int64_t groups = 1,
                     Array bias = {});

struct PoolOptions {
  WindowOptions window;
  bool ceil_mode = false;         ///< Keeps a last, partial window, unless it starts in the padding.
  bool count_include_pad = true;  ///< For averages.
};

Array max_pool(Array x, const Indices& size, const PoolOptions& options = {});
Array avg_pool(Array x, const Indices& size, const PoolOptions& options = {});

/// The windows that pooling reduces: the shape of its result, followed by `size`.
Array pooling_windows(Array x, const Indices& size, const PoolOptions& options, const Operand& fill);

}  // namespace sinter::ops
