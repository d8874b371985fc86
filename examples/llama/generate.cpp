#include "generate.h"

#include <chrono>

#include "model.h"
#include "tokenizer.h"

namespace llama {
namespace {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

i32 choose_token(const View<const f32, dyn>& logits, const Request& request, i64 step) {
  if (request.temperature == 0) return static_cast<i32>(argmax(logits).item());
  // The largest of the logits plus Gumbel noise is a sample of their softmax.
  const auto sample = [&](const View<const f32, dyn>& scores) {
    const auto noise = -log(-log(random_uniform<f32, dyn>(request.seed, step, scores.size())));
    return argmax(scores / request.temperature + noise).item();
  };
  if (request.top_k == 0 || request.top_k >= logits.size()) return static_cast<i32>(sample(logits));
  const Tensor candidates = top_k(logits, request.top_k).indices;
  return static_cast<i32>(candidates.at(sample(take(logits, candidates).eval())));
}

/// Reads the prompt, and gives the sum of the losses on its tokens if they are wanted.
double prefill(Model& model, std::span<const i32> prompt, bool with_losses) {
  double loss = 0;
  for (i64 start = 0; start < std::ssize(prompt); start += Model::kBatch) {
    const i64 count = std::min(Model::kBatch, std::ssize(prompt) - start);
    model.read(prompt.subspan(start, count));
    for (i64 i = 0; with_losses && i < count && start + i + 1 < std::ssize(prompt); ++i) {
      loss -= log_softmax(model.predict(i))(prompt[start + i + 1]).item();
    }
  }
  return loss;
}

void run(const Request& request, Reply& reply) {
  Stopwatch stopwatch;
  const Folder folder(request.model);
  const Config& config = folder.config();
  const Tokenizer tokenizer(request.model + "/tokenizer.json");
  reply.prompt_tokens = tokenizer.encode(request.prompt);
  const i64 length = std::ssize(reply.prompt_tokens);
  if (length < (request.perplexity ? 2 : 1)) {
    throw Error(fmt::format("the prompt is too short: it has {} tokens", length));
  }
  if (length > config.context_length) {
    throw Error(fmt::format("the prompt has {} tokens, but the model's context length is {}", length,
                            config.context_length));
  }
  // The last token is never read.
  const i64 most = std::min(request.tokens, config.context_length - length + 1);
  Model model(folder, request.weights, length + most - 1);
  reply.load_seconds = std::exchange(stopwatch, {}).seconds();

  const double loss = prefill(model, reply.prompt_tokens, request.perplexity);
  if (request.perplexity) reply.perplexity = std::exp(loss / static_cast<double>(length - 1));
  for (i64 step = 0; step < most; ++step) {
    const i32 token = reply.tokens.emplace_back(choose_token(model.predict(), request, step));
    if (step == 0) {
      reply.prefill_tps = static_cast<double>(length) / stopwatch.seconds();
      stopwatch = {};
    } else {
      reply.decode_tps = static_cast<double>(step) / stopwatch.seconds();
    }
    reply.text += tokenizer.decode(token);
    request.on_text(tokenizer.decode(token));
    if (!request.ignore_end && std::ranges::count(config.end_tokens, token) > 0) return;
    if (step + 1 < most) model.read({&token, 1});
  }
}

}  // namespace

Reply generate(const Request& request) {
  Context context({.backend = request.backend, .threads = request.threads});
  Profile profile;
  const Context::Scope scope(
      context, {.should_stop = request.should_stop, .profile = request.profile ? &profile : nullptr});
  Reply reply;
  try {
    run(request, reply);
  } catch (const Aborted&) {
    reply.stopped = true;
  }
  if (request.profile) fmt::print(stderr, "{}", to_string(profile));
  return reply;
}

}  // namespace llama
