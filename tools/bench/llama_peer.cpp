// llama.cpp's side of compare_llama.py, which builds it: the same job as the llama example, on token ids.
//
//   llama_peer MODEL.gguf THREADS FLASH_ATTENTION TOKENS_TO_GENERATE PROMPT_ID...
//
// With no tokens to generate, it gives the perplexity of the prompt.

#include <llama.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <vector>

namespace {

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::span<const float> logits(llama_context* context, int row) {
  const llama_vocab* vocabulary = llama_model_get_vocab(llama_get_model(context));
  return {llama_get_logits_ith(context, row), static_cast<std::size_t>(llama_vocab_n_tokens(vocabulary))};
}

llama_token read_and_choose(llama_context* context, std::span<llama_token> tokens) {
  if (llama_decode(context, llama_batch_get_one(tokens.data(), static_cast<int>(tokens.size()))) != 0) {
    std::exit(1);
  }
  const auto scores = logits(context, -1);
  return static_cast<llama_token>(std::ranges::max_element(scores) - scores.begin());
}

double perplexity(llama_context* context, std::vector<llama_token>& prompt) {
  std::vector<std::int8_t> wanted(prompt.size(), 1);
  llama_batch batch = llama_batch_get_one(prompt.data(), static_cast<int>(prompt.size()));
  batch.logits = wanted.data();
  if (llama_decode(context, batch) != 0) std::exit(1);
  double loss = 0;
  for (int row = 0; row + 1 < batch.n_tokens; ++row) {
    const auto scores = logits(context, row);
    double total = 0;
    for (const float score : scores) total += std::exp(static_cast<double>(score - scores[prompt[row + 1]]));
    loss += std::log(total);
  }
  return std::exp(loss / (batch.n_tokens - 1));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 6) return 2;
  const int count = std::atoi(argv[4]);
  std::vector<llama_token> prompt;
  for (int i = 5; i < argc; ++i) prompt.push_back(std::atoi(argv[i]));

  ggml_backend_load_all();
  llama_model* model = llama_model_load_from_file(argv[1], llama_model_default_params());
  if (model == nullptr) return 1;
  llama_context_params options = llama_context_default_params();
  options.n_ctx = options.n_batch = prompt.size() + count;
  options.n_threads = options.n_threads_batch = std::atoi(argv[2]);
  options.flash_attn_type =
      std::atoi(argv[3]) != 0 ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  llama_context* context = llama_init_from_model(model, options);
  if (context == nullptr) return 1;
  if (count == 0) return std::printf("{\"perplexity\": %f}\n", perplexity(context, prompt)) < 0 ? 1 : 0;

  // The weights are mapped, so one token first takes their page faults out of the timing.
  read_and_choose(context, std::span(prompt).first(1));
  llama_memory_clear(llama_get_memory(context), true);

  const double start = now();
  llama_token token = read_and_choose(context, prompt);
  const double prefilled = now();
  for (int i = 1; i < count; ++i) token = read_and_choose(context, {&token, 1});
  std::printf("{\"prefill_tps\": %f, \"decode_tps\": %f, \"features\": \"%s\"}\n",
              static_cast<double>(prompt.size()) / (prefilled - start), (count - 1) / (now() - prefilled),
              llama_print_system_info());
  return 0;
}
