#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace llama {

/// A regular expression over UTF-8, in the dialect of Oniguruma, which Hugging Face's tokenizers use.
class Pattern {
 public:
  struct Piece {
    std::size_t begin;
    std::size_t end;
    bool matches;
  };

  /// Throws for what PCRE2 would read differently and cannot be translated.
  explicit Pattern(const std::string& source);
  /// Matches any of the texts, the longest first.
  static Pattern any_of(std::vector<std::string> texts);

  /// The matches, empty ones too, and what lies between them. Throws if the text is not UTF-8.
  [[nodiscard]] std::vector<Piece> pieces(std::string_view text) const;
  [[nodiscard]] bool occurs_in(std::string_view text) const;

 private:
  std::shared_ptr<void> code_;
};

/// The bytes of the character that starts at `offset`.
std::string_view character_at(std::string_view text, std::size_t offset);

}  // namespace llama
