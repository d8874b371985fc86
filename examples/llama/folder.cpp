#include "folder.h"

#include <fmt/core.h>

#include <filesystem>

#include "json.h"

namespace llama {
namespace {

using nlohmann::json;

Config parse_config(const json& given, const std::string& path) {
  const auto expect = [&](const json& object, const char* key, const json& supported) {
    if (const json value = field(object, key); !value.is_null() && value != supported) {
      throw Error(
          fmt::format("{}: {} is {}, but only {} is supported", path, key, value.dump(), supported.dump()));
    }
  };
  const auto size = [&](const char* key, i64 otherwise = 0) {
    const i64 value = field(given, key).is_null() ? otherwise : given[key].get<i64>();
    if (value <= 0 || value > INT32_MAX) {
      throw Error(fmt::format("{}: {} is missing or out of range", path, key));
    }
    return value;
  };
  const json rope = given.value("rope_parameters", json::object());
  expect(given, "model_type", "llama");
  expect(given, "hidden_act", "silu");
  expect(given, "attention_bias", false);
  expect(given, "mlp_bias", false);
  expect(given, "rope_scaling", nullptr);
  expect(rope, "rope_type", "default");

  const json end = field(given, "eos_token_id");
  const i64 heads = size("num_attention_heads");
  return {.width = size("hidden_size"),
          .layers = size("num_hidden_layers"),
          .heads = heads,
          .kv_heads = size("num_key_value_heads", heads),
          .head_width = size("head_dim", size("hidden_size") / heads),
          .context_length = size("max_position_embeddings"),
          .epsilon = given.value("rms_norm_eps", 1e-6),
          .rope_theta = rope.value("rope_theta", given.value("rope_theta", 1e4)),
          .tied_embeddings = given.value("tie_word_embeddings", false),
          .end_tokens = std::vector<i32>(end.begin(), end.end())};
}

}  // namespace

Folder::Folder(const std::string& path) : path_(path) {
  const std::string config = path + "/config.json";
  read_json(config, [&](const json& given) { config_ = parse_config(given, config); });
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    if (entry.path().extension() == ".safetensors") files_.emplace_back(entry.path());
  }
}

const Safetensors& Folder::file_with(const std::string& name) const {
  for (const Safetensors& file : files_) {
    if (file.contains(name)) return file;
  }
  throw Error(fmt::format("{}: no .safetensors file has {}", path_, name));
}

}  // namespace llama
