#include "sinter/sinter.h"

using namespace sinter;

SINTER_EXPORT(dense, "x, bias -> y", [](Value<float, dyn, 48> x, Value<float, 40> bias) {
  const auto weights = constant(Tensor<float, 48, 40>(random_normal<float, 48, 40>(1, 0)));
  return softmax<1>(matmul(x, weights) + bias);
});

SINTER_EXPORT(append, "cache, rows, position -> total",
              [](Value<float, 8, 2>& cache, Value<float, dyn, 2> rows, Index position) {
                cache(range(position, position + extent<0>(rows))) = rows;
                return sum(cache);
              });

// Any names will do, even those of macros.
SINTER_EXPORT(look_up, "INT32_MAX, assert -> EINVAL",
              [](Value<double, dyn> table, Value<int, dyn> ids) { return take<0>(table, ids); });
