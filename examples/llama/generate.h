#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace llama {

struct Request {
  std::string model;
  std::string weights = "q8";
  std::string prompt;
  std::int64_t tokens = 128;
  int threads = 0;
  std::string backend = "cpu";
  double temperature = 0;
  std::int64_t top_k = 0;
  std::uint64_t seed = 0;
  bool bare_prompt = false;
  bool ignore_end = false;
  bool perplexity = false;
  bool profile = false;

  std::function<bool()> should_stop;
  std::function<void(std::string_view bytes)> on_text;
};

struct Reply {
  std::vector<std::int32_t> prompt_tokens;
  std::vector<std::int32_t> tokens;
  std::string text;
  double load_seconds = 0;
  double prefill_tps = 0;
  double decode_tps = 0;
  double perplexity = 0;
  bool stopped = false;
};

/// If it is told to stop, it gives what it has so far.
Reply generate(const Request& request);

}  // namespace llama
