#include "sinter/tests/differential/compare.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "sinter/codegen/graph/simplify.h"
#include "sinter/codegen/plan/compile.h"
#include "sinter/codegen/plan/explain.h"
#include "sinter/tests/differential/guarded.h"
#include "sinter/tests/differential/tolerance.h"

namespace sinter::testing {
namespace {

using codegen::Parameter;
using codegen::Position;

struct Mismatch {
  std::string message;
};

/// Without tolerances, the two must be the same.
void expect_agreement(const std::string& what, const Strided& got, const Strided& wanted,
                      const Strided* tolerances = nullptr) {
  std::int64_t wrong = 0;
  std::string first;
  for_each_position(wanted.shape(), [&](const Position& at) {
    const double tolerance = tolerances == nullptr ? 0 : codegen::to_real(Type::f64, tolerances->get(at));
    if (agrees(wanted.type(), got.get(at), wanted.get(at), tolerance) || wrong++ > 0) return;
    first = fmt::format("[{}] is {}, not {} within {:.3g}",
                        fmt::join(at.begin(), at.begin() + wanted.rank(), ", "),
                        codegen::element_to_string(wanted.type(), got.get(at)),
                        codegen::element_to_string(wanted.type(), wanted.get(at)), tolerance);
  });
  if (wrong > 0) {
    throw Mismatch{fmt::format("{}: {} of {} elements differ; {}", what, wrong, wanted.size(), first)};
  }
}

Strided snapshot(const Strided& x) {
  Strided copy = Strided::allocate(x.type(), x.shape());
  copy_elements(x, copy);
  return copy;
}

/// The arguments of one run.
class Arguments {
 public:
  Arguments(const Case& test, bool at_start) : test_(test) {
    const auto add = [&](const Parameter& parameter) {
      const codegen::Node& node = test.graph.nodes[parameter.node];
      std::vector<std::int64_t> shape = numbers(node.shape);
      // A failing requirement can make the extent of a result negative.
      for (std::int64_t& extent : shape) extent = std::max<std::int64_t>(extent, 0);
      memory_.emplace_back(Strided::over(nullptr, node.type, shape), numbers(parameter.strides), at_start);
      tensors_.push_back(memory_.back().elements().tensor);
    };
    for (const Parameter& input : test.graph.inputs) add(input);
    for (const Parameter& output : test.graph.outputs) add(output);
    for (std::size_t k = 0; k < test.inputs.size(); ++k) copy_elements(test.inputs[k], {tensors_[k]});
  }

  /// Puts the last output on top of an input, if one has its layout.
  void overlap() {
    const Strided output{tensors_.back()};
    for (std::size_t k = 0; k < test_.inputs.size() && !test_.graph.outputs.empty(); ++k) {
      const Strided input{tensors_[k]};
      if (test_.graph.inputs[k].updated || input.type() != output.type() ||
          !std::ranges::equal(input.shape(), output.shape()) ||
          !std::ranges::equal(input.tensor.strides, output.tensor.strides)) {
        continue;
      }
      tensors_.back().data = input.tensor.data;
      overwritten_ = k;
    }
  }

  Status run(const Plan& plan, Context& context) { return plan.run(context, pointers_to(tensors_).data()); }

  /// Checks that the run wrote nothing else.
  std::vector<Strided> take_results(bool succeeded) {
    std::vector<Strided> results;
    for (std::size_t k = test_.inputs.size(); k < tensors_.size(); ++k) {
      results.push_back(snapshot({tensors_[k]}));
    }
    for (std::size_t k = 0; k < test_.inputs.size(); ++k) {
      if (succeeded && test_.graph.inputs[k].updated) {
        results.push_back(snapshot({tensors_[k]}));
      } else if (!succeeded || overwritten_ != k) {
        expect_agreement(fmt::format("input {} after the run", k), {tensors_[k]}, test_.inputs[k]);
      }
    }
    for (std::size_t k = 0; k < memory_.size(); ++k) {
      if (!memory_[k].gaps_are_intact()) {
        throw Mismatch{fmt::format("the run wrote beside the elements of argument {}", k)};
      }
    }
    return results;
  }

