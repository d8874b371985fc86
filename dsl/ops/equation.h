// Reads einsum's notation, for the C++ compiler and for the graph builder alike.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "sinter/codegen/graph/shape_rules.h"

namespace sinter::ops {

/// One character for each axis. The axes under an ellipsis get digits, which align at the right.
struct Labels {
  std::array<char, codegen::kMaxRank> characters{};
  int count = 0;

  [[nodiscard]] constexpr std::string_view view() const {
    return {characters.data(), static_cast<std::size_t>(count)};
  }
};

/// Gives the labels of each operand in turn, and then those of the result. On a mistake it calls
/// `fail(problem, subject)`, where {} in the problem stands for the subject, and goes on if that returns.
template <class Fail>
class Equation {
 public:
  constexpr Equation(std::string_view text, int operands, Fail fail)
      : text_(text), terms_(text.substr(0, text.find(kArrow))), fail_(fail) {
    if (std::count(terms_.begin(), terms_.end(), ',') + 1 != operands)
      fail_("expected one term for each operand", "");
  }

  constexpr Labels operand(int rank) {
    const std::string_view term = terms_.substr(0, terms_.find(','));
    terms_.remove_prefix(std::min(term.size() + 1, terms_.size()));
    const int letters = static_cast<int>(std::count_if(term.begin(), term.end(), is_letter));
    const int unnamed = std::max(rank - letters, 0);
    const Labels labels = spell(term, unnamed);
    if (labels.count != rank) fail_("the term '{}' does not have one label for each axis", term);
    unnamed_ = std::max(unnamed_, unnamed);
    for (const char label : labels.view()) ++uses_[label];
    return labels;
  }

  constexpr Labels result() {
    const std::size_t arrow = text_.find(kArrow);
    if (arrow == std::string_view::npos) return implicit_result();
    const Labels labels = spell(text_.substr(arrow + kArrow.size()), unnamed_);
    const std::string_view all = labels.view();
    for (std::size_t k = 0; k < all.size(); ++k) {
      if (uses_[all[k]] == 0 || all.find(all[k]) != k) {
        fail_("the result's label '{}' is repeated or in no operand", all.substr(k, 1));
      }
    }
    return labels;
  }

 private:
  static constexpr std::string_view kArrow = "->";
  static constexpr std::string_view kEllipsis = "...";

  static constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

  constexpr void append(Labels& labels, int label) {
    if (labels.count == codegen::kMaxRank) return fail_("the rank is over the limit of 8", "");
    labels.characters[labels.count++] = static_cast<char>(label);
  }

  constexpr Labels spell(std::string_view term, int unnamed) {
    Labels labels;
    const std::size_t dots = term.find(kEllipsis);
    for (std::size_t k = 0; k < term.size(); k += k == dots ? kEllipsis.size() : 1) {
      if (k == dots) {
        for (int back = unnamed - 1; back >= 0; --back) append(labels, '0' + back);
      } else if (is_letter(term[k])) {
        append(labels, term[k]);
      } else if (term[k] != ' ') {
        fail_("a term must have only letters and at most one ellipsis", "");
      }
    }
    return labels;
  }

  /// The ellipsis, and then the letters that are used once, in alphabetical order.
  constexpr Labels implicit_result() {
    Labels labels = spell(kEllipsis, unnamed_);
    for (int label = 'A'; label <= 'z'; ++label) {
      if (uses_[label] == 1) append(labels, label);
    }
    return labels;
  }

  std::string_view text_;
  std::string_view terms_;  ///< Those that are still to be read.
  Fail fail_;
  std::array<int, 'z' + 1> uses_{};
  int unnamed_ = 0;  ///< The most axes under any ellipsis.
};

}  // namespace sinter::ops
