// A model's folder, as Hugging Face lays it out.
#pragma once

#include <sinter/dsl/typed/files.h>

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "config.h"

namespace llama {

using namespace sinter;

/// A weight in the type that the file has it in.
template <i64... E>
using Weight = std::variant<Constant<f32, E...>, Constant<f16, E...>, Constant<bf16, E...>>;

class Folder {
 public:
  /// Throws unless it holds a Llama.
  explicit Folder(const std::string& path);

  [[nodiscard]] const Config& config() const { return config_; }

  template <i64... E>
  [[nodiscard]] Weight<E...> weight(const std::string& wanted) const {
    const auto [file, name] = place_of(wanted);
    if (file->type(name) == Type::bf16) return file->template get<bf16, E...>(name);
    if (file->type(name) == Type::f16) return file->template get<f16, E...>(name);
    return file->template get<f32, E...>(name);
  }

 private:
  struct Place {
    const Safetensors* file;
    std::string name;
  };

  [[nodiscard]] std::optional<Place> find(const std::string& name) const;
  [[nodiscard]] Place place_of(const std::string& name) const;

  std::string path_;
  Config config_;
  std::vector<Safetensors> files_;
};

}  // namespace llama
