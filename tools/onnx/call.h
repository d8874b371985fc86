#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "sinter/codegen/graph/graph_builder.h"
#include "sinter/dsl/io/array.h"
#include "sinter/runtime/error.h"
#include "sinter/tools/onnx/workspace.h"

namespace sinter::onnx {

using Integers = std::vector<std::int64_t>;
using Reals = std::vector<double>;
using Strings = std::vector<std::string>;

/// What a name in a model stands for. A default one comes from a refused node.
struct Value {
  enum class Kind : std::uint8_t { unknown, tensor, sequence, empty_optional };

  Value() = default;
  Value(codegen::Array array) : kind(array ? Kind::tensor : Kind::unknown), tensor(array) {}
  explicit Value(Kind given, codegen::Arrays sequence = {}) : kind(given), items(std::move(sequence)) {}
  explicit operator bool() const { return kind != Kind::unknown; }
  /// Throws unless it is a tensor.
  [[nodiscard]] codegen::Array array() const;

  Kind kind = Kind::unknown;
  codegen::Array tensor;
  codegen::Arrays items;
  bool is_nibbles = false;  ///< The elements are 4-bit integers, each held in a byte.
};

using Values = std::vector<Value>;

/// A branch or a loop's body.
struct Subgraph {
  const void* identity;
  int inputs;
  int outputs;
  /// Adds its nodes once more. Throws `RefusedInside` if one of them is refused.
  std::function<Values(const Values& inputs)> run;
};

/// The cause is listed already, with the node that it belongs to.
struct RefusedInside {};

using Attribute =
    std::variant<std::int64_t, double, std::string, Integers, Reals, Strings, io::Array, Subgraph>;

/// A value that must be known at import depends on these inputs of the graph.
struct NeedsInputs {
  std::vector<codegen::NodeId> inputs;
};

/// One node of a model, as its operator sees it. An attribute or input that the operator never asks for is
/// one that it does not understand, so `check_all_read` refuses the node.
class Call {
 public:
  struct Parts {
    int opset;
    Values inputs;  ///< With no value where one is left out.
    std::vector<bool> wanted_outputs;
    std::map<std::string, Attribute> attributes;
  };

  Call(Workspace& workspace, Parts parts) : workspace_(workspace), parts_(std::move(parts)) {}

  [[nodiscard]] Workspace& workspace() const { return workspace_; }
  [[nodiscard]] codegen::GraphBuilder& builder() const { return workspace_.builder; }
  [[nodiscard]] KnownValues& known() const { return workspace_.known; }
  [[nodiscard]] Broadcaster& broadcaster() const { return workspace_.broadcaster; }
  [[nodiscard]] int input_count() const { return static_cast<int>(parts_.inputs.size()); }
  [[nodiscard]] int opset() const { return parts_.opset; }
  [[nodiscard]] int output_count() const { return static_cast<int>(parts_.wanted_outputs.size()); }
  [[nodiscard]] bool wants(int output) const {
    return output < output_count() && parts_.wanted_outputs[output];
  }

  [[nodiscard]] bool has(int input) const {
    return input < std::ssize(parts_.inputs) && parts_.inputs[input];
  }
  const Value& value(int position);
  /// Throws unless it is a tensor, and not of 4-bit integers.
  codegen::Array input(int position);
  /// The same, for one that must have at least this rank.
  codegen::Array input(int position, int least_rank);
  /// No value if it is left out.
  codegen::Array optional(int position) { return has(position) ? input(position) : codegen::Array(); }
  /// All of them, of which there is at least one.
  codegen::Arrays inputs();
  /// The first `count`, with their dynamic extents stretched to broadcast together.
  codegen::Arrays broadcast_inputs(int count);
  /// One that must broadcast to `shape`, with its dynamic extents stretched to do so.
  codegen::Array stretched(int position, const codegen::Shape& shape);
  const codegen::Arrays& sequence(int position);

  // The elements of an input that must be known at import. The first three may hold dynamic extents.
  codegen::Indices extents(int position);
  codegen::IndexExpr extent(int position);
  Symbolic fraction(int position);
  Integers integers(int position);
  Reals reals(int position);
  double real(int position);

  template <class T>
  std::optional<T> find(const std::string& name) {
    const auto found = parts_.attributes.find(name);
    if (found == parts_.attributes.end()) return std::nullopt;
    if (!std::holds_alternative<T>(found->second)) throw Error("attribute '" + name + "' has the wrong type");
    read_attributes_.insert(name);
    return std::get<T>(found->second);
  }
  template <class T>
  T required(const std::string& name) {
    if (std::optional<T> value = find<T>(name)) return *std::move(value);
    throw Error("attribute '" + name + "' is missing");
  }
  std::int64_t integer(const std::string& name, std::int64_t fallback);
  bool flag(const std::string& name, bool fallback = false) { return integer(name, fallback ? 1 : 0) != 0; }
  double real(const std::string& name, float fallback) { return find<double>(name).value_or(fallback); }
  /// One of `choices`, by default the first.
  std::string choice(const std::string& name, const Strings& choices);
  /// The attribute `axis`, counted from the front.
  int axis(int rank, std::int64_t fallback);
  /// A list that was an attribute until the opset `moved`, and is an input from then on.
  std::optional<Integers> list(const std::string& name, int position, int moved);

  void check_all_read() const;
  /// For a value that must be known at import, and is not. The message calls it `what`.
  [[noreturn]] void fail_unknown(codegen::Array value, std::string_view what) const;

 private:
  [[noreturn]] void fail_unknown(int position);

  Workspace& workspace_;
  Parts parts_;
  std::set<int> read_inputs_;
  std::set<std::string> read_attributes_;
};

/// Throws an `Error` with this text unless the condition holds.
void check(bool condition, std::string_view problem);
/// Counts from the front, and throws if there is no such axis.
int normal_axis(std::int64_t axis, int rank);
/// The same for a list, which must not repeat an axis.
std::vector<int> normal_axes(const Integers& axes, int rank);
/// The axes from `first` up to `end`.
std::vector<int> axis_range(int first, int end);
/// Throws for a dynamic one, which the message calls `what`.
std::int64_t static_extent(const codegen::IndexExpr& extent, std::string_view what);

}  // namespace sinter::onnx
