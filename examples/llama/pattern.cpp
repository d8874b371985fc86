#include "pattern.h"

#include <fmt/format.h>
#include <sinter/runtime/error.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

namespace llama {
namespace {

using sinter::Error;

std::string pcre_message(int code) {
  std::array<PCRE2_UCHAR, 256> buffer{};
  pcre2_get_error_message(code, buffer.data(), buffer.size());
  return reinterpret_cast<const char*>(buffer.data());
}

/// Null if it is malformed.
std::shared_ptr<void> compile(const std::string& source, int& error) {
  PCRE2_SIZE offset = 0;
  return std::shared_ptr<pcre2_code>(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                    PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE, &error, &offset, nullptr),
      pcre2_code_free);
}

/// Rewrites Oniguruma's dialect as PCRE2's.
class Translator {
 public:
  explicit Translator(std::string_view source) : source_(source), rest_(source) {}

  std::string translate() {
    std::string result = "(*LF)";
    while (!rest_.empty()) result += rest_[0] == '\\' && rest_.size() > 1 ? escape() : plain();
    return result;
  }

 private:
  std::string take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return std::string(taken);
  }

  [[noreturn]] void refuse(std::string_view part) const {
    throw Error(fmt::format("{} is not supported in the tokenizer's pattern {}", part, source_));
  }

  std::string escape() {
    constexpr std::string_view kWord = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
    std::string both = take(2);
    const char letter = both[1];
    // PCRE2 counts U+180E as a space, and marks as no part of a word.
    if (letter == 's' || letter == 'S') return letter == 's' ? R"(\p{White_Space})" : R"(\P{White_Space})";
    if (letter == 'w' && in_class_) return std::string(kWord);
    if ((letter == 'w' || letter == 'W') && !in_class_) {
      // Outside a class, Oniguruma adds the superscripts and fractions of Latin-1.
      return fmt::format(R"([{}{}\xb2\xb3\xb9\xbc-\xbe])", letter == 'w' ? "" : "^", kWord);
    }
    if (letter == 'u') return fmt::format("\\x{{{}}}", take(4));
    if (letter == 'v') return R"(\x0b)";
    if ((letter == 'p' || letter == 'P') && rest_.starts_with('{')) {
      // To PCRE2 a script's bare name also means the characters that it shares with others.
      const std::string name = take(rest_.find('}') + 1);
      const std::string script = both + "{sc:" + name.substr(std::min<std::size_t>(name.size(), 1));
      int error = 0;
      return compile(script, error) ? script : both + name;
    }
    if (letter == 'x' && rest_.starts_with('{')) return both + take(rest_.find('}') + 1);
    const bool is_same = std::string_view("dDrntfaexAzZ").find(letter) != std::string_view::npos;
    if (!is_same && std::isalpha(static_cast<unsigned char>(letter)) != 0) refuse(both);
    return both;
  }

  std::string plain() {
    if (in_class_) {
      if (rest_.starts_with('[') || rest_.starts_with("&&")) refuse("a class within a class");
      in_class_ = !rest_.starts_with(']');
      return take(1);
    }
    for (const std::string_view opening : {"[^]", "[]", "["}) {
      if (!rest_.starts_with(opening)) continue;
      in_class_ = true;
      return take(opening.size());
    }
    for (const std::string_view group : {"(?:", "(?=", "(?!", "(?<", "(?>", "(?i:"}) {
      if (rest_.starts_with(group)) return take(group.size());
    }
    if (rest_.starts_with("(?i)") && rest_.size() == source_.size()) return take(4);
    for (const std::string_view other : {"(?", "(*", "{,", "}+", "}?"}) {
      if (rest_.starts_with(other)) refuse(other);
    }
    return take(1);
  }

  std::string_view source_;
  std::string_view rest_;
  bool in_class_ = false;
};

}  // namespace

std::string_view character_at(std::string_view text, std::size_t offset) {
  return text.substr(offset, std::max(std::countl_one(static_cast<unsigned char>(text[offset])), 1));
}

Pattern::Pattern(const std::string& source) {
  int error = 0;
  code_ = compile(Translator(source).translate(), error);
  if (!code_) throw Error(fmt::format("the tokenizer's pattern {}: {}", source, pcre_message(error)));
}

Pattern Pattern::any_of(std::vector<std::string> texts) {
  std::ranges::sort(texts, std::greater(), &std::string::size);
  std::string source = "(?!)";
  for (const std::string& text : texts) {
    source += '|';
    for (const unsigned char byte : text) {
      source += byte < 0x80 ? fmt::format("\\x{:02x}", byte) : std::string(1, static_cast<char>(byte));
    }
  }
  return Pattern(source);
}

std::vector<Pattern::Piece> Pattern::pieces(std::string_view text) const {
  const std::shared_ptr<pcre2_match_data> match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  std::vector<Piece> pieces;
  std::size_t done = 0;
  for (std::size_t from = 0; from < text.size();) {
    const int status =
        pcre2_match(static_cast<const pcre2_code*>(code_.get()), reinterpret_cast<PCRE2_SPTR>(text.data()),
                    text.size(), from, from > 0 ? PCRE2_NO_UTF_CHECK : 0, match.get(), nullptr);
    if (status == PCRE2_ERROR_NOMATCH) break;
    if (status < 0) throw Error("the prompt cannot be tokenised: " + pcre_message(status));
    const PCRE2_SIZE* found = pcre2_get_ovector_pointer(match.get());
    // An empty match does not count where the last one ended.
    if (found[1] == done && !pieces.empty()) {
      from += character_at(text, from).size();
      continue;
    }
    if (found[0] > done) pieces.push_back({done, found[0], false});
    pieces.push_back({found[0], found[1], true});
    from = done = found[1];
  }
  if (done < text.size()) pieces.push_back({done, text.size(), false});
  return pieces;
}

bool Pattern::occurs_in(std::string_view text) const {
  return std::ranges::any_of(pieces(text), &Piece::matches);
}

}  // namespace llama
