#include "sinter/tests/differential/generator.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "sinter/dsl/ops/ops.h"

namespace sinter::testing {

using namespace codegen;

namespace {

constexpr int kMaxPoolRank = 5;

}  // namespace

Case random_case(std::uint64_t seed, const GeneratorOptions& options) {
  return Generator(seed, options).generate();
}

Generator::Generator(std::uint64_t seed, const GeneratorOptions& options)
    : options_(options),
      random_(seed),
      case_{.seed = seed},
      budget_(
          std::min(options.max_elements, chance(0.08) ? 150'000 : pick<std::int64_t>({70, 400, 400, 4000, 12000}))),
      dynamic_(pick({0.0, 0.5, 1.0})),
      may_fail_(!for_gradients() && chance(0.08)) {
  if (chance(0.5)) favourite_ = static_cast<Type>(between(0, 12));
}

std::int64_t Generator::between(std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
}

Type Generator::type(Types types) {
  if (for_gradients() && contains(types, Type::f64)) return Type::f64;
  for (Type choice = favourite_;; choice = static_cast<Type>(between(0, 12))) {
    if (contains(types, choice) && chance(0.75)) return choice;
  }
}

ops::Axes Generator::axes(Array x) {
  if (x.rank() > 0 && chance(0.6)) return {chance(0.5) ? -1 : axis(x)};
  ops::Axes result = ops::every_axis(x);
  std::erase_if(result, [this](int) { return chance(0.3); });
  return result;
}

IndexExpr Generator::symbol(std::int64_t value, bool may_be_negative) {
  case_.symbols.push_back(value);
  return builder.symbol("", may_be_negative);
}

IndexExpr Generator::extent(std::int64_t most, std::int64_t least) {
  most = std::max<std::int64_t>(most, 1);
  const std::int64_t power = std::int64_t{1} << between(2, 9);
  const std::int64_t wanted =
      chance(0.015) ? 0
                    : pick({between(1, 4), between(1, 9), between(1, 70), between(1, 70), between(1, most),
                            between((most + 1) / 2, most), power, power + between(-1, 1),
                            pick<std::int64_t>({13, 37, 97, 131, 251, 1021})});
  const std::int64_t chosen = std::max(least, wanted <= most ? wanted : between(1, most));
  return chance(dynamic_) ? symbol(chosen, false) : chosen;
}

IndexExpr Generator::index(std::int64_t value) {
  if (!chance(dynamic_ / 2)) return value;
  case_.inputs.push_back(Strided::allocate(Type::i64, {}));
  case_.inputs.back().set({}, value);
  case_.symbols.push_back(value);
  return builder.index_input(fmt::format("k{}", case_.inputs.size() - 1));
}

Shape Generator::shape(int rank, std::int64_t most_elements) {
  Shape result;
  for (int k = 0; k < rank; ++k) {
    const IndexExpr chosen = extent(k == rank - 1 ? most_elements : most_elements / (rank - k));
    most_elements /= std::max<std::int64_t>(value(chosen), 1);
    result.insert(result.begin() + between(0, k), chosen);
  }
  return result;
}

std::function<Bits()> Generator::elements(Type type) {
  const auto real = [this] { return static_cast<double>(between(-(1LL << 52), 1LL << 52)) * 0x1p-51; };
  if (for_gradients() && is_float(type)) return [=] { return from_real(type, real()); };
  if (type == Type::boolean) {
    return [this, set = pick({0.02, 0.5, 0.5, 0.98})] { return chance(set) ? 1 : 0; };
  }
  const std::int64_t style = between(0, 9);
  if (style < 3) return [=, this] { return from_integer(type, between(is_unsigned(type) ? 0 : -4, 4)); };
  if (!is_float(type)) {
    return [=, this] {
      if (style < 6) return from_integer(type, between(-70, 70));
      return chance(0.8)
                 ? from_integer(type, random_())
                 : pick<Bits>({lowest_element(type), highest_element(type), from_integer(type, -1), 0});
    };
  }
  return [=, this] {
    if (style == 9 && chance(0.1)) {
      // Sums of bf16 products may flush subnormals.
      const double tiny = type == Type::bf16 ? 1e-30 : to_real(type, 3);
      return from_real(type,
                       pick({0.0, HUGE_VAL, std::nan(""), tiny, 1e30, 0.5, 2.5, 0x1p31}) * pick({1, -1}));
    }
    return from_real(type, style == 8 ? std::ldexp(real(), static_cast<int>(between(-12, 12))) : real());
  };
}

Indices Generator::strides(const Shape& shape, bool written) {
  if (shape.empty() || chance(0.65)) return {};
  std::vector<int> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (chance(0.5)) std::swap(order[0], order[between(0, std::ssize(order) - 1)]);
  if (chance(0.3)) std::swap(order.back(), order[between(0, std::ssize(order) - 1)]);
  Indices result(shape.size());
  IndexExpr stride = pick({1, 1, 1, 2, 3});
  for (const int k : order) {
    result[k] = !written && chance(0.03) ? 0 : chance(0.12) ? -stride : stride;
    // A stride that is a symbol alone would give that symbol its value.
    if (!result[k].constant() || chance(result[k] == 1 ? 0.15 : 0.5)) {
      result[k] = symbol(value(result[k]), true);
    }
    stride *= shape[k] + pick({0, 0, 1, 5});
  }
  return result;
}

Array Generator::input(Type type, Shape shape, const std::function<Bits()>& element, bool may_be_constant) {
  std::vector<std::int64_t> extents;
  for (const IndexExpr& extent : shape) extents.push_back(value(extent));
  const Strided data = Strided::allocate(type, extents);
  for_each_position(extents, [&](const Position& at) { data.set(at, element()); });

  const bool is_static =
      std::ranges::all_of(shape, [](const IndexExpr& x) { return x.constant().has_value(); });
  if (may_be_constant && !for_gradients() && is_static && chance(0.25)) {
    return builder.constant(type, shape, {data.address(0), data.address(data.size())});
  }
  // An equal extent of its own, as a typed argument has, makes a requirement.
  Shape own = shape;
  for (IndexExpr& extent : own) {
    if (extent != 1 && chance(dynamic_ / 3)) extent = symbol(value(extent), false);
  }
  case_.inputs.push_back(data);
  return ops::stretch(builder.input(fmt::format("x{}", case_.inputs.size() - 1), type, own), shape);
}

Array Generator::recent(Types types, int least_rank) {
  Array x;
  if (!pool_.empty()) x = chance(0.7) ? pool_.back() : pool_[between(0, std::ssize(pool_) - 1)];
  if (!x || x.rank() < least_rank) {
    const Type element = type(types);
    const int rank = std::max(least_rank, pick({0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4}));
    x = pool_.emplace_back(input(element, shape(rank, budget_), elements(element), false));
  }
  return contains(types, x.type()) ? x : ops::cast(x, type(types));
}

Array Generator::array(Type type, const Shape& shape) {
  for (const Array x : pool_) {
    if (x.shape() == shape && chance(x.type() == type ? 0.4 : 0.15)) return ops::cast(x, type);
  }
  if (shape.size() >= 2 && chance(0.15)) {
    Shape swapped = shape;
    std::swap(swapped.back(), swapped[shape.size() - 2]);
    return ops::matrix_transpose(input(type, swapped, elements(type)));
  }
  return input(type, shape, elements(type));
}

ops::Operand Generator::operand(Type type, Shape shape) {
  if (chance(0.15)) return builder.literal(type, elements(type)());
  if (chance(0.05)) return ops::Scalar{input(type, {}, elements(type))};
  if (chance(0.4)) {
    shape.erase(shape.begin(), shape.begin() + between(0, std::ssize(shape) / 2));
    for (IndexExpr& extent : shape) extent = chance(0.4) ? 1 : extent;
  }
  return array(type, shape);
}

bool Generator::inject_fault() {
  failing_ = may_fail_ && chance(0.5);
  return failing_;
}

Array Generator::indices(const Shape& shape, const IndexExpr& length, std::optional<std::int64_t> padding) {
  const Type element = chance(0.5) ? pick({Type::i32, Type::i64}) : type(Types::integer);
  const std::int64_t n = value(length);
  const Wide least = to_integer(element, lowest_element(element));
  const Wide greatest = to_integer(element, highest_element(element));
  std::int64_t until_fault = inject_fault() ? between(0, value(product(shape))) : -1;
  const std::int64_t reach = chance(0.3) ? std::min<std::int64_t>(n, 3) : n;
  return input(element, shape, [&] {
    Wide index = between(chance(0.2) ? -reach : 0, reach - 1);
    if (padding && *padding >= least && chance(0.2)) index = *padding;
    if (until_fault-- == 0) index = pick<Wide>({n, -n - 1, least, greatest, Wide{1} << 32});
    return from_integer(element, std::clamp(index, least, greatest));
  });
}

Array Generator::divisor(Array x) {
  if (inject_fault()) return input(x.type(), x.shape(), elements(x.type()));
  return ops::where(ops::equal(x, 0), 3, x);
}

Case Generator::generate() && {
  std::vector<const Recipe*> choices;
  for (const Recipe& recipe : recipes()) {
    if (!options_.recipes.empty() && std::ranges::count(options_.recipes, recipe.name) == 0) continue;
    choices.insert(choices.end(), recipe.weight, &recipe);
  }
  for (std::int64_t steps = between(1, options_.max_steps); steps > 0 && !choices.empty(); --steps) {
    const Array x = choices[between(0, std::ssize(choices) - 1)]->grow(*this);
    // Only elements that a result uses have to be checked, so a possible fault is a result.
    if (x && (std::exchange(failing_, false) || chance(0.12))) outputs_.push_back(x);
    if (x && x.rank() <= kMaxPoolRank && size(x) <= 3 * budget_) pool_.push_back(x);
  }
  outputs_.push_back(pool_.empty() ? recent() : pool_.back());
  finish();
  return std::move(case_);
}

void Generator::finish() {
  if (for_gradients()) {
    Arrays inputs;
    for (const Parameter& parameter : builder.inputs()) {
      if (builder.node(parameter.node).type == Type::f64) inputs.emplace_back(builder, parameter.node);
    }
    outputs_ = options_.differentiate(outputs_, inputs);
  }
  for (std::size_t k = 0; k < builder.inputs().size() && !for_gradients(); ++k) {
    const Array target(builder, builder.inputs()[k].node);
    if (builder.inputs()[k].symbol || !chance(0.15)) continue;
    Array updated;
    for (const Array x : pool_) {
      if (x.shape() == target.shape() && x.id() != target.id()) updated = ops::cast(x, target.type());
    }
    if (updated) builder.update(target, updated);
  }

  // An extent that no input has yet gets an input for itself.
  std::vector<bool> bound(case_.symbols.size());
  for (const Parameter& parameter : builder.inputs()) {
    if (parameter.symbol) bound[*parameter.symbol] = true;
    for (const IndexExpr& extent : builder.node(parameter.node).shape) {
      if (extent.atom() != nullptr && extent.atom()->is_symbol()) bound[extent.atom()->id] = true;
    }
  }
  for (int id = 0; id < std::ssize(bound); ++id) {
    if (bound[id]) continue;
    builder.input(fmt::format("n{}", id), Type::u8, {IndexExpr::symbol(id)});
    case_.inputs.push_back(Strided::allocate(Type::u8, std::array{case_.symbols[id]}));
  }

  for (std::size_t k = 0; k < case_.inputs.size(); ++k) {
    Parameter& parameter = builder.inputs()[k];
    parameter.strides = strides(builder.node(parameter.node).shape, parameter.updated.has_value());
    Strided repeated = case_.inputs[k];
    for (std::size_t axis = 0; axis < parameter.strides.size(); ++axis) {
      if (value(parameter.strides[axis]) == 0) repeated.tensor.strides[axis] = 0;
    }
    copy_elements(repeated, case_.inputs[k]);
  }
  for (const Array x : outputs_) builder.output("", x, chance(0.4) ? strides(x.shape(), true) : Indices());
  case_.graph = std::move(builder).finish();
}

}  // namespace sinter::testing
