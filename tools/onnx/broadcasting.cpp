#include "sinter/tools/onnx/broadcasting.h"

#include <algorithm>
#include <random>

#include "sinter/dsl/ops/indexing.h"
#include "sinter/runtime/error.h"

namespace sinter::onnx {
namespace {

using namespace codegen;

constexpr int kTrials = 8192;
/// Sizes that the model accepts must come up this often, before it means anything that none stretched.
constexpr int kLeastAccepted = 16;

void for_each_part(const IndexExpr& expr, const std::function<void(const IndexExpr&)>& visit) {
  visit(expr);
  for (const Term& term : expr.terms()) {
    for (const Atom& atom : term.factors) {
      if (atom.is_leaf()) continue;
      for_each_part(atom.a, visit);
      for_each_part(atom.b, visit);
    }
  }
}

/// Looks for sizes that the model accepts, with which one extent is 1 and another is not. The index algebra
/// proves too little about divisions and minima to settle that.
class StretchSearch {
 public:
  StretchSearch(const Graph& graph, const Facts& facts, const IndexExpr& from, const IndexExpr& to)
      : from_(facts.reduce(from)), to_(facts.reduce(to)), values_(graph.symbols.size()) {
    note(from_);
    note(to_);
    const std::set<int> own = drawn_;
    for (const Requirement& requirement : graph.requirements) {
      // With one symbol for each set of equal ones.
      const IndexExpr value =
          substitute(requirement.value, [&](const Atom& symbol) { return facts.reduce(IndexExpr(symbol)); });
      const std::set<int> symbols = symbols_of(value);
      if (!std::ranges::includes(own, symbols) && !std::ranges::includes(symbols, own)) continue;
      requirements_.push_back({requirement.kind, value});
      note(value);
      // With another axis empty, any number of elements is the same.
      for (const int symbol : symbols) {
        const IndexExpr extent = IndexExpr::symbol(symbol);
        if (!own.contains(symbol) && floor_mod(value, extent) == 0) positive_.insert(extent);
      }
    }
  }

  bool may_find() {
    const std::vector<std::int64_t> sizes(sizes_.begin(), sizes_.end());
    std::mt19937 random(1);
    int accepted = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      for (const int symbol : drawn_) {
        const auto small = static_cast<std::int64_t>(random() % 4);
        values_[symbol] = random() % 3 == 0 ? sizes[random() % sizes.size()] : small;
      }
      try {
        const bool stretches = value(from_) == 1 && value(to_) != 1;
        if ((!stretches && accepted == kLeastAccepted) || !is_accepted()) continue;
        if (stretches) return true;
        ++accepted;
      } catch (const Error&) {
        continue;  // These sizes overflow.
      }
    }
    return accepted < kLeastAccepted;
  }

 private:
  /// The sizes worth trying are those next to the expression's own numbers.
  void note(const IndexExpr& expr) {
    drawn_.merge(symbols_of(expr));
    for_each_part(expr, [&](const IndexExpr& part) {
      if (part.offset() > -(1 << 24) && part.offset() < 1 << 24) {
        for (const int step : {0, 1, 2}) sizes_.insert(std::abs(std::abs(part.offset()) + step - 1));
      }
      for (const Term& term : part.terms()) {
        for (const Atom& atom : term.factors) {
          if (atom.kind == Atom::Kind::quotient && !atom.b.constant()) positive_.insert(atom.b);
        }
      }
    });
  }

  [[nodiscard]] std::int64_t value(const IndexExpr& expr) const { return evaluate(expr, values_); }

  [[nodiscard]] bool is_accepted() const {
    const auto holds = [&](const Requirement& requirement) {
      const std::int64_t result = value(requirement.value);
      return requirement.kind == Requirement::Kind::zero ? result == 0 : result >= 0;
    };
    return std::ranges::all_of(requirements_, holds) &&
           std::ranges::all_of(positive_, [&](const IndexExpr& expr) { return value(expr) > 0; });
  }

  IndexExpr from_;
  IndexExpr to_;
  std::set<int> drawn_;
  std::vector<Requirement> requirements_;
  std::set<IndexExpr> positive_;
  std::set<std::int64_t> sizes_ = {4, 5, 6, 7, 8, 16, 32, 64, 128, 224, 256, 448, 512, 1024, 4096};
  std::vector<std::int64_t> values_;
};

}  // namespace

