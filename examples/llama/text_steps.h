// What a tokenizer.json does to a text before its model sees the words.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace llama {

/// Both throw for a step that is not supported, and take null for none.
using Normaliser = std::function<std::string(std::string text)>;
Normaliser read_normaliser(const nlohmann::json& step);
using Splitter = std::function<std::vector<std::string>(const std::string& text)>;
Splitter read_pre_tokenizer(const nlohmann::json& step);

/// The bytes that a byte-level vocabulary spells like this. Any other text stands for itself.
std::string spelled_bytes(std::string_view spelling);

}  // namespace llama
