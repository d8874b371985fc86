#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sinter::codegen {

struct Token {
  enum class Kind : std::uint8_t { word, temporary, string, number, punctuation, end_of_line, end_of_text };

  Kind kind = Kind::end_of_line;
  std::string text;  ///< Without quotes and escapes.
  std::size_t offset = 0;
};

/// Splits `.sir` text. Comments run from # to the end of the line, and lines do not end inside brackets.
/// It throws plain messages; `location` says where.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  Token next();
  /// Where the last token began, even if reading it failed.
  [[nodiscard]] std::size_t token_offset() const { return start_; }
  /// `line:column`, both counted from 1.
  [[nodiscard]] std::string location(std::size_t offset) const;

 private:
  [[nodiscard]] char peek(std::size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  void skip_blanks();
  std::string string();

  std::string_view text_;
  std::size_t at_ = 0;
  std::size_t start_ = 0;
  int depth_ = 0;
};

/// Whether the text is one word token.
bool is_word(std::string_view text);
/// The string token that reads back as `text`.
std::string quote(std::string_view text);

}  // namespace sinter::codegen
