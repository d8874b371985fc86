#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace llama {

/// A regular expression over UTF-8.
class Pattern {
 public:
  explicit Pattern(const std::string& source);

  /// Cuts the text before and after each match. Throws if it is not UTF-8.
  [[nodiscard]] std::vector<std::string_view> split(std::string_view text) const;

 private:
  std::shared_ptr<void> code_;
};

/// Byte-level byte-pair encoding, from a Hugging Face tokenizer.json.
class Tokenizer {
 public:
  /// Throws for any other kind.
  explicit Tokenizer(const std::string& path);

  /// Adds no tokens of its own.
  [[nodiscard]] std::vector<std::int32_t> encode(std::string_view text) const;
  /// Its bytes, which may be part of a character. A special token has none.
  [[nodiscard]] std::string_view decode(std::int32_t token) const;

 private:
  struct Merge {
    std::int32_t rank;
    std::int32_t result;
  };

  void read(const nlohmann::json& file);
  void add_splitter(const nlohmann::json& step);
  void encode_piece(std::string_view piece, std::size_t splitter, std::vector<std::int32_t>& tokens) const;
  void encode_word(std::string_view word, std::vector<std::int32_t>& tokens) const;

  std::string path_;
  std::unordered_map<std::int32_t, std::string> bytes_of_;
  std::unordered_map<std::string, std::int32_t> added_;
  std::unordered_map<std::string, std::int32_t> whole_words_;  ///< That skip the merges.
  std::unordered_map<std::uint64_t, Merge> merges_;            ///< By the two tokens.
  std::array<std::int32_t, 256> byte_tokens_{};                ///< Negative where there is none.
  std::vector<Pattern> splitters_;                             ///< The first finds the added tokens.
};

}  // namespace llama
