#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <string>

#include "sinter/dsl/ops/elementwise.h"
#include "sinter/dsl/ops/linear_algebra.h"
#include "sinter/dsl/ops/support.h"
#include "sinter/dsl/ops/views.h"

namespace sinter::ops {
namespace {

/// The labels of the axes under an ellipsis, which align at the right.
constexpr std::string_view kEllipsisLabels = "01234567";

struct Labelled {
  Array array;
  std::string labels;
};

bool has(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

/// Spells out an ellipsis, as `count` labels.
std::string expand(ShapeCheck& check, std::string term, std::int64_t count) {
  const std::size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  check.that(std::ranges::all_of(term, [](unsigned char c) { return std::isalpha(c) != 0; }),
             "a term must have only letters and at most one ellipsis");
  if (dots != std::string::npos && count > 0) {
    term.insert(dots, kEllipsisLabels.substr(kEllipsisLabels.size() - count));
  }
  return term;
}

Labelled without_repeats(Labelled x) {
  for (int k = 0; k < std::ssize(x.labels); ++k) {
    const char label = x.labels[k];
    const std::size_t again = x.labels.find(label, k + 1);
    if (again == std::string::npos) continue;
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

std::string implicit_result(std::string all) {
  std::ranges::sort(all);
  std::string result;
  for (const char label : all) {
    if (has(kEllipsisLabels, label) ? !has(result, label) : std::ranges::count(all, label) == 1) {
      result += label;
    }
  }
  return result;
}

}  // namespace

Array einsum(std::string_view equation, const Arrays& operands) {
  ShapeCheck check("einsum", operands);
  std::string text(equation);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::string inputs = text.substr(0, arrow) + ',';
  check.that(std::ranges::count(inputs, ',') == std::ssize(operands), "expected one term for each operand");

  std::vector<Labelled> terms;
  std::string all;
  for (const Array x : operands) {
    expect_factors("einsum", operands[0], x);
    const std::string term = inputs.substr(0, inputs.find(','));
    inputs.erase(0, term.size() + 1);
    const std::string labels = expand(check, term, x.rank() - (std::ssize(term) - 3));
    check.that(std::ssize(labels) == x.rank(),
               fmt::format("the term '{}' does not have one label for each axis", term));
    terms.push_back(without_repeats({x, labels}));
    all += labels;
  }
  const auto unnamed = std::ranges::count_if(kEllipsisLabels, [&](char label) { return has(all, label); });
  const std::string result =
      arrow == std::string::npos ? implicit_result(all) : expand(check, text.substr(arrow + 2), unnamed);
  for (const char label : result) {
    check.that(has(all, label) && std::ranges::count(result, label) == 1,
               fmt::format("the result's label '{}' is repeated or in no operand", label));
  }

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
