// Runs a Llama-family language model. model.cpp is the whole network.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <atomic>
#include <csignal>
#include <nlohmann/json.hpp>

#include "generate.h"

namespace {

std::atomic<bool> interrupted;

void print_json(const llama::Reply& reply, bool with_perplexity) {
  nlohmann::ordered_json json = {{"tokens", reply.tokens},
                                 {"text", reply.text},
                                 {"prefill_tps", reply.prefill_tps},
                                 {"decode_tps", reply.decode_tps},
                                 {"load_seconds", reply.load_seconds},
                                 {"prompt_tokens", reply.prompt_tokens}};
  if (with_perplexity) json["perplexity"] = reply.perplexity;
  fmt::print("{}\n", json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

void print_summary(const llama::Reply& reply, bool with_perplexity) {
  fmt::print(
      "\n\nLoaded in {:.2f} s. Prefill: {} tokens, {:.0f} tokens/s. Decode: {} tokens, {:.1f} tokens/s.\n",
      reply.load_seconds, reply.prompt_tokens.size(), reply.prefill_tps, reply.tokens.size(),
      reply.decode_tps);
  if (with_perplexity) fmt::print("Perplexity of the prompt: {:.4f}\n", reply.perplexity);
}

}  // namespace

int main(int argc, char** argv) try {
  llama::Request request;
  bool json = false;
  CLI::App app("Continues a text with a Llama-family model.");
  app.option_defaults()->always_capture_default();
  app.add_option("--model", request.model, "A Hugging Face folder")
      ->required()
      ->check(CLI::ExistingDirectory);
  app.add_option("--weights", request.weights, "How to hold them")
      ->check(CLI::IsMember({"f32", "bf16", "q8", "q4"}));
  app.add_option("--prompt", request.prompt, "Tokenised with no chat template")->required();
  app.add_option("--tokens", request.tokens, "The most to generate")->check(CLI::PositiveNumber);
  app.add_option("--threads", request.threads, "0 is all that the process may use")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--temperature", request.temperature, "0 is greedy")->check(CLI::NonNegativeNumber);
  app.add_option("--top-k", request.top_k, "Samples among this many; 0 is all")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--seed", request.seed, "For sampling");
  app.add_option("--backend", request.backend, "cpu or reference");
  app.add_flag("--bare-prompt", request.bare_prompt, "Leaves out the start token that the tokenizer may add");
  app.add_flag("--ignore-end", request.ignore_end, "Goes on past the end token");
  app.add_flag("--perplexity", request.perplexity, "Also scores the prompt");
  app.add_flag("--profile", request.profile, "Prints the time of each kernel to stderr");
  app.add_flag("--json", json, "Prints one JSON object at the end, in place of the text");
  CLI11_PARSE(app, argc, argv);

  std::signal(SIGINT, [](int) { interrupted = true; });
  request.should_stop = [] { return interrupted.load(); };
  request.on_text = [&](std::string_view bytes) {
    if (!json) std::cout << bytes << std::flush;
  };
  const llama::Reply reply = llama::generate(request);
  (json ? print_json : print_summary)(reply, request.perplexity);
  return reply.stopped ? 128 + SIGINT : 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "llama: {}\n", error.what());
  return 1;
}
