#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "sinter/codegen/graph/graph_builder.h"
#include "sinter/dsl/io/array.h"
#include "sinter/tools/onnx/symbolic.h"

namespace sinter::onnx {

/// Finds the values that are known before a run. It works on primitives, so no operator needs a second
/// version for shape arithmetic:
///
///   Concat(Gather(Shape(x), 0) * 12, [-1])   with x: [batch, n]   is   [12*batch, -1]
class KnownValues {
 public:
  explicit KnownValues(codegen::GraphBuilder& builder) : builder_(builder) {}

  /// The elements of a value that depends on no input or dynamic extent, unless computing them is costly.
  std::optional<io::Array> constant(codegen::Array value);
  /// The elements of a small value that depends on no input.
  std::optional<Symbolics> fractions(codegen::Array value);
  /// The same, if they are all whole numbers.
  std::optional<codegen::Indices> symbolic(codegen::Array value);
  /// The value as a literal, a constant or an index, if it is known and has at most `limit` elements.
  codegen::Array fold(codegen::Array value, std::int64_t limit);
  /// The input nodes whose elements the value depends on.
  std::vector<codegen::NodeId> inputs_of(codegen::Array value);

  /// A node for these elements: a literal if there is just one.
  codegen::Array embed(const io::Array& array);

 private:
  enum class Depends : std::uint8_t { on_nothing, on_symbols, on_symbols_as_floats, on_inputs };

  /// The nodes that a value is made of, as a graph of their own.
  struct Cone {
    codegen::Graph graph;
    std::vector<codegen::NodeId> origins;
  };

  Depends depends(codegen::NodeId id);
  /// Does not look past the nodes for which `is_leaf` holds.
  Cone cone_of(codegen::NodeId root, const std::function<bool(codegen::NodeId)>& is_leaf);
  std::optional<Symbolics> constant_fractions(codegen::NodeId id);

  codegen::GraphBuilder& builder_;
  std::vector<Depends> depends_;
  std::map<codegen::NodeId, std::optional<Symbolics>> symbolic_;
};

/// The elements of an array, as stored.
std::vector<codegen::Bits> elements_of(const io::Array& array);

}  // namespace sinter::onnx
