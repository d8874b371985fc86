#include "text_steps.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "json.h"
#include "pattern.h"

namespace llama {
namespace {

using nlohmann::json;
using sinter::Error;
using Texts = std::vector<std::string>;

constexpr const char* kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// A vocabulary spells each byte as a visible character: itself if it is one, else the next from U+0100 on.
const std::array<std::string, 256>& spellings() {
  static const std::array<std::string, 256> table = [] {
    std::array<std::string, 256> all;
    int next = 256;
    for (int byte = 0; byte < 256; ++byte) {
      const int code = byte <= ' ' || (byte >= 0x7f && byte <= 0xa0) || byte == 0xad ? next++ : byte;
      if (code >= 0x80) all[byte] += static_cast<char>(0xc0 | (code >> 6));
      all[byte] += static_cast<char>(code < 0x80 ? code : 0x80 | (code & 0x3f));
    }
    return all;
  }();
  return table;
}

Pattern pattern_of(const json& step) {
  const json& pattern = step.at("pattern");
  return pattern.contains("String") ? Pattern::any_of({pattern["String"].get<std::string>()})
                                    : Pattern(pattern.at("Regex").get<std::string>());
}

Normaliser replacing(const Pattern& pattern, const std::string& content) {
  return [=](const std::string& text) {
    std::string result;
    for (const auto& [begin, end, matches] : pattern.pieces(text)) {
      result += matches ? content : text.substr(begin, end - begin);
    }
    return result;
  };
}

/// A normaliser that needs Unicode's tables serves only texts without the characters that it may change.
Normaliser refusing(const std::string& name, const std::string& changed) {
  return [name, pattern = Pattern(changed)](std::string text) {
    if (!pattern.occurs_in(text)) return text;
    throw Error(
        fmt::format("the tokenizer's normalizer {} is not supported for the characters of this text", name));
  };
}

Splitter splitting(const Pattern& pattern, const std::string& behaviour, bool invert = false) {
  // Whether a piece joins the one before it, from whether that one and this one match.
  static const std::unordered_map<std::string, bool (*)(bool, bool)> rules = {
      {"Isolated", [](bool, bool) { return false; }},
      {"Removed", [](bool, bool) { return false; }},
      {"MergedWithPrevious", [](bool before, bool here) { return here && !before; }},
      {"MergedWithNext", [](bool before, bool here) { return before && !here; }},
      {"Contiguous", [](bool before, bool here) { return before == here; }}};
  if (!rules.contains(behaviour)) throw Error(fmt::format("the behavior {} is not supported", behaviour));
  return [=, joins = rules.at(behaviour)](const std::string& text) {
    Texts parts;
    bool before = false;
    for (const auto& [begin, end, matches] : pattern.pieces(text)) {
      const bool here = matches != invert;
      if (parts.empty() || !joins(before, here)) parts.emplace_back();
      if (!here || behaviour != "Removed") parts.back() += text.substr(begin, end - begin);
      before = here;
    }
    std::erase(parts, "");
    return parts;
  };
}

Texts whole(const std::string& text) { return {text}; }

Splitter byte_level(const json& step) {
  return [prefixes = field(step, "add_prefix_space") == true,
          split = step.value("use_regex", true) ? splitting(Pattern(kGpt2Words), "Isolated")
                                                : whole](const std::string& text) {
    Texts words = split(prefixes && !text.starts_with(' ') ? ' ' + text : text);
    for (std::string& word : words) {
      for (const unsigned char byte : std::exchange(word, "")) word += spellings()[byte];
    }
    return words;
  };
}

}  // namespace

Normaliser read_normaliser(const json& step) {
  const json type = field(step, "type");
  if (step.is_null() || type == "Sequence") {
    std::vector<Normaliser> steps;
    for (const json& each : field(step, "normalizers")) steps.push_back(read_normaliser(each));
    return [steps](std::string text) {
      for (const Normaliser& each : steps) text = each(std::move(text));
      return text;
    };
  }
  if (type == "Replace") return replacing(pattern_of(step), step.at("content"));
  if (type == "Prepend") {
    return [prefix = step.at("prepend").get<std::string>()](const std::string& text) {
      return text.empty() ? text : prefix + text;
    };
  }
  if (type == "Strip") {
    return replacing(Pattern(fmt::format("{}|{}", step.at("strip_left") == true ? R"(\A\s+)" : "(?!)",
                                         step.at("strip_right") == true ? R"(\s+\z)" : "(?!)")),
                     "");
  }
  if (type == "NFC") {
    // These have no other form, and combine with nothing before them.
    return refusing(
        "NFC", R"([^\x{0}-\x{2ff}\x{400}-\x{482}\x{2010}-\x{2064}\x{3001}-\x{3029}\x{3041}-\x{3096})"
               R"(\x{30a0}-\x{30ff}\x{4e00}-\x{9fff}\x{ac00}-\x{d7a3}\x{ff01}-\x{ff9d}\x{1f300}-\x{1faff}])");
  }
  if (type == "NFD" || type == "NFKC" || type == "NFKD") return refusing(type, R"([^\x{0}-\x{9f}])");
  if (type == "Lowercase") {
    return [check = refusing("Lowercase", R"((?![A-Z])\p{Changes_When_Lowercased})")](std::string text) {
      for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
      return check(std::move(text));
    };
  }
  throw Error(fmt::format("the normalizer {} is not supported", type.dump()));
}

Splitter read_pre_tokenizer(const json& step) {
  const json type = field(step, "type");
  if (step.is_null() || type == "Sequence") {
    std::vector<Splitter> steps;
    for (const json& each : field(step, "pretokenizers")) steps.push_back(read_pre_tokenizer(each));
    return [steps](const std::string& text) {
      Texts parts = {text};
      for (const Splitter& each : steps) {
        for (const std::string& part : std::exchange(parts, {}))
          std::ranges::move(each(part), std::back_inserter(parts));
      }
      return parts;
    };
  }
  if (type == "ByteLevel") return byte_level(step);
  if (type == "Split") return splitting(pattern_of(step), step.at("behavior"), field(step, "invert") == true);
  if (type == "Digits") {
    return splitting(Pattern(R"(\p{N})"),
                     field(step, "individual_digits") == true ? "Isolated" : "Contiguous");
  }
  if (type == "Punctuation")
    return splitting(Pattern(R"([\p{P}$+<=>^`|~])"), step.value("behavior", "Isolated"));
  if (type == "WhitespaceSplit") return splitting(Pattern(R"(\s)"), "Removed");
  if (type == "Whitespace")
    return splitting(Pattern(R"([\w\p{Join_Control}]+|[^\w\p{Join_Control}\s]+)"), "Removed", true);
  throw Error(fmt::format("the pre-tokenizer {} is not supported", step.dump()));
}

std::string spelled_bytes(std::string_view spelling) {
  static const std::unordered_map<std::string_view, char> bytes_of = [] {
    std::unordered_map<std::string_view, char> all;
    for (int byte = 0; byte < 256; ++byte) all[spellings()[byte]] = static_cast<char>(byte);
    return all;
  }();
  std::string bytes;
  for (std::size_t at = 0; at < spelling.size(); at += character_at(spelling, at).size()) {
    const auto found = bytes_of.find(character_at(spelling, at));
    if (found == bytes_of.end()) return std::string(spelling);
    bytes += found->second;
  }
  return bytes;
}

}  // namespace llama
