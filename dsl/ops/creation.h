#pragma once

#include "sinter/dsl/ops/operand.h"

namespace sinter::ops {

Array full(GraphBuilder& builder, Type type, const Shape& shape, const Operand& value);
Array zeros(GraphBuilder& builder, Type type, const Shape& shape);
Array ones(GraphBuilder& builder, Type type, const Shape& shape);
Array full_like(Array x, const Operand& value);

/// `start`, `start + step`, ... short of `stop`.
Array arange(GraphBuilder& builder, Type type, const IndexExpr& start, const IndexExpr& stop,
             std::int64_t step = 1);
/// `start + i * step` for i below `count`. Floats compute in f64 and round once.
Array progression(GraphBuilder& builder, Type type, const Operand& start, const Operand& step,
                  const IndexExpr& count);
Array linspace(GraphBuilder& builder, Type type, const Operand& start, const Operand& stop,
               const IndexExpr& count, bool endpoint = true);
Array eye(GraphBuilder& builder, Type type, const IndexExpr& rows, const IndexExpr& columns,
          const IndexExpr& diagonal = 0);
/// The position along one axis, as i64, with extent 1 on the others.
Array positions(GraphBuilder& builder, const Shape& shape, int axis);

/// Names a sequence of random numbers, by two integer scalars. An element's value depends only on these and
/// on its row-major position.
struct RandomKey {
  Operand seed;
  Operand stream = 0;
};

/// In [0, 1).
Array random_uniform(GraphBuilder& builder, Type type, const Shape& shape, const RandomKey& key);
Array random_normal(GraphBuilder& builder, Type type, const Shape& shape, const RandomKey& key);
/// In [low, high).
Array random_integers(GraphBuilder& builder, Type type, const Shape& shape, const RandomKey& key,
                      const Operand& low, const Operand& high);

/// Two u32 arrays.
struct Words {
  Array low;
  Array high;
};

/// The generator behind them: Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw, 2011).
Words threefry(Words key, Words counter);

}  // namespace sinter::ops
