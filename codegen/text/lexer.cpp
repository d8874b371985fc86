#include "sinter/codegen/text/lexer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "sinter/codegen/text/text.h"
#include "sinter/runtime/error.h"

namespace sinter::codegen {
namespace {

using Kind = Token::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_word(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool continues_word(char c) { return starts_word(c) || is_digit(c) || c == '.'; }
bool ends_line(char c) { return c == '\n' || c == '\r'; }

}  // namespace

Lexer::Lexer(std::string_view text) : text_(text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text) {}

void Lexer::skip_blanks() {
  for (bool in_comment = false; at_ < text_.size(); ++at_) {
    const char c = peek();
    in_comment = c == '#' || (in_comment && !ends_line(c));
    if (!in_comment && c != ' ' && c != '\t' && !(ends_line(c) && depth_ > 0)) return;
  }
}

Token Lexer::next() {
  skip_blanks();
  start_ = at_;
  if (at_ == text_.size()) return {Kind::end_of_text, "", start_};
  const char c = text_[at_++];
  const auto token = [&](Kind kind) {
    return Token{kind, std::string(text_.substr(start_, at_ - start_)), start_};
  };
  if (ends_line(c)) return {Kind::end_of_line, "", start_};
  if (c == '"') return {Kind::string, string(), start_};
  if (continues_word(c) || c == '%') {
    const Kind kind = c == '%' ? Kind::temporary : starts_word(c) ? Kind::word : Kind::number;
    const auto signs_exponent = [&] {
      return kind == Kind::number && (peek() == '-' || peek() == '+') &&
             (text_[at_ - 1] == 'e' || text_[at_ - 1] == 'E');
    };
    while (continues_word(peek()) || signs_exponent()) ++at_;
    return token(kind);
  }
  if (std::string_view("()[]{},:=<>+-*").find(c) == std::string_view::npos) {
    if (c > ' ' && c < 0x7f) throw Error(fmt::format("unexpected character '{}'", c));
    throw Error(fmt::format(
        "unexpected byte {:#04x}; outside strings and comments, the text must be ASCII, saved as UTF-8",
        static_cast<unsigned char>(c)));
  }
  if ((c == '=' || c == '<' || c == '>') && peek() == '=') ++at_;
  if (c == ')' || c == ']') --depth_;
  if ((c == '(' || c == '[') && ++depth_ > kMaxTextDepth) {
    throw Error(fmt::format("brackets are nested over the limit of {}", kMaxTextDepth));
  }
  return token(Kind::punctuation);
}

std::string Lexer::string() {
  std::string result;
  for (; peek() != '"'; ++at_) {
    if (at_ >= text_.size() || ends_line(peek())) throw Error("the string has no closing quote");
    if (peek() != '\\') {
      result += peek();
    } else if (peek(1) == '"' || peek(1) == '\\') {
      result += text_[++at_];
    } else {
      const std::array digits = {peek(2), peek(3)};
      unsigned char byte = 0;
      if (peek(1) != 'x' || std::from_chars(digits.begin(), digits.end(), byte, 16).ptr != digits.end()) {
        throw Error(R"(the escapes are \", \\ and \xNN)");
      }
      result += static_cast<char>(byte);
      at_ += 3;
    }
  }
  ++at_;
  return result;
}

std::string Lexer::location(std::size_t offset) const {
  std::size_t line = 1;
  std::size_t column = 1;
  for (std::size_t k = 0; k < offset; ++k) {
    if (ends_line(text_[k])) {
      line += text_.substr(k, 2) == "\r\n" ? 0 : 1;
      column = 1;
    } else if ((text_[k] & 0xc0) != 0x80) {  // Not the middle of a UTF-8 character.
      ++column;
    }
  }
  return fmt::format("{}:{}", line, column);
}

bool is_word(std::string_view text) {
  return !text.empty() && starts_word(text[0]) && std::ranges::all_of(text, continues_word);
}

std::string quote(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    if (static_cast<unsigned char>(c) < ' ' || c == 0x7f) {
      result += fmt::format("\\x{:02x}", static_cast<int>(c));
    } else {
      result += c;
    }
  }
  return result + '"';
}

}  // namespace sinter::codegen
