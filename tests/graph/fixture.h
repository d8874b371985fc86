#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <vector>

#include "sinter/dsl/ops/ops.h"
#include "sinter/runtime/error.h"
#include "sinter/tests/differential/case.h"

namespace sinter::testing {

using codegen::Array;
using codegen::Arrays;
using codegen::IndexExpr;
using codegen::Shape;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Reals = std::vector<double>;

#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT([&] { static_cast<void>(statement); }, ::testing::ThrowsMessage<Error>(HasSubstr(text)))

inline auto near(const Reals& wanted, double tolerance = 1e-12) {
  return ::testing::Pointwise(::testing::NanSensitiveDoubleNear(tolerance), wanted);
}

inline Reals to_reals(const Strided& x) {
  Reals values;
  for_each_position(x.shape(), [&](const codegen::Position& at) {
    values.push_back(codegen::to_real(x.type(), x.get(at)));
  });
  return values;
}

/// Builds on inputs that have values, so that any array can be evaluated at any time.
class Bench : public ::testing::Test {
 protected:
  /// Each extent is a symbol of its own if `dynamic` is set. Without values, it has distinct ones in [-1, 1].
  Array input(const std::vector<std::int64_t>& extents, const Reals& values = {}, Type type = Type::f64) {
    const Strided data = inputs_.emplace_back(Strided::allocate(type, extents));
    for (std::int64_t k = 0; k < data.size(); ++k) {
      const double value =
          values.empty() ? std::sin(1.0 + 2.3 * static_cast<double>(++drawn_)) : values.at(k);
      codegen::store_element(type, data.address(k), codegen::from_real(type, value));
    }
    Shape shape;
    for (const std::int64_t extent : extents) {
      shape.push_back(dynamic && extent != 1 ? builder.symbol() : extent);
    }
    return builder.input("", type, shape);
  }
  Array list(const Reals& values, Type type = Type::f64) { return input({std::ssize(values)}, values, type); }
  IndexExpr index(std::int64_t value) {
    if (!dynamic) return value;
    inputs_.emplace_back(Strided::allocate(Type::i64, {})).set({}, value);
    return builder.index_input("");
  }

  Strided elements(Array x) {
    Graph graph = builder.snapshot();
    graph.outputs = {{.node = x.id()}};
    return evaluate_results(graph, inputs_)[0];
  }
  Reals values(Array x) { return to_reals(elements(x)); }

  codegen::GraphBuilder builder;
  bool dynamic = false;

 private:
  std::vector<Strided> inputs_;
  std::int64_t drawn_ = 0;
};

}  // namespace sinter::testing
