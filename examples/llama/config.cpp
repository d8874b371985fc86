#include "config.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <numbers>

#include "json.h"

namespace llama {
namespace {

using nlohmann::json;
using sinter::Error;
using std::int64_t;

constexpr int64_t kWidestHead = 1 << 16;

int64_t size_in(const json& given, const char* key, int64_t otherwise, int64_t most = INT32_MAX) {
  const int64_t value = field(given, key, otherwise);
  if (value <= 0 || value > most) throw Error(fmt::format("{} is out of range", key));
  return value;
}

Activation activation_in(const json& given) {
  static const std::map<std::string, Activation> known = {
      {"silu", Activation::silu},          {"swish", Activation::silu},
      {"relu", Activation::relu},          {"gelu", Activation::gelu},
      {"gelu_new", Activation::gelu_tanh}, {"gelu_pytorch_tanh", Activation::gelu_tanh}};
  const auto name = field<std::string>(given, "hidden_act", "silu");
  if (!known.contains(name)) throw Error(fmt::format("hidden_act is \"{}\", which is not supported", name));
  return known.at(name);
}

/// RoPE for a longer context than the model was trained on slows its slow pairs by a factor.
class RopeScaling {
 public:
  RopeScaling(const json& given, const Config& config)
      : settings_(field(given, field(given, "rope_scaling").empty() ? "rope_parameters" : "rope_scaling")),
        type_(field(settings_, "rope_type", field<std::string>(settings_, "type", "default"))),
        width_(static_cast<double>(config.head_width)),
        theta_(field(settings_, "rope_theta", field(given, "rope_theta", 1e4))) {
    const auto longest = static_cast<double>(config.context_length);
    trained_ = field(given, "original_max_position_embeddings",
                     field(settings_, "original_max_position_embeddings", longest));
    if (type_ == "default") return;
    // The dynamic kind changes nothing within the context length.
    if (type_ != "dynamic" && type_ != "linear" && type_ != "llama3" && type_ != "yarn") {
      throw Error(fmt::format("rope_type is \"{}\", which is not supported", type_));
    }
    for (const json* object : {&given, &std::as_const(settings_)})
      expect(*object, "partial_rotary_factor", 1);
    factor_ = type_ == "yarn" ? field(settings_, "factor", longest / trained_)
                              : settings_.at("factor").get<double>();
  }

  [[nodiscard]] double frequency(double pair) const {
    const double plain = std::pow(theta_, -2 * pair / width_);
    return std::lerp(plain, plain / factor_, std::clamp(slowed_share(pair, plain), 0.0, 1.0));
  }

  [[nodiscard]] double gain() const {
    if (type_ != "yarn") return 1;
    const auto scale = [&](double weight) { return 1 + 0.1 * weight * std::log(std::max(factor_, 1.0)); };
    const double own = field(settings_, "mscale", 0.0);
    const double all = field(settings_, "mscale_all_dim", 0.0);
    return field(settings_, "attention_factor", own != 0 && all != 0 ? scale(own) / scale(all) : scale(1));
  }

 private:
  [[nodiscard]] double slowed_share(double pair, double frequency) const {
    const double turns_for_each_radian = trained_ / (2 * std::numbers::pi);
    if (type_ == "llama3") {
      const double high = settings_.at("high_freq_factor");
      return (high - frequency * turns_for_each_radian) /
             (high - settings_.at("low_freq_factor").get<double>());
    }
    if (type_ != "yarn") return type_ == "linear" ? 1 : 0;
    const auto pair_with_turns = [&](const char* key, double otherwise) {
      const double turns = field(settings_, key, 0.0);
      return width_ / 2 * std::log(turns_for_each_radian / (turns == 0 ? otherwise : turns)) /
             std::log(theta_);
    };
    const bool truncates = field(settings_, "truncate", true);
    const double fast = pair_with_turns("beta_fast", 32);
    const double slow = pair_with_turns("beta_slow", 1);
    const double first = std::max(truncates ? std::floor(fast) : fast, 0.0);
    const double last = std::min(truncates ? std::ceil(slow) : slow, width_ - 1);
    return (pair - first) / (last == first ? 0.001 : last - first);
  }

