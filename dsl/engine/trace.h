// Tracing: running C++ code on handles, so that it builds a graph.
#pragma once

#include <map>
#include <vector>

#include "sinter/dsl/engine/overlap.h"
#include "sinter/dsl/engine/storage.h"
#include "sinter/dsl/ops/operand.h"
#include "sinter/runtime/float_mode.h"

namespace sinter::detail {

using codegen::Array;
using codegen::IndexExpr;

class Inputs;

/// While it lives, the operations of this thread add to its graph. Traces nest.
class Trace {
 public:
  explicit Trace(std::string name);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// Throws outside any trace.
  static Trace& current();
  /// Throws unless this is the current trace's.
  static void check_serial(u64 serial);
  [[nodiscard]] static bool is_current(u64 serial);

  [[nodiscard]] codegen::GraphBuilder& builder() { return builder_; }
  /// Positive, and never used again.
  [[nodiscard]] u64 serial() const { return serial_; }
  /// The position of a new output.
  int count_output() { return outputs_++; }
  /// Where to remember the array that something has become, with these inputs or with none.
  Array& lowered(std::shared_ptr<const void> source, const Inputs* inputs) {
    return lowered_[{std::move(source), inputs}];
  }

  /// One for each input of a jit function.
  [[nodiscard]] std::vector<InputUse>& uses() { return uses_; }
  void note_read(int input, bool of_copy);
  void note_write(int input, bool of_copy);
  [[nodiscard]] bool has_written_copy() const { return has_written_copy_; }

 private:
  FloatMode mode_{/*flush_subnormals=*/false};  ///< Numbers become the same literals whatever the caller's.
  codegen::GraphBuilder builder_;
  u64 serial_;
  Trace* outer_;
  int outputs_ = 0;
  std::map<std::pair<std::shared_ptr<const void>, const Inputs*>, Array> lowered_;
  std::vector<InputUse> uses_;
  int clock_ = 0;
  bool has_written_copy_ = false;
};

/// The same array, required to have these static extents.
Array conform(Array array, Extents extents);
Array lower_constant(const ConstantBody& body);

/// Makes a graph's inputs from the arguments of a call, which it must be shown in the order they were
/// gathered.
class Inputs {
 public:
  /// `aliases` gives for each argument the first that is the same tensor. It is empty if they all count as
  /// distinct. `skipped` arguments come before the first that will be shown.
  explicit Inputs(std::vector<int> aliases = {}, int skipped = 0, bool has_literal_bounds = false)
      : aliases_(std::move(aliases)), next_(skipped), has_literal_bounds_(has_literal_bounds) {}

  Array tensor(Type type, Extents extents) { return tensor_at(next_++, type, extents); }
  Array tensor_at(int position, Type type, Extents extents);
  IndexExpr index();
  /// A bound of a range, which has this value now, and this sign always.
  IndexExpr bound(i64 value);
  Array constant(const ConstantBody& body);

  /// The input that an argument has become, if any.
  [[nodiscard]] Array find(int position) const;
  /// For each input, its argument.
  [[nodiscard]] const std::vector<int>& sources() const { return sources_; }
  /// The arguments that have become literals, and their values.
  [[nodiscard]] const std::vector<std::pair<int, i64>>& literals() const { return literals_; }
  /// The ids of the Constants among the arguments.
  [[nodiscard]] const std::vector<i64>& constants() const { return constants_; }

 private:
  std::vector<int> aliases_;
  int next_;
  bool has_literal_bounds_;
  std::vector<std::pair<int, i64>> literals_;
  std::vector<int> sources_;
  std::vector<Array> arrays_;
  std::vector<i64> constants_;
};

}  // namespace sinter::detail
