#pragma once

#include <array>

#include "sinter/dsl/ops/ops.h"

namespace sinter::latency {

/// Updates an f32 matrix in place, with the help of one i64 position in it for each row.
struct Update {
  const char* name;
  ops::Array (*value)(ops::Array x, ops::Array positions);

  [[nodiscard]] codegen::Graph graph(std::int64_t rows, std::int64_t columns) const {
    ops::GraphBuilder g;
    const ops::Array x = g.input("x", Type::f32, {rows, columns});
    g.update(x, value(x, g.input("positions", Type::i64, {rows})));
    return std::move(g).finish();
  }
};

/// One for each kind of kernel that an abort must get into.
inline const std::array<Update, 5> kUpdates = [] {
  using namespace ops;
  return std::array<Update, 5>{{
      {"matmul", [](Array x, Array) { return x + matmul(x, matmul(matrix_transpose(x), x)) * 1e-9; }},
      {"attention", [](Array x, Array) { return attention(x, x, x, {.causal_offset = 0}); }},
      {"sort", [](Array x, Array) { return reshape(sort(flatten(x), 0), x.shape()); }},
      {"scatter", [](Array x, Array positions) { return index_add(x, positions, x * 1e-3, 0); }},
      {"scan", [](Array x, Array) { return reshape(cumulative_sum(flatten(x), 0), x.shape()) * 1e-6; }},
  }};
}();

/// y = f(f(...f(x))), with so many operations in all. Each seed gives other code.
inline codegen::Graph chain(int operations, int seed = 0) {
  using namespace ops;
  GraphBuilder g;
  const Array x = g.input("x", Type::f32, {g.symbol("n")});
  Array y = x + seed;
  for (int i = 1; i < operations; ++i) y = i % 3 == 0 ? y - x : i % 3 == 1 ? y + x : maximum(y, -i);
  g.output("y", y);
  return std::move(g).finish();
}

}  // namespace sinter::latency
