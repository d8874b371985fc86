#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

#include "sinter/codegen/graph/graph_builder.h"
#include "sinter/tools/onnx/decisions.h"

namespace sinter::onnx {

/// Conditions on dynamic extents that must be settled at import, because a rank depends on them. Each is an
/// expression that is 0 or 1.
class Conditions {
 public:
  Conditions(codegen::GraphBuilder& builder, const Decisions& decisions)
      : builder_(builder), decisions_(decisions) {}

  void set_example(int symbol, std::int64_t value) { example_[symbol] = value; }

  /// Its value, if that is certain or settled already.
  [[nodiscard]] std::optional<bool> find(const codegen::IndexExpr& condition) const;
  /// Takes its value for the example's shapes, or else guesses, and has every run check it.
  bool settle(const codegen::IndexExpr& condition, bool likely, std::string_view what);
  [[nodiscard]] std::size_t guesses() const { return guesses_; }

 private:
  codegen::GraphBuilder& builder_;
  const Decisions& decisions_;
  std::map<int, std::int64_t> example_;
  std::map<codegen::IndexExpr, bool> settled_;
  std::size_t guesses_ = 0;
};

}  // namespace sinter::onnx
