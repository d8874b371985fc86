// What a version of a program takes for granted about the sizes and numbers of a call.
#pragma once

#include <cstddef>
#include <vector>

#include "sinter/codegen/graph/graph.h"
#include "sinter/dsl/engine/arguments.h"

namespace sinter::detail {

/// Something that the graph leaves open until it runs, and where to read it. Each is a word of a descriptor.
struct Probe {
  enum class Kind : u8 { outer_extent, inner_extent, stride, index, integer, real };

  [[nodiscard]] i64 read(const Arguments& arguments) const {
    const auto* descriptor = reinterpret_cast<const std::byte*>(arguments.tensors[argument]);
    return *reinterpret_cast<const i64*>(descriptor + offset);
  }
  [[nodiscard]] bool is_extent() const { return kind <= Kind::inner_extent; }
  [[nodiscard]] bool is_number() const { return kind >= Kind::index; }
  [[nodiscard]] bool is_symbol() const { return kind <= Kind::index; }

  Kind kind;
  Type type;  ///< Of a number.
  int argument;
  int offset;  ///< In the argument's descriptor.
  int input;
  int symbol;  ///< If it has one.
};

/// `sources` gives the argument of each input.
std::vector<Probe> find_probes(const codegen::Graph& graph, std::span<const int> sources,
                               const Arguments& arguments);

/// One for each probe.
using Values = std::vector<i64>;
Values read_probes(std::span<const Probe> probes, const Arguments& arguments);

struct Assumption {
  static constexpr int kNone = -1;

  i64 value;              ///< Unless it is fixed, this only guides the schedule.
  bool is_fixed = false;  ///< The code is for this value alone.
  int equals = kNone;     ///< An earlier number that always has the same value.

  friend bool operator==(const Assumption&, const Assumption&) = default;
};
using Assumptions = std::vector<Assumption>;

/// These values are expected, and nothing is fixed.
Assumptions expecting(const Values& values);
/// How many of them a call must meet.
int count_certain(const Assumptions& assumptions);

/// Whether a `Guard` admits and suits a call with these values.
bool serves(std::span<const Probe> probes, const Assumptions& assumptions, const Values& values);

/// The graph for calls that meet the assumptions. It gives the same bits, but does not take the numbers that it knows.
codegen::Graph assume(codegen::Graph graph, std::span<const Probe> probes, const Assumptions& assumptions);

/// The argument of each of that graph's inputs.
std::vector<int> remaining_sources(std::vector<int> sources, std::span<const Probe> probes,
                                   const Assumptions& assumptions);

/// Assumptions in the form that is quickest to test.
class Guard {
 public:
  Guard(std::span<const Probe> probes, const Assumptions& assumptions);

  /// Whether the code is right for these arguments.
  [[nodiscard]] bool admits(const Arguments& arguments) const {
    for (const auto& [probe, value] : fixed_) {
      if (probe.read(arguments) != value) return false;
    }
    for (const auto& [probe, other] : equal_) {
      if (probe.read(arguments) != other.read(arguments)) return false;
    }
    return true;
  }
  /// Whether the sizes that are not fixed are near enough to those that it was scheduled for.
  [[nodiscard]] bool suits(const Arguments& arguments, bool only_extents = false) const {
    for (const auto& [probe, low, high] : near_) {
      const i64 value = probe.read(arguments);
      if ((value < low || value > high) && (!only_extents || probe.is_extent())) return false;
    }
    return true;
  }

 private:
  struct Near {
    Probe probe;
    i64 low;
    i64 high;
  };

  std::vector<std::pair<Probe, i64>> fixed_;
  std::vector<std::pair<Probe, Probe>> equal_;
  std::vector<Near> near_;
};

}  // namespace sinter::detail