std::set<int> symbols_of(const IndexExpr& expr) {
  std::set<int> symbols;
  any_leaf(expr, [&](const Atom& leaf) {
    if (leaf.is_symbol()) symbols.insert(leaf.id);
    return false;
  });
  return symbols;
}

bool Broadcaster::may_stretch(const IndexExpr& from, const IndexExpr& to) {
  const Facts& facts = builder_.facts();
  if (from.constant() || to == 1 || facts.equal(from, to)) return false;
  const std::pair pair(facts.reduce(from), facts.reduce(to));
  if (pair.first.constant()) return pair.first == 1;
  if (decisions_.all_rigid || decisions_.rigid.contains(pair)) return false;
  const auto [verdict, is_new] = verdicts_.try_emplace(pair);
  if (is_new) verdict->second = StretchSearch(builder_.snapshot(), facts, from, to).may_find();
  return verdict->second;
}

IndexExpr Broadcaster::meet(const IndexExpr& a, const IndexExpr& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  const bool a_stretches = may_stretch(a, b);
  const bool b_stretches = may_stretch(b, a);
  if (a_stretches != b_stretches) return a_stretches ? b : a;
  if (!a_stretches) return b.constant() ? b : a;
  std::set<IndexExpr> parts;
  for (const IndexExpr& extent : {a, b}) {
    parts.merge(parts_.contains(extent) ? std::set(parts_.at(extent)) : std::set{extent});
  }
  IndexExpr least = *parts.begin();
  IndexExpr most = least;
  for (const IndexExpr& part : parts) {
    least = min(least, part);
    most = max(most, part);
  }
  // The greatest, except that 1 stretches to 0 too.
  const IndexExpr result = min(most, least * most);
  if (!parts.contains(result)) parts_[result] = parts;
  return result;
}

Shape Broadcaster::meet(Shape a, const Shape& b) {
  if (a.size() < b.size()) a.insert(a.begin(), b.size() - a.size(), 1);
  for (auto axis = -std::ssize(b); axis < 0; ++axis) a.end()[axis] = meet(a.end()[axis], b.end()[axis]);
  return a;
}

Array Broadcaster::stretch(Array x, const Shape& shape) {
  for (int axis = -std::min(x.rank(), static_cast<int>(shape.size())); axis < 0; ++axis) {
    const IndexExpr& from = x.extent(axis);
    const IndexExpr& to = shape.end()[axis];
    if (!may_stretch(from, to)) continue;
    ShapeCheck(builder_, "broadcasting", {x.shape(), shape})
        .same((from - 1) * (from - to), 0, "an extent is neither 1 nor the one that it meets");
    x = ops::take(x, builder_.index({to}, min(IndexExpr::variable(0, to), from - 1)), axis);
  }
  return x;
}

Arrays Broadcaster::together(Arrays operands, int own_axes) {
  const auto own_part = [&](Array x) { return x.shape().end() - std::min(own_axes, x.rank()); };
  Shape shape;
  for (const Array x : operands) shape = meet(shape, Shape(x.shape().begin(), own_part(x)));
  for (Array& x : operands) {
    Shape whole = shape;
    whole.insert(whole.end(), own_part(x), x.shape().end());
    x = stretch(x, whole);
  }
  return operands;
}

bool Broadcaster::has_stretched() const {
  return std::ranges::any_of(verdicts_, [](const auto& verdict) { return verdict.second; });
}

void Broadcaster::reconsider() {
  if (!has_stretched()) return;
  const Graph graph = builder_.snapshot();
  const std::size_t before = decisions_.rigid.size();
  for (const auto& [pair, stretches] : verdicts_) {
    if (!stretches) continue;
    if (builder_.facts().equal(pair.first, pair.second) ||
        !StretchSearch(graph, builder_.facts(), pair.first, pair.second).may_find()) {
      decisions_.rigid.insert(pair);
    }
  }
  if (decisions_.rigid.size() > before) throw Restart();
}

}  // namespace sinter::onnx
