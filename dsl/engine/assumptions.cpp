#include "sinter/dsl/engine/assumptions.h"

#include <algorithm>
#include <map>

#include "sinter/codegen/graph/simplify.h"
#include "sinter/codegen/plan/faults.h"
#include "sinter/runtime/float_mode.h"

namespace sinter::detail {
namespace {

using codegen::Graph;
using codegen::IndexExpr;
using codegen::Op;

/// A schedule is kept for sizes up to this many times those that it was made for, or as many times smaller.
constexpr i64 kSizeRatio = 8;
/// Sizes up to this count as alike, since they fill at most a vector.
constexpr i64 kTinySize = 16;
/// A larger integer is no size, but perhaps a seed.
constexpr i64 kLargestSize = i64{1} << 48;

bool may_be_size(i64 value) { return -kLargestSize < value && value < kLargestSize; }

/// The least and the greatest value that a schedule for `expected` suits, if the probe has a say in it.
std::optional<std::pair<i64, i64>> suitable_range(const Probe& probe, i64 expected) {
  if ((!probe.is_extent() && probe.kind != Probe::Kind::index) || !may_be_size(expected)) return std::nullopt;
  const i64 high = std::max(std::abs(expected) * kSizeRatio, kTinySize);
  // An index may be a length or just a position, so only its growth counts.
  if (!probe.is_extent()) return std::pair(-high, high);
  return std::pair(expected <= kTinySize ? 0 : expected / kSizeRatio, high);
}

/// Whether the code no longer needs the number as an input.
bool drops_input(const Probe& probe, const Assumption& assumption) {
  return probe.is_number() &&
         (assumption.is_fixed || (assumption.equals != Assumption::kNone && !probe.is_symbol()));
}

template <class T>
void erase_dropped(std::vector<T>& inputs, std::span<const Probe> probes, const Assumptions& assumptions) {
  for (std::size_t i = probes.size(); i-- > 0;) {
    if (drops_input(probes[i], assumptions[i])) inputs.erase(inputs.begin() + probes[i].input);
  }
}

}  // namespace

std::vector<Probe> find_probes(const Graph& graph, std::span<const int> sources, const Arguments& arguments) {
  using Kind = Probe::Kind;
  constexpr int kShape = offsetof(sinter_tensor, shape);
  constexpr int kStrides = offsetof(sinter_tensor, strides);
  std::vector<Probe> probes;
  for (int i = 0; i < std::ssize(graph.inputs); ++i) {
    const codegen::Parameter& input = graph.inputs[i];
    const codegen::Node& node = graph.nodes[input.node];
    const auto add = [&](Kind kind, int offset, int symbol) {
      probes.push_back({kind, node.type, sources[i], offset, i, symbol});
    };
    const auto add_symbols = [&](const codegen::Indices& list, int offset, Kind first, Kind others) {
      for (int axis = 0; axis < std::ssize(list); ++axis, offset += sizeof(i64)) {
        if (const codegen::Atom* symbol = list[axis].atom())
          add(axis == 0 ? first : others, offset, symbol->id);
      }
    };
    add_symbols(node.shape, kShape, Kind::outer_extent, Kind::inner_extent);
    add_symbols(input.strides, kStrides, Kind::stride, Kind::stride);
    if (input.symbol) {
      add(Kind::index, kShape, *input.symbol);
    } else if (arguments.is_number(sources[i])) {
      add(is_float(node.type) ? Kind::real : Kind::integer, kShape, 0);
    }
  }
  return probes;
}

Values read_probes(std::span<const Probe> probes, const Arguments& arguments) {
  Values values(probes.size());
  std::ranges::transform(probes, values.begin(), [&](const Probe& probe) { return probe.read(arguments); });
  return values;
}

Assumptions expecting(const Values& values) {
  Assumptions assumptions;
  for (const i64 value : values) assumptions.push_back({value});
  return assumptions;
}

int count_certain(const Assumptions& assumptions) {
  return static_cast<int>(std::ranges::count_if(
      assumptions, [](const Assumption& each) { return each.is_fixed || each.equals != Assumption::kNone; }));
}

bool serves(std::span<const Probe> probes, const Assumptions& assumptions, const Values& values) {
  for (std::size_t i = 0; i < probes.size(); ++i) {
    const auto [value, is_fixed, equals] = assumptions[i];
    if (is_fixed || equals != Assumption::kNone) {
      if (values[i] != (is_fixed ? value : values[equals])) return false;
    } else if (const auto range = suitable_range(probes[i], value)) {
      if (values[i] < range->first || values[i] > range->second) return false;
    }
  }
  return true;
}

Graph assume(Graph graph, std::span<const Probe> probes, const Assumptions& assumptions) {
  const FloatMode mode(/*flush_subnormals=*/false);  // Literals fold alike whatever the caller's.
  const auto node_of = [&](const Probe& probe) { return graph.inputs[probe.input].node; };
  std::map<int, i64> fixed;
  std::map<int, i64> expected;
  for (std::size_t i = 0; i < probes.size(); ++i) {
    const Probe& probe = probes[i];
    const auto [value, is_fixed, equals] = assumptions[i];
    if (drops_input(probe, assumptions[i])) {
      codegen::Node& node = graph.nodes[node_of(probe)];
      node = is_fixed ? codegen::Node{.op = Op::literal, .type = probe.type, .bits = static_cast<u64>(value)}
                      : codegen::Node{
                            .op = Op::reshape, .type = probe.type, .operands = {node_of(probes[equals])}};
    } else if (equals != Assumption::kNone) {
      const IndexExpr difference =
          IndexExpr::symbol(probe.symbol, true) - IndexExpr::symbol(probes[equals].symbol, true);
      graph.requirements.push_back(
          {codegen::Requirement::Kind::zero, difference, "two integers must be equal"});
    }
    if (probe.is_symbol() && is_fixed) {
      fixed[probe.symbol] = value;
    } else if (probe.is_symbol() && may_be_size(value)) {
      expected[probe.symbol] = probe.is_extent() ? std::max<i64>(value, 1) : value;
    }
  }
  erase_dropped(graph.inputs, probes, assumptions);
  if (!fixed.empty())
    graph = codegen::with_faults_as_errors([&] { return codegen::specialise(graph, fixed); });
  graph.expected = std::move(expected);
  return graph;
}

std::vector<int> remaining_sources(std::vector<int> sources, std::span<const Probe> probes,
                                   const Assumptions& assumptions) {
  erase_dropped(sources, probes, assumptions);
  return sources;
}

Guard::Guard(std::span<const Probe> probes, const Assumptions& assumptions) {
  for (std::size_t i = 0; i < probes.size(); ++i) {
    const Probe& probe = probes[i];
    const auto [value, is_fixed, equals] = assumptions[i];
    if (is_fixed) {
      fixed_.emplace_back(probe, value);
    } else if (equals != Assumption::kNone) {
      equal_.emplace_back(probe, probes[equals]);
    } else if (const auto range = suitable_range(probe, value)) {
      near_.push_back({probe, range->first, range->second});
    }
  }
}

}  // namespace sinter::detail