  json settings_;
  std::string type_;
  double width_;
  double theta_;
  double trained_ = 0;
  double factor_ = 1;
};

Config parse_model(const json& given) {
  expect(given, "model_type", "llama");
  expect(given, "is_causal", true);
  for (const char* key :
       {"quantization_config", "sliding_window", "attention_chunk_size", "per_layer_config"}) {
    expect(given, key, nullptr);
  }
  for (const json& type : field(given, "layer_types"))
    expect({{"layer_types", type}}, "layer_types", "full_attention");

  const int64_t width = size_in(given, "hidden_size", 4096);
  const int64_t heads = size_in(given, "num_attention_heads", 32);
  Config config = {.width = width,
                   .layers = size_in(given, "num_hidden_layers", 32),
                   .heads = heads,
                   .kv_heads = size_in(given, "num_key_value_heads", heads),
                   .head_width = size_in(given, "head_dim", width / heads, kWidestHead),
                   .context_length = size_in(given, "max_position_embeddings", 2048),
                   .epsilon = field(given, "rms_norm_eps", 1e-6),
                   .activation = activation_in(given),
                   .attention_bias = field(given, "attention_bias", false),
                   .mlp_bias = field(given, "mlp_bias", false),
                   .tied_embeddings = field(given, "tie_word_embeddings", false),
                   .weights_file = field<std::string>(given, "transformers_weights", "")};
  const RopeScaling rope(given, config);
  for (int pair = 0; pair < config.head_width / 2; ++pair) {
    config.frequencies.push_back(static_cast<float>(rope.frequency(pair)));
  }
  config.rope_gain = rope.gain();
  return config;
}

Generation parse_generation(const json& given) {
  for (const char* key : {"num_beams", "num_beam_groups", "guidance_scale", "encoder_repetition_penalty"}) {
    expect(given, key, 1);
  }
  for (const char* key : {"penalty_alpha", "encoder_no_repeat_ngram_size"}) expect(given, key, 0);
  expect(given, "token_healing", false);
  for (const char* key : {"stop_strings", "sequence_bias", "forced_bos_token_id", "forced_eos_token_id",
                          "exponential_decay_length_penalty", "watermarking_config", "dola_layers",
                          "constraints", "force_words_ids", "max_time"}) {
    expect(given, key, nullptr);
  }
  const auto tokens = [&](const char* key) {
    const json one_or_list = field(given, key);
    return Generation::Tokens(one_or_list.begin(), one_or_list.end());
  };
  Generation generation = {
      .end_tokens = tokens("eos_token_id"),
      .repetition_penalty = field(given, "repetition_penalty", 1.0),
      .no_repeat_ngram_size = field<int64_t>(given, "no_repeat_ngram_size", 0),
      .min_length = field(given, "min_new_tokens").is_null() ? field<int64_t>(given, "min_length", 0) : 0,
      .min_new_tokens = field<int64_t>(given, "min_new_tokens", 0),
      .suppressed_first = tokens("begin_suppress_tokens"),
      .banned = field(given, "bad_words_ids", std::vector<Generation::Tokens>())};
  if (generation.repetition_penalty <= 0) throw Error("repetition_penalty must be positive");
  std::erase_if(generation.banned, [&](const Generation::Tokens& word) {
    return word.empty() || (word.size() == 1 && std::ranges::count(generation.end_tokens, word[0]) > 0);
  });
  for (const std::int32_t token : tokens("suppress_tokens")) generation.banned.push_back({token});
  return generation;
}

}  // namespace

Config read_config(const std::string& folder) {
  Config config;
  read_json(folder + "/config.json", [&](const json& given) { config = parse_model(given); });
  // Where there is a file for generation, it alone counts.
  const std::string own = folder + "/generation_config.json";
  read_json(std::filesystem::exists(own) ? own : folder + "/config.json",
            [&](const json& given) { config.generation = parse_generation(given); });
  return config;
}

}  // namespace llama
