#pragma once

#include <cstdint>
#include <string>

struct Options {
  std::string model = "mlp";
  std::string data = "/usr/share/datasets/fashion-mnist";
  std::string checkpoint;
  std::int64_t epochs = 6;
  std::int64_t max_steps = INT64_MAX;
  std::int64_t batch = 128;
  double rate = 1e-3;
  int threads = 0;
  bool time_step = false;
  bool profile = false;
};

/// Exits after printing help or a mistake.
Options parse_options(int argc, char** argv);
