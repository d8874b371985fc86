#pragma once

#include <optional>

#include "sinter/dsl/ops/operand.h"

namespace sinter::ops {

/// An empty `Axes` reduces nothing; this reduces everything.
Axes every_axis(Array x);

/// The type of a sum or product: 64 bits for bool (i64) and integers, else the type itself.
constexpr Type sum_type(Type type) {
  return is_float(type) ? type : is_unsigned(type) ? Type::u64 : Type::i64;
}

Array sum(Array x, const Axes& axes, bool keepdims = false);
Array prod(Array x, const Axes& axes, bool keepdims = false);
Array min(Array x, const Axes& axes, bool keepdims = false);
Array max(Array x, const Axes& axes, bool keepdims = false);
/// Over several axes, the position is row-major among them.
Array argmin(Array x, const Axes& axes, bool keepdims = false);
Array argmax(Array x, const Axes& axes, bool keepdims = false);
Array all(Array x, const Axes& axes, bool keepdims = false);
Array any(Array x, const Axes& axes, bool keepdims = false);
Array count_nonzero(Array x, const Axes& axes, bool keepdims = false);

// These four take floats.
Array mean(Array x, const Axes& axes, bool keepdims = false);
Array var(Array x, const Axes& axes, bool keepdims = false, const Operand& correction = 0);
Array stddev(Array x, const Axes& axes, bool keepdims = false, const Operand& correction = 0);
Array logsumexp(Array x, const Axes& axes, bool keepdims = false);

Array allclose(Array a, Array b, const Operand& rtol = 1e-5, const Operand& atol = 1e-8,
               bool equal_nan = false);
/// False if the shapes differ.
Array array_equal(Array a, Array b);

}  // namespace sinter::ops
