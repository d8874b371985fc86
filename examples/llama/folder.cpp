#include "folder.h"

#include <fmt/core.h>

#include <filesystem>
#include <set>

#include "json.h"

namespace llama {
namespace {

namespace fs = std::filesystem;

/// The files that transformers would load. Any others in the folder are no part of the model.
std::set<std::string> weight_files(const fs::path& folder, std::string name) {
  if (fs::exists(folder / "adapter_config.json")) {
    throw Error(fmt::format("{}: adapter_config.json is not supported; merge the adapter", folder.string()));
  }
  for (const char* usual : {"model.safetensors", "model.safetensors.index.json"}) {
    if (name.empty() && fs::exists(folder / usual)) name = usual;
  }
  if (name.empty()) {
    throw Error(fmt::format("{}: there is neither model.safetensors nor model.safetensors.index.json",
                            folder.string()));
  }
  const auto inside = [&](const fs::path& file) {
    if (file.is_absolute() || file.empty() || *file.lexically_normal().begin() == "..") {
      throw Error(fmt::format("the weights {} are outside the model's folder", file.string()));
    }
    return (folder / file).string();
  };
  if (!name.ends_with(".index.json")) return {inside(name)};
  std::set<std::string> shards;
  read_json(inside(name), [&](const nlohmann::json& index) {
    for (const nlohmann::json& shard : index.at("weight_map"))
      shards.insert(inside(shard.get<std::string>()));
  });
  return shards;
}

}  // namespace

Folder::Folder(const std::string& path) : path_(path), config_(read_config(path)) {
  for (const std::string& file : weight_files(path, config_.weights_file)) files_.emplace_back(file);
}

std::optional<Folder::Place> Folder::find(const std::string& name) const {
  // A decoder that was saved without its head has no prefix.
  for (const std::string& spelling :
       {name, name.starts_with("model.") ? name.substr(name.find('.') + 1) : name}) {
    std::optional<Place> found;
    for (const Safetensors& file : files_) {
      if (!file.contains(spelling)) continue;
      if (found) throw Error(fmt::format("{}: two shards have {}", path_, spelling));
      found = {&file, spelling};
    }
    if (found) return found;
  }
  return std::nullopt;
}

Folder::Place Folder::place_of(const std::string& name) const {
  std::optional<Place> place = find(name);
  // Either of two tied matrices stands in for the other, but one that is stored is used.
  const std::string embeddings = "model.embed_tokens.weight";
  const std::string head = "lm_head.weight";
  if (!place && config_.tied_embeddings && (name == embeddings || name == head)) {
    place = find(name == head ? embeddings : head);
  }
  if (!place) throw Error(fmt::format("{}: the weights have no {}", path_, name));
  return *place;
}

}  // namespace llama
