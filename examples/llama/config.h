// What a model's config.json and generation_config.json say, read as transformers reads them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace llama {

enum class Activation : std::uint8_t { silu, relu, gelu, gelu_tanh };

/// What decides the next token besides its score. How to sample is left to the command line.
struct Generation {
  using Tokens = std::vector<std::int32_t>;

  Tokens end_tokens;
  double repetition_penalty;
  std::int64_t no_repeat_ngram_size;
  std::int64_t min_length;  ///< With the prompt.
  std::int64_t min_new_tokens;
  Tokens suppressed_first;
  std::vector<Tokens> banned;  ///< Sequences that must not be completed.
};

struct Config {
  std::int64_t width;
  std::int64_t layers;
  std::int64_t heads;
  std::int64_t kv_heads;
  std::int64_t head_width;
  std::int64_t context_length;
  double epsilon;
  Activation activation;
  bool attention_bias;
  bool mlp_bias;
  bool tied_embeddings;
  std::vector<float> frequencies;  ///< The angle by which each pair of features turns for each position.
  double rope_gain = 1;
  std::string weights_file;  ///< Empty for the usual names.
  Generation generation;
};

/// Throws for a setting that the example does not follow, and names it.
Config read_config(const std::string& folder);

}  // namespace llama
