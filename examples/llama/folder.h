// A model's folder, as Hugging Face lays it out.
#pragma once

#include <sinter/dsl/typed/files.h>

#include <string>
#include <variant>
#include <vector>

namespace llama {

using namespace sinter;

struct Config {
  i64 width;
  i64 layers;
  i64 heads;
  i64 kv_heads;
  i64 head_width;
  i64 context_length;
  double epsilon;
  double rope_theta;
  bool tied_embeddings;
  std::vector<i32> end_tokens;
};

/// A weight in the type that the file has it in.
template <i64... E>
using Weight = std::variant<Constant<f32, E...>, Constant<f16, E...>, Constant<bf16, E...>>;

class Folder {
 public:
  /// Throws unless it holds a Llama.
  explicit Folder(const std::string& path);

  [[nodiscard]] const Config& config() const { return config_; }

  template <i64... E>
  [[nodiscard]] Weight<E...> weight(const std::string& module) const {
    const std::string name = module + ".weight";
    const Safetensors& file = file_with(name);
    if (file.type(name) == Type::bf16) return file.get<bf16, E...>(name);
    if (file.type(name) == Type::f16) return file.get<f16, E...>(name);
    return file.get<f32, E...>(name);
  }

 private:
  [[nodiscard]] const Safetensors& file_with(const std::string& name) const;

  std::string path_;
  Config config_;
  std::vector<Safetensors> files_;
};

}  // namespace llama
