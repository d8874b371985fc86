#pragma once

#include <cstdint>
#include <optional>

#include "sinter/dsl/ops/operand.h"

namespace sinter::ops {

/// An index that reads zero and writes nothing. It is compared with indices as they are given.
using PaddingIndex = std::optional<std::int64_t>;

/// The axes of `indices`, of which there may be any number, replace `axis`.
Array take(Array x, Array indices, int axis, PaddingIndex padding = {});
/// The operands have one rank, and broadcast on the other axes.
Array take_along_axis(Array x, Array indices, int axis, PaddingIndex padding = {});
/// The result is shaped like `indices`, which may cover just a leading part of `x` on the other axes.
Array gather(Array x, Array indices, int axis, PaddingIndex padding = {});

/// The inverses of `take`: `values` broadcast to the shape that it would give.
Array index_add(Array base, Array indices, const Operand& values, int axis, PaddingIndex padding = {});
Array index_copy(Array base, Array indices, const Operand& values, int axis, PaddingIndex padding = {});
/// The inverses of `gather`. `values` is a scalar, or at least as long as `indices` on each axis.
/// Repeated indices apply in order.
Array scatter_add(Array base, Array indices, const Operand& values, int axis, PaddingIndex padding = {});
Array scatter(Array base, Array indices, const Operand& values, int axis, PaddingIndex padding = {});

/// Adds a last axis of `classes`. An index outside [0, classes) gives only zeros.
Array one_hot(Array indices, const IndexExpr& classes, Type type);

}  // namespace sinter::ops
