#pragma once

#include <filesystem>

#include "models.h"

inline constexpr const char* kCheckpointFormat = "sinter-fashion-mnist 1";

/// How far training has come. The order of the data follows from this.
struct Progress {
  i64 steps = 0;
  i64 epoch = 0;
  i64 position = 0;  ///< In the epoch's order of the images.
};

/// Visits each tensor with its name in the file: weights.0, ..., first_moments.0, ...
template <class State, class Visit>
void for_each_named(State& state, Visit visit) {
  constexpr std::array kParts = {"weights.", "first_moments.", "second_moments."};
  for (std::size_t part = 0; part < kParts.size(); ++part) {
    int position = 0;
    for_each_leaf(state[part],
                  [&](auto& tensor) { visit(kParts[part] + std::to_string(position++), tensor); });
  }
}

template <class Net>
void save_checkpoint(const std::string& path, const Training<Net>& state, const Progress& progress) {
  const Tensor<i64, 3> counters = {progress.steps, progress.epoch, progress.position};
  std::vector<NamedTensor> tensors = {{"progress", counters}};
  for_each_named(state,
                 [&](const std::string& name, const auto& tensor) { tensors.emplace_back(name, tensor); });
  save_safetensors(path, tensors, {{"format", kCheckpointFormat}});
}

template <class Net>
Progress load_checkpoint(const std::string& path, Training<Net>& state) {
  const Safetensors file(path);
  if (!file.metadata().contains("format") || file.metadata().at("format") != kCheckpointFormat) {
    throw Error(path + " is not a checkpoint of this program; choose another --checkpoint");
  }
  for_each_named(state, [&]<i64... E>(const std::string& name, Tensor<float, E...>& tensor) {
    tensor = file.get<float, E...>(name);
  });
  const auto counters = file.get<i64, 3>("progress");
  return {counters.at(0), counters.at(1), counters.at(2)};
}
