#include "sinter/tools/onnx/conditions.h"

#include <fmt/format.h>

#include "sinter/tools/onnx/broadcasting.h"

namespace sinter::onnx {

using namespace codegen;

std::optional<bool> Conditions::find(const IndexExpr& condition) const {
  if (const auto value = builder_.facts().reduce(condition).constant()) return *value != 0;
  const auto found = settled_.find(condition);
  return found == settled_.end() ? std::nullopt : std::optional(found->second);
}

bool Conditions::settle(const IndexExpr& condition, bool likely, std::string_view what) {
  if (const std::optional<bool> known = find(condition)) return *known;
  const IndexExpr in_example = substitute(condition, [&](const Atom& symbol) -> std::optional<IndexExpr> {
    return example_.contains(symbol.id) ? std::optional(example_.at(symbol.id)) : std::nullopt;
  });
  bool value = in_example != 0;
  if (!in_example.constant()) {
    value = likely != (guesses_ < decisions_.overruled.size() && decisions_.overruled[guesses_]);
    ++guesses_;
  }
  Requirement requirement = {
      Requirement::Kind::zero, condition - (value ? 1 : 0),
      fmt::format("the model was imported for sizes with which {} is {}, but it is not with", what, value)};
  for (const int symbol : symbols_of(condition)) {
    requirement.message += fmt::format(" {} = {{}}", builder_.symbols()[symbol]);
    requirement.shown.push_back(IndexExpr::symbol(symbol));
  }
  builder_.require(std::move(requirement));
  return settled_[condition] = value;
}

}  // namespace sinter::onnx
