#pragma once

#include <sinter/sinter.h>

#include "folder.h"

namespace llama {

/// A Llama decoder, with a cache of the keys and values of the tokens that it has read. It compiles for, and
/// runs in, the current context.
class Model {
 public:
  using Matrix = Tensor<f32, dyn, dyn>;

  /// The most tokens that `read` takes at once.
  static constexpr i64 kBatch = 512;

  /// `format` is f32, bf16, q8 or q4. The cache has room for `capacity` tokens.
  Model(const Folder& folder, const std::string& format, i64 capacity);

  /// Appends tokens. If that is aborted, the model is as it was.
  void read(std::span<const i32> tokens);
  /// The logits of what follows one token of the latest `read`. The next call overwrites them.
  View<f32, dyn> predict(i64 token = -1);

 private:
  /// Computes `out` from `in`, whose first row is at `position`.
  using Layer = std::function<void(Matrix& out, const Matrix& in, std::size_t position)>;

  Weight<dyn, dyn> embeddings_;
  std::vector<Layer> layers_;
  Program head_;
  Matrix state_;
  Matrix next_state_;
  Matrix logits_;
  std::size_t position_ = 0;
};

}  // namespace llama
