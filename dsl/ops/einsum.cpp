#include <fmt/format.h>

#include <string>

#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/equation.h"
#include "sinter/dsl/ops/linear_algebra.h"
#include "sinter/dsl/ops/support.h"
#include "sinter/dsl/ops/views.h"

namespace sinter::ops {
namespace {

struct Labelled {
  Array array;
  std::string labels;
};

bool has(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

Labelled without_repeats(ShapeCheck& check, Labelled x) {
  for (int k = 0; k < std::ssize(x.labels); ++k) {
    const char label = x.labels[k];
    const std::size_t again = x.labels.find(label, k + 1);
    if (again == std::string::npos) continue;
    check.same(x.array.extent(k), x.array.extent(static_cast<int>(again)),
               "the extents of a repeated label differ");
    x.array = diagonal(x.array, k, static_cast<int>(again));
    x.labels.erase(again, 1).erase(k--, 1).push_back(label);
  }
  return x;
}

/// Orders the axes as in `labels`, with extent 1 for those that it lacks.
Array align(const Labelled& x, std::string_view labels) {
  Axes order;
  Axes missing;
  for (int k = 0; k < std::ssize(labels); ++k) {
    if (has(x.labels, labels[k])) {
      order.push_back(static_cast<int>(x.labels.find(labels[k])));
    } else {
      missing.push_back(k);
    }
  }
  return expand_dims(permute_dims(x.array, order), missing);
}

Labelled sum_unless_needed(const Labelled& x, std::string_view needed) {
  Axes axes;
  std::string kept;
  for (int k = 0; k < std::ssize(x.labels); ++k) {
    if (has(needed, x.labels[k])) {
      kept += x.labels[k];
    } else {
      axes.push_back(k);
    }
  }
  return axes.empty() ? x : Labelled{reduce(Op::sum, widen_factor(x.array), axes, false), kept};
}

}  // namespace

Array einsum(std::string_view equation, const Arrays& operands) {
  ShapeCheck check("einsum", operands);
  Equation reader(equation, rules::rank(operands), [&](std::string_view problem, std::string_view subject) {
    check.that(false, fmt::format(fmt::runtime(problem), subject));
  });
  std::vector<Labelled> terms;
  for (const Array x : operands) {
    expect_factors("einsum", operands[0], x);
    terms.push_back(without_repeats(check, {x, std::string(reader.operand(x.rank()).view())}));
  }
  const std::string result(reader.result().view());

  Labelled total = terms[0];
  for (std::size_t k = 1; k < terms.size(); ++k) {
    std::string needed = result;
    for (std::size_t later = k + 1; later < terms.size(); ++later) needed += terms[later].labels;
    const Labelled a = sum_unless_needed(total, needed + terms[k].labels);
    const Labelled b = sum_unless_needed(terms[k], needed + a.labels);
    std::string labels;
    for (const char label : result + a.labels + b.labels) {
      if (!has(labels, label) && (has(a.labels, label) || has(b.labels, label))) labels += label;
    }
    const Array left = align(a, labels);
    const Array right = align(b, labels);
    rules::broadcast(check, left.shape(), right.shape());
    total = sum_unless_needed({widen_factor(left) * widen_factor(right), labels}, needed);
  }
  return cast(align(sum_unless_needed(total, result), result), product_type(operands[0].type()));
}

}  // namespace sinter::ops
