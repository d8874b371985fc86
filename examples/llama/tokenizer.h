#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "pattern.h"
#include "text_steps.h"

namespace llama {

/// Byte-level byte-pair encoding, from the tokenizer.json of a Hugging Face folder.
class Tokenizer {
 public:
  using Tokens = std::vector<std::int32_t>;

  /// Throws for any other kind.
  explicit Tokenizer(const std::string& folder);

  /// `framed` adds the tokens that the file's post-processor puts round a text, such as a start token.
  [[nodiscard]] Tokens encode(std::string_view text, bool framed) const;
  /// Its bytes, which may be part of a character. A special token has none.
  [[nodiscard]] std::string decode(std::int32_t token) const;

 private:
  struct Merge {
    std::int32_t rank;
    std::int32_t result;
  };

  /// Tokens that are found in the text before it is cut into words.
  struct AddedTokens {
    struct Token {
      std::int32_t id;
      bool single_word;
      bool strips_left;
      bool strips_right;
    };

    /// Appends those that it finds, and calls `between` for the rest of the text.
    void find(std::string_view text, Tokens& tokens,
              const std::function<void(std::string_view)>& between) const;

    std::unordered_map<std::string, Token> by_text;
    Pattern pattern = Pattern::any_of({});
  };

  void read_model(const nlohmann::json& model);
  void read_added_tokens(const nlohmann::json& list);
  void read_post_processor(const nlohmann::json& step);
  [[nodiscard]] std::int32_t id_of(const std::string& spelling) const;
  [[nodiscard]] Tokens characters_of(const std::string& word) const;
  void encode_word(const std::string& word, Tokens& tokens) const;

  std::unordered_map<std::string, std::int32_t> ids_;
  std::unordered_map<std::int32_t, std::string> spellings_;
  std::unordered_map<std::uint64_t, Merge> merges_;  ///< By the two tokens.
  bool skips_merges_ = false;                        ///< For a word that is a token itself.
  std::optional<std::int32_t> unknown_;
  bool fuses_unknown_ = false;
  AddedTokens before_normalising_;
  AddedTokens after_normalising_;
  Normaliser normalise_;
  Splitter split_;
  Tokens prefix_;
  Tokens suffix_;
  std::size_t truncation_ = std::numeric_limits<std::size_t>::max();
};

}  // namespace llama