 private:
  [[nodiscard]] std::vector<std::int64_t> numbers(const codegen::Indices& list) const {
    std::vector<std::int64_t> values;
    for (const codegen::IndexExpr& expr : list) values.push_back(evaluate(expr, test_.symbols));
    return values;
  }

  const Case& test_;
  std::vector<Guarded> memory_;
  std::vector<sinter_tensor> tensors_;
  std::optional<std::size_t> overwritten_;
};

/// The same computation, for the compiler to treat in another way.
Graph respelled(const Case& test, int way, bool is_valid) {
  Graph graph = test.graph;
  std::map<int, std::int64_t> sizes;
  for (int symbol = 0; symbol < std::ssize(test.symbols); ++symbol) sizes[symbol] = test.symbols[symbol];
  if (way == 3 && is_valid && !sizes.empty()) return codegen::specialise(graph, sizes);
  if (way > 1) graph.choices = fmt::format("random {} {}", test.seed, way);
  if ((test.seed + way) % 2 == 0) graph.expected = sizes;
  graph.is_final = way == 1;
  return graph;
}

void count_tactics(const Graph& graph, const Subject& subject, Tally& tally) {
  const std::string schedule = codegen::explain(graph, "schedule", subject.target);
  for (std::size_t k = 0; k < kTactics.size(); ++k) {
    if (schedule.find(kTactics[k].words) != std::string::npos) ++tally.tactics[k];
  }
}

void compare(const Case& test, const Subject& subject, Tally& tally) {
  std::vector<Strided> wanted;
  std::string expected_error;
  try {
    wanted = evaluate_results(test.graph, test.inputs);
  } catch (const Error& error) {
    expected_error = error.what();
  }
  ++tally.graphs;
  tally.errors += expected_error.empty() ? 0 : 1;

  std::vector<Strided> first;
  for (int threads = 1; threads <= 3; ++threads) {
    Context context(
        {.backend = subject.backend, .threads = threads, .target = subject.target, .force_threads = true});
    const Graph graph = respelled(test, threads, expected_error.empty());
    const Plan plan = codegen::compile(graph, context);
    if (threads == 2 && subject.counts_tactics) count_tactics(graph, subject, tally);
    Arguments arguments(test, threads == 2);
    if (threads == 3 && expected_error.empty()) arguments.overlap();
    const Status status = arguments.run(plan, context);
    if (status.ok() && !expected_error.empty()) throw Mismatch{"the run missed an error: " + expected_error};
    if (!status.ok() && expected_error.empty()) {
      throw Mismatch{std::string("the run failed: ") + status.message()};
    }
    const std::vector<Strided> results = arguments.take_results(status.ok());
    if (threads == 1) first = results;
    for (std::size_t k = 0; k < wanted.size() && threads > 1; ++k) {
      expect_agreement(fmt::format("result {} of way {} against way 1", k, threads), results[k], first[k]);
    }
  }
  if (wanted.empty()) return;

  const std::vector<Strided> tolerances = evaluate_results(tolerance_graph(test.graph), test.inputs);
  for (std::size_t k = 0; k < wanted.size(); ++k) {
    expect_agreement(fmt::format("result {}", k), first[k], wanted[k], &tolerances[k]);
    for_each_position(wanted[k].shape(), [&](const Position& at) {
      const double tolerance = codegen::to_real(Type::f64, tolerances[k].get(at));
      ++(tolerance == 0 ? tally.exact : std::isinf(tolerance) ? tally.unchecked : tally.bounded);
    });
  }
}

}  // namespace

std::string compare_with_evaluator(const Case& test, const Subject& subject, Tally& tally) {
  try {
    compare(test, subject, tally);
    return "";
  } catch (const Mismatch& mismatch) {
    return mismatch.message;
  }
}

}  // namespace sinter::testing
