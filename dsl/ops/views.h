#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "sinter/dsl/ops/operand.h"

namespace sinter::ops {

/// One extent may be the constant -1, which stands for whatever is left.
Array reshape(Array x, Shape shape);
Array flatten(Array x);
Array permute_dims(Array x, Axes order);
Array matrix_transpose(Array x);
Array moveaxis(Array x, int source, int destination);
/// Here a dynamic extent stretches too, if it is 1 at run time.
Array broadcast_to(Array x, const Shape& shape);
/// Broadcasts as an assignment does: only a static 1 stretches. The message names `operation`.
Array stretch(Array x, const Shape& shape, std::string_view operation = "assignment");
/// The axes are those of the result.
Array expand_dims(Array x, const Axes& axes);
Array squeeze(Array x, const Axes& axes);
Array flip(Array x, const Axes& axes);
/// The windows' positions replace the axis, and their contents are a new last axis.
Array sliding_window(Array x, int axis, const IndexExpr& size, std::int64_t step = 1,
                     std::int64_t dilation = 1);

/// Python's `start:stop:step`, so negative bounds count from the end. A default `Range` is the whole axis.
struct Range {
  std::optional<IndexExpr> start;
  std::optional<IndexExpr> stop;
  std::int64_t step = 1;
  std::optional<IndexExpr> count;  ///< In place of `stop`: how many elements.
  bool clamp = false;              ///< Whether a bound past an end is cut back, rather than being an error.
};
struct NewAxis {};
/// A single index drops its axis.
using Subscript = std::variant<Range, IndexExpr, NewAxis>;

/// `x[subscripts...]`. Axes after the last subscript are whole.
Array slice(Array x, const std::vector<Subscript>& subscripts);
Array slice_axis(Array x, int axis, const Subscript& subscript);
/// `base` after `base[subscripts...] = values`.
Array update_slice(Array base, const std::vector<Subscript>& subscripts, const Operand& values);

Array concat(const Arrays& parts, int axis);
Array stack(const Arrays& parts, int axis);
Arrays split(Array x, int axis, const Indices& sizes);
/// Into equal parts.
Arrays split_evenly(Array x, int axis, int parts);
Arrays unstack(Array x, int axis);

/// As in NumPy: `reflect` does not repeat the edge, `symmetric` does.
enum class PadMode : std::uint8_t { constant, edge, reflect, symmetric, wrap };
/// Takes one amount before and one after for each axis, none of them negative.
Array pad(Array x, const Indices& before, const Indices& after, PadMode mode = PadMode::constant,
          const Operand& fill = 0);
Array roll(Array x, const IndexExpr& shift, int axis);
Array tile(Array x, Indices repetitions);
/// Repeats each element along the axis.
Array repeat(Array x, const IndexExpr& count, int axis);
Array tril(Array x, const IndexExpr& diagonal = 0);
Array triu(Array x, const IndexExpr& diagonal = 0);
/// The main diagonal of two axes, which are replaced by a new last axis.
Array diagonal(Array x, int first = -2, int second = -1);

}  // namespace sinter::ops
