#pragma once

#include <map>
#include <optional>

#include "sinter/sinter.h"
#include "sinter/tools/bench/options.h"
#include "sinter/tools/bench/timing.h"

namespace sinter::bench {

/// One run of the benchmark protocol.
class Bench {
 public:
  explicit Bench(const Options& options) : options_(options) {}

  template <class T, i64... E>
  [[nodiscard]] Tensor<T, E...> input(int position) const {
    return load_npy<T, E...>(path("in", position));
  }
  template <class T, i64... E>
  [[nodiscard]] Constant<T, E...> weight(int position) const {
    return constant(input<T, E...>(position));
  }

  /// Times a function of Values through the chosen interface.
  template <class F, class... A>
  void time(const F& formula, const A&... arguments) {
    if (options_.interface == "expression") return;
    const auto function = jit(formula);
    decltype(function(arguments...)) results;
    Context& context = start();
    if (options_.interface == "jit") {
      if (dump([&] { return function.explain(options_.dump, arguments...); })) return;
      measure([&](i64 calls) {
        while (calls-- > 0) results = function(arguments...);
      });
      profile([&](const RunOptions& options) {
        const Context::Scope scope(context, options);
        results = function(arguments...);
      });
    } else {
      const Program program = options_.interface == "compile" ? function.compile(context, arguments...)
                                                              : function.specialise(context, arguments...);
      if (dump([&] { return program.explain(options_.dump); })) return;
      measure([&](i64 calls) {
        while (calls-- > 0) program.run(context, into(results), arguments...).check();
      });
      profile([&](const RunOptions& options) {
        program.run(context, options, into(results), arguments...).check();
      });
    }
    for_each_leaf(results,
                  [&, next = 0](const auto& result) mutable { save_npy(path("out", next++), result); });
  }

  /// The same for a formula that is as natural on Tensors, as one expression.
  template <class F, class... A>
  void time_expression(const F& formula, const A&... arguments) {
    if (options_.interface != "expression") return time(formula, arguments...);
    TensorFor<decltype(formula(arguments...))> result;
    start();
    if (dump([&] { return explain(formula(arguments...), options_.dump); })) return;
    measure([&](i64 calls) {
      while (calls-- > 0) result = formula(arguments...);
    });
    save_npy(path("out", 0), result);
  }

  /// Prints the report, and gives the exit status.
  [[nodiscard]] int finish() const;

 private:
  [[nodiscard]] std::string path(std::string_view prefix, int position) const;
  /// Starts the clock of the first call, and makes the context current.
  Context& start();
  /// Whether a stage was asked for.
  bool dump(const std::function<std::string()>& text);
  void measure(const Batch& batch);
  void profile(const std::function<void(const RunOptions&)>& run) const;

  Options options_;
  std::optional<Context> context_;
  std::optional<Context::Scope> scope_;
  Clock::time_point start_;
  std::optional<std::string> report_;
};

using Workloads = std::map<std::string, void (*)(Bench&)>;

Workloads fused_workloads();
Workloads contraction_workloads();

}  // namespace sinter::bench
