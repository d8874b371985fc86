#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/codegen/graph/op_table.h"
#include "sinter/dsl/ops/operand.h"
#include "sinter/tests/differential/case.h"

namespace sinter::testing {

using codegen::Array;
using codegen::IndexExpr;
using codegen::Shape;
using codegen::Types;

struct GeneratorOptions {
  std::vector<std::string> recipes;  ///< Empty means all.
  int max_steps = 10;
  std::int64_t max_elements = 150'000;
  /// Maps the outputs and the f64 inputs to new outputs. With it, all floats are f64, inputs have moderate
  /// and distinct values, and there are no inouts, constants, faults or operations that lack a true
  /// derivative.
  std::function<codegen::Arrays(const codegen::Arrays& outputs, const codegen::Arrays& inputs)> differentiate;
};

Case random_case(std::uint64_t seed, const GeneratorOptions& options = {});

/// The choices that recipes make. It knows the value that each symbol will have.
class Generator {
 public:
  Generator(std::uint64_t seed, const GeneratorOptions& options);
  Case generate() &&;

  /// Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high);
  bool chance(double probability) { return static_cast<double>(between(0, 9999)) < probability * 10000; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  Type type(Types types = Types::any);
  int axis(Array x) { return static_cast<int>(between(-x.rank(), x.rank() - 1)); }
  ops::Axes axes(Array x);

  /// Static or dynamic, from `least` up to about `most`.
  IndexExpr extent(std::int64_t most, std::int64_t least = 0);
  /// A constant, or an input that has this value.
  IndexExpr index(std::int64_t value);
  Shape shape(int rank, std::int64_t most_elements);
  [[nodiscard]] std::int64_t value(const IndexExpr& expr) const { return evaluate(expr, case_.symbols); }
  [[nodiscard]] std::int64_t size(Array x) const { return value(product(x.shape())); }
  /// How many elements an array should have at most.
  [[nodiscard]] std::int64_t budget() const { return budget_; }
  /// How far `x` may grow.
  [[nodiscard]] std::int64_t room(Array x) const {
    return std::max<std::int64_t>(2, budget_ / std::max<std::int64_t>(size(x), 1));
  }

  /// An earlier array, most often the last, cast if need be.
  Array recent(Types types = Types::any, int least_rank = 0);
  /// An earlier array, a constant or a new input, of exactly this type and shape.
  Array array(Type type, const Shape& shape);
  /// An array or scalar that broadcasts to `shape`.
  ops::Operand operand(Type type, Shape shape);
  /// Valid for an axis of `length`, or equal to `padding`. They may be made invalid, if the result is an
  /// output.
  Array indices(const Shape& shape, const IndexExpr& length, std::optional<std::int64_t> padding);
  /// Never zero, unless the result is an output.
  Array divisor(Array x);

  [[nodiscard]] bool for_gradients() const { return options_.differentiate != nullptr; }

  codegen::GraphBuilder builder;

 private:
  Array input(Type type, Shape shape, const std::function<codegen::Bits()>& element,
              bool may_be_constant = true);
  std::function<codegen::Bits()> elements(Type type);
  IndexExpr symbol(std::int64_t value, bool may_be_negative);
  codegen::Indices strides(const Shape& shape, bool written);
  bool inject_fault();
  void finish();

  GeneratorOptions options_;
  std::mt19937_64 random_;
  Case case_;
  std::int64_t budget_;
  double dynamic_;  ///< The chance that an extent is a symbol.
  Type favourite_ = Type::f32;
  bool may_fail_;
  bool failing_ = false;
  codegen::Arrays pool_;
  codegen::Arrays outputs_;
};

/// One way to grow a graph. It gives no array when the arrays at hand do not suit it.
struct Recipe {
  std::string_view name;
  int weight;
  Array (*grow)(Generator&);
};

std::span<const Recipe> recipes();

}  // namespace sinter::testing
